"""Asking Linux about TCP sockets through sock_diag(7). Reading /proc/net/tcp, as psutil does, takes 50 times as long.

Each function raises OSError where the system has no such service.
"""

import errno
import socket
import struct
import sys
from typing import NamedTuple

ESTABLISHED, SYN_RECEIVED, _LISTENING = 1, 3, 10
_SOCK_DIAG, _BY_FAMILY = 4, 20
_ERROR, _DONE = 2, 3
_REQUEST, _DUMP = 0x1, 0x300
_HEADER = struct.Struct("=IHHII")
_QUERY = struct.Struct("=BBxxI36sIq")  # family, protocol, states, ports and addresses, interface, cookie
_ANSWER = struct.Struct("=BBxx2s2x16s44xI")  # family, state, local port, local address, inode


class TcpSocket(NamedTuple):
    host: str
    port: int
    state: int
    inode: int  # 0 while no process holds it


def listeners(port: int = 0) -> list[TcpSocket]:
    """Those on one port, or with 0 on any."""
    families = (socket.AF_INET, socket.AF_INET6)
    found = (each for family in families for each in _ask(family, _DUMP, 1 << _LISTENING, port.to_bytes(2)))
    return [each for each in found if port in (0, each.port)]


def far_end(connection: socket.socket) -> TcpSocket:
    """The server's end of a connection within this machine."""
    (host, port, *_), (own_host, own_port, *_) = connection.getpeername(), connection.getsockname()
    hosts = (socket.inet_pton(connection.family, each).ljust(16, b"\0") for each in (host, own_host))
    return _ask(connection.family, 0, 2**32 - 1, struct.pack("!HH16s16s", port, own_port, *hosts))[0]


def _ask(family: int, flags: int, states: int, ends: bytes) -> list[TcpSocket]:
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, "sock_diag is Linux's")
    query = _QUERY.pack(family, socket.IPPROTO_TCP, states, ends, 0, -1)
    found: list[TcpSocket] = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(query), _BY_FAMILY, _REQUEST | flags, 0, 0) + query)
        while flags or not found:
            messages = memoryview(kernel.recv(2**16))
            while messages:
                length, kind, *_ = _HEADER.unpack_from(messages)
                body, messages = messages[_HEADER.size : length], messages[length:]
                if kind in (_ERROR, _DONE):
                    if failure := -struct.unpack_from("=i", body)[0]:
                        raise OSError(failure, "sock_diag refused")
                    return found
                its_family, state, port, address, inode = _ANSWER.unpack_from(body)
                host = socket.inet_ntop(its_family, address[:4] if its_family == socket.AF_INET else address)
                found.append(TcpSocket(host, int.from_bytes(port), state, inode))
    return found
