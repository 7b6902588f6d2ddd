"""Whether head relies on the call in which it withstood the defect, as base relied on its own.

A change may send the real work elsewhere and leave a harmless call of the target behind. No log tells that from a fix,
so an experiment does: the call returns a marker in place of its result, which must have the same effect as on base.
Where the scenario never sees the marker itself, the diff must agree.
"""

import operator
from collections.abc import Iterator, Sequence

from attrs import frozen

from proofkit._evidence.cell import CallAim, Cell, CellKey, Experiment
from proofkit._evidence.events import MARKER, Call, Frame, Output
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import DeclaredFault, Plan, Side
from proofkit._evidence.values import same
from proofkit._evidence.verdict import Reason, ReasonCode
from proofkit._judge.outcome import outcome
from proofkit._judge.rows import Comparison, Row, aim_name, calls_in, counted_firings, needs_one_run, place_of
from proofkit._judge.statements import Change

_NOT_THE_APPS = ("build", "fault", "machinery")  # a cell that broke for such a cause shows nothing


@frozen
class Counterparts:
    """A call in which base met a defect, and those like it in which head withstood it."""

    row: Row
    fault: int
    firing: Call
    calls: Sequence[Call]
    cells: Sequence[Cell]  # in which head withstood it
    ask_alike: bool  # their arguments, or the user's narrowing, show that they ask for the same


class _Unfinished(Exception):
    """An experiment has yet to run."""


def weigh(pair: Counterparts, comparison: Comparison) -> None:
    row = pair.row
    if not _is_weighed(row.plan, row.base, row.faults[pair.fault]) or _is_untouched(pair):
        return
    try:
        doubt = _doubt(pair, comparison)
    except _Unfinished:
        return
    if doubt:
        comparison.unrelied.append(doubt)


def foreseen(part: ProofEvidence) -> Iterator[tuple[CellKey, CallAim]]:
    """The experiments that a merge is likely to need. A part of a run must choose them without the other side."""
    plan = part.plan
    for cell in [cell for cell in part.cells if cell.repeat == 1 and not cell.variant]:
        expected = "bug" if cell.side == "base" and plan.declaration.claim == "fix" else "pass"
        usual = next((each for each in part.cells if each.side == cell.side and not each.defects), cell)
        for fault, declared in enumerate(plan.declaration.faults if outcome(cell) == expected else ()):
            for call in counted_firings(cell, fault)[:1]:
                if _is_weighed(plan, cell, declared) and _has_a_result(declared, call):
                    yield _aimed("replaced", cell, usual, fault, call)


def _is_weighed(plan: Plan, trial: Cell, fault: DeclaredFault) -> bool:
    """Once for each proof, at its highest count. No call that ends the process is harmless."""
    is_claimed = plan.declaration.claim == "fix" or plan.guard
    return (
        plan.rules > 2
        and is_claimed
        and trial.key.row == ("", max(plan.counts))
        and not fault.effect.startswith("Exit(")
    )


def _is_untouched(pair: Counterparts) -> bool:
    """Whether a guard's call comes from the same lines of files that head leaves alone, as most do."""
    plan, frames = pair.row.plan, pair.firing.frames
    is_as_it_was = bool(frames) and all(frame.file and frame.file not in plan.changed for frame in frames)
    return plan.guard and is_as_it_was and any(call.frames == frames for call in pair.calls)


def _has_a_result(fault: DeclaredFault, call: Call) -> bool:
    if fault.kind == "link":
        return any(" /" in frame.function for frame in call.frames)  # a request, not a bare connection
    return fault.kind == "function" and not fault.effect.startswith("Callback(")


