"""The app's calls on files, and what a full disk, an I/O error, a lock and a kill do to them."""

import contextlib
import errno
import fcntl
import os
import stat
import struct
from collections.abc import Iterable

from proofkit._evidence.events import Access, Aftermath, Spared
from proofkit._faults.system.disk import Disk
from proofkit._faults.system.faults import Source, SystemFaults
from proofkit._faults.system.kernel import OpenFile, SystemCall
from proofkit._faults.system.names import Names
from proofkit._faults.system.processes import Frames, Process
from proofkit._scenario.effects import DiskFull, Exit, Locked
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import File

# SQLite takes many locks for its own bookkeeping. These are the ones that another connection can keep it waiting for.
_SQLITE_READER, _SQLITE_WRITER, _SQLITE_LOG_WRITER = 0x40000000, 0x40000001, 120
_KEEP_TARGET, _EXCHANGE = 1, 2  # flags of renameat2
_MOST_PARTIAL = 2**20  # bytes


class Files:
    def __init__(self, faults: SystemFaults, names: Names, disk: Disk | None) -> None:
        self._faults, self._names, self._disk = faults, names, disk
        self._failing: dict[str, int] = {}  # the error that each further write to the file gets
        self._emptied: set[str] = set()  # opened over their earlier content
        self._created: set[str] = set()
        self._damaged: set[str] = set()  # by a write that failed
        self._unwritten: set[str] = set()  # the last attempt to write them failed
        self._missed: set[str] = set()  # read while they were so
        self._unread: set[str] = set()  # the last attempt to read their content failed
        self._forgotten: set[str] = set()  # emptied or replaced while they were so
        self._removed: set[str] = set()  # with their content, before any failure
        self.ruined: set[str] = set()
        self.stray: set[str] = set()
        self.last_writes: dict[int, tuple[str, Source]] = {}  # in this step, by process

    def lift(self) -> None:
        self._failing.clear()
        self.last_writes.clear()

    def aftermath(self, *, of_a_few_tests: bool) -> Aftermath:
        """What has become of the files."""

        def named(paths: Iterable[str]) -> tuple[str, ...]:
            return tuple(sorted(set(map(self._names.of_file, list(paths)))))

        new = [*self._created, *self._names.temporary_entries()] if of_a_few_tests else []
        return Aftermath(
            ruined=named(self.ruined),
            missed=named(self._missed),
            forgotten=named(self._forgotten),
            stray=named(self.stray),
            left=named(filter(os.path.lexists, new)),
            gone=named(self._removed) if of_a_few_tests and self._faults.has_fired else (),
        )

    def open(self, call: SystemCall, process: Process) -> None:
        if call.name == "openat":
            path, flags = call.path(1, call.integer(0)), call.arguments[2]
        else:
            path, flags = call.path(0), os.O_WRONLY | os.O_TRUNC if call.name == "creat" else call.arguments[1]
        if flags & (os.O_DIRECTORY | os.O_PATH):
            return
        if flags & os.O_ACCMODE != os.O_RDONLY:
            if not self._names.is_ours(path):
                self._open_for_writing(call, process, _real(path), flags)
            return
        if self._unwritten:
            self._missed |= {os.path.realpath(path)} & self._unwritten
        if self._names.is_ignored(path, is_read=True):
            return
        if self._faults.may_want(File) and os.path.isfile(path := os.path.realpath(path)):
            if self._names.is_own(path):
                is_unread = self._meet(call, process, path, "read") and os.path.getsize(path)
                self._unread.add(path) if is_unread else self._unread.discard(path)
            elif process.is_app and not path.startswith(("/usr/", "/lib", "/etc/", "/opt/")):
                self._spare_if_the_apps(call, process, path)

    def write(self, call: SystemCall, process: Process, descriptor: int, path: str) -> None:
        if not (self._failing or self._disk or self._faults.may_want(File)) or not self._is_the_apps(path, process):
            return
        file, size, (address, length) = call.state_of(descriptor), os.stat(path).st_size, _buffer(call)
        if file.flags & os.O_ACCMODE == os.O_RDONLY or (call.name in ("write", "pwrite64") and not length):
            return
        start = size if file.flags & os.O_APPEND else call.arguments[3] if _has_offset(call) else file.position
        grows = start + max(length, 1) > size
        if self._disk:
            self._disk.writing(path, synced=bool(file.flags & os.O_DSYNC))
        if path in self._failing and (grows or self._failing[path] != errno.ENOSPC):
            call.fail(self._failing[path])
        elif fault := self._meet(call, process, path, "write" if grows else "overwrite"):
            self._failing[path] = errno.ENOSPC if isinstance(fault.effect, DiskFull) else errno.EIO
            self._damaged.add(path)
            self.ruined |= {path} & self._emptied
            self.stray |= {path} & self._created
            if isinstance(fault.effect, DiskFull):
                written = _write_half(call, descriptor, file, start, address, length)
                call.give(written) if written else call.fail(errno.ENOSPC)

    def truncate(self, call: SystemCall, process: Process) -> None:
        if (path := call.opened(call.integer(0))) in process.family.written_elsewhere:
            process.family.written_elsewhere[path] |= not call.arguments[1]
            return
        if not call.arguments[1] and os.path.isfile(path) and os.path.getsize(path):
            self._emptied.add(path)
            self._forgotten |= {path} & self._unread
        if self._disk:
            self._disk.truncating(path, call.arguments[1])

    def sync(self, call: SystemCall, process: Process) -> None:
        path = call.opened(call.integer(0))
        if self._is_the_apps(path, process) and self._meet(call, process, path, "sync"):
            self.stray |= {path} & self._created
        elif self._disk:
            self._disk.syncing(path)

    def sync_all(self, call: SystemCall, process: Process) -> None:
        if self._disk:
            self._disk.syncing_all()

    def rename(self, call: SystemCall, process: Process) -> None:
        if call.name == "rename":
            source, target = _entry(call.path(0)), _entry(call.path(1))
        else:
            source, target = _entry(call.path(1, call.integer(0))), _entry(call.path(3, call.integer(2)))
        flags = call.arguments[4] if call.name == "renameat2" else 0
        if not os.path.lexists(source) or (flags & _KEEP_TARGET and os.path.lexists(target)):
            return
        is_inside = self._names.is_own(source) and self._names.is_own(target)
        is_place = self._is_the_apps(target, process) and is_inside
        if is_place and self._meet(call, process, target, "rename", origin=source):
            self.stray |= {source} & self._created
            return
        self._forgotten |= {target} & self._unread
        self._unread.discard(source)  # it is put aside
        self.ruined.discard(target)
        self.stray.discard(source)
        self._damaged.discard(target)
        if source in self._damaged:
            self._damaged.remove(source)
            self._damaged.add(target)
            self._unwritten.add(target)
            if is_place and os.path.isfile(target) and os.path.getsize(target):
                self.ruined.add(target)
            if not self._names.is_own(target):  # a refusal would only have the app copy it there
                self._faults.spare(Spared(kind="file", name=target))
                os.unlink(source)
                call.give(0)
        if self._disk and is_inside and not (flags & _EXCHANGE or self._names.is_ignored(target)):
            self._disk.renaming(source, target)
        elif self._disk:
            self._disk.removing(source)
            self._disk.removing(target)

    def unlink(self, call: SystemCall, process: Process) -> None:
        path = call.path(1, call.integer(0)) if call.name == "unlinkat" else call.path(0)
        is_loss = self._faults.is_yet_to_fire() and os.path.isfile(path) and os.path.getsize(path)
        if is_loss and self._names.is_own(entry := _entry(path)) and not self._names.is_ignored(entry):
            self._removed.add(entry)
        if (self.stray or self._damaged or self._disk) and not os.path.isdir(path := _entry(path)):
            self.stray.discard(path)
            self._damaged.discard(path)
            if self._disk:
                self._disk.removing(path)

    def lock(self, call: SystemCall, process: Process) -> None:
        path = call.opened(call.integer(0))
        if self._faults.may_want(File) and self._is_the_apps(path, process) and _can_be_refused(call, path):
            self._meet(call, process, path, "lock")

    def _open_for_writing(self, call: SystemCall, process: Process, path: str, flags: int) -> None:
        exists, empties = os.path.isfile(path), bool(flags & os.O_TRUNC)
        if self._names.is_precious(path) and not self._is_own(path):
            process.family.written_elsewhere[path] = empties or process.family.written_elsewhere.get(path, False)
        if flags & os.O_EXCL and self._names.is_own(path) and "/.git/" not in path:
            self._names.note_exclusive(path)
        if self._names.is_ignored(path) or not self._is_own(path):
            return
        if empties:
            self._damaged.discard(path)
        creates = not os.path.lexists(path) and flags & os.O_CREAT and os.path.isdir(os.path.dirname(path))
        if (creates or exists) and self._meet(call, process, path, "create" if creates else "open"):
            if not call.is_answered:
                call.fail(errno.ENOSPC)
            return
        self._failing.pop(path, None)
        self._forgotten |= {path} & self._unread if empties else set()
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
        if not self._is_own(path):
            self._faults.spare(Spared(kind="file", name=path))
            return False
        return os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)

    def _is_own(self, path: str) -> bool:
        """A file with a second name may be one of the user's, or one that cells share."""
        try:
            status = os.lstat(path)
        except OSError:
            return self._names.is_own(path)
        return self._names.is_own(path) and (status.st_nlink == 1 or stat.S_ISDIR(status.st_mode))

    def _spare_if_the_apps(self, call: SystemCall, process: Process, path: str) -> None:
        if any(not frame.in_library for frame in process.frames(call, path) or ()):
            self._faults.spare(Spared(kind="read", name=path))

    def _meet(self, call: SystemCall, process: Process, path: str, on: str, origin: str = "") -> Fault | None:
        """Unless the disk is full, a fault that fires has then answered the call."""
        if not process.is_app or self._names.is_ignored(path):
            return None
        frames = _Once(call, process, origin or path)
        access = Access("file", on, self._names.of_file(path), writes=on not in ("read", "open", "lock"))
        if on in ("write", "overwrite", "rename"):
            self.last_writes[process.pid] = path, Source(process, frames.known)
        fault = self._faults.firing(access, Source(process, frames.ask), real_names=(path, self._names.in_cell(path)))
        if on in ("create", "open", "rename") or (fault and on in ("write", "overwrite")):
            self._unwritten.add(path) if fault else self._unwritten.discard(path)
        if on in ("rename", "write") and not fault:
            self._removed.discard(path)
        if fault and isinstance(fault.effect, Exit):
            call.kill()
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


