"""The thread that answers the system calls of a cell's programs."""

import contextlib
import errno
import functools
import json
import os
import secrets
import select
import socket
import threading
import time
from collections.abc import Callable, Iterable
from typing import Self

from proofkit._evidence.events import Access, Blindness, Breakage, Frame
from proofkit._evidence.journal import Journal
from proofkit._faults.records import CodeRoots, Launched, faults_folder
from proofkit._faults.system import waits
from proofkit._faults.system.call_points import CallPoints
from proofkit._faults.system.connections import Connections
from proofkit._faults.system.disk import Disk
from proofkit._faults.system.faults import Source, SystemFaults
from proofkit._faults.system.files import Files
from proofkit._faults.system.kernel import ANNOUNCING, Listener, SystemCall
from proofkit._faults.system.names import Names
from proofkit._faults.system.processes import Family, Process, status_of
from proofkit._faults.system.refusals import UNREADABLE, refusal
from proofkit._processes.loop import Loop
from proofkit._processes.standalone import table
from proofkit._processes.standalone.seccomp import TIMERS, WRITES
from proofkit._scenario.effects import Exit, Missing, PowerCut

_MOST_THREADS = 10_000
_STILL = 0.5  # seconds for which nothing may have happened before the app is called stuck


class Monitor:
    def __init__(self, journal: Journal, loop: Loop, roots: CodeRoots, faults: SystemFaults, names: Names) -> None:
        self._journal, self._roots, self._faults, self._names = journal, roots, faults, names
        self.disk = Disk(faults_folder(journal) / "disk") if faults.has(PowerCut) else None
        self.files, self.connections = Files(faults, names, self.disk), Connections(journal, faults, names, loop)
        self._call_points = CallPoints(faults.points, names)
        self.calls = 0
        self.deadlines: dict[str, bool] = {}  # by step, whether the app was last seen waiting for its own timeout
        self._is_answering = False
        self._poll = select.epoll()
        self._doors: dict[int, tuple[socket.socket, Launched]] = {}
        self._listeners: dict[int, tuple[Listener, Family]] = {}
        self._processes: dict[int, Process] = {}  # by pid
        self._threads: dict[tuple[int, int], Process] = {}
        self._stuck_since: tuple[int, float] | None = None
        self._stop = os.eventfd(0)
        self._poll.register(self._stop, select.EPOLLIN)
        self._paused: list[tuple[SystemCall, Listener, Family]] = []  # the call whose pause is over
        self._resumed = os.eventfd(0)
        self._poll.register(self._resumed, select.EPOLLIN)
        self._thread = threading.Thread(target=self._serve, name="proofkit-monitor", daemon=True)
        files, connections = self.files, self.connections
        self._handlers: dict[str, Callable[[SystemCall, Process], None]] = {
            **dict.fromkeys(("open", "creat", "openat"), files.open),
            **dict.fromkeys((*WRITES, "sendfile", "copy_file_range", "sendto", "sendmsg"), self._write),
            **dict.fromkeys(("fsync", "fdatasync"), files.sync),
            **dict.fromkeys(("rename", "renameat", "renameat2"), files.rename),
            **dict.fromkeys(("unlink", "unlinkat"), files.unlink),
            **dict.fromkeys(("fcntl", "flock"), files.lock),
            **dict.fromkeys((*TIMERS, "setsockopt"), self._set_timer),
            **dict.fromkeys(("sync", "syncfs"), files.sync_all),
            "socket": connections.socket,
            "listen": connections.listen,
            "getpeername": connections.name_peer,
            "bind": connections.bind,
            "connect": connections.connect,
            "ftruncate": files.truncate,
            "clock_nanosleep": lambda call, _: call.proceed(),
            "execve": self._start_program,
        }

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        os.close(self._stop)
        os.close(self._resumed)
        for descriptor in list(self._listeners):
            self._forget(descriptor)
        for door, _launched in self._doors.values():
            door.close()
        self._poll.close()

    def expect(self, launched: Launched) -> str:
        """The address to which that launch is to hand its calls."""
        door, address = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET), f"\0proofkit-{secrets.token_hex(16)}"
        door.bind(address)
        door.listen()
        self._doors[door.fileno()] = door, launched
        self._poll.register(door, select.EPOLLIN)
        return address

    def processes(self) -> list[Process]:
        """Those that still run, of the launches that are the app's."""
        living = [process for process in list(self._processes.values()) if process.is_alive]
        with contextlib.suppress(OSError):
            launches = {process.launched.folder for process in living if process.is_app}
            return [process for process in living if process.launched.folder in launches]
        return living

    def is_idle(self) -> bool:
        """Whether no call waits for its answer. A thread that does so looks asleep."""
        return not (self._is_answering or select.select([self._poll], [], [], 0)[0] or self._is_answering)

    def is_stuck(self) -> bool:
        """Whether nothing can wake the app any more. It must be asked now and then, since it compares two looks."""
        processes = self.processes()
        self.deadlines[self._faults.step] = waits.has_deadline((p.pid for p in processes), self.connections.silent())
        could_wake = any(process.may_be_woken for process in processes) or self.connections.awaits_answer()
        if could_wake or not waits.wait_for_ever(_with_children(processes), self.connections.bound):
            self._stuck_since = None
        elif not self._stuck_since or self._stuck_since[0] != self.calls:
            self._stuck_since = self.calls, time.monotonic()
        return self._stuck_since is not None and time.monotonic() - self._stuck_since[1] > _STILL

    def _serve(self) -> None:
        while True:
            self._is_answering = False
            for descriptor, events in self._poll.poll():
                self._is_answering = True
                if descriptor == self._stop:
                    return
                if descriptor == self._resumed:
                    os.eventfd_read(descriptor)
                    if self._paused[-1][1:] in self._listeners.values():  # else it was killed meanwhile
                        self._answer(*self._paused.pop())
                elif descriptor in self._doors:
                    self._admit(*self._doors.pop(descriptor))
                elif events & select.EPOLLIN:
                    self._answer_next(*self._listeners[descriptor])
                else:  # all its processes have ended
                    self._poll.unregister(descriptor)
                    self._forget(descriptor)

    def _forget(self, descriptor: int) -> None:
        _, family = self._listeners.pop(descriptor)
        os.close(descriptor)
        self.connections.let_go_of(family)
        self._processes = {pid: process for pid, process in self._processes.items() if process.family is not family}

    def _admit(self, door: socket.socket, launched: Launched) -> None:
        with door, door.accept()[0] as connection:
            self._poll.unregister(door)
            error, descriptors, _, _ = socket.recv_fds(connection, 16, 1)
        if descriptors:
            os.set_inheritable(descriptors[0], False)
            self._listeners[descriptors[0]] = Listener(descriptors[0]), Family(launched)
            self._poll.register(descriptors[0], select.EPOLLIN)
        elif error:  # else it was killed before it could say
            self._journal.add(Blindness(cause="kernel", message=refusal(int(error))))

    def _answer_next(self, listener: Listener, family: Family) -> None:
        self._answer(listener.receive(), listener, family)

    def _resume(self, call: SystemCall, listener: Listener, family: Family) -> None:
        self._paused.append((call, listener, family))
        os.eventfd_write(self._resumed, 1)

    def _answer(self, first: SystemCall | None, listener: Listener, family: Family) -> None:
        listener.backlog.extend(filter(None, [first]))
        while listener.backlog:
            call = listener.backlog.popleft()
            self.calls += 1
            try:
                process = self._process(call.thread, family)
                if process.is_starting:
                    process.look_again()
                if self._call_points.takes(call, process, functools.partial(self._resume, call, listener, family)):
                    continue
                self._handlers[call.name](call, process)
            except OSError as error:  # the caller has gone, or its own arguments are wrong
                if isinstance(error, PermissionError) and str(error.filename).endswith("/mem"):
                    self._note_unreadable(call, family)
            except Exception as error:
                self._journal.add(Breakage(cause="machinery", message=f"Answering {call.name} failed: {error!r}"))
            if not call.is_answered:
                call.proceed()

    def _note_unreadable(self, call: SystemCall, family: Family) -> None:
        """A program that guards its own memory, as ssh does, is no loss. A system that guards all of them is."""
        first = self._processes.get(call.thread) if family.pids == {call.thread} else None
        if first and not first.has_started:
            first.has_started = True
            self._journal.add(Blindness(cause="kernel", message=UNREADABLE))

    def _process(self, thread: int, family: Family) -> Process:
        key = thread, os.stat(f"/proc/{thread}").st_ino  # which is another when the id has passed to another thread
        if key not in self._threads:
            if not (found := table.one(int(status_of(thread)["Tgid"]))):
                raise ProcessLookupError
            known = self._processes.get(found.pid)
            if not known or known.start != found.start:
                self._processes[found.pid] = Process(found.pid, found.start, family, self._roots)
            if len(self._threads) >= _MOST_THREADS:
                self._threads.clear()
            self._threads[key] = self._processes[found.pid]
            family.pids.add(found.pid)
        return self._threads[key]

    def _write(self, call: SystemCall, process: Process) -> None:
        descriptor = call.integer(2 if call.name == "copy_file_range" else 0)
        if descriptor == ANNOUNCING:
            self._take_announcement(call, process)
        elif (opened := call.opened(descriptor)).startswith("socket:"):
            self.connections.sending(call, process, opened)
        else:
            self.files.write(call, process, descriptor, opened)

    def _take_announcement(self, call: SystemCall, process: Process) -> None:
        key, given = json.loads(call.memory(call.arguments[1], call.arguments[2]))
        frames = (process.frames(call, "") or ()) if given is None else tuple(Frame(*each) for each in given)
        try:
            key = call.opened(key) if isinstance(key, int) else os.path.realpath(key) if key.startswith("/") else key
            process.note_origin(key, frames)
        finally:
            call.give(call.arguments[2])

    def _set_timer(self, call: SystemCall, process: Process) -> None:
        process.may_be_woken = True

    def _start_program(self, call: SystemCall, process: Process) -> None:
        """A search of PATH tries one place after another, so a refusal holds for all of them."""
        if not os.path.isfile(path := call.path(0)):
            return
        parent = None if process.has_started else self._processes.get(int(status_of(call.thread)["PPid"]))
        if parent and parent.is_app and not process.refusal:
            access = Access("child", "start", self._names.steady(program := os.path.basename(path)))
            source = Source(parent, lambda: parent.origins.get("child", ()))
            if fault := self._faults.firing(access, source, real_names=(program,)):
                process.refusal = errno.ENOENT if isinstance(fault.effect, Missing) else errno.EAGAIN
                if isinstance(fault.effect, Exit):
                    call.kill()
        if process.refusal:
            call.fail(process.refusal)
        else:
            process.is_starting = process.has_started = True


def _with_children(processes: Iterable[Process]) -> set[int]:
    """A fork that has made no call of ours yet is not known by itself."""
    return {each.pid for process in processes for each in table.family(process.pid) if not each.dead}
