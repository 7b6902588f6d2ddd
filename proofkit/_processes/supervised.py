"""Running a command so that nothing which it starts can outlive it, or us."""

import contextlib
import errno
import json
import os
import secrets
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from proofkit._errors import MachineryError, ProofkitError, UsageError
from proofkit._lines import private
from proofkit._processes import standalone
from proofkit._processes.standalone import deferred as deferred_commands
from proofkit._processes.standalone import forks, started, table
from proofkit._processes.standalone.endings import OVERFLOWED
from proofkit._processes.standalone.started import StartedProcesses
from proofkit._processes.standalone.tree import GRACE, Tree, survived

_SETTLING = 10
_SIGNALLED = "was stopped, because something outside proofkit sent a signal to the supervisor that watched it."
_ORPHANED = "was killed, because the supervisor that watched it was killed. Is the machine out of memory?"


class Forked(NamedTuple):
    """A Python function that runs in place of a program, in a fork."""

    server: forks.ForkServer
    call: bytes  # the function and its arguments, pickled
    preload: Sequence[str]


class Running(Protocol):
    """What it takes to see a command through."""

    returncode: int | None

    @property
    def running(self) -> bool: ...
    @property
    def cut_short(self) -> str | None: ...
    def wait(self, timeout: float | None) -> bool: ...
    def order_end(self, grace: float = 0) -> None: ...
    def stop(self, grace: float = GRACE) -> None: ...
    def kill(self) -> None: ...


class Supervised:
    """One command under a supervisor of its own. These nest, and any thread may use one.

    What the command leaves running when it exits lives on until `stop` or `kill`. One whose `stdout` lies in an
    `owned_scratch` is written down there, so that it can be ended even if its supervisor is killed.
    """

    def __init__(
        self,
        supervisor: int,
        reap: Callable[[], object],
        channel: socket.socket,
        request: dict[str, Any],
        on_exit: Callable[["Supervised"], object],
    ) -> None:
        self.returncode: int | None = None
        self.cut_short: str | None = None  # ends "The program …" if neither it nor its owner chose its end
        self.overflowed = False  # it was killed for printing too much
        self.problems: list[str] = []
        self._supervisor, self._channel, self._request, self._on_exit = supervisor, channel, request, on_exit
        self._reap = reap
        self._tree = Tree()
        self._tree.adopt(supervisor)
        self._refusal: OSError | None = None
        self._survivors: list[int] = []
        self._pid: int | None = None
        self._answered, self._exited, self._ended = threading.Event(), threading.Event(), threading.Event()
        threading.Thread(target=self._follow, name="proofkit-supervised", daemon=True).start()

    @classmethod
    def start(
        cls,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path,
        stdout: Path,
        stderr: Path | None = None,
        deferred: Path | None = None,
        on_exit: Callable[["Supervised"], object] = lambda _: None,
        open_input: bool = False,
        growth: Path | None = None,
        forked: Forked | None = None,
        monitor: str | None = None,
    ) -> "Supervised":
        """Logs are appended to. `on_exit` is called on another thread. A program that cannot run is a UsageError.

        Its standard input is empty, or with `open_input` stays open and silent, as a terminal's does.
        The file `growth` gets a line with the time and the size of `stdout` whenever that is seen to have grown.
        With `forked`, `argv` is only a name for it. Its system calls wait for whoever listens at `monitor`.
        """
        request = {
            "argv": list(map(os.fspath, argv)),
            "env": dict(env),
            "cwd": str(cwd.absolute()),
            "deferred": deferred and str(deferred.absolute()),
            "list": _new_list(stdout),
            "owner": os.getpid(),
            "growth": growth and str(growth),
            "open_input": open_input,
            "monitor": monitor,
            "call": forked and forked.call.hex(),
        }
        ours, theirs = socket.socketpair()
        with (
            theirs,
            open(stdout, "ab", opener=private) as output,
            open(stderr or stdout, "ab", opener=private) as errors,
        ):
            try:
                pid, reap = _new_supervisor([theirs.fileno(), output.fileno(), errors.fileno()], forked, bool(monitor))
            except OSError as error:
                ours.close()
                raise MachineryError(f"The supervisor for {argv[0]} could not start: {error}") from None
        supervised = cls(pid, reap, ours, request, on_exit)
        supervised._begin()
        return supervised

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        return self.returncode is None

    def wait(self, timeout: float | None) -> bool:
        """Wait for the command itself to exit, and return whether it has."""
        return self._exited.wait(None if timeout is None else min(timeout, threading.TIMEOUT_MAX))

    def settled(self) -> Self:
        """Wait for the news of an exit that is already under way. A program's sockets close before that news comes."""
        if self._pid and not self._exited.is_set():
            process = table.one(self._pid)
            if not (process and self.running) or process.exiting:
                self._exited.wait(_SETTLING)
        return self

    def pids(self) -> list[int]:
        """The command and all that it has started, as far as they still run."""
        return [] if self._ended.is_set() else [pid for pid in self._tree.follow() if pid != self._supervisor]

    def order_end(self, grace: float = 0) -> None:
        """Begin `stop` or `kill` without waiting, so that several can end at once."""
        self._send(grace)

    def stop(self, grace: float = GRACE) -> None:
        """Send SIGTERM to the whole tree, and SIGKILL after `grace` seconds. Return once deferred commands have run."""
        self.order_end(grace)
        self._ended.wait()
        if self._survivors:
            raise ProofkitError(survived(self._survivors))

    def kill(self) -> None:
        self.stop(0)

    def _begin(self) -> None:
        self._send(self._request)
        self._answered.wait()
        if not self._pid:
            self._ended.wait()
            raise _not_started(self._request, self._refusal)

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # the supervisor has finished, or `_follow` is about to find it dead
            self._channel.sendall(json.dumps(message).encode() + b"\n")

    def _follow(self) -> None:
        try:
            finished = self._listen()
            self._reap()
            if not finished:
                self._stand_in()
            self.problems += [f"The program {self.cut_short}"] if self.cut_short else []
            self.problems += [survived(self._survivors)] if self._survivors else []
        finally:
            self._channel.close()
            self._answered.set()
            self._ended.set()

    def _listen(self) -> bool:
        """Take in the supervisor's news, and return whether it saw its work through."""
        finished = False
        with contextlib.suppress(ConnectionError), self._channel.makefile("rb") as channel:
            for news in map(json.loads, channel):
                self.overflowed = news.get("overflowed", False)
                self.cut_short = OVERFLOWED if self.overflowed else _SIGNALLED if news.get("signalled") else None
                if "started" in news:
                    self._tree.include(news["members"])
                    self._pid, self._tree.root = news["started"], news["root"]
                    self._answered.set()
                elif "refused" in news:
                    self._refusal = OSError(*news["refused"])
                elif "exited" in news:
                    self._exit(news["exited"])
                else:
                    self.problems, self._survivors = news["ended"], news["survivors"]
                    finished = True
        return finished

    def _exit(self, returncode: int) -> None:
        self.returncode = returncode
        try:
            # A disk too full to note the exit must not stop us from following the rest.
            with contextlib.suppress(OSError):
                self._on_exit(self)
        finally:
            self._exited.set()

    def _stand_in(self) -> None:
        """Do the work of a supervisor that was killed."""
        self._tree.root = None
        if self._request["list"]:
            self._tree.include(StartedProcesses(Path(self._request["list"])).processes("member"))
        self._survivors = self._tree.end()
        self.cut_short = _ORPHANED
        if self._pid and self.running:
            self._exit(-signal.SIGKILL)
        if self._request["deferred"]:
            self.problems += deferred_commands.run(Path(self._request["deferred"]), self._tree)


