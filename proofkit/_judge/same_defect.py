"""Whether head met the same defect as base, and which further cells it takes to know.

A count alone does not say: any other call on head can use a fault up. So head must withstand the defect on every call
that might be the counterpart of base's, and a call that the declared fault did not hit gets a cell that aims at it.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from attrs import evolve, frozen

from proofkit._evidence.cell import CallAim, Cell
from proofkit._evidence.events import WAIT, Call
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.values import same
from proofkit._evidence.verdict import Reason, ReasonCode
from proofkit._judge.counterparts import Candidate, Matcher
from proofkit._judge.outcome import fired, outcome
from proofkit._judge.reliance import Counterparts, weigh
from proofkit._judge.rows import Comparison, Row, aim_name, calls_in, counted_firings, needs_one_run, place_of, rows

MAX_AIMS = 8  # for one firing
_NARROW = "Narrow the fault with when= or caller=, or a Link with path=, so that it means one call on both sides"

# "harmless": it fails only by looking as if there had been no defect. "unclear": it fired too late, or elsewhere.
_Result: TypeAlias = Literal["withstood", "harmless", "failed", "unreached", "unclear", "untried"]


@frozen
class _Trial:
    """How head fared on one candidate."""

    candidate: Candidate
    aim: CallAim
    result: _Result
    cells: Sequence[Cell]


def compare(proof: ProofEvidence) -> Comparison:
    comparison = Comparison()
    for row in rows(proof) if proof.plan.rules > 1 else ():
        for fault, tally in enumerate(row.base.faults):
            for arming in sorted({call.arming for call in counted_firings(row.base, fault)}):
                _compare_arming(row, fault, arming, comparison)
            if fired(row.base, fault) and tally.target != row.declared[0].faults[fault].target:
                _compare_targets(row, fault, comparison)
    return comparison


def _compare_arming(row: Row, fault: int, arming: int, comparison: Comparison) -> None:
    cells = (row.base, row.base_control, row.declared[0], row.head_control)
    matcher = Matcher(*(calls_in(cell, fault, arming) for cell in cells))
    renames = row.plan.rules > 2 and row.plan.declaration.claim == "fix"  # an experiment then checks the guess
    for earlier, firing in matcher.firings():
        # If head makes no call at all, it is enough to say that the fault did not fire.
        if firing not in counted_firings(row.base, fault) or not matcher.head:
            continue
        if matcher.needs_values(firing):
            comparison.reasons.append(needs_one_run(row))
            continue
        candidates = matcher.candidates(firing, any_values=_is_narrowed(row, fault), renames=renames)
        trials = [_trial(row, fault, matcher, earlier, each, candidates) for each in candidates]
        trials = [_unless_a_strangers_poll(trial, firing, matcher) for trial in trials] if renames else trials
        if _is_refuted(row, trials):
            continue
        if doubt := _lack_of_a_counterpart(row, fault, trials):
            _misplaced(row, comparison, firing, doubt)
        elif row.plan.declaration.claim == "fix" and matcher.may_have_gone(firing):
            _misplaced(row, comparison, firing, "head has fewer calls like it, and this may be the one that has gone")
        elif untried := [trial for trial in trials[:MAX_AIMS] if trial.result == "untried"]:
            comparison.wanted += [(row.base.defects, trial.aim) for trial in untried]
        elif doubt := _doubt_after_trying(trials):
            _misplaced(row, comparison, firing, doubt)
        elif _places(_plausible(trials), "withstood") and not _places(_plausible(trials), "unclear"):
            idle = [trial for trial in trials if trial.result != "withstood"]
            telling = {cell.id for trial in _plausible(trials) if trial.result != "unreached" for cell in trial.cells}
            comparison.disregarded |= {cell.id for trial in idle for cell in trial.cells} - telling
            sites = {candidate.site for candidate in candidates}
            is_replaced = not earlier and any(cell.aim for trial in _plausible(trials) for cell in trial.cells)
            for cell in row.declared if is_replaced else ():
                if not any(call.fired and matcher.site(call) in sites for call in calls_in(cell, fault, arming)):
                    comparison.disregarded.add(cell.id)
            withstood = [trial for trial in _plausible(trials) if trial.result == "withstood"]
            calls = [trial.candidate.call for trial in withstood]
            alike = _is_narrowed(row, fault) or any(matcher.asks_alike(firing, call) for call in calls)
            cells_of_head = [cell for trial in withstood for cell in trial.cells]
            weigh(Counterparts(row, fault, firing, calls, cells_of_head, alike), comparison)


def _unless_a_strangers_poll(trial: _Trial, firing: Call, matcher: Matcher) -> _Trial:
    """No count can hit a poller's call in a given step. A miss is excused if it has no caller in common with base's."""
    site = trial.candidate.site
    polls = firing.action != WAIT and any(call.action == WAIT for call in matcher.head[site])
    is_a_stranger = all(frame.file for frame in site.frames) and not site.functions & matcher.site(firing).functions
    return evolve(trial, result="unreached") if trial.result == "unclear" and polls and is_a_stranger else trial


def _is_refuted(row: Row, trials: list[_Trial]) -> bool:
    """Then no more cells are needed, and the rule on head's outcome gives the reason."""
    if row.plan.declaration.claim == "unchanged" and _places(trials, "failed"):
        return True  # even if the call is new: base had none to fail on
    if any(trial.result == "withstood" and trial.candidate.other_stage for trial in trials):
        return False
    return bool(_plausible(trials)) and all(trial.result in ("failed", "harmless") for trial in _plausible(trials))