def _has_offset(call: SystemCall) -> bool:
    return call.name.startswith("pwrite") and call.arguments[3] < 2**63  # -1 stands for the file's own position


def _write_half(call: SystemCall, descriptor: int, file: OpenFile, start: int, address: int, length: int) -> int:
    """Returns how many bytes it wrote.

    Nothing can move another process's position in a file, so the app gets our descriptor in place of its own. That
    would release its locks, so a locked file gets no bytes at all.
    """
    moves, written = not (_has_offset(call) or file.flags & os.O_APPEND), 0
    if moves and file.is_locked:
        return 0
    with contextlib.suppress(OSError):
        ours = os.open(f"/proc/{call.thread}/fd/{descriptor}", file.flags & (os.O_ACCMODE | os.O_APPEND | os.O_SYNC))
        try:
            os.lseek(ours, start, os.SEEK_SET)
            written = os.write(ours, call.memory(address, min(length // 2, _MOST_PARTIAL)))
            if moves:
                call.replace_descriptor(descriptor, ours, file.flags)
        finally:
            os.close(ours)
    return written


def _real(path: str) -> str:
    """Such paths as /dev/stdout and /proc/self would lead to our own files."""
    return path if path.startswith(("/proc/", "/dev/std", "/dev/fd/")) else os.path.realpath(path)


def _entry(path: str) -> str:
    """A link itself, not what it leads to."""
    folder, name = os.path.split(path.rstrip("/") or "/")
    return os.path.join(_real(folder), name)


def _can_be_refused(call: SystemCall, path: str) -> bool:
    """Whether it asks for a lock without waiting, and another process could hold that lock."""
    if call.name == "flock":
        return bool(call.arguments[1] & fcntl.LOCK_NB and not call.arguments[1] & fcntl.LOCK_UN)
    kind, start, length = call.lock()
    if path.endswith("-shm"):
        return (kind, start, length) == (fcntl.F_WRLCK, _SQLITE_LOG_WRITER, 1)
    if start >= _SQLITE_READER:
        return (kind, start) in ((fcntl.F_RDLCK, _SQLITE_READER), (fcntl.F_WRLCK, _SQLITE_WRITER))
    return bool(kind != fcntl.F_UNLCK)
