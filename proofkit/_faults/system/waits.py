"""Seeing that processes wait with no deadline, so that a hang need not be waited out."""

import os
import struct
from collections.abc import Container, Iterable

from proofkit._faults.system.kernel import read_memory
from proofkit._processes.standalone.seccomp import NAMES

_NEVER_TIMED = ("read", "recvfrom", "recvmsg", "accept", "accept4", "wait4", "waitid", "flock", "fcntl")
_POINTS_TO_TIMEOUT = {"futex": 3, "ppoll": 2, "select": 4, "pselect6": 4}  # the argument, which is null for none
_COUNTS_MILLISECONDS = {"poll": 2, "epoll_wait": 3, "epoll_pwait": 3}  # negative for none


def wait_for_ever(pids: Iterable[int], listening: Container[str]) -> bool:
    """Whether every thread waits without a deadline, or only looks now and then for a new client."""
    try:
        threads = [int(thread) for pid in pids for thread in os.listdir(f"/proc/{pid}/task")]
        return bool(threads) and all(_waits_for_ever(thread, listening) for thread in threads)
    except OSError:  # one has just ended
        return False


def _waits_for_ever(thread: int, listening: Container[str]) -> bool:
    with open(f"/proc/{thread}/syscall") as state:
        words = state.read().split()
    if len(words) < 7:  # it runs
        return False
    name, arguments = NAMES.get(int(words[0]), ""), [int(word, 16) for word in words[1:7]]
    if name in ("poll", "ppoll") and arguments[1] == 1:
        (descriptor,) = struct.unpack("i", read_memory(thread, arguments[0], 4))
        if os.readlink(f"/proc/{thread}/fd/{descriptor}") in listening:
            return True
    if name in _POINTS_TO_TIMEOUT:
        return not arguments[_POINTS_TO_TIMEOUT[name]]
    if name in _COUNTS_MILLISECONDS:
        return bool(arguments[_COUNTS_MILLISECONDS[name]] & 0x80000000)
    return name in _NEVER_TIMED
