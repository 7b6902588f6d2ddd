"""The far end of a link."""

import asyncio
import ssl
from urllib.parse import SplitResult, urlsplit

from attrs import frozen

from proofkit._errors import UsageError
from proofkit._faults.links.stream import Stream
from proofkit._loopback import is_loopback

_WEB_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_PLAIN = {"https": "http", "wss": "ws"}


@frozen
class Upstream:
    url: SplitResult
    host: str
    port: int
    tls: ssl.SSLContext | None

    @classmethod
    def parse(cls, url: object, *, http: bool = False) -> "Upstream":
        """The URL is never quoted in an error, since it may hold a password."""
        try:
            parts = urlsplit(url if isinstance(url, str) else "")
            host, port = parts.hostname, parts.port or _WEB_PORTS.get(parts.scheme)
        except ValueError:
            host = port = None
        if not host or not port or not parts.scheme:
            examples = '"http://127.0.0.1:8000" or "tcp://127.0.0.1:5432"'
            raise UsageError(f"A link leads to a Server, or to a URL with a host and a port, such as {examples}.")
        if http and parts.scheme not in _WEB_PORTS:
            raise UsageError(
                f"A fault with method=, path= or Respond needs HTTP, but its link leads to a {parts.scheme}:// URL. "
                "Give an http:// URL, or aim at the connections with Link(name) alone."
            )
        return cls(parts, host, port, ssl.create_default_context() if parts.scheme in _PLAIN else None)

    @property
    def authority(self) -> str:
        return self.url.netloc.rpartition("@")[2]

    @property
    def needs_own_name(self) -> bool:
        """Such a server would not answer to the link's name in the Host header."""
        return bool(self.tls) or (self.url.scheme in _WEB_PORTS and not is_loopback(self.host))

    def through(self, address: str) -> str:
        """The same URL by way of the link, which itself speaks no TLS."""
        netloc = self.url.netloc.removesuffix(self.authority) + address
        scheme = _PLAIN.get(self.url.scheme, self.url.scheme)
        return self.url._replace(scheme=scheme, netloc=netloc, path=self.url.path.rstrip("/")).geturl()

    async def connect(self) -> Stream:
        loop, server = asyncio.get_running_loop(), Stream()
        protocol = asyncio.StreamReaderProtocol(server)
        transport, _ = await loop.create_connection(lambda: protocol, self.host, self.port, ssl=self.tls)
        server.writer = asyncio.StreamWriter(transport, protocol, server, loop)
        return server
