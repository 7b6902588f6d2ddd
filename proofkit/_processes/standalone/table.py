"""The machine's processes, from /proc on Linux and from `ps` elsewhere."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Container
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
    return _from_proc(pid) if sys.platform == "linux" else from_ps().get(pid)


def everything(skip: Container[int] = ()) -> dict[int, Process | None]:
    """Every process by pid. One in `skip` may be listed without being read, as None."""
    if sys.platform != "linux":
        return {**from_ps()}
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return {pid: None if pid in skip else _from_proc(pid) for pid in pids}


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


def from_ps() -> dict[int, Process]:
    argv = ["/bin/ps", "-A", "-o", "pid=,ppid=,pgid=,stat=,lstart="]
    with subprocess.Popen(argv, env={"LC_ALL": "C", "TZ": "UTC"}, stdout=subprocess.PIPE, text=True) as ps:
        rows = [line.split(maxsplit=4) for line in ps.communicate()[0].splitlines()]
    return {
        int(pid): Process(int(pid), int(parent), int(group), start.strip(), "Z" in state or "E" in state, "Z" in state)
        for pid, parent, group, state, start in rows
        if int(pid) != ps.pid
    }
