"""A long-running program with a port, a home and a log."""

import re
import socket
import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, TypeAlias

from attrs import frozen

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Breakage, Caution, ServerEvent
from proofkit._processes import listeners
from proofkit._processes.logs import growth_of, new_log, read_log
from proofkit._processes.ports import is_taken
from proofkit._processes.standalone import table
from proofkit._processes.standalone.endings import ending
from proofkit._processes.supervised import Supervised
from proofkit._processes.wait import until
from proofkit._requests.client import Client, Session
from proofkit._requests.origin import Origin
from proofkit._requests.wire import Probing
from proofkit._scenario import require
from proofkit._scenario.marks import looks_at_app, marked
from proofkit._servers import readiness
from proofkit._servers.launch import Launch, Surroundings

_SHORTEST_PROBE = 0.25
_SETTLING = 1  # seconds that a probe waits for a busy server to fall idle
_TIME_WAIT = 70  # Linux keeps a closed connection for 60 s

Ending: TypeAlias = Literal["stopped", "killed"]


@frozen(kw_only=True, repr=False)
class Settings:
    name: str
    port: int
    launch: Launch
    ready: readiness.Ready
    headers: dict[str, str | None]
    timeout: float
    may_exit: bool
    external: bool
    peer: bool = False  # something that the app talks to, such as its database: it gets no hook


class ServerProcess:
    """One start of a server. Its end is recorded on another thread, so that the journal has a death at once."""

    def __init__(self, surroundings: Surroundings, settings: Settings, log: Path) -> None:
        self._journal, self._settings = surroundings.journal, settings
        self.subject = f"The server {settings.name!r}"
        self._ordered: Ending | None = None
        self._host: str | None = None
        self._recorded = False
        self.was_ready = False
        self.failure: str | None = None  # why its end breaks the cell
        launch = settings.launch
        surroundings.hooks.name_port(settings.port, settings.name)
        env, monitor = dict(launch.env), None
        if not settings.peer:
            env, monitor = surroundings.hooks.prepare(settings.name, launch.argv, env, launch.cwd)
        self._in_order = threading.Lock()
        with self._in_order:
            started = ServerEvent(server=settings.name, kind="started", at=self._journal.now())
            self.supervised = Supervised.start(
                launch.argv,
                env=env,
                cwd=launch.cwd,
                stdout=log,
                on_exit=self._exited,
                open_input=True,
                growth=growth_of(log),
                monitor=monitor,
            )
            self._journal.add(started)

    @property
    def has_listened(self) -> bool:
        return self._host is not None

    def host(self) -> str | None:
        """The address at which it listens, if it does."""
        port, external = self._settings.port, self._settings.external
        if not (self._host and (external or self.supervised.running)):
            if external:
                self._host = listeners.any_host(port)
            else:
                self._host = None if listeners.surely_nobody_on(port) else listeners.own_host(self._addresses(), port)
        return self._host

    def listening(self, seconds_left: float) -> str | None:
        port = self._settings.port
        if self.host():
            return None
        # Only the last answer is shown, so only that is worth the search.
        if seconds_left <= _SHORTEST_PROBE and (others := sorted({number for _, number in self._addresses()} - {port})):
            instead = f"it listens on port {', '.join(map(str, others))}, not on {port}."
            return f"{instead} Give it {{port}} or let it read PORT; or pass port={others[0]}, with serial=True."
        advice = "" if self._settings.external else " If a container listens for it, pass external=True."
        return f"it never listened on port {port}.{advice}"

    def acceptance(self, connection: socket.socket) -> listeners.Acceptance:
        """What a container does with a connection cannot be seen from here."""
        return "accepted" if self._settings.external else listeners.acceptance(connection, self.supervised.pids)

    def expect_end(self, how: Ending) -> None:
        """From here on its exit is our doing. One that is already under way is not."""
        if self.supervised.settled().running:
            self._ordered = how
        elif not self._recorded:  # the disk was full, and a death must not go unnoticed
            self._exited(self.supervised)

    def _addresses(self) -> set[tuple[str, int]]:
        return listeners.listening(self.supervised.pids())

    def _exited(self, supervised: Supervised) -> None:
        name, ordered = self._settings.name, None if supervised.cut_short else self._ordered
        self.failure = None if ordered else self._failure(supervised)
        event = ServerEvent(
            server=name, kind=ordered or "exited", at=self._journal.now(), returncode=supervised.returncode
        )
        if self.failure:
            self._journal.add(Breakage(cause="server", message=self.failure))
        with self._in_order:
            self._journal.add(event)
        self._recorded = True

    def _failure(self, supervised: Supervised) -> str | None:
        settings = self._settings
        if supervised.cut_short:
            return f"{self.subject} {supervised.cut_short}"
        exited = f"{self.subject} {ending(supervised.returncode or 0)}"
        if self.was_ready:
            return None if settings.may_exit else f"{exited}. If that is what you came to see, pass may_exit=True."
        # Losing a race for the port says nothing about the app, so not even may_exit excuses it.
        port = settings.port
        taken = not settings.external and listeners.anyone_on(port)
        if taken and not listeners.own_host(listeners.listening(supervised.pids()), port):
            return f"{exited} before it was ready. {_stranger(port)}"
        advice = (
            " If it puts itself in the background, keep it in the foreground." if supervised.returncode == 0 else ""
        )
        return None if settings.may_exit else f"{exited} before it was ready.{advice}"


