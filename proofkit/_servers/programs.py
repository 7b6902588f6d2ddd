"""The servers and commands of one cell."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Self

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Breakage, CommandEnd, Output
from proofkit._evidence.journal import Journal, Port
from proofkit._processes.logs import DEFERRED, new_log
from proofkit._processes.ports import Ports
from proofkit._processes.standalone import deferred
from proofkit._processes.standalone.tree import GRACE
from proofkit._processes.supervised import Running, Supervised
from proofkit._requests import spelling
from proofkit._scenario import require
from proofkit._scenario.command import Command, Word, fill, words
from proofkit._secrets import secrets_in
from proofkit._servers import readiness
from proofkit._servers.command import Completed, finish
from proofkit._servers.launch import Hooks, Surroundings, variables
from proofkit._servers.server import Server, ServerProcess, Settings, process_of

__all__ = ["DEFERRED", "Hooks", "Programs"]


class Programs:
    """Leaving it stops everything that it started."""

    def __init__(self, journal: Journal, ports: Ports, hooks: Hooks, *, checkout: Path, scratch: Path) -> None:
        self._surroundings = Surroundings(journal, hooks, checkout, scratch)
        self._journal, self._ports = journal, ports
        self._servers: list[Server] = []
        self._commands: dict[Running, str] = {}  # and how a sentence about each begins
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        processes = self._processes()
        # All are marked before any is signalled, since one server's end may bring another down.
        for process in processes:
            process.expect_end("stopped")
        everything: dict[Running, str] = {process.supervised: process.subject for process in processes}
        everything |= self._commands
        for supervised in everything:
            supervised.order_end(GRACE)
        for supervised, subject in everything.items():
            try:
                supervised.stop()
            except ProofkitError as error:
                self._journal.add(Breakage(cause="cleanup", message=str(error)))
            # What a program left running, such as a database, can be cut short long after the program's own exit.
            message = f"{subject} {supervised.cut_short}"
            if supervised.cut_short and not any(message in each.message for each in self._journal.read(Breakage)):
                self._journal.add(Breakage(cause="server", message=message))

    def servers(self) -> tuple[Server, ...]:
        return tuple(self._servers)

    def ports_in_use(self) -> frozenset[int]:
        return frozenset(server.port for server in self._servers)

    def pids(self) -> list[int]:
        """The processes of its servers."""
        return [pid for process in self._processes() for pid in process.supervised.pids()]

    def server(
        self,
        name: str,
        command: Command,
        *,
        ready: readiness.Ready = "/",
        env: Mapping[str, Word] | None = None,
        inherit: Iterable[str] = (),
        cwd: Word | None = None,
        port: int | None = None,
        headers: Mapping[str, spelling.Scalar] | None = None,
        timeout: float = 60,
        may_exit: bool = False,
        external: bool = False,
        peer: bool = False,
    ) -> Server:
        require.name("A server's name", name)
        if any(name.casefold() == other.name.casefold() for other in self._servers):
            raise UsageError(f"There is already a server named {name!r}. Call its start() or choose another name.")
        argv, port = words("command", command), self._port(port)
        settings = Settings(
            name=name,
            port=port,
            ready=readiness.checked(ready),
            headers=spelling.headers(headers),
            timeout=require.seconds("timeout", timeout, zero=False),
            may_exit=require.flag("may_exit", may_exit),
            external=require.flag("external", external),
            peer=peer,
            launch=self._surroundings.launch(
                argv, folder=f"_servers/{name}", port=port, env=env, inherit=inherit, cwd=cwd
            ),
        )
        server = Server(self._surroundings, settings)
        self._servers.append(server)
        server.start()
        return server

    def command(
        self,
        command: Command,
        *,
        env: Mapping[str, Word] | None = None,
        inherit: Iterable[str] = (),
        cwd: Word | None = None,
        timeout: float = 60,
        expect: int | None = 0,
        faults: bool = False,
        may_hang: bool = False,
        start: Callable[..., Running] = Supervised.start,
    ) -> Completed:
        argv, number = words("command", command), next(self._numbers)
        require.seconds("timeout", timeout, zero=False)
        require.flag("faults", faults)
        require.flag("may_hang", may_hang)
        if expect is not None:
            require.integer("expect", expect, least=-64, most=255)
        port = self._ports.reserve() if _mention("port", [*argv, *variables(env).values()]) else None
        launch = self._surroundings.launch(
            argv, folder=f"_commands/{number}", port=port, env=env, inherit=inherit, cwd=cwd
        )
        if (hooks := self._surroundings.hooks).is_omitted():
            return Completed(1, "", "")
        environment, monitor = hooks.prepare(None, launch.argv, launch.env, launch.cwd, faults=faults)
        name = f"command {number} ({Path(launch.argv[0]).name})"
        stdout, stderr = (new_log(self._journal, f"{name}, {stream}", name) for stream in ("stdout", "stderr"))
        supervised = start(launch.argv, env=environment, cwd=launch.cwd, stdout=stdout, stderr=stderr, monitor=monitor)
        self._commands[supervised] = subject = f"The command `{' '.join(argv)}`"
        done = finish(
            supervised, subject, stdout, stderr, timeout=timeout, expect=expect, may_hang=may_hang, interference=hooks
        )
        at = self._journal.now()
        self._journal.add(CommandEnd(command=name, at=at, returncode=done.returncode, timed_out=done.timed_out))
        self._journal.add(Output.of(name, done.stdout))
        return done

    def defer(self, command: Command) -> None:
        argv = words("command", command)
        for placeholder in ("port", "home"):
            if _mention(placeholder, argv):
                raise UsageError(
                    f"A deferred command has no {{{placeholder}}} of its own. Use server.{placeholder} instead."
                )
        filled = [fill(word, self._surroundings.placeholders()) for word in argv]
        self._journal.add_secrets(secrets_in(filled))
        deferred.add(self._journal.folder / DEFERRED, filled, self._surroundings.checkout, " ".join(argv))

    def _processes(self) -> list[ServerProcess]:
        return [process for process in map(process_of, self._servers) if process]

    def _port(self, wanted: int | None) -> int:
        if wanted is None:
            return self._ports.reserve()
        self._journal.add(Port(require.integer("port", wanted, least=1, most=65535)))
        return wanted


def _mention(placeholder: str, texts: Iterable[str]) -> bool:
    return any(f"{{{placeholder}}}" in text for text in texts)
