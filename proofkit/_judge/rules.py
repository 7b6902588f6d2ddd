"""The verdict table. Each rule yields the reasons for which the evidence fails its requirement."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from attrs import frozen

from proofkit._evidence.cell import Cell, CellKey
from proofkit._evidence.contrast import contrasted
from proofkit._evidence.events import Check, Json
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.values import brief, same
from proofkit._evidence.verdict import Reason
from proofkit._evidence.verdict import ReasonCode as Code
from proofkit._judge import questions
from proofkit._judge.order import base_runs_wanted, left_for_head
from proofkit._judge.outcome import deciding_check, fired, first_phase, most_in_one_arming, outcome
from proofkit._judge.rows import Comparison
from proofkit._words import listed


@frozen(kw_only=True)
class Case(ProofEvidence):
    """A proof's evidence, with its calls compared once for all the rules."""

    comparison: Comparison


REFUTING = (Code.HEAD_REGRESSED, Code.HEAD_FAILS)


def all_cells_ran(proof: Case) -> Iterator[Reason]:
    plan = proof.plan
    ran = Counter(cell.key._replace(repeat=0) for cell in proof.cells)
    counts = {0, *plan.counts, *(cell.defects for cell in proof.cells)}
    if plan.declaration.faults and counts == {0}:
        counts.update(plan.declaration.defects)
    keys = [CellKey(side, count, 0) for count in sorted(counts) for side in plan.sides]
    keys += dict.fromkeys(cell.key._replace(repeat=0) for cell in proof.cells if cell.aim)
    missing = [key for key in keys if ran[key] < plan.repeats]
    if plan.stopped == "budget" and (missing or any(further_cells_ran(proof))):
        yield Reason(
            Code.BUDGET_STOP, None, "the next trial would have overrun --budget; raise it, or run fewer repeats"
        )
    for key in missing:
        command = shlex.join(plan.command_for((key.defects,), plan.repeats - ran[key], key.side))
        state = f"{ran[key]} of {plan.repeats} repeats ran" if ran[key] else "it did not run"
        yield Reason(Code.CELL_MISSING, str(key._replace(repeat=ran[key] + 1)), f"{state}; supply it with: {command}")


def hashes_match(proof: ProofEvidence) -> Iterator[Reason]:
    return (Reason(Code.EVIDENCE_ALTERED, flaw.cell, flaw.message) for flaw in proof.altered)


def parts_are_comparable(proof: ProofEvidence) -> Iterator[Reason]:
    return (Reason(Code.NOT_COMPARABLE, flaw.cell, flaw.message) for flaw in proof.incomparable)


def each_side_ran_its_own_code(proof: ProofEvidence) -> Iterator[Reason]:
    remedy = "commit the fix, pass --dirty to prove uncommitted work, or name another --base"
    if proof.plan.base.tree == proof.plan.head.tree and not proof.plan.guard:
        yield Reason(Code.SAME_CODE, None, f"base and head have the same files; {remedy}")
    elif proof.plan.only_scenarios_differ and not proof.plan.guard:
        yield Reason(Code.SAME_CODE, None, f"base and head differ only in the scenario's own files; {remedy}")
    for cell in proof.cells:
        for watch in cell.watches:
            if watch.foreign:
                files = listed(watch.foreign, 4)
                remedy = "an editable install or a path may lead there; give the app its own environment in build="
                message = f"{watch.server} loaded {files} from outside {cell.side}'s checkout: {remedy}"
                yield Reason(Code.FOREIGN_CODE, cell.id, message)


def none_broken(proof: ProofEvidence) -> Iterator[Reason]:
    for cell in proof.cells:
        if cell.breakages:
            first = cell.breakages[0]
            summary = first.message.strip().partition("\n")[0][:500]
            yield Reason(Code.CELL_BROKEN, cell.id, f"{summary} ({first.where})" if first.where else summary)
        elif not cell.checks:
            yield Reason(Code.CELL_BROKEN, cell.id, "the scenario made no check; only run.check(…) can show anything")


