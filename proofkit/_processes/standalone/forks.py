"""Getting a supervisor by forking a process that is already running, which is far cheaper than a new interpreter.

Only proofkit's own helpers are forked: they have one thread, and have run none of the user's code. A run's fork server
forks the supervisor of each cell, and that supervisor forks those of the cell's servers and commands.

A request is a JSON list of modules to import first, sent with the three descriptors that are to be the child's standard
streams. The answer is the child's pid, or the negative of an error's number.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from proofkit._processes import standalone

_LOOK_EVERY = 0.2  # seconds between looks at whether the owner lives: a fork of it would keep the socket open


class Forker:
    """A process that forks supervisors on request. Any thread may ask."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._turn = connection, threading.RLock()

    def fork(self, streams: Sequence[int], preload: Sequence[str] = ()) -> int:
        with self._turn:
            socket.send_fds(self._connection, [json.dumps(preload).encode()], streams)
            if not (answer := self._connection.recv(64)):
                raise ConnectionResetError("The process that forks supervisors has ended.")
        if (pid := int(answer)) < 0:
            raise OSError(-pid, os.strerror(-pid))
        return pid


class ForkServer(Forker):
    """A new interpreter that imports `preload` at once, while its owner does other work. It is replaced if it dies."""

    def __init__(self, preload: Sequence[str]) -> None:
        self._preload = preload
        super().__init__(self._start())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fork(self, streams: Sequence[int], preload: Sequence[str] = ()) -> int:
        with self._turn:
            try:
                return super().fork(streams, preload)
            except ConnectionError:
                self.close()
                self._connection = self._start()
                return super().fork(streams, preload)

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*standalone.command_line("forks", site=True), str(os.getpid()), *self._preload],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return ours


inherited: Forker | None = None  # in a process that a supervisor forked, that supervisor


def answer(connection: socket.socket, supervise: Callable[[], object], close: Iterable[int] = ()) -> bool:
    """Serve one request, and return whether more may come. The child closes the descriptors in `close`."""
    try:
        request, streams, _, _ = socket.recv_fds(connection, 2**16, 3)
    except ConnectionError:
        return False
    if not request:
        return False
    _preload(json.loads(request))
    try:
        pid = fork(supervise, streams, close)
    except OSError as error:
        pid = -(error.errno or 1)
    for stream in streams:
        os.close(stream)
    with contextlib.suppress(ConnectionError):
        connection.sendall(str(pid).encode())
    return True


def fork(main: Callable[[], object], streams: Sequence[int], close: Iterable[int]) -> int:
    """Call `main` in a child with a session of its own, fresh signal handlers and these standard streams."""
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        for standard, stream in enumerate(streams):
            os.dup2(stream, standard)
        for descriptor in (*streams, *close):
            os.close(descriptor)
        main()
        os._exit(0)  # a thread that `main` left running must not keep the process alive
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def main() -> None:
    from proofkit._processes.standalone import supervisor

    owner, connection = int(sys.argv[2]), socket.socket(fileno=0)
    _preload(["ctypes", "pickle", "pkgutil", "tempfile", *sys.argv[3:]])
    signal.signal(signal.SIGCHLD, _reap)
    while os.getppid() == owner:
        if select.select([connection], [], [], _LOOK_EVERY)[0] and not answer(connection, supervisor.main):
            return


def _preload(modules: Iterable[str]) -> None:
    for module in (name for name in modules if name not in sys.modules):
        gc.disable()
        with contextlib.suppress(Exception):  # the child that needs it will try again, and has a log to complain in
            importlib.import_module(module)
        gc.freeze()  # a collection in a child would copy every page that holds one of these objects
        gc.enable()


def _reap(*_: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
