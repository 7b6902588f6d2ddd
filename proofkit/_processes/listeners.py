"""Who listens on a port, and at which address."""

import contextlib
import socket
from collections.abc import Iterable
from typing import Literal

import psutil

from proofkit._processes.ports import is_taken

IPV4, IPV6 = "127.0.0.1", "::1"


def listening(pids: Iterable[int]) -> set[tuple[str, int]]:
    """The addresses at which these processes accept TCP connections."""
    found: set[tuple[str, int]] = set()
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):  # it has just ended, or changed its user
            sockets = psutil.Process(pid).net_connections("tcp")
            found.update(each.laddr for each in sockets if each.laddr and each.status == psutil.CONN_LISTEN)
    return found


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


def _accepts(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True


def _listed(port: int, kind: Literal["tcp", "tcp4"], *, unknown: bool) -> bool:
    """Whether the machine has a listening socket there, anyone's."""
    try:
        sockets = psutil.net_connections(kind)
    except psutil.AccessDenied:  # macOS tells only root
        return unknown
    return any(each.laddr and each.laddr.port == port and each.status == psutil.CONN_LISTEN for each in sockets)
