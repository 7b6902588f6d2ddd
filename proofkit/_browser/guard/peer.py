"""Who is at the other end of a connection. Chromium has no password for a SOCKS proxy, but Linux knows."""

import os
import socket
import struct
import sys

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1  # see sock_diag(7)


def is_another_user(ours: tuple[str, int], theirs: tuple[str, int]) -> bool:
    """False on a system that does not even know the owner of our end."""
    return _owner(theirs, ours) != os.geteuid() and _owner(ours, theirs) is not None


def _owner(end: tuple[str, int], other: tuple[str, int]) -> int | None:
    if sys.platform != "linux":
        return None
    ends = struct.pack("!HH16s16s", end[1], other[1], socket.inet_aton(end[0]), socket.inet_aton(other[0]))
    question = struct.pack("=BBxxi36sIq", socket.AF_INET, socket.IPPROTO_TCP, -1, ends, 0, -1)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(struct.pack("=IHH8x", 16 + len(question), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + question)
            kind, user, inode = struct.unpack_from("=4xH74xII", kernel.recv(4096))
    except (OSError, struct.error):
        return None
    # A socket that its process has closed is said to be root's.
    return user if kind == _SOCK_DIAG_BY_FAMILY and inode else None