def _doubt(pair: Counterparts, comparison: Comparison) -> Reason | None:
    row, change = pair.row, _change(pair)
    telling = [cell for cell in pair.cells if _fired_nowhere_else(pair, cell)]
    if any(_changes_the_bugs_check(row, cell) for cell in telling):
        return None
    has_a_result = _has_a_result(row.faults[pair.fault], pair.firing)
    on_head = _experiments("replaced", "head", pair, comparison) if has_a_result else []
    if not (row.plan.guard or any(map(_shows_the_marker, on_head))) and (copy := change.second_copy()):
        why = f"{copy.file}:{copy.number} is a like call that no defect reached, and may do the work"
        return _bypassed(pair, pair.cells[0], why)
    if any(_suffices_alone(pair, cell) for cell in on_head):
        return None
    base_uses_it = False
    for on_base in _experiments("replaced", "base", pair, comparison) if on_head else ():
        if any(_has_the_same_effect(pair, on_base, cell) for cell in on_head):
            return None
        if outcome(on_base) in ("bug", "broken"):
            base_uses_it = not row.faults[1:]  # unless another fault did it
        elif _effects(row, on_base):
            return _bypassed(pair, on_head[0], "its result reaches the scenario on base, but not so on head")
    # The result leads nowhere that the scenario sees. Something else must show that this is base's call.
    unused = _bypassed(pair, pair.cells[0], "base fails on a wrong result from it, and head shows no sign of one")
    if base_uses_it and not any(_effects(row, cell) for cell in on_head) and change.drops_the_result():
        return unused
    if pair.ask_alike or any(_changes_an_output(row, cell) for cell in telling):
        return None
    if pair.firing.values and any(call.key != pair.firing.key for call in pair.calls):
        return needs_one_run(row)
    if change.only_wraps() and (change.keeps_its_callers() or not base_uses_it):
        return None
    if base_uses_it:
        return unused
    failing = _experiments("always", "head", pair, comparison)
    if any(_changes_the_bugs_check(row, cell) or _changes_an_output(row, cell) for cell in failing):
        return None
    return _bypassed(pair, pair.cells[0], "the scenario sees no difference even when that call always fails")


def _shows_the_marker(cell: Cell) -> bool:
    return bool(_marked(cell)) or any(MARKER in str(check.actual) for check in cell.checks if not check.is_test)


def _change(pair: Counterparts) -> Change:
    def seen(*cells: Cell) -> list[Frame]:
        return list({frame for cell in cells for call in cell.faults[pair.fault].log for frame in call.frames})

    row = pair.row
    on_base, on_head = seen(row.base, row.base_control), seen(row.head_control, *row.declared, *row.aimed)
    target = row.base.faults[pair.fault].target
    return Change(row.plan.code, target, pair.firing, pair.calls, {"base": on_base, "head": on_head})


def _fired_nowhere_else(pair: Counterparts, cell: Cell) -> bool:
    """Whether what the defects changed is this call's doing. A second one may have gone on to another call."""
    usual = pair.row.head_control.faults[pair.fault].log
    others = {call.frames for call in usual} - {call.frames for call in pair.calls}
    return not any(call.frames in others for call in counted_firings(cell, pair.fault))


def _experiments(kind: Experiment, side: Side, pair: Counterparts, comparison: Comparison) -> list[Cell]:
    """The cells of this experiment in which it took effect. Those that have not run are asked for."""
    row = pair.row
    trial, usual = (row.base, row.base_control) if side == "base" else (row.declared[0], row.head_control)
    calls = [pair.firing] if side == "base" else pair.calls
    wanted = [_aimed(kind, trial, usual, pair.fault, call) for call in calls]
    ran = {
        (cell.aim.frames, cell.aim.skip): cell
        for cell in row.experiments
        if cell.aim and (cell.side, cell.experiment, cell.aim.fault) == (side, kind, pair.fault)
    }
    if missing := [(key, aim) for key, aim in wanted if (aim.frames, aim.skip) not in ran]:
        comparison.experiments += missing
        raise _Unfinished
    return [cell for _, aim in wanted if _took_effect(cell := ran[aim.frames, aim.skip], pair)]


