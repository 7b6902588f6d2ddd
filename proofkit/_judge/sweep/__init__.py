"""A sweep's evidence in, its findings out. It is inconclusive unless the evidence shows that it looked."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.sweep import BASELINE, KINDS, Finding, Kind, Sweep, SweptPlace, Trial, Tried
from proofkit._evidence.verdict import ProofVerdict, Reason, Ruling
from proofkit._evidence.verdict import ReasonCode as Code
from proofkit._judge.outcome import result
from proofkit._judge.sweep import coverage, races
from proofkit._judge.sweep.findings import causes, findings
from proofkit._judge.sweep.trials import Trials


def judge_sweep(sweep: Sweep, proof: ProofEvidence, *, partial: bool) -> tuple[Sweep, ProofVerdict]:
    """The record with the judge's members filled in, and the verdict on its happy path. A shard is `partial`."""
    judged = Trials.of(sweep, proof.cells)
    unsound = list(coverage.unsound(sweep, proof))
    suspected = list(findings(causes(judged), judged, sweep.accepted))
    confirmed = [(cause, finding) for cause, finding in suspected if cause.standing == "confirmed" and not unsound]
    unconfirmed = [
        finding
        for cause, finding in suspected
        if cause.kind == "regression" and cause.standing in ("open", "unsteady") and not (unsound or finding.accepted)
    ]
    doubts = unsound or [*map(_unconfirmed, unconfirmed), *coverage.gaps(sweep, proof, judged, partial=partial)]
    # The first shard runs the races.
    has_races = not unsound and (not sweep.shard or sweep.shard[0] == 1)
    raced = races.races((*proof.cells, *proof.orders), sweep.doubled, head_only=sweep.head_only) if has_races else []
    found = [finding for _, finding in confirmed]
    found = sorted([*found, *races.findings(raced, sweep, found)], key=lambda each: KINDS.index(each.kind))
    doubts += [] if sweep.stopped or sweep.missing_shards else races.doubts(raced)
    passed_over = [
        f"{finding.target} looked like a {finding.kind} under {finding.failure}, but that was not confirmed."
        for cause, finding in suspected
        if cause.standing != "confirmed" and finding not in unconfirmed
    ]
    sweep = evolve(
        sweep,
        problem=" ".join(dict.fromkeys(reason.message for reason in doubts)) or None,
        findings=tuple(found),
        unconfirmed=tuple(unconfirmed),
        places=tuple(_map(judged, {trial.name: cause.kind for cause, _ in confirmed for trial in cause.trials})),
        tried=sum(map(judged.has_landed, judged.current())),
        cells=len(proof.cells) + len(proof.orders),
        unverified=(*passed_over, *coverage.caveats(sweep, proof, judged), *races.caveats(raced)),
    )
    regressions = [_regression(each) for each in sweep.findings if each.kind == "regression" and not each.accepted]
    ruling: Ruling = "refuted" if regressions else "inconclusive" if doubts else "unchanged"
    return sweep, ProofVerdict(
        name=proof.plan.name,
        verdict=None if partial and sweep.shard else ruling,
        reasons=(*regressions, *doubts),
        cells=tuple(map(result, baselines(proof))),
        unverified=sweep.unverified,
    )


def baselines(proof: ProofEvidence) -> Sequence[Cell]:
    """The first run of each side with no failure, and any other that did not pass."""
    cells = (cell for cell in proof.cells if cell.variant == BASELINE)
    return [cell for cell in cells if cell.repeat == 1 or coverage.why_it_fails(cell)]


def _regression(finding: Finding) -> Reason:
    return Reason(Code.HEAD_FAILS, None, f"{finding.target}, under {finding.failure}: {finding.symptom}")


def _unconfirmed(finding: Finding) -> Reason:
    message = (
        f"A regression was seen in {finding.target} under {finding.failure} ({finding.symptom}), but it was neither "
        f"confirmed nor cleared. Run {finding.proof} with `proofkit run --repeat 5`, or go on with --resume."
    )
    return Reason(Code.REGRESSION_UNCONFIRMED, None, message)


def _map(judged: Trials, kinds: Mapping[str, Kind]) -> Iterator[SweptPlace]:
    rows: dict[tuple[tuple[str, ...], str, str], list[Trial]] = defaultdict(list)
    for trial in sorted(judged.current(), key=lambda trial: (trial.place.distance, trial.rank, trial.size)):
        call, access = trial.place.call, trial.place.access
        rows[tuple(map(str, call.frames)), call.program, f"{access.kind} {access}"].append(trial)
    for (frames, program, target), trials in rows.items():
        # Where a place is tried at several of its calls, the one that tells most stands for them.
        tried = sorted((_tried(trial, judged, kinds) for trial in trials), key=lambda each: bool(each.kind))
        by_failure = {trial.label: None for trial in trials} | {each.failure: each for each in tried}
        yield SweptPlace(frames=frames, server=program, target=target, tried=tuple(filter(None, by_failure.values())))


def _tried(trial: Trial, judged: Trials, kinds: Mapping[str, Kind]) -> Tried:
    firsts = [*judged.reactions(trial, "head")[:1], *judged.reactions(trial, "base")[:1]]
    return Tried(
        failure=trial.label,
        base=judged.result(trial, "base"),
        head=judged.result(trial, "head"),
        trouble=next((harm.symptom for reaction in firsts for harm in reaction.harms), ""),
        kind=kinds.get(trial.name),
    )
