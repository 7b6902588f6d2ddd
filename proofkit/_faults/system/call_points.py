"""Which system calls are points, and how each is made to wait without holding up the monitor."""

import errno
import fcntl
import json
import os
from collections.abc import Callable

from proofkit._evidence.events import Access
from proofkit._evidence.overlap import Point
from proofkit._faults.system.kernel import ANNOUNCING, SystemCall
from proofkit._faults.system.names import Names
from proofkit._faults.system.points import Points
from proofkit._faults.system.processes import Process
from proofkit._processes.standalone.seccomp import WRITES

_SQLITE_LOCKS = 0x40000000  # the byte at which they begin
# The locks with which SQLite begins to read or write: whether it is in the log's index, its kind, and its byte.
_SQLITE_BEGINS = {
    (False, fcntl.F_RDLCK, _SQLITE_LOCKS): "begin",
    (False, fcntl.F_WRLCK, _SQLITE_LOCKS + 1): "write",
    (True, fcntl.F_WRLCK, 120): "write",
    **{(True, fcntl.F_RDLCK, mark): "begin" for mark in range(123, 128)},
}


class CallPoints:
    """SQLite holds a mutex while it asks for a lock, so a thread that waited there would stop all the others.

    So a writer waits at its first write instead. A thread that begins is told that the database is busy, and waits in
    the sleep before its next try.
    """

    def __init__(self, points: Points, names: Names) -> None:
        self._points, self._names = points, names
        self._databases: set[str] = set()
        self._writers: set[int] = set()  # the threads that have SQLite's lock for writing, and have not yet written
        self._turned_away: dict[int, Point] = {}  # by thread
        self._held: SystemCall | None = None

    def takes(self, call: SystemCall, process: Process, resume: Callable[[], object]) -> bool:
        """Whether the call has been answered, or is to wait until `resume` is called."""
        points = self._points
        if not (points.order and points.is_watching and process.is_app) or call is self._held:
            return False
        if call.thread in self._turned_away:
            return self._until_it_sleeps(call, resume)
        points.busy_sleeps += call.name == "clock_nanosleep" and points.is_holding and bool(self._databases)
        access, key = self._access(call)
        if not access or (frames := process.frames(call, key)) is None or not (point := points.reach(access, frames)):
            return call.is_answered
        if access.on in ("call", "end"):  # the hook waits by itself, so that an event loop can go on
            points.hold(point, lambda: None)
            call.give(0)
        elif access.on == "begin" and call.thread != process.pid and not points.order.is_hasty:
            self._turned_away[call.thread] = point
            call.fail(errno.EAGAIN)
        else:
            self._held = call
            points.hold(point, resume)
        return True

    def _until_it_sleeps(self, call: SystemCall, resume: Callable[[], object]) -> bool:
        if call.name == "fcntl":
            if self._on_lock(call)[1] == "begin":
                call.fail(errno.EAGAIN)
            return call.is_answered
        point = self._turned_away.pop(call.thread)
        if call.name == "clock_nanosleep":
            self._held = call
            self._points.hold(point, resume)
        else:
            self._points.gave_up = True
        return call is self._held

    def _access(self, call: SystemCall) -> tuple[Access | None, str]:
        """With the key of its frames."""
        if call.name == "write" and call.integer(0) == ANNOUNCING:
            said = str(json.loads(call.memory(call.arguments[1], call.arguments[2]))[0])
            if said == "still" and self._points.is_holding:
                call.give(0)
            on, _, subject = said.partition(" ")
            return Access("function", on, subject, writes=True) if on in ("take", "call", "end") else None, said
        path, on = self._on_lock(call) if call.name == "fcntl" else self._on_file(call)
        if (
            not on
            or self._names.is_ignored(path, is_read=on == "read")
            or not self._names.is_own(path)
            or os.path.isdir(path)
        ):
            return None, ""
        return Access("file", on, self._names.of_file(path), writes=on not in ("read", "begin")), path

    def _on_file(self, call: SystemCall) -> tuple[str, str]:
        """The file, and what the call does to it; nothing if that is no point."""
        name, is_at = call.name, call.name.endswith(("at", "at2")) and call.name != "creat"
        if name == "flock":
            return call.opened(call.integer(0)), "" if call.arguments[1] & fcntl.LOCK_UN else "lock"
        if name in (*WRITES, "ftruncate"):
            path, on = call.opened(call.integer(0)), "write"
        elif name.startswith(("open", "creat", "rename", "unlink")):
            index = (3 if is_at else 1) if name.startswith("rename") else int(is_at)
            path = os.path.realpath(call.path(index, call.integer(index - 1)) if is_at else call.path(index))
            reads = name.startswith("open") and not call.arguments[index + 1] & (os.O_ACCMODE | os.O_CREAT)
            on = "read" if reads else {"ren": "rename", "unl": "remove"}.get(name[:3], "open for writing")
        else:
            return "", ""
        database = path.removesuffix("-journal").removesuffix("-wal").removesuffix("-shm")
        if database not in self._databases and database == path:
            return path, on
        is_first = name in WRITES and call.thread in self._writers and not path.endswith("-shm")
        self._writers -= {call.thread} if is_first else set()
        return database, "write" if is_first else ""

    def _on_lock(self, call: SystemCall) -> tuple[str, str]:
        path = call.opened(call.integer(0))
        kind, start, length = call.lock()
        if not (is_index := path.endswith("-shm")) and start < _SQLITE_LOCKS:
            return path, "" if kind == fcntl.F_UNLCK else "lock"
        self._databases.add(path := path.removesuffix("-shm"))
        on = _SQLITE_BEGINS.get((is_index, kind, start), "") if length == 1 else ""
        self._writers |= {call.thread} if on == "write" else set()
        return path, "" if on == "write" else on