def _lack_of_a_counterpart(row: Row, fault: int, trials: list[_Trial]) -> str | None:
    if not _plausible(trials):
        hit = next(map(place_of, counted_firings(row.declared[0], fault)), "no call")
        return f"head met it in {hit}, and makes no call that asks for what base's did at the same stage"
    if _plausible(trials)[MAX_AIMS:]:
        return f"it could be any of {len(_plausible(trials))} calls on head"
    return None


def _doubt_after_trying(trials: list[_Trial]) -> str | None:
    likely = _plausible(trials)
    if failed := _places(trials, "failed") or (not _places(likely, "withstood") and _places(likely, "harmless")):
        return f"head fails in {failed}, but not in {_places(trials, 'withstood', 'unreached', 'unclear') or 'others'}"
    is_shown = _places(likely, "withstood") and not _places(likely, "unclear")
    if not is_shown and any(cell.aim for trial in likely for cell in trial.cells):
        return f"on head it did not fire in {_places(likely, 'unclear', 'unreached')} before the scenario's last look"
    return None


def _plausible(trials: list[_Trial]) -> list[_Trial]:
    return [trial for trial in trials if trial.candidate.plausible]


def _places(trials: list[_Trial], *results: _Result) -> str:
    return " and in ".join(dict.fromkeys(place_of(trial.candidate.call) for trial in trials if trial.result in results))


def _trial(
    row: Row, fault: int, matcher: Matcher, earlier: int, candidate: Candidate, rivals: list[Candidate]
) -> _Trial:
    call = candidate.call
    aim = CallAim(
        name=aim_name(row.base, fault, f"call{call.number}"),
        variant=row.base.variant,
        fault=fault,
        target=row.declared[0].faults[fault].target,
        frames=call.frames,
        skip=call.nth - 1,
        earlier=earlier,
        uncounted=tuple(dict.fromkeys(site.frames for site in matcher.head if site.frames != call.frames)),
    )
    others = {rival.call.frames for rival in rivals} - {call.frames}

    is_after_polls = call.action != WAIT and any(
        each.action == WAIT for each in matcher.head[candidate.site][: candidate.turn]
    )

    def is_no_poll(firing: Call) -> bool:
        """A poller that shares the site shifts the count from run to run."""
        return not is_after_polls or firing.action == call.action

    def hits(cell: Cell) -> bool:
        """Whether the fault fired on the candidate with as many defects left as base had, and on no rival after."""
        log = calls_in(cell, fault, call.arming)
        firings = [each for each in log if each.fired]
        for index, each in enumerate(firings[: earlier + 1]):
            if (matcher.site(each), matcher.turn(each, log)) == (candidate.site, candidate.turn) and is_no_poll(each):
                return not any(later.frames in others for later in firings[index:])
        return False

    def hits_its_site(cell: Cell) -> bool:
        """Where the order of one site's calls changes from run to run, no count can pick one of them."""
        first = next(iter(counted_firings(cell, fault)), None)
        return (
            first is not None and first.frames == call.frames and matcher.is_known_to_base(first) and is_no_poll(first)
        )

    aimed = [
        cell
        for cell in row.aimed
        if cell.aim and (cell.aim.fault, cell.aim.frames, cell.aim.skip) == (fault, aim.frames, aim.skip)
    ]
    cells = [*filter(hits, row.declared), *aimed]
    on_target = all(hits(cell) or hits_its_site(cell) for cell in aimed)
    result = _result(row, fault, cells)
    return _Trial(candidate, aim, "unclear" if result == "withstood" and not on_target else result, cells)


def _result(row: Row, fault: int, cells: Sequence[Cell]) -> _Result:
    if not cells:
        return "untried"
    if not any(sum(cell.faults[fault].armings) for cell in cells):
        return "unreached"
    if failing := [cell for cell in cells if outcome(cell) != "pass"]:
        usual = {check.name: check.actual for check in row.head_control.checks}
        as_usual = all(same({check.name: check.actual for check in cell.checks}, usual) for cell in failing)
        return "harmless" if as_usual else "failed"
    return "withstood" if all(fired(cell, fault) for cell in cells) else "unclear"


def _compare_targets(row: Row, fault: int, comparison: Comparison) -> None:
    """Alternative targets are for a rename. If head has more than one of them, the first may be a stranger."""
    tally = row.declared[0].faults[fault]
    for number, target in enumerate(tally.others, 2):
        aim = CallAim(
            name=aim_name(row.base, fault, f"target{number}"), variant=row.base.variant, fault=fault, target=target
        )
        cells = [cell for cell in row.aimed if cell.aim == aim]
        result = _result(row, fault, cells)
        if result == "untried":
            comparison.wanted.append((row.base.defects, aim))
        elif result in ("unreached", "harmless"):
            comparison.disregarded.update(cell.id for cell in cells)
        elif result == "failed" and row.plan.declaration.claim == "fix" and outcome(row.declared[0]) == "pass":
            message = f"head withstands the defect in {tally.target}, but fails in {target}, which the fault also names"
            comparison.reasons.append(Reason(ReasonCode.FAULT_MISPLACED, cells[0].id, f"{message}. Name one of them"))


def _misplaced(row: Row, comparison: Comparison, firing: Call, doubt: str) -> None:
    message = f"base met the defect in {place_of(firing)}; {doubt}. {_NARROW}"
    comparison.reasons.append(Reason(ReasonCode.FAULT_MISPLACED, row.declared[0].id, message))


def _is_narrowed(row: Row, fault: int) -> bool:
    """The user has said which calls are meant, so their arguments may differ."""
    declared = row.faults[fault]
    return bool(declared.options.keys() & {"when", "caller"}) or (
        declared.kind == "link" and " /" in declared.targets[0]
    )
