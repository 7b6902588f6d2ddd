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
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from proofkit._processes.standalone import deferred, table
from proofkit._processes.standalone.descendants import kill_descendants
from proofkit._processes.standalone.endings import overflowed
from proofkit._processes.standalone.started import StartedProcesses
from proofkit._processes.standalone.tree import GRACE, Tree

_OWNER = 0
_LOGS = (1, 2)
_TICK = 0.05
_FOLLOW_EVERY = 0.2 if sys.platform == "linux" else 0.5
_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    request = sys.stdin.buffer.readline()
    if request.endswith(b"\n"):
        _Supervisor(json.loads(request)).serve()


class _Supervisor:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self._started = StartedProcesses(Path(request["list"])) if request["list"] else None
        self._tree = Tree(record=self._started.record) if self._started else Tree()
        self._deadline: float | None = None  # for the SIGKILL, once the end has begun
        self._listening = True
        self._command: subprocess.Popen[bytes] | None = None
        self._signalled = False
        self._overflowed = False
        self._signals = self._catch_signals()

    def serve(self) -> None:
        try:
            self._start()
            self._watch()
        except OSError as error:
            _tell(refused=[error.errno, error.strerror, error.filename and os.fsdecode(error.filename)])
        finally:
            self._end()

    def _catch_signals(self) -> int:
        """A descriptor that becomes readable at each signal."""
        readable, writable = os.pipe()
        os.set_blocking(writable, False)
        signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        return readable

    def _on_signal(self, *_: object) -> None:
        self._signalled = True
        self._end_within(GRACE)

    def _start(self) -> None:
        _inherit_orphans()
        if self._started and (itself := table.one(os.getpid())):
            self._started.begin(itself, self._request["deferred"])
        self._tree.adopt(os.getpid())
        self._command = subprocess.Popen(
            self._request["argv"],
            env=self._request["env"],
            cwd=self._request["cwd"],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: self._tree.adopt(os.getpid()),  # written down before it runs
        )
        self._tree.adopt(self._command.pid)
        _tell(started=self._command.pid, members=self._tree.known())

    def _watch(self) -> None:
        """Return when it is time to end everything, or when there is nothing left to end or to run."""
        follow_at = 0.0
        while self._deadline is None:
            if time.monotonic() >= follow_at:
                self._tree.follow()
                follow_at = time.monotonic() + _FOLLOW_EVERY
            self._listen(_TICK)
            if not (self._reap() or self._request["deferred"] or self._tree.living()):
                return

    def _listen(self, seconds: float) -> None:
        sources = [self._signals, _OWNER] if self._listening else [self._signals]
        ready = select.select(sources, [], [], seconds)[0]
        if self._signals in ready:
            os.read(self._signals, 4096)
        if _OWNER in ready:
            orders = _orders()
            self._listening = bool(orders)
            self._end_within(min(orders, default=GRACE))
        # A fork of the owner would keep the socket open after the owner's death.
        if os.getppid() != self._request["owner"]:
            self._end_within(GRACE)
        if not self._overflowed and any(map(overflowed, _LOGS)):
            self._overflowed = True
            self._end_within(0)

    def _end_within(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        self._deadline = deadline if self._deadline is None else min(deadline, self._deadline)

    def _time_left(self) -> float:
        self._listen(0)
        self._reap()
        return max(0, (self._deadline or 0) - time.monotonic())

    def _reap(self) -> bool:
        """Collect the children that have ended, and return whether any remain."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if self._command and ended[0] == self._command.pid and self._command.returncode is None:
                    self._command.returncode = os.waitstatus_to_exitcode(ended[1])
                    self._overflowed |= any(map(overflowed, _LOGS))
                    self._report(exited=self._command.returncode)
        except ChildProcessError:
            return False
        return True

    def _end(self) -> None:
        survivors = self._clear(self._time_left())
        failures = []
        if self._request["deferred"]:
            failures = deferred.run(Path(self._request["deferred"]), self._tree)
            survivors = survivors or self._clear(0)
        if self._started and not survivors:
            self._started.close()
        self._report(ended=failures, survivors=survivors)

    def _report(self, **news: object) -> None:
        _tell(**news, signalled=self._signalled, overflowed=self._overflowed)

    def _clear(self, grace: float) -> list[int]:
        self._tree.ask_to_end(grace, hurry=lambda: not self._time_left())
        while True:
            kill_descendants(self._reap)
            survivors = self._tree.end()
            # A listing can miss a process; the kernel's count of our children cannot.
            if not self._reap() or survivors:
                return survivors


def _inherit_orphans() -> None:
    """Become the parent of every descendant whose own parent ends, so that none can slip away. Linux only."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):  # a Python built without libffi has to rely on following the tree
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _orders() -> list[float]:
    """The graces that the owner has asked for; none if it is gone."""
    try:
        return [float(line) for line in os.read(_OWNER, 4096).split()]
    except ConnectionError:
        return []


def _tell(**news: object) -> None:
    with contextlib.suppress(ConnectionError):
        os.write(_OWNER, json.dumps(news).encode() + b"\n")
