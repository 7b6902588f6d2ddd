"""The machine's processes, from /proc on Linux and from psutil elsewhere."""

import contextlib
import os
import signal
import sys
from typing import NamedTuple

_PF_EXITING = 0x4
_PF_SIGNALED = 0x400


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    start: str  # tells this process from a later one with the same pid
    exiting: bool
    dead: bool  # only waiting to be reaped


def one(pid: int) -> Process | None:
    return _from_proc(pid) if sys.platform == "linux" else from_psutil(pid)


def everything() -> list[Process]:
    if sys.platform == "linux":
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    else:
        import psutil

        pids = psutil.pids()
    return list(filter(None, map(one, pids)))


def family(pid: int) -> list[Process]:
    """A process and its descendants, at a cost that does not grow with the machine. It needs `lists_children`."""
    pids = [pid]
    for parent in pids:
        pids += [child for child in children(parent) if child not in pids]
    return list(filter(None, map(one, pids)))


def is_busy(pid: int, apart_from: int | None = None) -> bool:
    """Whether one of its threads is computing, waiting for a processor or waiting for a disk. Only Linux says."""
    threads = (thread for thread in _threads(pid) if not thread.endswith(f"/{apart_from}"))
    return any(fields[0] in "RD" for fields in map(_stat, threads) if fields)


def lists_children() -> bool:
    return os.path.exists("/proc/thread-self/children")


def children(pid: int) -> list[int]:
    """From proc_tid_children(5), oldest first. Empty where the system has no such lists."""
    pids: list[int] = []
    for thread in _threads(pid):
        with contextlib.suppress(OSError), open(f"{thread}/children", "rb", buffering=0) as listed:
            pids += map(int, listed.read().split())
    return pids


def epoch() -> str:
    """Pids and start times can be compared only where this is the same: on Linux, one boot and one pid namespace."""
    if sys.platform != "linux":
        return os.uname().sysname
    with open("/proc/sys/kernel/random/boot_id") as boot:
        return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"


def _from_proc(pid: int) -> Process | None:
    if not (fields := _stat(f"/proc/{pid}")):
        return None
    # A process whose main thread has ended shows as a zombie while its other threads run on.
    alone = int(fields[17]) <= 1
    exiting = _is_doomed(fields) and (alone or all(map(_is_doomed, filter(None, map(_stat, _threads(pid))))))
    return Process(pid, int(fields[1]), int(fields[2]), fields[19], exiting, dead=fields[0] in "ZX" and alone)


def _stat(folder: str) -> list[str]:
    """The fields of proc_pid_stat(5) from the third on; none if the process or thread is gone."""
    try:
        with open(f"{folder}/stat", "rb", buffering=0) as stat:
            # The program's name comes first, in brackets, and may hold anything.
            return stat.read(4096).rpartition(b")")[2].decode().split()
    except OSError:
        return []


def _threads(pid: int) -> list[str]:
    """The folder of each."""
    try:
        return [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def _is_doomed(fields: list[str]) -> bool:
    flags, pending_signals = int(fields[6]), int(fields[28])
    return bool(flags & (_PF_EXITING | _PF_SIGNALED) or pending_signals >> (signal.SIGKILL - 1) & 1)


def from_psutil(pid: int) -> Process | None:
    import psutil

    try:
        process = psutil.Process(pid)
        dead = process.status() == psutil.STATUS_ZOMBIE
        # The hash covers the start time, and unlike create_time() it does not move when the clock is set.
        return Process(pid, process.ppid(), os.getpgid(pid), str(hash(process)), exiting=dead, dead=dead)
    except (psutil.Error, OSError):
        return None
