"""Merging evidence folders into one, as if a single run had made it."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from attrs import evolve

from proofkit._errors import UsageError
from proofkit._evidence import store
from proofkit._evidence.cell import Cell
from proofkit._evidence.folder import CAPTURES, GATES, SWEEP, Evidence, ProofEvidence
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import SIDES, Flaw, Plan
from proofkit._evidence.sweep import KINDS, Sweep

_Part = tuple[Path, ProofEvidence]


def read_all(folders: Iterable[Path]) -> dict[Path, Evidence]:
    """Read the folders to merge, so that a bad one is refused before anything is written."""
    parts = {folder: store.read(folder) for folder in folders}
    if len({repr(evidence.captures) for evidence in parts.values() if evidence.captures}) > 1:
        raise UsageError("Two of these folders hold captures from `proofkit mcp`. Report on each of them alone.")
    sweeps = {folder: evidence for folder, evidence in parts.items() if evidence.sweep}
    if flawed := [f"{folder}/{flaw.message}" for folder, evidence in sweeps.items() for flaw in evidence.altered]:
        raise UsageError(f"{flawed[0]}. Copy the folder again, or sweep again.")
    happy = {
        proof.plan.fingerprint
        for each in sweeps.values()
        for proof in each.proofs
        if each.sweep and proof.plan.name == each.sweep.scenario
    }
    if (
        len(happy) > 1
        or len({each.sweep.rules for each in sweeps.values() if each.sweep}) > 1
        or (sweeps and len(sweeps) < len(parts))
    ):
        raise UsageError("A sweep merges only with other shards of itself: the same happy path and commits.")
    return parts


def merge(parts: dict[Path, Evidence], out: Path) -> None:
    by_proof: dict[str, list[_Part]] = defaultdict(list)
    for folder, evidence in parts.items():
        for proof in evidence.proofs:
            by_proof[proof.plan.name].append((folder, proof))
        _copy(folder / GATES, out / GATES, [f"{gate.id}.json" for gate in evidence.gates])
        if evidence.captures:
            _copy(folder / CAPTURES, out / CAPTURES, ["captures.json", *evidence.captures.files])
    if sweeps := {folder: evidence.sweep for folder, evidence in parts.items() if evidence.sweep}:
        files = {name: folder / SWEEP / name for folder, sweep in sweeps.items() for name in sweep.files}
        store.write_sweep(
            out, _merged_sweep(list(sweeps.values())), {name: file.read_bytes() for name, file in files.items()}
        )
    gates = [gate for evidence in parts.values() for gate in evidence.gates]
    for name, proofs in by_proof.items():
        store.write_plan(out, _merged_plan([proof for _, proof in proofs], gates))
        for source, cell in _renumbered(proofs):
            _copy(source, out / name / cell.folder, cell.files)
            store.copy_cell(out, name, cell)


def _merged_sweep(shards: Sequence[Sweep]) -> Sweep:
    """The judge gives its findings again, but for those of release 0.2.0."""
    findings = {finding.name: finding for shard in shards for finding in shard.findings}
    of = max((shard.shard[1] for shard in shards if shard.shard), default=0)
    lacking = [{*range(1, of + 1)} - {shard.shard[0]} if shard.shard else {*shard.missing_shards} for shard in shards]
    return evolve(
        shards[0],
        shard=None,
        missing_shards=tuple(sorted(set.intersection(*lacking))),
        trials=tuple({trial.name: trial for shard in shards for trial in shard.trials}.values()),
        stopped=min((shard.stopped for shard in shards if shard.stopped), default=None),
        planned=sum(shard.planned for shard in shards),
        doubled=tuple(step for shard in shards for step in shard.doubled),
        touched=tuple(frame for shard in shards for frame in shard.touched),
        places_elsewhere=0,
        reused=sum(shard.reused for shard in shards),
        left_out=sum(shard.left_out for shard in shards),
        problem=next((shard.problem for shard in shards if shard.problem), None),
        findings=tuple(sorted(findings.values(), key=lambda finding: KINDS.index(finding.kind))),
        places=tuple(dict.fromkeys(place for shard in shards for place in shard.places)),
        cells=sum(shard.cells for shard in shards),
        unverified=tuple(dict.fromkeys(gap for shard in shards for gap in shard.unverified)),
    )


def _merged_plan(proofs: Sequence[ProofEvidence], gates: Sequence[GateResult]) -> Plan:
    plans = [proof.plan for proof in proofs]
    first = plans[0]
    counts = tuple(sorted({count for plan in plans for count in plan.counts}))
    repeats = min(plan.repeats for plan in plans)
    differences = [Flaw(difference) for plan in plans for difference in _differences(first, plan)]
    differences += (Flaw(difference) for gate in gates for difference in gate.other_commits(first))
    return evolve(
        first,
        rules=min(plan.rules for plan in plans),
        counts=counts,
        repeats=repeats,
        in_turn=any(plan.in_turn for plan in plans),
        part=None,
        command=first.command_for(counts, repeats),
        warnings=tuple(dict.fromkeys(warning for plan in plans for warning in plan.warnings)),
        stopped=min((plan.stopped for plan in plans if plan.stopped), default=None),
        altered=tuple(dict.fromkeys(flaw for proof in proofs for flaw in proof.altered)),
        incomparable=tuple(dict.fromkeys([*differences, *(flaw for proof in proofs for flaw in proof.incomparable)])),
    )


def _differences(one: Plan, other: Plan) -> Iterator[str]:
    if one.fingerprint == other.fingerprint:
        for name in sorted({name for name, _ in one.inputs.items() ^ other.inputs.items()}):
            values = f"{one.inputs.get(name, 'none')} in one folder and {other.inputs.get(name, 'none')} in another"
            yield f"the parts differ in {name}: {values}; give every part the same"
        return
    changed = sorted({name for name, _ in one.scenario_files.items() ^ other.scenario_files.items()})
    moved = [(side, one.commit(side), other.commit(side)) for side in SIDES]
    moved = [(side, ours, theirs) for side, ours, theirs in moved if (ours.sha, ours.tree) != (theirs.sha, theirs.tree)]
    if changed:
        yield f"the folders ran different versions of {', '.join(changed)}; run every part with the same scenario"
    for side, ours, theirs in moved:
        names = (ours.sha, theirs.sha) if ours.sha != theirs.sha else (ours.tree, theirs.tree)
        yield f"{side} is {names[0][:7]} in one folder and {names[1][:7]} in another; give every part the same --{side}"
    if not (changed or moved):
        yield "the folders declare the proof differently; run every part with the same faults, counts and build"


def _renumbered(proofs: Sequence[_Part]) -> Iterator[tuple[Path, Cell]]:
    """Each run of a cell once, with its present folder. The order of the folders does not change the numbers."""
    runs = {
        cell.run: (folder / proof.plan.name / cell.folder, cell) for folder, proof in proofs for cell in proof.stored
    }
    seen: Counter[tuple[str, tuple[str, int]]] = Counter()
    for source, cell in sorted(runs.values(), key=lambda each: (each[1].repeat, each[1].started, each[1].run)):
        if not cell.set_aside:
            seen[cell.side, cell.key.row] += 1
            cell = evolve(cell, repeat=seen[cell.side, cell.key.row])
        yield source, cell


def _copy(source: Path, target: Path, files: Iterable[str]) -> None:
    for file in files:
        if (source / file).is_file():
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, target / file)
