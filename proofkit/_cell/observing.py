"""Running a happy path under a fault, and judging the app without a specification."""

import contextlib
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import attrs

from proofkit._cell.observed import NOTE, Observed
from proofkit._cell.parts import AlreadyBroken, CellParts
from proofkit._cell.run import Run
from proofkit._errors import MachineryError, ProofkitError, UsageError
from proofkit._evidence.events import Exchange, PageEvent, ServerEvent
from proofkit._evidence.values import same
from proofkit._processes.wait import until
from proofkit._scenario import require, scenario
from proofkit._scenario.command import Command, Word
from proofkit._scenario.effects import Exit
from proofkit._scenario.proof import Proof
from proofkit._servers.command import Completed
from proofkit._servers.server import Server, failed_requests

if TYPE_CHECKING:
    from proofkit._faults.links import LinkEndpoint

_ENDLESS = 100  # firings
_RECOVERY = 3  # seconds in which an app must answer again


def note_observed(parts: CellParts, proof: Proof, run: Run) -> None:
    """What a sweep's cell does in place of the scenario."""
    run.note(NOTE, attrs.asdict(observe(parts, proof)))
    run.check("ran", True)


def observe(parts: CellParts, proof: Proof) -> Observed:
    if not isinstance(proof, Proof):
        require.refuse("What run.observe runs", "a function that has @proof", proof)
    if proof.faults:
        raise UsageError(f"{proof.name} declares faults, so it is no happy path. Observe a proof that has none.")
    run, stopped = _ObservingRun(parts), None
    try:
        proof.scenario(run)
    except (AlreadyBroken, MachineryError):
        raise
    except Exception as error:
        stopped = scenario.described(error).partition("\n")[0][:500]
    unreported = [] if stopped else _unreported(parts, run)
    return Observed(
        values=run.values,
        held=run.held,
        stopped=stopped,
        trouble=next(_troubles(parts, run), None),
        unreported=unreported,
        links=run.links,
    )


class _ObservingRun(Run):
    """It lets programs fail and keeps the checks to itself. It makes no media, and no window of the proof's."""

    def __init__(self, parts: CellParts) -> None:
        super().__init__(parts)
        self.values: dict[str, Any] = {}
        self.held: list[str] = []
        self.fails_later: bool | None = None  # whether the first check to fail came of a look after the defect's
        self.links: dict[str, bool] = {}
        self.commands: list[Completed] = []
        self._speaks_http: dict[str, bool] = {}

    @property
    def defects(self) -> int:
        return 0

    def server(self, name: str, *arguments: Any, **options: Any) -> Server:
        self._speaks_http[name] = isinstance(options.get("ready", "/"), str)
        options["may_exit"] = True
        return super().server(name, *arguments, **options)

    def command(self, *arguments: Any, **options: Any) -> Completed:
        options.update(faults=True, may_hang=True)
        self.commands.append(done := super().command(*arguments, **options))
        return done

    def tests(self, command: Command, *, bug: object = None, env: Mapping[str, Word] | None = None) -> None:
        for check in self._parts.suites.checks(command, None, env, self._parts.job.tests):
            self.values[check.name] = check.actual
            self.held += [check.name] * check.ok

    def link(self, name: str, to: Any) -> "LinkEndpoint":
        link = super().link(name, to)
        self.links[name] = self._speaks_http[to.name] if isinstance(to, Server) else link.url.startswith("http")
        return link

    def still(self, *_: Any, **__: Any) -> None:
        pass

    def recording(self, *_: Any, **__: Any) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    def window(self, seconds: float) -> None:
        self.until(lambda: False, timeout=require.seconds("A window", seconds))

    def note(self, name: str, value: Any) -> None:
        pass

    def check(self, name: str, actual: Any, *, equals: Any = True, bug: Any = None) -> None:
        self.values[name] = require.json_value(f"The value of the check {name!r}", actual)
        if same(self.values[name], require.json_value(f"equals= of the check {name!r}", equals)):
            self.held.append(name)
        elif self.fails_later is None:
            self.fails_later = self._parts.steps.after_firing > 0


def _troubles(parts: CellParts, run: _ObservingRun) -> Iterator[str]:
    """The worst first. Their wording is the same in every cell, so that a proof can name one as its bug."""
    firings = sum(parts.injector.totals())
    if firings > _ENDLESS and until(lambda: sum(parts.injector.totals()) > firings + _ENDLESS, _RECOVERY):
        yield "it retries without end"
    parts.injector.disarm()
    was_killed = firings and any(isinstance(fault.effect, Exit) for fault in parts.job.faults)
    servers = parts.programs.servers()
    for server in [server for server in servers if not server.running]:
        kinds = [event.kind for event in parts.journal.read(ServerEvent) if event.server == server.name]
        if kinds[-1] == "exited" and was_killed:
            with contextlib.suppress(ProofkitError):
                server.start()
            if not server.running:
                yield f"the server {server.name} cannot start again"
        elif kinds[-2:] == ["ready", "exited"]:
            yield f"the server {server.name} dies"
    yield from (f"{_request(each)} hangs" for each in _requests(parts) if each.error == "timeout")
    yield from ("a command hangs" for command in run.commands if command.timed_out)
    # After several failures in a row, an app may rightly keep its distance for a while.
    for server in [server for server in servers if server.running and firings == 1]:
        for request, send in failed_requests(server):
            if not until(lambda: (send().status or 500) < 500, _RECOVERY, sleep=lambda _: time.sleep(0.5)):  # noqa: B023
                yield f"{_without_ids(request)} still fails after the fault has ended"


def _unreported(parts: CellParts, run: _ObservingRun) -> list[str]:
    """The checks that failed later, if all that the app said at the time of the defect meant success."""
    fired_at = parts.injector.first_firing()
    if fired_at is None or not run.fails_later:
        return []
    requests = list(_requests(parts))
    since = requests[max(sum(each.at < fired_at for each in requests) - 1, 0) :]
    complained = (
        any((each.status or 500) >= (400 if each.at <= fired_at else 500) for each in since)
        or any(command.returncode for command in run.commands)
        or any(event.at >= fired_at and "favicon" not in event.text for event in parts.journal.read(PageEvent))
    )
    return [] if complained else [name for name in run.values if name not in run.held]


def _requests(parts: CellParts) -> Iterator[Exchange]:
    return (exchange for exchange in parts.journal.read(Exchange) if exchange.kind == "request")


def _request(exchange: Exchange) -> str:
    return _without_ids(f"{exchange.method} {exchange.path.partition('?')[0]}")


def _without_ids(request: str) -> str:
    return re.sub(r"(?<=/)(?=[^/]*\d)[^/]{8,}", "*", request)
