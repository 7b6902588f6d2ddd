"""Following a set of processes and all that they start, and ending them."""

import contextlib
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from proofkit._processes.standalone import table
from proofkit._processes.standalone.table import Process

GRACE = 1.0  # between SIGTERM and SIGKILL when nobody asked for longer: everything must be gone within 3 s
KILL_PATIENCE = 5.0


class Tree:
    """Members are known by pid and start time, so a stranger who is given a member's old pid is never touched."""

    def __init__(
        self, known: Iterable[tuple[int, str]] = (), record: Callable[[Process], object] = lambda _: None
    ) -> None:
        self._known = set(known)
        self._record = record
        self.root: int | None = None  # a living subreaper from which every member descends, if there is one

    def adopt(self, pid: int) -> None:
        """Add a process that leads a session of its own, so that no stranger can join its process group."""
        if process := table.one(pid):
            self._add(process)

    def known(self) -> list[tuple[int, str]]:
        return list(self._known)

    def include(self, known: Iterable[tuple[int, str]]) -> None:
        self._known.update((pid, start) for pid, start in known)

    def follow(self) -> list[int]:
        """`living`, for those who ask often. It may miss a process whose parent is just ending."""
        return _running(self._grow(table.family(self.root) if self.root else table.everything()))

    def living(self) -> list[int]:
        """The members that still run, this process aside."""
        return _running(self._grow(table.everything()))

    def end(self, grace: float = 0) -> list[int]:
        """Send SIGTERM, then SIGKILL after `grace` seconds. Returns the survivors."""
        deadline = time.monotonic() + grace
        if grace and send(signal.SIGTERM, self.living()):
            while self.living() and time.monotonic() < deadline:
                time.sleep(0.02)
        deadline = time.monotonic() + KILL_PATIENCE
        # A listing misses a process that is born during it, so one that finds nobody is checked by a second.
        while left := send(signal.SIGKILL, self.living() or self.living()):
            if time.monotonic() >= deadline:
                break
            time.sleep(0.01)
        return left

    def _grow(self, listed: Iterable[Process]) -> list[Process]:
        """The known members, their descendants, and the process groups that members founded.

        No other group is followed: a process that is being reaped, or whose group was founded outside this pid
        namespace, shows a group of -1 or 0, which it shares with strangers, init among them.
        """
        processes = [process for process in listed if process.pid > 1]
        founders = {pid for pid, _ in self._known if pid > 1}
        children, groups = defaultdict(list), defaultdict(list)
        for process in processes:
            children[process.parent].append(process)
            groups[process.group].append(process)
        members: dict[int, Process] = {}
        found = [process for process in processes if (process.pid, process.start) in self._known]
        while found:
            process = found.pop()
            members[process.pid] = process
            founders.add(process.pid)
            self._add(process)
            found += children.pop(process.pid, [])
            if process.group in founders:
                found += groups.pop(process.group, [])
        # In order of pid, a parent is nearly always signalled first, and does not take its child's end for a crash.
        return sorted(members.values())

    def _add(self, process: Process) -> None:
        if (process.pid, process.start) not in self._known:
            self._known.add((process.pid, process.start))
            self._record(process)


def send(number: int, pids: list[int]) -> list[int]:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
    return pids


def kill_descendants(reap: Callable[[], bool]) -> None:
    """Kill until nobody new turns up. `reap` collects the children that have ended, and says whether any remain.

    To list the machine's processes takes milliseconds, in which one that keeps forking and exiting has moved on. So
    this goes straight down the kernel's lists of children. They may leave a process out, and some systems have none:
    a caller must still check what is left.
    """
    deadline = time.monotonic() + KILL_PATIENCE
    before: set[int] = set()
    while reap() and time.monotonic() < deadline:
        killed = _kill_once()
        if killed <= before:
            return
        before = killed


def _kill_once() -> set[int]:
    """A parent goes first: once killed, it can neither start a child nor free a child's pid for a stranger."""
    killed = set()
    found = table.children(os.getpid())
    while found:
        pid = found.pop()  # the youngest, which is the next to fork
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
            killed.add(pid)
            found += table.children(pid)
    return killed


def _running(members: Iterable[Process]) -> list[int]:
    return [process.pid for process in members if not process.dead and process.pid != os.getpid()]


def survived(pids: Iterable[int]) -> str:
    return (
        f"These processes could not be stopped: {', '.join(map(str, pids))}. They may belong to another user or be "
        "stuck on a device. End them, then run `proofkit clean`."
    )
