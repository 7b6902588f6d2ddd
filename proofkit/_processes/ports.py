"""Free ports that no other run on the machine will hand out."""

import errno
import socket
import time
from typing import Self

from proofkit._errors import MachineryError
from proofkit._evidence.journal import Journal, Port

# Below the ports that the kernel gives to outgoing connections, and above those that browsers refuse.
_PORTS = range(20000, 30000)
_TURNOVER = 20  # ports a second


class Ports:
    """A port is reserved by holding the UDP port 10,000 below it.

    That lock is seen by every user and every cache folder, leaves no file, ends with its holder however that dies,
    and leaves the port itself free for the app in both protocols.
    """

    def __init__(self, journal: Journal | None = None) -> None:
        self._journal = journal
        self._locks: list[socket.socket] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._locks:
            self._locks.pop().close()

    def reserve(self) -> int:
        # Starting from the clock lets a port that was just given up rest, while its old clients may still call.
        first = int(time.time() * _TURNOVER)
        for step in range(len(_PORTS)):
            port = _PORTS[(first + step) % len(_PORTS)]
            if self._take(port):
                if self._journal:
                    self._journal.add(Port(port))
                return port
        raise MachineryError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free. Run fewer cells at once (--jobs).")

    def _take(self, port: int) -> bool:
        lock = socket.socket(type=socket.SOCK_DGRAM)
        if _binds(lock, "127.0.0.1", port - len(_PORTS)) and not is_taken(port, reusable=False):
            self._locks.append(lock)
            return True
        lock.close()
        return False


def is_taken(port: int, *, reusable: bool = True) -> bool:
    """Whether a server could not bind it. Unless `reusable`, one that does not set SO_REUSEADDR."""
    for host in ("0.0.0.0", "127.0.0.1", "::", "::1"):
        try:
            with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reusable)
                if not _binds(probe, host, port):
                    return True
        except OSError as error:
            if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.EACCES):  # no IPv6; a low port
                raise
    return False


def _binds(unbound: socket.socket, host: str, port: int) -> bool:
    try:
        unbound.bind((host, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return False
        raise
    return True