def standins_answered(proof: Case) -> Iterator[Reason]:
    """What a stand-in answers to a request that it withholds is proofkit's doing, not the service's."""
    cells = _completed(proof)
    has_controls = bool(proof.plan.declaration.faults)
    harmless = {
        side: {request for cell in cells if cell.side == side and not cell.defects for request in _withheld(cell)}
        for side in SIDES
    }
    for cell in cells:
        excused = harmless[cell.side] if has_controls else harmless["base"] & harmless["head"]
        if outcome(cell) != "pass" and not cell.defects:
            excused = set()
        for request, why in [each for each in _withheld(cell).items() if each[0] not in excused][:1]:
            remedy = "Record that request, so that the stand-in can answer it"
            yield Reason(Code.REQUEST_WITHHELD, cell.id, f"{request} was withheld ({why}). {remedy}")


def same_questions(proof: Case) -> Iterator[Reason]:
    for cells in _by_row(_completed(proof)):
        if len({cell.side for cell in cells}) == len(SIDES):
            differences = ((cell, questions.difference(cells[0], cell)) for cell in cells[1:])
            yield from (Reason(Code.CHECKS_DIFFER, cell.id, how) for cell, how in differences if how)


def tests_ran_under_the_defect(proof: Case) -> Iterator[Reason]:
    """A test that skips itself at the defect has not withstood it."""
    for control in _controls(proof, "head")[:1] if proof.plan.rules > 2 else ():
        for cell in [cell for cell in _trials(proof, "head") if outcome(cell) == "pass"]:
            ran = {check.name for check in cell.checks}
            if skipped := [repr(check.name) for check in control.checks if check.is_test and check.name not in ran]:
                yield Reason(
                    Code.CHECKS_DIFFER, cell.id, f"{listed(skipped)} ran in {control.id}, but not under the defect"
                )


def a_fix_names_its_bug(proof: Case) -> Iterator[Reason]:
    if proof.plan.declaration.claim != "fix":
        return
    for first, *_ in _by_row(_trials(proof)):
        named = [check.names_bug for check in first.checks]
        if not (any(named) or (first.defects and any(check.is_test for check in first.checks))):
            seen = [
                f", such as bug={brief(c.actual)} to {c.name!r}"
                for c in first.checks
                if not c.ok and first.side == "base"
            ]
            yield Reason(
                Code.NO_BUG_NAMED, first.id, f"no check says what base must show; add bug=… to one{''.join(seen[:1])}"
            )
        elif all(named) and not proof.plan.declaration.faults:
            message = "with no fault there is no control, so add a check without bug= that shows base to be alive"
            yield Reason(Code.NO_BUG_NAMED, first.id, message)


def control_makes_the_same_checks(proof: Case) -> Iterator[Reason]:
    for control, check in _bugs_beside_control(proof):
        if all(each.name != check.name for each in control.checks):
            message = f"it never made the check {check.name!r}, so base may show that bug with no defect at all"
            yield Reason(Code.CHECKS_DIFFER, control.id, f"{message}; make the check whatever run.defects is")


def hooks_were_there(proof: Case) -> Iterator[Reason]:
    for cell in _with_defects(proof):
        for tally in cell.faults:
            if tally.hook_missing:
                yield Reason(Code.HOOK_MISSING, cell.id, f"{tally.target}: {tally.hook_missing}")


