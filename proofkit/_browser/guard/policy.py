"""Where a page may connect."""

import re
from collections.abc import Callable, Collection
from typing import Protocol, Self, runtime_checkable
from urllib.parse import urlsplit

from attrs import frozen

from proofkit._loopback import is_loopback
from proofkit._scenario import require

_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_HOST = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*|[0-9a-f.]*:[0-9a-f:.]+")
_AN_ORIGIN = 'an origin or a host with no path, such as "https://cdn.example" or "*.example.com"'
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


@frozen
class Destination:
    host: str  # in lower case; an IPv6 address has no brackets
    port: int

    @classmethod
    def of(cls, url: str) -> Self | None:
        """Where a URL leads, or None if it is not a web address."""
        try:
            parts = urlsplit(url)
            return cls(parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme])
        except (KeyError, ValueError):
            return None

    @property
    def is_localhost(self) -> bool:
        return self.host.rstrip(".").rpartition(".")[2] == "localhost"

    @property
    def is_loopback(self) -> bool:
        return self.is_localhost or is_loopback(self.host)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@runtime_checkable
class Policy(Protocol):
    def permits(self, destination: Destination) -> bool:
        """Asked for each connection, on the loop's thread."""

    def direct(self) -> Collection[Destination]:
        """What is permitted now and will stay so. Pages connect there without the guard in between."""


@frozen
class OwnPorts:
    """A cell's servers and links, which may start after its page has opened."""

    ports: Callable[[], Collection[int]]

    def permits(self, destination: Destination) -> bool:
        return (destination.host in _THIS_MACHINE or destination.is_localhost) and destination.port in self.ports()

    def direct(self) -> Collection[Destination]:
        return [Destination(host, port) for port in sorted(self.ports()) for host in _THIS_MACHINE]


@frozen
class Loopback:
    """For an agent: localhost, *.localhost, 127.0.0.0/8 and ::1, and the other hosts that its operator allowed."""

    except_ports: Collection[int] = ()
    allowed: Collection["Allowed"] = ()

    def permits(self, destination: Destination) -> bool:
        if destination.is_loopback:
            return destination.port not in self.except_ports
        return any(each.permits(destination) for each in self.allowed)

    def direct(self) -> Collection[Destination]:
        return ()


@frozen
class Allowed:
    """An entry of `allow=`."""

    host: str  # may begin with "*."
    ports: tuple[int, ...]

    @classmethod
    def parse(cls, entry: object) -> Self:
        try:
            text = require.text("each of allow", entry).strip()
            parts = urlsplit(text if "://" in text else f"//{text}")
            host = (parts.hostname or "").encode("idna").decode()
            if _HOST.fullmatch(host) and parts.path in ("", "/") and not (parts.query or parts.username):
                usual = (_DEFAULT_PORTS[parts.scheme],) if parts.scheme else (80, 443)
                return cls(host, usual if parts.port is None else (parts.port,))
        except (KeyError, ValueError):
            pass
        return require.refuse("each of allow", _AN_ORIGIN, entry)

    def permits(self, destination: Destination) -> bool:
        under = self.host.startswith("*.") and destination.host.endswith(self.host[1:])
        return (under or destination.host == self.host) and destination.port in self.ports
