"""What each side did in a trial, what that makes of the change, and which further cells it takes to be sure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from attrs import evolve, frozen

from proofkit._evidence import codec
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Call
from proofkit._evidence.plan import OTHER_SIDE, Side
from proofkit._evidence.sweep import BASELINE, Harm, HarmKind, Kind, SideResult, Sweep, Trial
from proofkit._judge.sweep.files_after import Difference, FilesAfter
from proofkit._judge.sweep.harms import History, harms, needs_omitted
from proofkit._judge.sweep.hidden_errors import forgotten_files, is_expendable

RUNS, RUNS_IN_DOUBT = 5, 8  # that must agree; the second once anything in the sweep has failed to repeat
CONTROLS, CONTROLS_IN_DOUBT = 5, 12
_MOSTLY, _MOST_BROKEN = 0.75, 2

Standing: TypeAlias = Literal["confirmed", "cleared", "open", "unsteady"]

_FAMILIES: dict[HarmKind, str] = {
    **dict.fromkeys(("lost", "doubled", "damaged"), "data"),
    **dict.fromkeys(("hang", "long wait", "endless retries", "no recovery"), "stuck"),
}
_STRAY, _WRONG = "stray file", {"data", "wrong value"}
_HIDDEN = "hidden error"
# The test itself may be what ignores an error, so these count only where the sides differ.
_ONLY_IF_APART = {_HIDDEN, "unhandled error"}


class Omission(NamedTuple):
    steps: tuple[str, ...]
    restarted: str

    @property
    def variant(self) -> str:
        return f"omit{codec.digest(self)[:8]}"


class Wanted(NamedTuple):
    """A cell that has yet to run."""

    side: Side
    variant: str
    repeat: int
    omission: Omission | None = None


@frozen(kw_only=True)
class Reaction:
    """What one side did in one run."""

    result: SideResult
    harms: tuple[Harm, ...] = ()
    failed: tuple[str, ...] = ()  # the checks or tests that no longer hold
    failed_steps: tuple[str, ...] = ()
    firing: Call | None = None
    hides_write: bool = False  # the write that failed was neither made later nor reported
    forgets: bool = False  # it wrote over a file that it could not read
    goes_on: bool = False  # its test reached further than with no failure, as a retry or a fallback does
    files: FilesAfter | None = None  # if a test failed
    by_assertion: bool = False
    only_accepted: bool = False  # the step that was hit answered 202
    omission: Omission | None = None  # the run that it has to be compared with

    @property
    def has_told(self) -> bool:
        """Whether the step that was hit reported a failure."""
        return self.firing is not None and self.firing.step in self.failed_steps

    def spoils_files(self, other: "Reaction") -> Difference | None:
        return self.files.worse_than(other.files) if self.files and other.files else None

    @property
    def worst(self) -> HarmKind | None:
        return self.harms[0].kind if self.harms else None

    @property
    def families(self) -> set[str]:
        return {_FAMILIES.get(harm.kind, harm.kind) for harm in self.harms}


class Trials:
    """The cells of a sweep, by variant and side, and all that follows from them."""

    def __init__(self, cells: Iterable[Cell], *, head_only: bool, repeats: int) -> None:
        self.trials: dict[str, Trial] = {}
        self._head_only, self._repeats = head_only, repeats
        self._cells: dict[tuple[str, Side], list[Cell]] = defaultdict(list)
        self._in_step: dict[tuple[str, str], list[Trial]] = defaultdict(list)
        self._reactions: dict[tuple[str, Side], tuple[object, list[Reaction]]] = {}
        for cell in cells:
            self.add_cell(cell)

    @classmethod
    def of(cls, sweep: Sweep, cells: Iterable[Cell]) -> "Trials":
        judged = cls(cells, head_only=sweep.head_only, repeats=sweep.repeats)
        for trial in sweep.trials:
            judged.add(trial)
        return judged

    def add_cell(self, cell: Cell) -> None:
        cells = self._cells[cell.variant, cell.side]
        cells[:] = sorted([*cells, cell], key=lambda each: each.repeat)

    def add(self, trial: Trial) -> None:
        if self.trials.setdefault(trial.name, trial) is trial:
            self._in_step[trial.place.call.step, trial.failure].append(trial)

    def cells(self, variant: str, side: Side) -> Sequence[Cell]:
        return self._cells.get((variant, side), ())

    def current(self) -> list[Trial]:
        replaced = {trial.replaces for trial in self.trials.values() if trial.replaces and self.has_landed(trial)}
        return [trial for trial in self.trials.values() if trial.name not in replaced]

    def reactions(self, trial: Trial, side: Side) -> list[Reaction]:
        """Those of the runs in which the failure landed."""
        firsts = (cell for each in trial.schedules for cell in self.cells(trial.name, each)[:1])
        if {tally.in_effect for cell in firsts for tally in cell.faults[-1:]} >= {True, False}:
            return []  # one side met the fault inside an effect and the other outside, so it was not the same
        cells, controls = self.cells(trial.name, side), self.cells(trial.control, side)
        state, known = self._reactions.get((trial.name, side), (None, []))
        if state != self._state(cells, controls, known):
            known = [reaction for cell in cells if (reaction := self._reaction(trial, cell, controls))]
            self._reactions[trial.name, side] = self._state(cells, controls, known), known
        return known

    def better(self, trial: Trial, kind: Kind) -> list[Reaction]:
        """The first reaction of the side that does better, if there is such a side."""
        return [] if kind == "weakness" else self.reactions(trial, OTHER_SIDE[worse_side(kind)])[:1]

    def result(self, trial: Trial, side: Side) -> SideResult:
        if side not in trial.schedules:
            return "absent"
        if not (reactions := self.reactions(trial, side)):
            return "unknown" if self.cells(trial.name, side) else "untried"
        return reactions[0].result

    def has_landed(self, trial: Trial) -> bool:
        return all(self.reactions(trial, side) for side in trial.schedules)

    def kinds(self, trial: Trial) -> list[Kind | None]:
        """What each run makes of the change."""
        base, head = (self.reactions(trial, side) for side in ("base", "head"))
        if len(trial.schedules) == 2:
            return [_compared(trial, *both) for both in zip(base, head, strict=False)]
        return [self._alone(trial, reaction) for reaction in base or head]

    def suspicion(self, trial: Trial) -> Kind | None:
        kind = next(iter(self.kinds(trial)), None)
        return None if kind and trial.place.access.kind == "page" and self._is_luck(trial, kind) else kind

    def _is_luck(self, trial: Trial, kind: Kind) -> bool:
        """A page that says "Saved" whatever the answer is right only by chance when just the answer is lost."""
        worse = worse_side(kind)
        alike = [each for each in self.trials.values() if each.place.name == trial.place.name]
        harms = (harm for each in alike for one in self.reactions(each, OTHER_SIDE[worse])[:1] for harm in one.harms)
        return not self.reactions(trial, worse)[0].harms and any(harm.kind == "false success" for harm in harms)

    def may_pass_by_chance(self, trial: Trial, side: Side) -> bool:
        """Whether its test passes with no sign of a retry or a fallback, where the other side's fails cleanly."""
        results = self.result(trial, side), self.result(trial, OTHER_SIDE[side])
        is_apart = bool(trial.place.call.test) and results == ("withstood", "failed")
        return is_apart and not self.reactions(trial, side)[0].goes_on

    def alike(self, trial: Trial) -> Iterator[Trial]:
        """The trials of its failure at its line."""
        for each in self._in_step[trial.place.call.step, trial.failure]:
            is_there = (each.place.frame, each.place.access.on) == (trial.place.frame, trial.place.access.on)
            if is_there and each.extent in ("", trial.extent):
                yield each

    def in_doubt(self) -> bool:
        return any(len(set(self.kinds(trial))) > 1 for trial in self.trials.values())

    def standing(self, trial: Trial, *, in_doubt: bool) -> Standing:
        first, *others = self.kinds(trial)
        if any(self.to_confirm(trial, in_doubt=in_doubt)):
            return "open"
        if any(self._broken_controls(trial, side) > _MOST_BROKEN for side in trial.schedules):
            return "unsteady"
        runs, shown = len(others) + 1, others.count(first) + 1
        if shown == runs >= RUNS:
            return "confirmed"
        if first and first != "weakness" and self._is_shared(trial, first):
            return "cleared"
        if runs >= RUNS_IN_DOUBT and shown >= _MOSTLY * runs:  # a race decides the rest, but never on the other side
            return "confirmed"
        return "cleared" if shown == 1 and runs >= RUNS else "unsteady"

    def _is_shared(self, trial: Trial, kind: Kind) -> bool:
        """Whether the better side too has done, in some run, what the worse did at first."""
        worse, others = self.reactions(trial, worse_side(kind))[0], self.reactions(trial, OTHER_SIDE[worse_side(kind)])
        if harmed := worse.families - {_STRAY}:
            return harmed <= {family for each in others for family in each.families}
        return any(each.result != "withstood" for each in others)

    def to_tell(self, trial: Trial, runs: int = 1) -> Iterator[Wanted]:
        """The cells without which the trial says nothing. One that does not land gets one more try."""
        for side in trial.schedules:
            cells, reactions = self.cells(trial.name, side), self.reactions(trial, side)
            for more in range(1, min(runs - len(reactions), runs + 1 - len(cells)) + 1):
                yield Wanted(side, trial.name, len(cells) + more)
            for omission in {reaction.omission for reaction in reactions if reaction.omission}:
                for repeat in range(len(self.cells(omission.variant, side)) + 1, min(runs, 2) + 1):
                    yield Wanted(side, omission.variant, repeat, omission)

    def to_confirm(self, trial: Trial, *, in_doubt: bool) -> Iterator[Wanted]:
        in_doubt = in_doubt or len(set(self.kinds(trial))) > 1
        yield from self.to_tell(trial, max(self._repeats, RUNS_IN_DOUBT if in_doubt else RUNS))
        for side in trial.schedules:
            ran = len(self.cells(trial.control, side))
            most = (CONTROLS_IN_DOUBT if in_doubt else CONTROLS) + min(self._broken_controls(trial, side), _MOST_BROKEN)
            yield from (Wanted(side, trial.control, repeat) for repeat in range(ran + 1, most + 1))

    def _broken_controls(self, trial: Trial, side: Side) -> int:
        """Those of a few tests that did not get to run them."""
        return sum(not cell.tests for cell in self.cells(trial.control, side)) if trial.control != BASELINE else 0

    def _state(self, cells: Sequence[Cell], controls: Sequence[Cell], reactions: Sequence[Reaction]) -> object:
        omitted = [len(self.cells(each.omission.variant, cells[0].side)) for each in reactions if each.omission]
        return len(cells), len(controls), omitted

    def _reaction(self, trial: Trial, cell: Cell, controls: Sequence[Cell]) -> Reaction | None:
        firing = _landing(trial, cell)
        if not (firing and controls and cell.aftermath) or cell.breakages:
            return None
        fired = sorted((call for tally in cell.faults for call in tally.log if call.fired), key=lambda call: call.at)
        end = max([fired[0].at, *(step.ended for step in cell.steps), *(check.at for check in cell.checks)])
        hit = list(dict.fromkeys(call.step for call in fired if call.at <= end))
        if trial.is_lasting:  # only the first firings are logged
            hit = [
                step.name for step in cell.steps if step.name in hit or (step.at > fired[0].at and step.result != "ok")
            ]
        history = History(cell=cell, hit=hit, kills=trial.kills or trial.is_power_cut, control=controls[0])
        if any(not check.ok and check.at < fired[0].at and check.step not in hit for check in cell.checks):
            return None  # it went wrong before the failure
        omission = None
        if needs_omitted(history):
            server = trial.place.calls[cell.side].server
            omission = Omission(history.to_omit, server if server and trial.kills else "")
            omitted = [each for each in self.cells(omission.variant, cell.side) if each.aftermath]
            history = evolve(history, omitted=omitted)
        reliable = passing_tests([*self.cells(BASELINE, cell.side), *controls]) & {t.name for t in controls[0].tests}
        tests = [test for test in cell.tests if test.name in reliable and test.result != "passed"]
        if cell.tests and any(test.name == firing.test and test.result == "set-up failed" for test in tests):
            return None
        if firing.test and firing.test not in reliable:  # so its failure here would go unnoticed
            return None
        failed = (*(check.name for check in history.checks if not check.ok), *(test.name for test in tests))
        found = [harm for harm in harms(history) if not (cell.tests and set(harm.checks) - reliable)]
        if firing.test and tests and firing.test not in failed and not trial.is_lasting:
            symptom = f"the test {firing.test} passes, but later {tests[0].name} fails: {tests[0].failure[:200]}"
            found.append(Harm(kind="wrong value", symptom=symptom, checks=(tests[0].name,)))
        withstood = not (failed or history.failed_steps or history.aftermath.stopped)
        return Reaction(
            result="trouble" if any(harm.kind != _STRAY for harm in found) else "withstood" if withstood else "failed",
            harms=tuple(found),
            failed=failed,
            failed_steps=tuple(step.name for step in history.failed_steps),
            firing=firing,
            hides_write=withstood and _vanished(trial, cell, firing, controls[0]),
            forgets=bool(forgotten_files(cell)),
            goes_on=bool(firing.test) and _does_more(cell, firing, controls[0]),
            files=FilesAfter.of(cell, controls[0]) if tests else None,
            by_assertion=any(test.by_assertion for test in tests),
            only_accepted=any(step.name == hit[0] and step.status == 202 for step in cell.steps),
            omission=omission,
        )

    def _alone(self, trial: Trial, reaction: Reaction) -> Kind | None:
        """A call that only one side makes is held against all that the other does under that failure in that step."""
        side: Side = "head" if "head" in trial.schedules else "base"
        other = OTHER_SIDE[side]
        rivals = self._in_step[trial.place.call.step, trial.failure]
        theirs = {family for rival in rivals for each in self.reactions(rival, other)[:1] for family in each.families}
        # A test that base cannot run may reach code which the change has left as it was.
        is_old = self._head_only or (bool(trial.place.call.test) and trial.place.distance > 0)
        if (new := reaction.families - theirs - {_STRAY, *_ONLY_IF_APART}) and not is_old and not trial.is_power_cut:
            return "regression" if side == "head" else "fix" if "leak" not in new and not theirs else None
        return "weakness" if side == "head" and _is_weakness(trial, reaction) else None