def faults_fired(proof: Case) -> Iterator[Reason]:
    # That base never makes the call on which head fails does not excuse head.
    failing = {cell.row for cell in _with_defects(proof) if cell.side == "head" and outcome(cell) != "pass"}
    for cell in _with_defects(proof):
        is_spared = cell.side == "base" and outcome(cell) == "pass" and not any(tally.calls for tally in cell.faults)
        if is_spared and cell.row in failing and proof.plan.rules > 1:
            continue
        # A cell that aims at one call has withstood all that could fire there, even if that is under its quota.
        faults = range(len(cell.faults))
        in_full = [fault for fault in faults if not (cell.aim and cell.aim.fault == fault)]
        if not any(fired(cell, fault) for fault in faults):
            accounts = "; ".join(_account(cell, fault) for fault in faults)
            yield Reason(Code.FAULT_NOT_FIRED, cell.id, accounts or "no fault was counted")
        elif outcome(cell) == "pass":
            short = [fault for fault in in_full if most_in_one_arming(cell, fault) < cell.faults[fault].quota]
            yield from (Reason(Code.FAULT_UNDERFIRED, cell.id, f"it passed, but {_account(cell, f)}") for f in short)


def further_cells_ran(proof: Case) -> Iterator[Reason]:
    """Those that results call for. A whole run adds them by itself, but a part of one cannot."""
    for count, aim in proof.comparison.wanted:
        command = shlex.join(proof.plan.command_for((count,), 1))
        message = f"head makes other calls than base, so each needs trying; supply it with: {command}"
        yield Reason(Code.CELL_MISSING, str(CellKey("head", count, 1, aim.name)), message)
    for key in base_runs_wanted(proof):
        command = shlex.join(proof.plan.command_for((key.defects,), 1, "base"))
        message = (
            f"what base left behind could have helped head, so base must show the bug again; supply it with: {command}"
        )
        yield Reason(Code.CELL_MISSING, str(key), message)


def head_met_the_same_defect(proof: Case) -> Iterator[Reason]:
    yield from dict.fromkeys(proof.comparison.reasons)
    if not (proof.comparison.reasons or proof.comparison.wanted):
        yield from _first_fired_in_one_phase(proof)


def both_sides_got_the_same_fault(proof: Case) -> Iterator[Reason]:
    """A fault inside an effect meets its handlers and retries. One that is thrown as the effect is built does not."""
    for cells in _by_row([cell for cell in _with_defects(proof) if not cell.aim]):
        for tallies in zip(*(cell.faults for cell in cells), strict=False):
            sides = {tally.in_effect: cell for tally, cell in zip(tallies, cells, strict=True)}
            if True in sides and False in sides:
                message = (
                    f"only {sides[True].side}'s source shows that {tallies[0].target} returns an effect, so the sides "
                    "got different faults. If both return one, say so with Raise(…, typed=False) or typed=True; "
                    "else aim at a function that is alike on both"
                )
                yield Reason(Code.FAULT_MISPLACED, sides[False].id, message)


def _first_fired_in_one_phase(proof: Case) -> Iterator[Reason]:
    """This is all that evidence of schema 1 can show."""
    tried = {cell.row for cell in proof.cells if cell.aim}
    for cells in _by_row([cell for cell in _with_defects(proof) if cell.row not in tried]):
        for fault in range(min(len(cell.faults) for cell in cells)):
            phases = [(cell, phase) for cell in cells if (phase := first_phase(cell, fault))]
            on_base = {phase for cell, phase in phases if cell.side == "base"}
            for cell, phase in phases:
                if cell.side == "head" and (others := sorted(on_base - {phase})):
                    message = (
                        f"{cell.faults[fault].target} first fired during {phase} on head but during {others[0]} on "
                        "base; declare it with armed=False and call run.arm() once the app is ready"
                    )
                    yield Reason(Code.FAULT_MISPLACED, cell.id, message)


def repeats_agree(proof: Case) -> Iterator[Reason]:
    for side in SIDES:
        for cells in _by_row(_completed(proof, side), lambda cell: cell.key.row):
            outcomes = Counter(map(outcome, cells))
            if len(outcomes) > 1:
                rates = ", ".join(f"{name} in {times} of {len(cells)}" for name, times in outcomes.most_common())
                order = "; state that a cell leaves outside its scratch may help the next" if proof.plan.in_turn else ""
                yield Reason(Code.FLAKY, cells[0].id, f"its repeats disagree: {rates}; {_varied(cells)} varied{order}")


