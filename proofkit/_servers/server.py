"""A long-running program with a port, a home and a log."""

import re
import time
from pathlib import Path

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Caution, ServerEvent
from proofkit._processes import listeners
from proofkit._processes.logs import new_log, read_log
from proofkit._processes.ports import is_taken
from proofkit._processes.wait import until
from proofkit._requests.client import Client, Session
from proofkit._requests.origin import Origin
from proofkit._scenario import require
from proofkit._servers import readiness
from proofkit._servers.launch import Surroundings
from proofkit._servers.process import Ending, ServerProcess, Settings, stranger

_SHORTEST_PROBE = 0.25
_TIME_WAIT = 70  # Linux keeps a closed connection for 60 s


class Server(Client):
    """A program that `run.server` started. Its requests keep no cookies; those of a `session()` do."""

    def __init__(self, surroundings: Surroundings, settings: Settings) -> None:
        self._surroundings, self._settings = surroundings, settings
        self._log = new_log(surroundings.journal, settings.name)
        self._life: ServerProcess | None = None
        super().__init__(Origin(surroundings.journal, settings.name, settings.port, settings.headers, self._host))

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
        return self._life is not None and self.returncode is None

    @property
    def returncode(self) -> int | None:
        """None while it runs. The negative of a signal's number if one ended it."""
        return self._life.supervised.settled().returncode if self._life else None

    def log(self) -> str:
        """Its standard output and error so far, over all its starts."""
        return read_log(self._log)

    def session(self) -> Session:
        return Session(self._origin)

    def stop(self, *, timeout: float = 5) -> None:
        """Send SIGTERM to its whole tree, and SIGKILL to what is left after `timeout` seconds."""
        self._end("stopped", require.seconds("timeout", timeout))

    def kill(self) -> None:
        """Send SIGKILL to its whole tree."""
        self._end("killed", 0)

    def start(self) -> None:
        """Bring it back on the same port and home, and wait until it is ready."""
        if self.running:
            raise UsageError(f"The server {self.name!r} is still running. Call stop() or kill() before start().")
        self.kill()  # what it left behind may hold the port
        self._require_port()
        from_log = self._log_probe()
        self._life = life = ServerProcess(self._surroundings, self._settings, self._log)
        self._origin.recording = False
        try:
            self._await_ready(life, from_log or self._probe(life))
        except BaseException:
            self.kill()
            raise
        finally:
            self._origin.recording = True
            self._surroundings.hooks.ready(self.name, life.supervised.pids())

    def _host(self) -> str | None:
        return self._life.host() if self._life else None

    def _end(self, how: Ending, grace: float) -> None:
        if self._life:
            self._life.expect_end(how)
            self._life.supervised.stop(grace)

    def _require_port(self) -> None:
        # The closed connections of an app that does not set SO_REUSEADDR keep it from its own port for a while.
        until(lambda: not is_taken(self.port) or listeners.anyone_on(self.port), _TIME_WAIT)
        if not listeners.anyone_on(self.port):
            return
        if not self._settings.external:
            raise ProofkitError(f"The server {self.name!r} cannot start. {stranger(self.port)}")
        message = f"Port {self.port} had a listener before the external server {self.name!r} was started."
        self._surroundings.journal.add(Caution(message=f"{message} It may not be running this side's code."))

    def _log_probe(self) -> readiness.Probe | None:
        ready = self._settings.ready
        return readiness.log_line(ready, self._log) if isinstance(ready, re.Pattern) else None

    def _probe(self, life: ServerProcess) -> readiness.Probe:
        ready = self._settings.ready
        if isinstance(ready, str):
            return readiness.path(self._origin, ready, life.listening)
        return readiness.function(ready, self) if callable(ready) else life.listening

    def _await_ready(self, life: ServerProcess, probe: readiness.Probe) -> None:
        journal, timeout = self._surroundings.journal, self._settings.timeout
        deadline = time.monotonic() + timeout
        missing: str | None = None

        def is_over() -> bool:
            nonlocal missing
            missing = probe(max(deadline - time.monotonic(), _SHORTEST_PROBE))
            return not (missing and life.supervised.running)

        until(is_over, timeout, sleep=life.supervised.wait)
        if not self.running:
            if life.failure:
                raise ProofkitError(life.failure)
        elif missing:
            raise ProofkitError(f"The server {self.name!r} was not ready after {timeout:g} s: {missing}")
        else:
            life.was_ready = True
            journal.add(ServerEvent(server=self.name, kind="ready", at=journal.now()))


def server_headers(server: Server) -> dict[str, str]:
    """What goes with every request to the server."""
    return dict(server._origin.headers)


def life_of(server: Server) -> ServerProcess | None:
    return server._life