def _new_supervisor(streams: Sequence[int], forked: Forked | None, monitored: bool) -> tuple[int, Callable[[], object]]:
    """Its pid, and what to call once it has ended. A fork is reaped by the process that it came from."""
    if forked:
        return forked.server.fork(streams, forked.preload), lambda: None
    if forks.inherited and not (monitored and _may_read_only_descendants()):  # a fork would be our sibling
        return forks.inherited.fork(streams), lambda: None
    argv, (stdin, stdout, stderr) = standalone.command_line("supervisor"), streams
    process = subprocess.Popen(argv, cwd="/", stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
    return process.pid, process.wait


def _may_read_only_descendants() -> bool:
    """Whether Yama keeps us from the memory of our other processes, as it does on Ubuntu."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return scope.exists() and scope.read_text().strip() != "0"


def _new_list(log: Path) -> str | None:
    folders = (parent / started.FOLDER for parent in log.absolute().parents)
    return next((str(folder / secrets.token_hex(8)) for folder in folders if folder.is_dir()), None)


def _not_started(request: dict[str, Any], refusal: OSError | None) -> ProofkitError:
    program = request["argv"][0]
    if refusal is None:
        return MachineryError(
            f"The supervisor for {program} died before it could start it. Is the machine out of memory?"
        )
    if refusal.filename == request["cwd"]:
        return UsageError(f"Cannot run {program} in {request['cwd']}: {refusal.strerror}.")
    remedies = {
        errno.ENOENT: "Check its spelling, that it is on PATH, and the interpreter on its #! line.",
        errno.EACCES: "Make it executable, or name its interpreter first.",
        errno.ENOEXEC: "Give it a #! line, or name its interpreter first.",
        errno.E2BIG: "Pass long values in a file.",
    }
    if refusal.filename == program and refusal.errno in remedies:
        return UsageError(f"Cannot run {program}: {refusal.strerror}. {remedies[refusal.errno]}")
    return MachineryError(f"Cannot run {program}: {refusal.strerror}.")