def tests_fail_alike(proof: Case) -> Iterator[Reason]:
    for first, *others in _by_row([cell for cell in _trials(proof, "base") if outcome(cell) == "bug"]):
        said = {check.name: check.actual for check in first.checks}
        for cell in others:
            for check in [each for each in cell.checks if each.is_test and each.actual != said.get(each.name)][:1]:
                both = f"{brief(check.actual)}, but in {first.id} it is {brief(said.get(check.name))}"
                yield Reason(Code.FLAKY, cell.id, f"base does not fail in the same way twice: {check.name!r} is {both}")


def base_passes_its_control(proof: Case) -> Iterator[Reason]:
    return must_pass(Code.CONTROL_FAILED, "base fails with no defect at all", _controls(proof, "base"))


def control_lacks_the_bug(proof: Case) -> Iterator[Reason]:
    for control, check in _bugs_beside_control(proof):
        if any(each.name == check.name and each.ok and same(each.actual, check.bug) for each in control.checks):
            message = f"{check.name!r} is {brief(check.bug)} on base with no defect too, so the defect did not cause it"
            yield Reason(Code.CONTROL_FAILED, control.id, f"{message}; check something that only the defect changes")


def base_passes_when_unchanged(proof: Case) -> Iterator[Reason]:
    cells = _trials(proof, "base") if proof.plan.declaration.claim == "unchanged" else []
    return must_pass(Code.BASE_ALREADY_FAILS, "base does not have the behaviour that should be kept", cells)


def head_passes(proof: Case) -> Iterator[Reason]:
    yield from must_pass(Code.HEAD_REGRESSED, "head fails with no defect at all", _controls(proof, "head"))
    # Where the defect's place is in doubt, that reason already says how the aimed cells fared.
    for cell in [cell for cell in _trials(proof, "head") if not (cell.aim and proof.comparison.reasons)]:
        where = f" with the defect aimed at {(cell.aim.frames or [cell.aim.target])[0]}, as on base" if cell.aim else ""
        yield from must_pass(Code.HEAD_FAILS, f"head does not pass{where}", [cell])


def base_shows_the_bug(proof: Case) -> Iterator[Reason]:
    for cell in _trials(proof, "base") if proof.plan.declaration.claim == "fix" else []:
        if outcome(cell) == "pass":
            yield Reason(Code.NOT_REPRODUCED, cell.id, "base passes every check, so there is no bug for head to fix")
        elif outcome(cell) == "other":
            wrong = "; ".join(
                f"{check.name!r} is {_not(check.actual, check.bug if check.names_bug else check.equals)}"
                + (", and either no defect fired while it ran or it is not the bug that was named" * check.is_test)
                for check in cell.checks
                if not (check.shows_bug or (check.ok and not check.names_bug))
            )
            yield Reason(Code.BASE_FAILED_DIFFERENTLY, cell.id, f"base fails, but not in the way named: {wrong}")


def head_had_no_help(proof: Case) -> Iterator[Reason]:
    for cell in [cell for cell in _trials(proof, "head") if cell.repeat == 1 and outcome(cell) == "pass"]:
        for other, spill in left_for_head(proof, cell)[:1]:
            message = f"it passed after {other.id} had changed {spill.what}, which may be what helped it"
            yield Reason(Code.STATE_SHARED, cell.id, f"{message}; have the app keep that in {{scratch}}")


def head_relies_on_the_call(proof: Case) -> Iterator[Reason]:
    yield from dict.fromkeys(proof.comparison.unrelied)
    for key in dict.fromkeys(key for key, _ in proof.comparison.experiments):
        command = shlex.join(proof.plan.command_for((key.defects,), 1))
        message = f"an experiment must show that head relies on the call as base does; supply it with: {command}"
        yield Reason(Code.CELL_MISSING, str(key), message)


