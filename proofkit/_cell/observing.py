"""Running a happy path under faults, and only recording what comes of it."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from attrs import evolve

from proofkit._cell.aftermath import aftermath
from proofkit._cell.observed import Observed
from proofkit._cell.parts import AlreadyBroken, CellParts
from proofkit._cell.run import Run
from proofkit._cell.suite_pages import suite_pages
from proofkit._errors import MachineryError, UsageError
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Aftermath, Check, PageEvent, PageState, ServerEvent, Step, TestRun
from proofkit._evidence.overlap import Overlap
from proofkit._evidence.sweep import Harm
from proofkit._evidence.values import same
from proofkit._judge.sweep import harms
from proofkit._scenario import require, scenario
from proofkit._scenario.command import Command, Word
from proofkit._scenario.fault import kills_the_app
from proofkit._scenario.marks import marked
from proofkit._scenario.proof import Proof
from proofkit._scenario.schedule import LONG_RECOVERY, Schedule
from proofkit._servers.command import Completed
from proofkit._servers.server import Server

if TYPE_CHECKING:
    from playwright.sync_api import Page

    from proofkit._faults.links import LinkEndpoint

_TROUBLES = ("death", "hang", "long wait", "endless retries", "no recovery")


@marked("delegates")
def leave_history(parts: CellParts, proof: Proof) -> None:
    """What a sweep's cell does in place of the scenario."""
    assert parts.job.schedule
    checks, left = _run(parts, proof, parts.job.schedule)
    for event in (*checks, left):
        parts.journal.add(event)


@marked("delegates")
def observe(parts: CellParts, proof: Proof, repeats: int, tests: tuple[str, ...]) -> Observed:
    if not isinstance(proof, Proof):
        require.refuse("What run.observe runs", "a function that has @proof", proof)
    if proof.faults:
        raise UsageError(f"{proof.name} declares faults, so it is no happy path. Observe a proof that has none.")
    schedule = Schedule(repeats=repeats, tests=tests)
    checks, left = _run(parts, proof, evolve(schedule, recovery=LONG_RECOVERY) if repeats else schedule)
    read, fired_in = parts.journal.read, parts.steps.fired_in
    history = Cell(
        side="head",  # the checkers never look
        defects=parts.job.defects,
        repeat=1,
        run="",
        fingerprint="",
        checks=tuple(checks),
        tests=tuple(read(TestRun)),
        steps=tuple(read(Step)),
        servers=tuple(read(ServerEvent)),
        overlaps=tuple(read(Overlap)),
        page_events=tuple(read(PageEvent)),
        page_states=tuple(read(PageState)),
        aftermath=left if fired_in else evolve(left, unrecovered=()),
    )
    kills = any(map(kills_the_app, parts.job.faults))
    return _observed(history, harms.on_its_own(history, fired_in, kills=kills))


def _observed(history: Cell, harms: Sequence[Harm]) -> Observed:
    assert history.aftermath
    results = [(check.name, check.actual, check.ok) for check in history.checks]
    results += [(test.name, test.failure or test.result, test.result == "passed") for test in history.tests]
    troubles = (harm for harm in harms if harm.kind in _TROUBLES or (harm.kind == "damaged" and not harm.step))
    is_hidden = any(harm.kind == "damaged" and harm.checks for harm in harms)
    return Observed(
        values={name: value for name, value, _ in results},
        held=[name for name, _, ok in results if ok],
        stopped=history.aftermath.stopped,
        failed_steps=[step.name for step in history.steps if step.result != "ok"],
        harms=list(dict.fromkeys([*(harm.kind for harm in harms), *["hang"] * any(o.hung for o in history.overlaps)])),
        trouble=next((harm.symptom for harm in troubles), None),
        unreported=[name for name, _, ok in results if is_hidden and not ok],
        left=list(history.aftermath.left),
        gone=list(history.aftermath.gone),
        links=history.aftermath.links,
    )


@marked("delegates")
def _run(parts: CellParts, proof: Proof, schedule: Schedule) -> tuple[list[Check], Aftermath]:
    run, stopped = _ObservingRun(parts, schedule), None
    parts.injector.is_observed = True
    try:
        proof.scenario(run)
    except (AlreadyBroken, MachineryError):
        raise
    except Exception as error:
        stopped = scenario.described(error).partition("\n")[0][:500]
    parts.steps.end()
    if parts.filming:
        parts.filming.end()
    parts.look_at_pages(is_lasting=False)
    left = aftermath(parts, schedule, stopped, run.links)
    parts.look_at_pages(is_lasting=True)
    return run.checks, left


class _ObservingRun(Run):
    """A `Run` that lets programs fail and keeps the checks to itself, with no media and no window of the proof's."""

    def __init__(self, parts: CellParts, schedule: Schedule) -> None:
        super().__init__(parts, functools.partial(observe, parts))
        self.checks: list[Check] = []
        self.links: dict[str, bool] = {}
        self._schedule = schedule
        self._speaks_http: dict[str, bool] = {}

    @property
    def defects(self) -> int:
        return 0

    @marked("start")
    def server(self, name: str, *arguments: Any, **options: Any) -> Server:
        self._speaks_http[name] = isinstance(options.get("ready", "/"), str)
        if self._schedule.patience:
            options["timeout"] = min(options.get("timeout", 60), self._schedule.patience)
        options["may_exit"] = True
        return super().server(name, *arguments, **options)

    @marked("command")
    def command(self, *arguments: Any, **options: Any) -> Completed:
        options.update(faults=True, may_hang=True)
        return super().command(*arguments, **options)

    @marked("tests")
    def tests(self, command: Command, *, bug: object = None, env: Mapping[str, Word] | None = None) -> None:
        timeout = self._schedule.patience or self._parts.job.timeout
        with suite_pages(self._parts):
            self._suites.observe(command, env, only=self._schedule.tests, timeout=timeout)

    def link(self, name: str, to: Any) -> "LinkEndpoint":
        link = super().link(name, to)
        self.links[name] = (
            self._speaks_http.get(to.name, False) if isinstance(to, Server) else link.url.startswith("http")
        )
        return link

    def page(self, *arguments: Any, **options: Any) -> "Page":
        page = super().page(*arguments, **options)
        if self._parts.filming:
            self._parts.filming.opened(self._parts.browser, page)
        return page

    def still(self, *_: Any, **__: Any) -> None:
        pass

    def recording(self, *_: Any, **__: Any) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    @marked("wait")
    def window(self, seconds: float) -> None:
        self.until(lambda: False, timeout=require.seconds("A window", seconds))

    def note(self, name: str, value: Any) -> None:
        pass

    def check(self, name: str, actual: Any, *, equals: Any = True, bug: Any = None) -> None:
        actual = require.json_value(f"The value of the check {name!r}", actual)
        equals, steps = require.json_value(f"equals= of the check {name!r}", equals), self._parts.steps
        self.checks.append(
            Check(
                name=require.text("A check's name", name),
                actual=actual,
                equals=equals,
                ok=same(actual, equals),
                at=self._parts.journal.now(),
                step=steps.current,
                looked_again=steps.looked_again and not steps.is_failed_answer(actual, equals),
            )
        )
        if self._parts.filming:
            self._parts.filming.checked(name)
