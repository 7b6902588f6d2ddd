"""The app's calls on files, and what a full disk, an I/O error, a lock and a kill do to them."""

import contextlib
import errno
import fcntl
import os
import stat
import struct

from proofkit._evidence.events import Access, Spared
from proofkit._faults.system.disk import Disk
from proofkit._faults.system.faults import Source, SystemFaults
from proofkit._faults.system.kernel import SystemCall
from proofkit._faults.system.names import Names
from proofkit._faults.system.processes import Frames, Process
from proofkit._scenario.effects import DiskFull, Exit, Locked
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import File

# SQLite takes many locks for its own bookkeeping. These are the ones that another connection can keep it waiting for.
_SQLITE_READER, _SQLITE_WRITER, _SQLITE_LOG_WRITER = 0x40000000, 0x40000001, 120
_MOST_PARTIAL = 2**20  # bytes


class Files:
    def __init__(self, faults: SystemFaults, names: Names, disk: Disk | None) -> None:
        self._faults, self._names, self._disk = faults, names, disk
        self._failing: dict[str, int] = {}  # the error that each further write to the file gets
        self._emptied: set[str] = set()  # opened over their earlier content
        self._created: set[str] = set()
        self.ruined: set[str] = set()
        self.stray: set[str] = set()
        self.last_writes: dict[int, tuple[str, Source]] = {}  # in this step, by process

    def lift(self) -> None:
        self._failing.clear()
        self.last_writes.clear()

    def open(self, call: SystemCall, process: Process) -> None:
        if call.name == "openat":
            path, flags = call.path(1, call.integer(0)), call.arguments[2]
        else:
            path, flags = call.path(0), os.O_WRONLY | os.O_TRUNC if call.name == "creat" else call.arguments[1]
        if self._names.is_ignored(path) or flags & (os.O_DIRECTORY | os.O_PATH):
            return
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self._open_for_writing(call, process, os.path.realpath(path), flags)
        elif self._faults.may_want(File) and os.path.isfile(path := os.path.realpath(path)):
            if self._names.is_own(path):
                self._meet(call, process, path, "read")
            elif process.is_app and not path.startswith(("/usr/", "/lib", "/etc/", "/opt/")):
                self._spare_if_the_apps(call, process, path)

    def write(self, call: SystemCall, process: Process, descriptor: int, path: str) -> None:
        if not self._is_the_apps(path, process):
            return
        position, flags = call.position_and_flags(descriptor)
        size, data = os.stat(path).st_size, _buffer(call)
        start = size if flags & os.O_APPEND else call.arguments[3] if call.name.startswith("pwrite") else position
        grows = start + max(data[1], 1) > size
        if self._disk:
            self._disk.writing(path, synced=bool(flags & os.O_DSYNC))
        # The half that we wrote has not moved the app's own position, so only `pwrite` is known to be in place.
        if path in self._failing and (grows or self._failing[path] != errno.ENOSPC or "pwrite" not in call.name):
            call.fail(self._failing[path])
        elif fault := self._meet(call, process, path, "write" if grows else "overwrite"):
            self._failing[path] = errno.ENOSPC if isinstance(fault.effect, DiskFull) else errno.EIO
            self.ruined |= {path} & self._emptied
            self.stray |= {path} & self._created
            if isinstance(fault.effect, DiskFull):
                _write_half(call, path, start, *data)

    def truncate(self, call: SystemCall, process: Process) -> None:
        if self._is_the_apps(path := call.opened(call.integer(0)), process) and self._disk:
            self._disk.truncating(path, call.arguments[1])

    def sync(self, call: SystemCall, process: Process) -> None:
        path = call.opened(call.integer(0))
        if self._is_the_apps(path, process) and not self._meet(call, process, path, "sync") and self._disk:
            self._disk.syncing(path)

    def rename(self, call: SystemCall, process: Process) -> None:
        if call.name == "rename":
            paths = call.path(0), call.path(1)
        else:
            paths = call.path(1, call.integer(0)), call.path(3, call.integer(2))
        source, target = (os.path.join(os.path.realpath(os.path.dirname(p)), os.path.basename(p)) for p in paths)
        if not (self._is_the_apps(target, process) and self._names.is_own(source) and os.path.lexists(source)):
            return
        if not self._meet(call, process, target, "rename", origin=source):
            self.ruined.discard(target)
            self.stray.discard(source)
            if self._disk:
                self._disk.renaming(source, target)

    def unlink(self, call: SystemCall, process: Process) -> None:
        path = call.path(1, call.integer(0)) if call.name == "unlinkat" else call.path(0)
        if not self._names.is_ignored(path):
            self.stray.discard(path := os.path.realpath(path))
            if self._disk:
                self._disk.removing(path)

    def lock(self, call: SystemCall, process: Process) -> None:
        path = call.opened(call.integer(0))
        if self._faults.may_want(File) and self._is_the_apps(path, process) and _can_be_refused(call, path):
            self._meet(call, process, path, "lock")

    def _open_for_writing(self, call: SystemCall, process: Process, path: str, flags: int) -> None:
        exists, empties = os.path.isfile(path), bool(flags & os.O_TRUNC)
        if not self._names.is_own(path):
            if not self._names.is_ignored(path):
                process.written_elsewhere[path] = empties
            return
        if flags & os.O_EXCL and not path.endswith(("-journal", "-wal", ".lock")):
            self._names.temporary.add(path)
        creates = not os.path.lexists(path) and flags & os.O_CREAT and os.path.isdir(os.path.dirname(path))
        if (creates or exists) and self._meet(call, process, path, "create" if creates else "open"):
            if not call.is_answered:
                call.fail(errno.ENOSPC)
            return
        self._failing.pop(path, None)
        self.stray.discard(path)
        self._created.discard(path) if exists else self._created.add(path)
        if path in self.ruined:  # it tries again
            self.ruined.discard(path)
        else:
            self._emptied.add(path) if exists and empties and os.path.getsize(path) else self._emptied.discard(path)
        if self._disk and exists and empties:
            self._disk.truncating(path, 0)

    def _is_the_apps(self, path: str, process: Process) -> bool:
        if self._names.is_ignored(path) or path.endswith(" (deleted)") or not process.is_app:
            return False
        if not self._names.is_own(path):
            self._faults.spare(Spared(kind="file", name=path))
            return False
        return not os.path.exists(path) or stat.S_IFMT(os.stat(path).st_mode) in (stat.S_IFREG, stat.S_IFDIR)

    def _spare_if_the_apps(self, call: SystemCall, process: Process, path: str) -> None:
        if any(not frame.in_library for frame in (process.frames(call, path) or ())[:1]):
            self._faults.spare(Spared(kind="read", name=path))

    def _meet(self, call: SystemCall, process: Process, path: str, on: str, origin: str = "") -> Fault | None:
        """Unless the disk is full, a fault that fires has then answered the call."""
        if not process.is_app or self._names.is_ignored(path):
            return None
        frames = _Once(call, process, origin or path)
        access = Access("file", on, self._names.of_file(path), writes=on not in ("read", "open", "lock"))
        if on in ("write", "overwrite", "rename"):
            self.last_writes[process.pid] = path, Source(process, frames.known)
        fault = self._faults.firing(access, Source(process, frames.ask), real_name=path)
        if fault and isinstance(fault.effect, Exit):
            process.kill()
        if fault and not isinstance(fault.effect, DiskFull):
            call.fail(errno.EAGAIN if isinstance(fault.effect, Locked) else errno.EIO)
        return fault