TABLE: tuple[Callable[[Case], Iterator[Reason]], ...] = (
    all_cells_ran,
    hashes_match,
    parts_are_comparable,
    each_side_ran_its_own_code,
    none_broken,
    standins_answered,
    same_questions,
    control_makes_the_same_checks,
    tests_ran_under_the_defect,
    a_fix_names_its_bug,
    hooks_were_there,
    both_sides_got_the_same_fault,
    faults_fired,
    further_cells_ran,
    head_met_the_same_defect,
    repeats_agree,
    tests_fail_alike,
    base_passes_its_control,
    control_lacks_the_bug,
    base_passes_when_unchanged,
    head_passes,
    base_shows_the_bug,
    head_had_no_help,
)

# A verdict that was stored with schema 1 was reached without these, though its evidence has the facts for them.
LATER_RULES = (standins_answered, control_makes_the_same_checks, control_lacks_the_bug)


def _completed(proof: Case, side: Side | None = None) -> list[Cell]:
    counted = (cell for cell in proof.cells if cell.id not in proof.comparison.disregarded)
    return [cell for cell in counted if side in (None, cell.side) and outcome(cell) != "broken"]


def _bugs_beside_control(proof: Case) -> Iterator[tuple[Cell, Check]]:
    named = (check for cell in _trials(proof, "base") for check in cell.checks if check.names_bug)
    distinct = {(check.name, brief(check.bug)): check for check in named}
    return ((control, check) for control in _controls(proof, "base")[:1] for check in distinct.values())


def _withheld(cell: Cell) -> dict[str, str]:
    return {
        f"{each.method} {each.path.partition('?')[0]} to {each.to}": each.error or "no recording"
        for each in cell.exchanges
        if each.kind == "withheld" and each.path != "/favicon.ico"
    }


def _controls(proof: Case, side: Side) -> list[Cell]:
    return [cell for cell in _completed(proof, side) if proof.plan.declaration.faults and not cell.defects]


def _trials(proof: Case, side: Side | None = None) -> list[Cell]:
    """The completed cells that are not controls."""
    return [cell for cell in _completed(proof, side) if cell.defects or not proof.plan.declaration.faults]


def _with_defects(proof: Case) -> list[Cell]:
    return [cell for cell in _completed(proof) if cell.defects]


def _by_row(cells: list[Cell], row: Callable[[Cell], object] = lambda cell: cell.row) -> list[list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[row(cell)].append(cell)
    return list(groups.values())


def must_pass(code: Code, meaning: str, cells: list[Cell]) -> Iterator[Reason]:
    for cell in cells:
        wrong = [f"{c.name!r} is {_not(c.actual, c.equals)}" for c in cell.checks if not c.ok]
        if wrong:
            yield Reason(code, cell.id, f"{meaning}: {'; '.join(wrong)}")


def _not(actual: Json, wanted: Json) -> str:
    return f"{contrasted(actual, wanted)}, not {contrasted(wanted, actual)}"


def _account(cell: Cell, fault: int) -> str:
    tally, counted = cell.faults[fault], fired(cell, fault)
    calls = "once" if tally.calls == 1 else f"{tally.calls} times"
    account = (
        f"{tally.target} was called {calls} while armed and fired {most_in_one_arming(cell, fault)} of {tally.quota}"
    )
    if counted > most_in_one_arming(cell, fault):
        account += " in any one arming"
    if late := sum(tally.armings) - counted:
        account += (
            f" ({late} more came after the scenario's last look at the app for the check {deciding_check(cell).name!r}"
        )
        account += ": call run.wait_fired() first, and only then read the value to check)"
    return f"{account}. {tally.hint}" if tally.hint else account


def _varied(cells: list[Cell]) -> str:
    answers = defaultdict(set)
    for cell in cells:
        for check in cell.checks:
            answers[check.name].add((check.ok, check.shows_bug))
    return ", ".join(repr(name) for name, seen in answers.items() if len(seen) > 1) or "the set of checks"
