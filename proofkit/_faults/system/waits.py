"""Seeing that processes wait with no deadline, so that a hang need not be waited out."""

import contextlib
import os
import struct
from collections.abc import Container, Iterable, Mapping

from proofkit._faults.system.kernel import read_memory
from proofkit._processes.standalone.seccomp import NAMES

_NEVER_TIMED = ("read", "recvfrom", "recvmsg", "accept", "accept4", "wait4", "waitid", "flock", "fcntl")
_POINTS_TO_TIMEOUT = {"futex": 3, "ppoll": 2, "select": 4, "pselect6": 4}  # the argument, which is null for none
_COUNTS_MILLISECONDS = {"poll": 2, "epoll_wait": 3, "epoll_pwait": 3}
_NEGATIVE = 0x80000000  # milliseconds, which stand for no deadline


def wait_for_ever(pids: Iterable[int], listening: Container[str]) -> bool:
    """Whether every thread waits without a deadline, or only looks now and then for a new client."""
    try:
        return bool(threads := _threads(pids)) and all(_waits_for_ever(thread, listening) for thread in threads)
    except OSError:  # one has just ended
        return False


def has_deadline(pids: Iterable[int], silent: Mapping[str, float]) -> bool:
    """Whether a thread waits for one of these sockets alone, under a timeout as long as its seconds of silence."""
    with contextlib.suppress(OSError):
        for thread in _threads(pids) if silent else ():
            name, arguments, polled = _wait_of(thread)
            if polled in silent and name == "poll":
                return silent[polled] - 1 < arguments[2] / 1000 and not arguments[2] & _NEGATIVE
            if polled in silent and arguments[2]:
                return silent[polled] - 1 < int.from_bytes(read_memory(thread, arguments[2], 8), "little")
    return False


def _threads(pids: Iterable[int]) -> list[int]:
    return [int(thread) for pid in pids for thread in os.listdir(f"/proc/{pid}/task")]


def _wait_of(thread: int) -> tuple[str, list[int], str]:
    """The call that it is in, that call's arguments, and what it polls if that is one thing."""
    with open(f"/proc/{thread}/syscall") as state:
        words = state.read().split()
    if len(words) < 7:  # it runs
        return "", [], ""
    name, arguments = NAMES.get(int(words[0]), ""), [int(word, 16) for word in words[1:7]]
    if name not in ("poll", "ppoll") or arguments[1] != 1:
        return name, arguments, ""
    (descriptor,) = struct.unpack("i", read_memory(thread, arguments[0], 4))
    return name, arguments, os.readlink(f"/proc/{thread}/fd/{descriptor}")


def _waits_for_ever(thread: int, listening: Container[str]) -> bool:
    name, arguments, polled = _wait_of(thread)
    if polled in listening:
        return True
    if name in _POINTS_TO_TIMEOUT:
        return not arguments[_POINTS_TO_TIMEOUT[name]]
    if name in _COUNTS_MILLISECONDS:
        return bool(arguments[_COUNTS_MILLISECONDS[name]] & _NEGATIVE)
    return name in _NEVER_TIMED
