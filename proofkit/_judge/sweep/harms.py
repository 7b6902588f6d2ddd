"""Checkers: what one history shows that no outage excuses. Each is a pure function of cells."""

import functools
import json
from collections.abc import Iterator, Sequence

from attrs import frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Aftermath, Check, Json, Step
from proofkit._evidence.sweep import Harm, HarmKind
from proofkit._evidence.values import brief, same
from proofkit._judge.sweep.hidden_errors import hidden_errors
from proofkit._judge.sweep.pages import knows_of_failure, page_harms
from proofkit._words import listed

_NOT_REACHED = "(not reached)"


@frozen(kw_only=True)
class History:
    """A cell that met a failure, beside the cells that tell what to expect of it."""

    cell: Cell
    hit: Sequence[str]  # the steps in which a fault fired
    kills: bool = False  # so a server's end is our doing, and so is the loss of what it had in memory
    control: Cell | None = None  # the same side with no failure
    omitted: Sequence[Cell] = ()  # the same side, where the request of each step in `to_omit` never arrived

    @property
    def aftermath(self) -> Aftermath:
        assert self.cell.aftermath
        return self.cell.aftermath

    @functools.cached_property
    def failed_steps(self) -> list[Step]:
        """A happy path may expect an error, and then that is no failure."""
        usual = {(step.name, step.result, step.answer) for step in self.control.steps} if self.control else set()
        return [
            step
            for step in self.cell.steps
            if (step.result != "ok" and (step.name, step.result, step.answer) not in usual) or self._page_fails(step)
        ]

    @functools.cached_property
    def to_omit(self) -> tuple[str, ...]:
        """The steps that were hit and failed; or, to learn what a lost write looks like, the first that was hit."""
        steps = [step for step in self.cell.steps if step.name in self.hit and step.kind in ("request", "command")]
        return tuple(step.name for step in [step for step in steps if step in self.failed_steps] or steps[:1])

    @functools.cached_property
    def checks(self) -> list[Check]:
        """With those that the scenario no longer reached."""
        made = {check.name for check in self.cell.checks}
        missed = [check for check in self.control.checks if check.name not in made] if self.control else []
        stand_ins = (
            Check(name=c.name, actual=_NOT_REACHED, equals=c.equals, ok=False, step=c.step, looked_again=c.looked_again)
            for c in missed
        )
        return [*self.cell.checks, *stand_ins]

    def _page_fails(self, step: Step) -> bool:
        """A click has no answer, but the page's own requests have."""
        if step.kind != "page" or (all(check.ok for check in self.checks) and not self.aftermath.stopped):
            return False
        if knows_of_failure(self.cell, step.name, self.control):
            return True
        end = min((later.at for later in self.cell.steps if later.at > step.at), default=None)
        usual = len(self.control.page_events) if self.control else 0
        events = [each for each in self.cell.page_events if step.at <= each.at and "favicon" not in each.text]
        is_last = end is None and bool(self.aftermath.stopped)
        return is_last or (len(self.cell.page_events) > usual and any(end is None or each.at < end for each in events))


def harms(history: History) -> list[Harm]:
    """The worst first."""
    checkers = (_retries_without_end, _dies, _hangs, _stays_broken, _spoils_data, _in_pages, _answers_wrongly)
    return [harm for checker in (*checkers, _ruins_files, _hides_error, _leaks) for harm in checker(history)]


def on_its_own(cell: Cell, hit: Sequence[str], *, kills: bool) -> list[Harm]:
    """What can be told with no other run to compare with."""
    return harms(History(cell=cell, hit=hit, kills=kills)) if hit else []


def needs_omitted(history: History) -> bool:
    """Whether it takes a run without the request to tell what came of it."""
    return bool(history.to_omit and (_unrecovered(history) or not all(check.ok for check in _afterwards(history))))


def _in_pages(history: History) -> Iterator[Harm]:
    return page_harms(history.cell, history.hit, history.control)


