"""One start of a server, until its end."""

import threading
from pathlib import Path
from typing import Literal, TypeAlias

from attrs import frozen

from proofkit._evidence.events import Breakage, ServerEvent
from proofkit._processes import listeners
from proofkit._processes.standalone.endings import ending
from proofkit._processes.supervised import Supervised
from proofkit._servers import readiness
from proofkit._servers.launch import Launch, Surroundings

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


class ServerProcess:
    """It records its own end, on the supervised's thread, so that a death is in the journal as soon as it happens."""

    def __init__(self, surroundings: Surroundings, settings: Settings, log: Path) -> None:
        self._journal, self._settings = surroundings.journal, settings
        self.subject = f"The server {settings.name!r}"
        self._ordered: Ending | None = None
        self._host: str | None = None
        self._addresses: set[tuple[str, int]] = set()  # where it listened at the last look
        self._recorded = False
        self.was_ready = False
        self.failure: str | None = None  # why its end breaks the cell
        launch = settings.launch
        env = surroundings.hooks.prepare(settings.name, launch.argv, dict(launch.env), launch.cwd)
        self._in_order = threading.Lock()
        with self._in_order:
            started = ServerEvent(server=settings.name, kind="started", at=self._journal.now())
            self.supervised = Supervised.start(launch.argv, env=env, cwd=launch.cwd, stdout=log, on_exit=self._exited)
            self._journal.add(started)

    def host(self) -> str | None:
        """The address at which it listens, if it does."""
        port, external = self._settings.port, self._settings.external
        if not (self._host and (external or self.supervised.running)):
            self._addresses = listeners.listening(self.supervised.pids())
            self._host = listeners.any_host(port) if external else listeners.own_host(self._addresses, port)
        return self._host

    def listening(self, _: float) -> str | None:
        port = self._settings.port
        if self.host():
            return None
        if others := sorted({number for _, number in self._addresses}):
            instead = f"it listens on port {', '.join(map(str, others))}, not on {port}."
            return f"{instead} Give it {{port}} or let it read PORT; or pass port={others[0]}, with serial=True."
        advice = "" if self._settings.external else " If a container listens for it, pass external=True."
        return f"it never listened on port {port}.{advice}"

    def expect_end(self, how: Ending) -> None:
        """From here on its exit is our doing. One that is already under way is not."""
        if self.supervised.settled().running:
            self._ordered = how
        elif not self._recorded:  # the disk was full, and a death must not go unnoticed
            self._exited(self.supervised)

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
            return f"{exited} before it was ready. {stranger(port)}"
        advice = (
            " If it puts itself in the background, keep it in the foreground." if supervised.returncode == 0 else ""
        )
        return None if settings.may_exit else f"{exited} before it was ready.{advice}"


def stranger(port: int) -> str:
    return (
        f"Another program listens on port {port}, and proofkit neither uses nor stops what it did not start. "
        "Stop it, or leave port= out to get a free port. Cells that share a fixed port need serial=True."
    )