def passing_tests(cells: Iterable[Cell]) -> set[str]:
    """Those that pass in every one of the cells that runs them."""
    runs = [test for cell in cells for test in cell.tests]
    return {test.name for test in runs} - {test.name for test in runs if test.result != "passed"}


def worse_side(kind: Kind) -> Side:
    return "base" if kind == "fix" else "head"


def _landing(trial: Trial, cell: Cell) -> Call | None:
    """The first firing of the trial's last fault, if that was on its place."""
    expected = trial.place.calls[cell.side]
    firing = next((call for tally in cell.faults[-1:] for call in tally.log if call.fired), None)
    if not firing or (expected.test and firing.test != expected.test):
        return None
    is_between = expected.access is not None and expected.access.on in ("idle", "cut", "upload", "answer")
    is_same = is_between or not (firing.frames and expected.frames) or firing.frames[0] == expected.frames[0]
    return firing if is_same or trial.place.access.kind == "link" else None


def _does_more(cell: Cell, firing: Call, control: Cell) -> bool:
    """A function's calls are not traced, so it may have."""
    usual = {call.access: call.number for call in control.trace if call.test == firing.test}
    later = (call for call in cell.trace if call.test == firing.test and call.at >= firing.at)
    return not firing.access or any(call.number > usual.get(call.access, 0) for call in later)


