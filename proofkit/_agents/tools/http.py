"""MCP's streamable HTTP transport."""

import asyncio
import contextlib
import http.client
import ipaddress
import itertools
import json
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urljoin, urlsplit

from proofkit._agents import jsonrpc
from proofkit._agents.jsonrpc import Frame, RpcError
from proofkit._agents.tools.servers import RemoteServer
from proofkit._agents.tools.transport import Forgotten, Unanswered, answer_server
from proofkit._evidence.events import Json

_GOODBYE_SECONDS = 1


def is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


class StreamableHttp:
    def __init__(self, server: RemoteServer) -> None:
        try:
            self._url = urlsplit(server.url)
            self._address = (self._url.hostname or "", self._url.port)
        except ValueError:
            raise Unanswered("unsupported", "has a URL that is not valid") from None
        if server.transport != "http" or self._url.scheme not in ("http", "https"):
            raise Unanswered("unsupported", "uses neither stdio nor streamable HTTP")
        if not is_this_machine(self._address[0]):
            raise Unanswered("not-local", "is not on loopback, so it was not called")
        self._headers = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            **{name.lower(): value for name, value in server.headers},
        }
        self._ids = itertools.count(1)

    async def request(self, method: str, params: Json) -> Json:
        number = next(self._ids)
        body = jsonrpc.encode(id=number, method=method, params=params)
        result = jsonrpc.result_of(await self._send("POST", body, number))
        if method == "initialize" and isinstance(result, dict) and "protocolVersion" in result:
            self._headers["mcp-protocol-version"] = str(result["protocolVersion"])
        return result

    async def notify(self, method: str) -> None:
        await self._send("POST", jsonrpc.encode(method=method))

    async def close(self) -> None:
        if "mcp-session-id" in self._headers:
            with contextlib.suppress(Unanswered, TimeoutError):
                await asyncio.wait_for(self._send("DELETE", b""), _GOODBYE_SECONDS)

    async def _send(self, verb: str, body: bytes, awaited: int | None = None) -> Frame:
        """http.client blocks, so each exchange gets a thread. `awaited` is the id of a request."""
        leash, thread = _Leash(), ThreadPoolExecutor(1, "proofkit-mcp")
        try:
            return await asyncio.wrap_future(thread.submit(self._exchange, verb, body, awaited, leash))
        finally:
            thread.shutdown(wait=False)
            leash.pull()

    def _exchange(
        self, verb: str, body: bytes, awaited: int | None, leash: "_Leash", redirected: bool = False
    ) -> Frame:
        connect = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        target = quote(self._url._replace(scheme="", netloc="", fragment="").geturl() or "/", safe="%/?&=+:@,;")
        try:
            with contextlib.closing(connect(*self._address)) as connection:
                connection.connect()
                leash.hold(connection.sock)
                connection.request(verb, target, body, dict(self._headers))
                with connection.getresponse() as response:
                    if not redirected and self._follow(response):
                        return self._exchange(verb, body, awaited, leash, redirected=True)
                    self._accept(response)
                    return {} if awaited is None else self._reply(response, awaited, leash)
        except ConnectionRefusedError:
            raise Unanswered("refused", "refused the connection") from None
        except (OSError, http.client.HTTPException) as error:
            raise Unanswered("reset", f"broke off ({type(error).__name__})") from None
        except ValueError:  # its text would quote the header
            raise Unanswered("unsupported", "was handed over with a header that HTTP does not allow") from None

    def _follow(self, response: http.client.HTTPResponse) -> bool:
        """A mounted server sends /mcp on to /mcp/. The credential never follows to another origin."""
        moved = urlsplit(urljoin(self._url.geturl(), response.getheader("location", "")))
        if response.status in (307, 308) and moved[:2] == self._url[:2]:
            self._url = moved
            return True
        return False

    def _accept(self, response: http.client.HTTPResponse) -> None:
        if response.status >= 300:
            kind = Forgotten if response.status == 404 and "mcp-session-id" in self._headers else Unanswered
            said = response.read().decode(errors="replace").strip()
            message = f"answered HTTP {response.status} {response.reason}" + (f": {said}" if said else "")
            raise kind("http", message, status=response.status)
        if session := response.getheader("mcp-session-id"):
            self._headers["mcp-session-id"] = session

    def _reply(self, response: http.client.HTTPResponse, number: int, leash: "_Leash") -> Frame:
        streamed = response.headers.get_content_type() == "text/event-stream"
        for data in _event_data(response) if streamed else [response.read()]:
            try:
                frame = json.loads(data)
            except (ValueError, RecursionError):
                raise Unanswered("malformed", "answered with something that is not JSON") from None
            match frame:
                case {"method": str(method), "id": asked}:
                    self._exchange("POST", _response(asked, method), None, leash)
                case {"id": answered} if answered in (number, None):
                    return dict(frame)
        raise Unanswered("malformed", "ended its response without a result")


class _Leash:
    """Frees a thread that is blocked on a socket, or that has yet to open one."""

    def __init__(self) -> None:
        self._sockets: list[socket.socket] = []
        self._pulled = False

    def hold(self, opened: socket.socket) -> None:
        self._sockets.append(opened)
        if self._pulled:
            raise ConnectionAbortedError

    def pull(self) -> None:
        self._pulled = True
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _response(number: Json, method: str) -> bytes:
    try:
        return jsonrpc.encode(id=number, result=answer_server(method))
    except RpcError as error:
        return jsonrpc.encode(id=number, error=error.member)


def _event_data(response: http.client.HTTPResponse) -> Iterator[bytes]:
    lines: list[bytes] = []
    for line in response:
        if line.startswith(b"data:"):
            lines.append(line.removeprefix(b"data:"))
        elif not line.strip():
            if data := b"".join(lines).strip():
                yield data
            lines.clear()