def _aimed(kind: Experiment, trial: Cell, usual: Cell, fault: int, call: Call) -> tuple[CellKey, CallAim]:
    others = (each.frames for each in usual.faults[fault].log if each.frames != call.frames)
    aim = CallAim(
        name=aim_name(trial, fault, f"{kind}{call.number}"),
        variant=trial.variant,
        fault=fault,
        target=trial.faults[fault].target,
        frames=call.frames,
        skip=call.nth - 1,
        uncounted=tuple(dict.fromkeys(others)),
        experiment=kind,
        times=_until_another(usual, fault, call) if kind == "replaced" else None,
    )
    return CellKey(trial.side, trial.defects, 1, aim.name), aim


def _until_another(usual: Cell, fault: int, call: Call) -> int | None:
    """How many calls it takes from this one until its site asks for something else, whose result must be spared."""
    later = [
        each for each in calls_in(usual, fault, call.arming) if each.frames == call.frames and each.nth >= call.nth
    ]
    return next((count for count, each in enumerate(later) if each.values != later[0].values), None)


def _took_effect(cell: Cell, pair: Counterparts) -> bool:
    """Beside a poller, a count may land on a call that asks for something else."""
    asked = max((call.values.items() & pair.firing.values.items() for call in pair.calls), key=len)
    firings = (call for tally in cell.faults[pair.fault : pair.fault + 1] for call in tally.log if call.fired)
    has_fired = any(asked <= call.values.items() or call.key != pair.firing.key for call in firings)
    return has_fired and not any(breakage.cause in _NOT_THE_APPS for breakage in cell.breakages)


def _differing(one: Cell, other: Cell) -> set[str]:
    """The checks of `one` to which `other` has another answer, or none."""
    answers = {check.name: check.actual for check in other.checks}
    return {
        check.name for check in one.checks if check.name not in answers or not same(answers[check.name], check.actual)
    }


def _changes_the_bugs_check(row: Row, on_head: Cell) -> bool:
    names = {check.name for check in row.base.checks if check.shows_bug or check.names_bug}
    return bool(names & _differing(row.head_control, on_head) - _unsteady(row, on_head))


def _unsteady(row: Row, cell: Cell) -> set[str]:
    """The checks that hold in `cell`, and whose values differ even between the controls."""
    return {check.name for check in cell.checks if check.ok} & _differing(row.base_control, row.head_control)


def _suffices_alone(pair: Counterparts, on_head: Cell) -> bool:
    """Whether what the marker did on head needs no comparing with what it does on base."""
    if _changes_the_bugs_check(pair.row, on_head):
        return True
    return pair.ask_alike if _marked(on_head) else _changes_an_output(pair.row, on_head)


def _has_the_same_effect(pair: Counterparts, on_base: Cell, on_head: Cell) -> bool:
    """If head has added calls, their results may stand before or after the marker."""
    row = pair.row
    if _effects(row, on_base) & _effects(row, on_head):
        return True
    return row.head_control.faults[pair.fault].calls > row.base_control.faults[pair.fault].calls and any(
        ours.source == theirs.source and any(map(operator.eq, ours.marker, theirs.marker))
        for ours in _marked(on_base)
        for theirs in _marked(on_head)
    )


def _effects(row: Row, cell: Cell) -> set[object]:
    """The places where the marker showed, and the checks that it changed, less those that any defect changes."""
    usual = row.base_control if cell.side == "base" else row.head_control
    changed = _differing(usual, cell) - _differing(row.head_control, row.declared[0]) - _unsteady(row, cell)
    return {*changed, *((output.source, output.marker) for output in _marked(cell))}


def _marked(cell: Cell) -> list[Output]:
    return [output for output in cell.outputs if output.marker]


def _changes_an_output(row: Row, on_head: Cell) -> bool:
    """Whether the defect changes an answer that is alike in both controls, as a fallback value does."""
    return bool(set(row.base_control.outputs) & set(row.head_control.outputs) - set(on_head.outputs))


def _bypassed(pair: Counterparts, cell: Cell, why: str) -> Reason:
    places = " and in ".join(dict.fromkeys(map(place_of, pair.calls)))
    message = f"base met the defect in {place_of(pair.firing)}, and head withstands it in {places}; but {why}"
    return Reason(ReasonCode.TARGET_BYPASSED, cell.id, message)