def _retries_without_end(history: History) -> Iterator[Harm]:
    if history.aftermath.still_retrying:
        yield Harm(kind="endless retries", symptom="it retries without end")


def _dies(history: History) -> Iterator[Harm]:
    for server in history.aftermath.unstartable:
        yield Harm(kind="damaged", symptom=f"the server {server} cannot start again")
    usual = _dead_servers(history.control) if history.control else []
    for server in [each for each in _dead_servers(history.cell) if each not in usual and not history.kills]:
        yield Harm(kind="death", symptom=f"the server {server} dies")
    for step in [step for step in history.failed_steps if step.result == "crashed"]:
        yield Harm(kind="death", symptom=f"a command {step.answer}", step=step.name)
    for test in [test for test in history.cell.tests if test.result == "died"]:
        yield Harm(kind="death", symptom=f"the process dies in the test {test.name}", checks=(test.name,))
    for test in [test for test in history.cell.tests if "Unhandled 'error' event" in test.failure][:1]:
        symptom = f"an 'error' event has no listener in the test {test.name}, which would end the process"
        yield Harm(kind="unhandled error", symptom=symptom, checks=(test.name,))


def _dead_servers(cell: Cell) -> list[str]:
    last: dict[str, list[str]] = {}
    for event in cell.servers:
        last[event.server] = [*last.get(event.server, [])[-1:], event.kind]
    return [server for server, kinds in last.items() if kinds == ["ready", "exited"]]


def _hangs(history: History) -> Iterator[Harm]:
    for step in [step for step in history.failed_steps if step.result == "hung"][:1]:
        what = step.label if step.kind == "request" else "a command"
        if history.aftermath.had_deadline:
            yield Harm(kind="long wait", symptom=f"{what} has a timeout that is longer than its step's", step=step.name)
        else:
            yield Harm(kind="hang", symptom=f"{what} hangs", step=step.name)
    for test in [test for test in history.cell.tests if test.result == "hung"]:
        yield Harm(kind="hang", symptom=f"the test {test.name} hangs", checks=(test.name,))


def _stays_broken(history: History) -> Iterator[Harm]:
    excused = {label for cell in history.omitted if cell.aftermath for label in cell.aftermath.unrecovered}
    for label in [label for label in _unrecovered(history) if label not in excused][:1]:
        yield Harm(kind="no recovery", symptom=f"{label} still fails after the fault has ended")


def _unrecovered(history: History) -> list[str]:
    """Less the requests that never work a second time."""
    usual = history.control.aftermath.unrecovered if history.control and history.control.aftermath else ()
    return [label for label in history.aftermath.unrecovered if label not in usual]


def _ruins_files(history: History) -> Iterator[Harm]:
    """A test ends at the error, so only its files can tell what a user would be left with."""
    for file in history.aftermath.ruined if history.cell.tests else ():
        yield Harm(kind="damaged", symptom=f"what {file} held before is destroyed", step=history.hit[0])


def _hides_error(history: History) -> Iterator[Harm]:
    return hidden_errors(history.cell)


def _leaks(history: History) -> Iterator[Harm]:
    for what in history.aftermath.leaked:
        yield Harm(kind="leak", symptom=f"each failure leaks a {what}")
    for file in () if history.kills else history.aftermath.stray:
        yield Harm(kind="stray file", symptom=f"{file} is left behind, unfinished")


def _answers_wrongly(history: History) -> Iterator[Harm]:
    """A step that was hit reports success, and its own answer is not what the happy path expects."""
    for step in history.cell.steps:
        own = [check for check in history.checks if check.step == step.name and _is_of_answer(check, step)]
        wrong = [check for check in own if not check.ok]
        if wrong and step.name in history.hit and step not in history.failed_steps:
            symptom = f"{_told(step)}, but {_differences(wrong)}"
            yield Harm(kind="wrong value", symptom=symptom, step=step.name, checks=_names(wrong))


