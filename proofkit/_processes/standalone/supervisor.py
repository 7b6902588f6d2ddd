"""The supervisor: the parent of one command, which ends all that the command started when it is told to or abandoned.

Its standard input is a socket to its owner, carrying JSON lines. The owner sends the command, and later the seconds of
grace that it is to have. The supervisor answers "started" or "refused", then "exited", then "ended". Its standard
output and error are the command's logs.
"""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from proofkit._lines import append_line
from proofkit._processes.standalone import deferred, forks, table
from proofkit._processes.standalone.endings import overflowed
from proofkit._processes.standalone.started import StartedProcesses
from proofkit._processes.standalone.tree import GRACE, Tree, kill_descendants, send

_OWNER = 0
_LOGS = (1, 2)
_TICK = 0.05
_FOLLOW_EVERY = 0.2 if sys.platform == "linux" else 0.5
_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    with open(_OWNER, "rb", closefd=False) as owner:
        request = owner.readline()
    if request.endswith(b"\n"):
        _Supervisor(json.loads(request)).serve()
    os.close(_OWNER)  # now, since an exit first takes its time to free the memory


class _Supervisor:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self._started = StartedProcesses(Path(request["list"])) if request["list"] else None
        self._tree = Tree(record=self._started.record) if self._started else Tree()
        self._deadline: float | None = None  # for the SIGKILL, once the end has begun
        self._listening = True
        self._command: int | None = None  # its pid, until it has exited
        self._fork_requests: socket.socket | None = None
        self._log_size = 0
        self._signalled = False
        self._overflowed = False
        self._subreaper = _inherit_orphans()
        self._signals, self._signal_sink = os.pipe()

    def serve(self) -> None:
        self._catch_signals()
        try:
            self._start()
            self._watch()
        except OSError as error:
            _tell(refused=[error.errno, error.strerror, error.filename and os.fsdecode(error.filename)])
        finally:
            self._end()

    def _catch_signals(self) -> None:
        os.set_blocking(self._signal_sink, False)
        signal.set_wakeup_fd(self._signal_sink, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self._signalled = True
        self._end_within(GRACE)

    def _start(self) -> None:
        if self._started and (itself := table.one(os.getpid())):
            self._started.begin(itself, self._request["deferred"])
        self._tree.adopt(os.getpid())
        if self._subreaper and table.lists_children():
            self._tree.root = os.getpid()
        self._command = self._call_function() if self._request["call"] else self._run_program()
        self._tree.adopt(self._command)
        _tell(started=self._command, members=self._tree.known(), root=self._tree.root)

    def _run_program(self) -> int:
        if monitor := self._request["monitor"]:
            from proofkit._processes.standalone import seccomp  # only a monitored program pays for ctypes

        def before_it_runs() -> None:
            self._tree.adopt(os.getpid())
            if monitor:
                seccomp.hand_over_calls(monitor)

        # Kept, since a Popen that is dropped tries to reap its process, and closes the pipe.
        self._program = subprocess.Popen(
            self._request["argv"],
            env=self._request["env"],
            cwd=self._request["cwd"],
            stdin=subprocess.PIPE if self._request["open_input"] else subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=before_it_runs,
        )
        return self._program.pid

    def _call_function(self) -> int:
        def call() -> None:
            import pickle
            import pkgutil
            import tempfile

            self._tree.adopt(os.getpid())
            forks.inherited = forks.Forker(theirs)
            os.environ.clear()
            os.environ.update(self._request["env"])
            tempfile.tempdir = None  # an import may have looked it up under another TMPDIR
            function, arguments = pickle.loads(bytes.fromhex(self._request["call"]))
            (pkgutil.resolve_name(function) if isinstance(function, str) else function)(*arguments)

        os.chdir(self._request["cwd"])
        self._fork_requests, theirs = socket.socketpair()
        with theirs, open(os.devnull, "rb") as nothing:
            return forks.fork(call, [nothing.fileno()], self._descriptors())

    def _descriptors(self) -> list[int]:
        """Those that a fork must not keep."""
        return [self._signals, self._signal_sink, *([self._fork_requests.fileno()] if self._fork_requests else [])]

    def _watch(self) -> None:
        """Return when it is time to end everything, or when there is nothing left to end or to run."""
        follow_at = time.monotonic() + _FOLLOW_EVERY
        while self._deadline is None:
            self._listen(_TICK)
            if not (self._anything_left() or self._request["deferred"]):
                return
            if time.monotonic() >= follow_at:
                self._tree.follow()
                # A fork of the owner would keep the socket open after the owner's death.
                if not (owner := table.one(self._request["owner"])) or owner.dead:
                    self._end_within(GRACE)
                follow_at = time.monotonic() + _FOLLOW_EVERY

    def _listen(self, seconds: float) -> None:
        """Wait for a signal, an order or a request to fork, and deal with it."""
        requests = self._fork_requests if self._deadline is None else None
        sources = [self._signals, *([_OWNER] if self._listening else []), *([requests.fileno()] if requests else [])]
        ready = select.select(sources, [], [], seconds)[0]
        if self._signals in ready:
            os.read(self._signals, 4096)
        if _OWNER in ready:
            orders = _orders()
            self._listening = bool(orders)
            self._end_within(min(orders, default=GRACE))
        if requests and requests.fileno() in ready and not forks.answer(requests, main, self._descriptors()):
            self._fork_requests = None
        self._look_at_logs()

    def _look_at_logs(self) -> None:
        if self._request["growth"] and (size := os.fstat(_LOGS[0]).st_size) != self._log_size:
            self._log_size = size
            with contextlib.suppress(OSError):
                append_line(Path(self._request["growth"]), [time.time(), size])
        if not self._overflowed and any(map(overflowed, _LOGS)):
            self._overflowed = True
            self._end_within(0)

    def _end_within(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        self._deadline = deadline if self._deadline is None else min(deadline, self._deadline)

    def _time_left(self) -> float:
        return max(0, (self._deadline or 0) - time.monotonic())

    def _anything_left(self) -> bool:
        """A subreaper with no children has no descendants, which spares it a listing of the machine's processes."""
        return self._reap() or (not self._subreaper and bool(self._tree.living()))

    def _reap(self) -> bool:
        """Collect the children that have ended, and return whether any remain."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._command:
                    self._command = None
                    self._overflowed |= any(map(overflowed, _LOGS))
                    self._report(exited=os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return False
        return True

    def _end(self) -> None:
        self._ask_to_end()
        survivors = self._kill()
        failures = []
        if self._request["deferred"]:
            failures = deferred.run(Path(self._request["deferred"]), self._tree)
            survivors = survivors or self._kill()
        if self._started and not survivors:
            self._started.close()
        self._report(ended=failures, survivors=survivors)

    def _report(self, **news: object) -> None:
        _tell(**news, signalled=self._signalled, overflowed=self._overflowed)

    def _ask_to_end(self) -> None:
        if self._time_left() and self._anything_left():
            send(signal.SIGTERM, self._tree.follow())
            while self._anything_left() and (left := self._time_left()):
                self._listen(min(left, _TICK))

    def _kill(self) -> list[int]:
        """Returns the survivors."""
        while True:
            kill_descendants(self._reap)
            if self._reap():
                self._listen(_TICK)  # what was killed takes a moment to go
            if self._subreaper and not self._reap():
                return []
            survivors = self._tree.end()
            # A listing can miss a process; the kernel's count of our children cannot.
            if not self._reap() or survivors:
                return survivors


def _inherit_orphans() -> bool:
    """Become the parent of every descendant whose own parent ends, so that none can slip away. Linux only."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):  # a Python built without libffi has to rely on following the tree
            import ctypes

            return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return False


def _orders() -> list[float]:
    """The graces that the owner has asked for; none if it is gone."""
    try:
        return [float(line) for line in os.read(_OWNER, 4096).split()]
    except ConnectionError:
        return []


def _tell(**news: object) -> None:
    with contextlib.suppress(ConnectionError):
        os.write(_OWNER, json.dumps(news).encode() + b"\n")