def _stranger(port: int) -> str:
    return (
        f"Another program listens on port {port}, and proofkit neither uses nor stops what it did not start. "
        "Stop it, or leave port= out to get a free port. Cells that share a fixed port need serial=True."
    )


@looks_at_app
class Server(Client):
    """A program that `run.server` started. Its requests keep no cookies; those of a `session()` do."""

    def __init__(self, surroundings: Surroundings, settings: Settings) -> None:
        self._surroundings, self._settings = surroundings, settings
        self._log = new_log(surroundings.journal, settings.name)
        self._process: ServerProcess | None = None
        super().__init__(
            Origin(surroundings.journal, settings.name, settings.port, settings.headers, self._host, surroundings.hooks)
        )

    def __repr__(self) -> str:
        return f"<Server {self.name!r} on port {self.port}>"

    @property
    def name(self) -> str:
        return self._settings.name

    @property
    def port(self) -> int:
        return self._settings.port

    @property
    def url(self) -> str:
        """With the literal address at which it listens, and no trailing slash."""
        return f"http://{self._origin.authority()}"

    @property
    def home(self) -> Path:
        return self._settings.launch.home

    @property
    def running(self) -> bool:
        return self._process is not None and self.returncode is None

    @property
    def returncode(self) -> int | None:
        """None while it runs. The negative of a signal's number if one ended it."""
        return self._process.supervised.settled().returncode if self._process else None

    def log(self) -> str:
        """Its standard output and error so far, over all its starts."""
        return read_log(self._log)

    def session(self) -> Session:
        return Session(self._origin)

    @marked("action")
    def stop(self, *, timeout: float = 5) -> None:
        """Send SIGTERM to its whole tree, and SIGKILL to what is left after `timeout` seconds."""
        self._end("stopped", require.seconds("timeout", timeout))

    @marked("action")
    def kill(self) -> None:
        """Send SIGKILL to its whole tree."""
        self._end("killed", 0)

    @marked("start")
    def start(self) -> None:
        """Bring it back on the same port and home, and wait until it is ready."""
        if self.running:
            raise UsageError(f"The server {self.name!r} is still running. Call stop() or kill() before start().")
        self.kill()  # what it left behind may hold the port
        self._require_port()
        from_log = self._log_probe()
        self._process = process = ServerProcess(self._surroundings, self._settings, self._log)
        self._origin.probing = Probing(process.acceptance, lambda: self._paused(process))
        try:
            self._await_ready(process, from_log or self._probe(process))
        except BaseException:
            self.kill()
            raise
        finally:
            self._origin.probing = None
            if not self._settings.peer:
                self._surroundings.hooks.ready(self.name, process.supervised.pids())

    def _paused(self, process: ServerProcess) -> AbstractContextManager[None]:
        # An app may accept connections while it is still starting up, and those calls are not the probe's doing.
        pids, patience = process.supervised.pids(), min(_SETTLING, self._settings.timeout / 10)
        until(lambda: not any(map(table.is_busy, pids)), patience, sleep=lambda seconds: time.sleep(seconds / 5))
        return self._surroundings.hooks.paused(self.name)

    def _host(self) -> str | None:
        return self._process.host() if self._process else None

    def _end(self, how: Ending, grace: float) -> None:
        if self._process:
            self._process.expect_end(how)
            self._process.supervised.stop(grace)

    def _require_port(self) -> None:
        # The closed connections of an app that does not set SO_REUSEADDR keep it from its own port for a while.
        until(lambda: not is_taken(self.port) or listeners.anyone_on(self.port), _TIME_WAIT)
        if not listeners.anyone_on(self.port):
            return
        if not self._settings.external:
            raise ProofkitError(f"The server {self.name!r} cannot start. {_stranger(self.port)}")
        message = f"Port {self.port} had a listener before the external server {self.name!r} was started."
        self._surroundings.journal.add(Caution(message=f"{message} It may not be running this side's code."))

    def _log_probe(self) -> readiness.Probe | None:
        ready = self._settings.ready
        return readiness.log_line(ready, self._log) if isinstance(ready, re.Pattern) else None

    def _probe(self, process: ServerProcess) -> readiness.Probe:
        ready = self._settings.ready
        if isinstance(ready, str):
            return readiness.path(self._origin, ready, process.listening)
        return readiness.function(ready, self) if callable(ready) else process.listening

    def _await_ready(self, process: ServerProcess, probe: readiness.Probe) -> None:
        journal, timeout = self._surroundings.journal, self._settings.timeout
        deadline = time.monotonic() + timeout
        missing: str | None = None

        def is_over() -> bool:
            nonlocal missing
            missing = probe(max(deadline - time.monotonic(), _SHORTEST_PROBE))
            return not (missing and process.supervised.running)

        def pause(seconds: float) -> None:
            # Whether it listens yet is cheap to ask, and the app does not notice.
            process.supervised.wait(seconds if process.has_listened or not by_socket else seconds / 4)

        by_socket = isinstance(self._settings.ready, str | None)
        until(is_over, timeout, sleep=pause)
        if not self.running:
            if process.failure:
                raise ProofkitError(process.failure)
        elif missing:
            raise ProofkitError(f"The server {self.name!r} was not ready after {timeout:g} s: {missing}")
        else:
            process.was_ready = True
            journal.add(ServerEvent(server=self.name, kind="ready", at=journal.now()))


def server_headers(server: Server) -> dict[str, str]:
    """What goes with every request to the server."""
    return dict(server._origin.headers)


def process_of(server: Server) -> ServerProcess | None:
    return server._process
