"""What stands beside a verdict: the things that it does not cover."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Recording, Still
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import SIDES
from proofkit._judge.guards import as_judged
from proofkit._judge.outcome import outcome
from proofkit._words import listed


def unverified(proof: ProofEvidence, disregarded: Collection[str]) -> Iterator[str]:
    declared = proof.plan.declaration
    if proof.plan.rules == 1:
        yield (
            "This evidence is of schema 1, so it could not be checked for: the defect firing on the same call on both "
            "sides, and before the scenario's last look; builds made alike; and state that one cell left for the next."
        )
    if proof.plan.compared and not as_judged(proof).plan.compared:
        yield "Base does not pass this guard, so head's calls and tests could not be held to base's."
    for cell in proof.cells:
        if cell.id in disregarded and outcome(cell) != "pass" and any(sum(tally.armings) for tally in cell.faults):
            yield f"{cell.id} does not pass, but its defect fired on another call than base's, so it is disregarded."
    ran = Counter(cell.key._replace(repeat=0) for cell in proof.cells)
    if declared.faults and (skipped := sorted(set(declared.defects) - {key.defects for key in ran})):
        yield f"Declared defect counts that were not run: {', '.join(map(str, skipped))}."
    if 1 in ran.values() and not proof.orders:
        which = "Each cell" if set(ran.values()) == {1} else "Some cells"
        yield f"{which} ran only once: a single repeat cannot rule out a race (see --repeat)."
    for side in SIDES:
        if proof.plan.commit(side).supplied:
            yield f"The user built {side} (--{side}-dir): proofkit did not see that the build matches its sources."
        if proof.plan.commit(side).dirty:
            yield f"{side.capitalize()} includes uncommitted changes, so its commit alone does not reproduce it."
    cells_by_gap = defaultdict(list)
    for cell in proof.cells:
        for gap in dict.fromkeys(_gaps(cell)):
            cells_by_gap[gap].append(cell.id)
    for gap, ids in cells_by_gap.items():
        yield f"{gap} ({'every cell' if len(ids) == len(proof.cells) else listed(ids)})."


def _gaps(cell: Cell) -> Iterator[str]:
    for watch in cell.watches:
        if not watch.runtimes:
            yield f"No hook could watch the server {watch.server}, so nothing shows whose code it ran"
    for check in cell.checks:
        for index, tally in enumerate(cell.faults):
            if index in check.pending:
                yield f"A Delay or Hold on {tally.target} was still pending at the checks"
    media: Iterable[Still | Recording] = (*cell.stills, *cell.recordings)
    for each in media:
        if each.withheld:
            yield f"{each.file} is withheld: {each.withheld}"