def _vanished(trial: Trial, cell: Cell, firing: Call, control: Cell) -> bool:
    if not (access := firing.access) or trial.kills:
        return False
    usual = {call.access for call in control.trace if (call.step, call.test) == (firing.step, firing.test)}
    written = {its.subject for its in usual if its and its.on in ("write", "overwrite")}
    is_part = access.on in ("open", "sync") and access.subject in written
    if not (is_part or (access.writes and access.on in ("create", "write", "overwrite", "rename", "request"))):
        return False
    if firing.server and any(step.name == firing.step and step.kind in ("start", "command") for step in cell.steps):
        return False  # work in the background, which has answered nobody and may be done again after the traced step
    if trial.schedules[cell.side]["faults"][-1].get("at") == "exit" or is_expendable(str(access)):
        return False
    later = (
        call.access
        for call in cell.trace
        if call.test == firing.test and (call.number > firing.number if call.access == access else call.at > firing.at)
    )
    if access.on == "sync":
        return access not in later
    # A test's other files are written in any case, so only this one or a new one can make up for it.
    others = {its for its in usual if firing.test and its and its.kind == "file" and its.subject != access.subject}
    return not any(each and each.writes and each not in others for each in later)


def _compared(trial: Trial, base: Reaction, head: Reaction) -> Kind | None:
    before, after = base.families - {_STRAY}, head.families - {_STRAY}
    if (base.failed, base.failed_steps) == (head.failed, head.failed_steps) and before & _WRONG and after & _WRONG:
        before, after = before | _WRONG, after | _WRONG  # it is only told apart by the step that a retry fell in
    is_input = trial.place.access.kind != "file" or trial.place.access.on == "read"
    if after == {_HIDDEN} and is_input and trial.place.speaks and not head.forgets and base.result != "withstood":
        return None  # it goes on with a default, but may well have said so
    if after - before:
        return "regression"
    if head.hides_write and not base.hides_write:  # never a fix. A test that passes so says that the write was made
        is_stored = trial.place.access.protocol in ("", "PostgreSQL", "MySQL")
        return "regression" if trial.place.call.test and is_stored and base.result == "failed" else None
    if head.forgets and not base.forgets:  # no test has shown the loss, but it is no fix
        return None
    if before - after:
        return "fix"
    if {base.worst, head.worst} in ({"hang", "long wait"}, {"hang", "no recovery"}):  # any answer is better than none
        return "regression" if head.worst == "hang" else "fix"
    if "data" in after and base.has_told != head.has_told and (base.has_told or base.worst == head.worst):
        return "regression" if base.has_told else "fix"  # both spoil it, but one reports success
    if after - _ONLY_IF_APART:
        return "weakness" if _is_weakness(trial, head) else None
    if trial.kills or base.hides_write:  # which checks a kill cuts off says nothing
        return None
    if ignores_a_kill(trial, head):
        return None
    if base.result != head.result:
        return "regression" if base.result == "withstood" else "fix"
    # A stray file under a new name is the price of not spoiling the real one.
    is_comparable = trial.place.call.test or len({call.access for call in trial.place.calls.values()}) == 1
    if is_comparable and base.families != head.families and not is_expendable(trial.place.access.subject):
        return "regression" if head.families else "fix"
    return "regression" if head.spoils_files(base) else "fix" if base.spoils_files(head) else None