def _spoils_data(history: History) -> Iterator[Harm]:
    """A step happens wholly or not at all, and if it reports success then wholly."""
    afterwards, failed = _afterwards(history), history.failed_steps
    if not (wrong := [check for check in afterwards if not check.ok]):
        return
    hit = [step for step in history.cell.steps if step.name in history.hit]
    step = next((step for step in hit if step in failed), hit[0])
    if step in failed:
        if not history.omitted:
            return
        unlike = [check for check in afterwards if not _is_as_omitted(check, history)]
        neither = [check for check in unlike if not check.ok]
        # Several steps may each have happened or not, and a kill also takes what was only in memory.
        if not (neither if history.kills or hit[1:] else unlike):
            return
        wrong, kind = neither or wrong, _kind_of_damage(neither)
        how = "yet its work is doubled" if kind == "doubled" else "and leaves neither the old data nor the new"
    else:
        is_lost = bool(history.omitted) and all(_is_as_omitted(check, history) for check in afterwards)
        kind = "lost" if is_lost else _kind_of_damage(wrong) if history.control else "damaged"
        how = f"but {'its work is' if kind != 'damaged' else 'what it leaves is'} {kind}"
    yield Harm(kind=kind, symptom=f"{_told(step)}, {how}: {_differences(wrong)}", step=step.name, checks=_names(wrong))


def _afterwards(history: History) -> list[Check]:
    """The checks of what the app holds once the step that was hit is over."""
    names = [step.name for step in history.cell.steps]
    if history.hit[0] not in names:
        return []
    steps, failed = (
        {step.name: step for step in history.cell.steps[names.index(history.hit[0]) :]},
        history.failed_steps,
    )
    if any(step.kind == "start" and step in failed for step in steps.values()) and not history.kills:
        return []  # nothing is there to ask

    def tells(check: Check, step: Step) -> bool:
        if not _is_of_answer(check, step):
            return True
        for overlap in history.cell.overlaps:  # the answers of all its actions are checked at once
            if all(overlap.at <= each.at < overlap.ended for each in (step, *failed[:1])) and failed:
                return False
        # A request that fails outright shows nothing of the data. Whether it stays so is another checker's matter.
        is_silent = step.kind != "command" and (step.status or 500) >= 500
        return step.name not in history.hit and not (step in failed and (is_silent or step.result != "failed"))

    return [check for check in history.checks if check.step in steps and tells(check, steps[check.step])]


def _is_of_answer(check: Check, step: Step) -> bool:
    return step.kind == "page" or not check.looked_again


def _is_as_omitted(check: Check, history: History) -> bool:
    made = [[each for each in cell.checks if each.name == check.name] for cell in history.omitted]
    values = {json.dumps(each[0].actual if each else _NOT_REACHED, sort_keys=True) for each in made}
    holds = all(each and each[0].ok for each in made)
    if holds or len(values) > 1 or check.actual == _NOT_REACHED:  # a value that varies by itself says nothing
        return check.ok == holds
    return same(check.actual, json.loads(values.pop()))


def _kind_of_damage(wrong: Sequence[Check]) -> HarmKind:
    sizes = [(_size(check.actual), _size(check.equals)) for check in wrong]
    is_more = sizes and all(actual is not None and expected and actual > expected for actual, expected in sizes)
    return "doubled" if is_more and not any(check.equals == 200 for check in wrong) else "damaged"


def _size(value: Json) -> float | None:
    """Of a count or a list."""
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
        return int(value)
    return len(value) if isinstance(value, list) else value if type(value) in (int, float) else None


def _told(step: Step) -> str:
    return f"{step.name} {step.answer or 'went through'}"


def _differences(checks: Sequence[Check]) -> str:
    return listed(
        [
            f"the check {check.name!r} is not reached"
            if check.actual == _NOT_REACHED
            else f"{check.name!r} is {brief(check.actual)}, where it should be {brief(check.equals)}"
            for check in checks
        ],
        2,
    )


def _names(checks: Sequence[Check]) -> tuple[str, ...]:
    return tuple(check.name for check in checks)
