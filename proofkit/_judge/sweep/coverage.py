"""Whether a sweep looked: what makes it inconclusive, and what it is only right to mention."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.sweep import BASELINE, Sweep, Trial
from proofkit._evidence.verdict import Reason
from proofkit._evidence.verdict import ReasonCode as Code
from proofkit._judge import rules
from proofkit._judge.sweep.trials import Trials, ignores_a_kill, passing_tests
from proofkit._words import listed


def why_it_fails(cell: Cell) -> str | None:
    """Of a run with no failure. A suite may have red tests, so long as it has a green one."""
    if cell.breakages or not cell.aftermath:
        return cell.breakages[0].message.strip() if cell.breakages else "it left no record."
    if cell.aftermath.stopped:
        return cell.aftermath.stopped
    if failed := [repr(check.name) for check in cell.checks if not check.ok]:
        unready = [step for step in cell.steps if step.kind == "start" and step.result != "ok"]
        return "".join([*(f"{step.name} {step.answer}, and " for step in unready), f"{listed(failed)} did not hold."])
    if cell.tests and not passing_tests([cell]):
        return f"no test passes. The first is {cell.tests[0].name}: {cell.tests[0].failure[:500]}"
    return None if cell.checks or cell.tests else "it makes no check, so nothing says that it works."


def unsound(sweep: Sweep, proof: ProofEvidence) -> Iterator[Reason]:
    """With one of these, no finding would mean anything."""
    baselines = [cell for cell in proof.cells if cell.variant == BASELINE]
    of_evidence = (
        *rules.hashes_match(proof),
        *rules.parts_are_comparable(proof),
        *rules.each_side_ran_its_own_code(evolve(proof, cells=tuple(baselines[:2]))),
    )
    for reason in of_evidence:
        if not (reason.code == Code.SAME_CODE and sweep.head_only):
            yield Reason(reason.code, reason.cell, f"Nothing can be compared: {reason.message}.")
    failing = [(cell, why) for cell in baselines if (why := why_it_fails(cell))]
    for cell, why in failing[:1]:
        is_flaky = any(other.side == cell.side and not why_it_fails(other) for other in baselines)
        code, fails = (Code.FLAKY, "passes only sometimes") if is_flaky else (Code.CONTROL_FAILED, "fails")
        said = f"The {_subject(baselines)} {fails} on {cell.side}, with no fault: {why.rstrip('.')}."
        said += " It must pass every time."
        if cell.side == "base" and not is_flaky and all(each.side == "base" for each, _ in failing):
            said += " If base cannot, --head-only looks for weaknesses."
        yield Reason(Code.CELL_BROKEN if cell.breakages else code, cell.id, said)


def gaps(sweep: Sweep, proof: ProofEvidence, judged: Trials, *, partial: bool) -> Iterator[Reason]:
    trials, baselines = judged.current(), [cell for cell in proof.cells if cell.variant == BASELINE]
    if sweep.missing_shards or (sweep.shard and not partial):
        which = (
            f"shard {listed(list(map(str, sweep.missing_shards)))} is" if sweep.missing_shards else "other shards are"
        )
        yield Reason(Code.CELL_MISSING, None, f"The {which} missing. Give `proofkit report` the folders of them all.")
    if sweep.stopped:
        of_all = max(len(trials), sweep.planned)
        untried = of_all - sum(map(judged.has_landed, trials))
        left = f"with {untried:,} of {of_all:,} failures untried" if untried else "before it had finished"
        why, remedy = ("--budget ran out", "Raise it, or go") if sweep.stopped == "budget" else ("It was stopped", "Go")
        yield Reason(Code.BUDGET_STOP, None, f"{why} {left}. {remedy} on with --resume and the same --out.")
    for blind in dict.fromkeys(each for cell in baselines for each in cell.blindness):
        yield Reason(Code.HOOK_MISSING if blind.cause == "kernel" else Code.LIMIT_REACHED, None, blind.message)
    for missing in _distinct(tally.hook_missing for cell in baselines for tally in cell.faults if tally.hook_lost)[:1]:
        yield Reason(Code.HOOK_MISSING, None, f"The changed functions could not be watched {missing}")
    if sweep.unread:
        message = f"The change to {listed(sweep.unread)} could not be read, so its handlers were not tried."
        yield Reason(
            Code.LIMIT_REACHED, None, f"{message} Check that it parses, and that Node is installed for JavaScript."
        )
    if sweep.stopped:
        return
    subject = _subject(baselines)
    landed = {trial.place.call.frames for trial in trials if judged.has_landed(trial)}
    names = {trial.place.name for trial in trials if judged.has_landed(trial)}
    firsts = (trial for trial in trials if len(next(iter(trial.schedules.values()))["faults"]) == 1)
    missed = (trial.place for trial in firsts if not trial.place.distance and trial.place.call.frames not in landed)
    # Where a real failure has landed in a function, it is no gap that an imitation has not.
    if near := _distinct(each.name for each in missed if each.access.kind != "function" or each.name not in names):
        message = f"No failure landed in {listed(near)}, which the change touches."
        yield Reason(Code.PLACE_UNTRIED, None, f"{message} Make the {subject} reach it alike in every run.")
    elif not (landed or (sweep.places_elsewhere and not trials)):
        message = f"Nothing was tried: the {subject} reaches no file, connection or child process that could be failed."
        if trials:
            message = f"No failure landed on its place. Make the {subject} do the same in every run."
        elif any(cell.spared for cell in baselines):
            message += " What it does reach is outside the cell. Point the app at {scratch}, or name that in --include."
        else:
            message += " Have it use more of the app."
        yield Reason(Code.NOTHING_TRIED, None, message)


def caveats(sweep: Sweep, proof: ProofEvidence, judged: Trials) -> Iterator[str]:
    trials, baselines = judged.current(), [cell for cell in proof.cells if cell.variant == BASELINE]
    if sweep.shard:
        yield f"This is shard {sweep.shard[0]} of {sweep.shard[1]}. Merge them all with `proofkit report DIR...`."
    reached = {
        f"{frame.file}:{frame.function.rpartition('.')[2]}"
        for cell in proof.cells
        for call in cell.trace
        for frame in call.frames
    }
    if unreached := [name for name in sweep.unreached if _without_class(name) not in reached]:
        yield f"No run reached these changed functions: {listed(unreached, 30)}."
    for side in ("head", "base"):
        cells = [cell for cell in baselines if cell.side == side]
        passing, known = passing_tests(cells), passing_tests(cell for cell in baselines if cell.side == "head")
        names = _distinct(test.name for cell in cells for test in cell.tests if test.name not in passing)
        if left_out := [name for name in names if side == "head" or name in known or not _ran_on_head(name, baselines)]:
            how = "left out" if side == "head" else "not compared"
            yield f"These tests do not always pass on {side}, so they are {how}: {listed(left_out, 30)}."
    yield from _distinct(each.message for cell in baselines[:2] if cell.tests for each in cell.cautions)
    spared = [each for cell in baselines for each in cell.spared]
    if names := _distinct(each.name for each in spared if each.kind != "writer"):
        yield f"Spared, since they are outside the cell: {listed(names, 30)}. To have one fail, pass --include."
    if names := _distinct(each.name for cell in proof.cells for each in cell.spared if each.kind == "writer"):
        yield f"A process was spared while it was writing to {listed(names, 10)}, which is outside the cell."
    found = {trial.place.name for trial in trials if judged.suspicion(trial) == "regression"}
    others = [trial for trial in trials if trial.place.name not in found]
    if hidden := _distinct(
        t.place.name for t in others if any(r.hides_write and not r.harms for r in judged.reactions(t, "head"))
    ):
        yield f"Head passes though a write fails in {listed(hidden)}. Read it back, or its loss cannot show."
    if forgetful := _distinct(t.place.name for t in others if any(r.forgets for r in judged.reactions(t, "head"))):
        yield f"Head writes over a file that it could not read, in {listed(forgetful)}. Check that nothing is lost."
    if quieter := _distinct(t.place.name for t in others if not judged.suspicion(t) and is_caught_on_head(t, judged)):
        yield f"Head catches an error in {listed(quieter)} that ends base's test. Check that callers are still told."
    if sweep.left_out:
        yield f"{sweep.left_out:,} failures far from the change were left out."
    if unknown := sum("unknown" in (judged.result(t, side) for side in t.schedules) for t in trials):
        yield f"{unknown:,} of {len(trials):,} failures tell nothing: their cell broke, or they missed their place."


def is_caught_on_head(trial: Trial, judged: Trials) -> bool:
    """The test then fails an assertion, on an error or on a wrong value; or passes, though its child was killed."""
    both = zip(judged.reactions(trial, "base")[:1], judged.reactions(trial, "head"), strict=False)
    return any(
        base.result == "failed" and ((head.by_assertion and not base.by_assertion) or ignores_a_kill(trial, head))
        for base, head in both
    )


def _subject(baselines: Iterable[Cell]) -> str:
    return "test suite" if any(step.kind == "tests" for cell in baselines for step in cell.steps) else "happy path"


def _ran_on_head(name: str, baselines: Iterable[Cell]) -> bool:
    return any(test.name == name for cell in baselines if cell.side == "head" for test in cell.tests)


def _without_class(function: str) -> str:
    file, _, name = function.rpartition(":")
    return f"{file}:{name.rpartition('.')[2]}"


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