class _Once:
    """A call's frames, which can be asked for only while the call waits."""

    def __init__(self, call: SystemCall, process: Process, key: str) -> None:
        self._call, self._process, self._key = call, process, key
        self._frames: Frames | None = ()

    def ask(self) -> Frames | None:
        self._frames = self._process.frames(self._call, self._key)
        return self._frames

    def known(self) -> Frames | None:
        return self._frames


def _buffer(call: SystemCall) -> tuple[int, int]:
    """The address and length of the first bytes that the call writes. A copy between files has none."""
    if call.name in ("write", "pwrite64"):
        return call.arguments[1], call.arguments[2]
    if call.name in ("sendfile", "copy_file_range") or not call.arguments[2]:
        return 0, 0
    address, length = struct.unpack("QQ", call.memory(call.arguments[1], 16))
    return address, length


def _write_half(call: SystemCall, path: str, start: int, address: int, length: int) -> None:
    written = 0
    with contextlib.suppress(OSError), open(path, "r+b", buffering=0) as file:
        written = os.pwrite(file.fileno(), call.memory(address, min(length // 2, _MOST_PARTIAL)), start)
    call.give(written) if written else call.fail(errno.ENOSPC)


def _can_be_refused(call: SystemCall, path: str) -> bool:
    """Whether it asks for a lock without waiting, and another process could hold that lock."""
    if call.name == "flock":
        return bool(call.arguments[1] & fcntl.LOCK_NB and not call.arguments[1] & fcntl.LOCK_UN)
    kind, _, start, length = struct.unpack("hhqq", call.memory(call.arguments[2], 24))
    if path.endswith("-shm"):
        return (kind, start, length) == (fcntl.F_WRLCK, _SQLITE_LOG_WRITER, 1)
    if start >= _SQLITE_READER:
        return (kind, start) in ((fcntl.F_RDLCK, _SQLITE_READER), (fcntl.F_WRLCK, _SQLITE_WRITER))
    return bool(kind != fcntl.F_UNLCK)
