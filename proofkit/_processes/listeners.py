"""Who listens on a port, and at which address."""

import contextlib
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeAlias

import psutil

from proofkit._processes import sock_diag
from proofkit._processes.ports import is_taken

IPV4, IPV6 = "127.0.0.1", "::1"

Acceptance: TypeAlias = Literal["accepted", "queued", "deferred"]


def listening(pids: Iterable[int]) -> set[tuple[str, int]]:
    """The addresses at which these processes accept TCP connections."""
    try:
        listeners = {f"socket:[{each.inode}]": (each.host, each.port) for each in sock_diag.listeners()}
    except OSError:
        return {each.laddr for each in _connections(pids) if each.laddr and each.status == psutil.CONN_LISTEN}
    return {listeners[file] for file in _open_files(pids) if file in listeners}


def surely_nobody_on(port: int) -> bool:
    """A far cheaper question than who listens there, for those who ask often."""
    with contextlib.suppress(OSError):
        return not sock_diag.listeners(port)
    return False


def acceptance(connection: socket.socket, pids: Callable[[], Iterable[int]]) -> Acceptance:
    """How far the server with these processes has got with our connection. A "deferred" one waits for our data."""
    try:
        end = sock_diag.far_end(connection)
    except OSError:
        own = connection.getsockname()[1]
        return "accepted" if any(each.raddr and each.raddr.port == own for each in _connections(pids())) else "queued"
    if end.state == sock_diag.ESTABLISHED and end.inode:
        return "accepted"
    return "deferred" if end.state == sock_diag.SYN_RECEIVED else "queued"


def own_host(addresses: Iterable[tuple[str, int]], port: int) -> str | None:
    """The literal address at which a connection to `port` reaches one of these listeners, and nobody else."""
    hosts = {host.removeprefix("::ffff:") for host, number in addresses if number == port}
    if hosts & {IPV4, "0.0.0.0"}:
        return IPV4
    if "::" in hosts:  # which takes IPv4 too, unless the app asked otherwise
        return IPV4 if not _listed(port, "tcp4", unknown=False) and _accepts(IPV4, port) else IPV6
    return IPV6 if IPV6 in hosts else min(hosts, default=None)


def any_host(port: int) -> str | None:
    """The loopback address at which `port` accepts connections, whoever is behind it."""
    return next((host for host in (IPV4, IPV6) if _accepts(host, port)), None)


def anyone_on(port: int) -> bool:
    """Whether anything listens there, found without calling it."""
    return is_taken(port) and _listed(port, "tcp", unknown=True)


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _open_files(pids: Iterable[int]) -> Iterator[str]:
    for pid in pids:
        with contextlib.suppress(OSError):  # it has just ended, or changed its user
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    yield os.readlink(f"/proc/{pid}/fd/{descriptor}")


def _connections(pids: Iterable[int]) -> Iterator[Any]:
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):
            yield from psutil.Process(pid).net_connections("tcp")


def _accepts(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True


def _listed(port: int, kind: Literal["tcp", "tcp4"], *, unknown: bool) -> bool:
    """Whether the machine has a listening socket there, anyone's."""
    with contextlib.suppress(OSError):
        return any(kind == "tcp" or ":" not in each.host for each in sock_diag.listeners(port))
    try:
        sockets = psutil.net_connections(kind)
    except psutil.AccessDenied:  # macOS tells only root
        return unknown
    return any(each.laddr and each.laddr.port == port and each.status == psutil.CONN_LISTEN for each in sockets)
