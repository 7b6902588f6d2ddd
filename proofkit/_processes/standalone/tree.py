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
_MEMORY = 1.0  # seconds between two listings in which a stranger's pid is taken not to have passed to a member


class Tree:
    """Members are known by pid and start time, so a stranger who is given a member's old pid is never touched."""

    def __init__(
        self, known: Iterable[tuple[int, str]] = (), record: Callable[[Process], object] = lambda _: None
    ) -> None:
        self._known = set(known)
        self._record = record
        self._strangers: set[int] = set()
        self._followed_at = 0.0

    def adopt(self, pid: int) -> None:
        """Add a process that leads a session of its own, so that no stranger can join its process group."""
        if process := table.one(pid):
            self._add(process)

    def known(self) -> list[tuple[int, str]]:
        return list(self._known)

    def include(self, known: Iterable[tuple[int, str]]) -> None:
        self._known.update((pid, start) for pid, start in known)

    def follow(self) -> list[int]:
        """`living`, for those who ask often: it does not look again at what it has just found to be a stranger."""
        strangers = self._strangers if time.monotonic() - self._followed_at < _MEMORY else set()
        self._followed_at = time.monotonic()
        listed = table.everything(skip=strangers)
        members = self._grow(listed)
        ours = {process.pid for process in members}
        # One whose parent ended during the listing may yet turn out to be ours.
        settled = {0, *strangers, *(pid for pid, process in listed.items() if process)}
        self._strangers = {
            pid
            for pid, process in listed.items()
            if pid in strangers or (process and pid not in ours and process.parent in settled)
        }
        return _running(members)

    def living(self) -> list[int]:
        """The members that still run, this process aside."""
        return _running(self._grow(table.everything()))

    def ask_to_end(self, grace: float, hurry: Callable[[], object] = lambda: False) -> None:
        """Send SIGTERM, and wait until all have ended, for `grace` seconds at most or until `hurry()`."""
        deadline = time.monotonic() + grace
        if grace:
            self.send(signal.SIGTERM)
            while self.follow() and time.monotonic() < deadline and not hurry():
                time.sleep(0.02)

    def end(self, grace: float = 0) -> list[int]:
        """Send SIGTERM, then SIGKILL after `grace` seconds. Returns the survivors."""
        self.ask_to_end(grace)
        deadline = time.monotonic() + KILL_PATIENCE
        # A listing misses a process that is born during it, so one that finds nobody is checked by a second.
        while left := self.send(signal.SIGKILL) or self.send(signal.SIGKILL):
            if time.monotonic() >= deadline:
                break
            time.sleep(0.01)
        return left

    def send(self, number: int) -> list[int]:
        pids = self.living()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        return pids

    def _grow(self, listed: dict[int, Process | None]) -> list[Process]:
        """The known members, their descendants, and the process groups that members founded.

        No other group is followed: a process that is being reaped, or whose group was founded outside this pid
        namespace, shows a group of -1 or 0, which it shares with strangers, init among them.
        """
        processes = [process for process in listed.values() if process and process.pid > 1]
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


def _running(members: Iterable[Process]) -> list[int]:
    return [process.pid for process in members if not process.dead and process.pid != os.getpid()]


def survived(pids: Iterable[int]) -> str:
    return (
        f"These processes could not be stopped: {', '.join(map(str, pids))}. They may belong to another user or be "
        "stuck on a device. End them, then run `proofkit clean`."
    )