def ignores_a_kill(trial: Trial, head: Reaction) -> bool:
    """A test that passes on a dead child's output may not have looked at it."""
    is_kill = trial.place.access.kind == "child" and trial.schedules["head"]["faults"][-1]["effect"]["is"] == "Exit"
    return (
        is_kill
        and bool(trial.place.call.test)
        and head.result == "withstood"
        and not (head.goes_on or trial.place.speaks)
    )


def _is_weakness(trial: Trial, reaction: Reaction) -> bool:
    """With no side that does better, only plain harm counts."""
    kinds = {harm.kind for harm in reaction.harms} - {"leak", _STRAY, *_ONLY_IF_APART}
    if reaction.worst == "long wait":  # the happy path gave up first, so what the app does next is unknown
        return False
    # Only the change says that such a function can fail; and an app that only accepted the work has promised nothing.
    if trial.place.access.kind == "function" or (reaction.only_accepted and reaction.families <= _WRONG):
        return False
    if trial.place.access.kind == "page" and trial.schedules["head"]["faults"][-1]["effect"]["is"] == "Silence":
        kinds -= {"endless spinner"}  # few pages set a timeout, since the browser has one of its own
    if trial.place.access.on == "lock":
        kinds -= {"hang"}  # to wait for a lock is a choice, and its timeout, such as SQLite's, cannot be seen
    if trial.is_power_cut:  # to lose what was never synced is a choice
        unreadable = any(
            harm.kind == "no recovery" or (harm.kind == "damaged" and not harm.step) for harm in reaction.harms
        )
        return unreadable and trial.place.syncs
    return bool(kinds)
