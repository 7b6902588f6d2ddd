"""What of a guard's evidence is judged. Base is there for comparison, and its own failures are not the change's."""

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.folder import ProofEvidence
from proofkit._judge.outcome import fired, outcome
from proofkit._words import listed


def as_judged(proof: ProofEvidence) -> ProofEvidence:
    if not proof.plan.compared:
        return proof
    proof = _without_bystanders(proof)
    if all(_holds(cell) for cell in proof.cells if cell.side == "base"):
        return proof
    on_head = tuple(cell for cell in proof.cells if cell.side == "head")
    return evolve(proof, plan=evolve(proof.plan, compared=False), cells=on_head)


def guarding_tests(proof: ProofEvidence) -> set[str]:
    """The tests in which base met a defect."""
    calls = (call for cell in proof.cells if cell.side == "base" for tally in cell.faults for call in tally.log)
    return {call.test for call in calls if call.fired and call.test}


def guard_change(proof: ProofEvidence) -> str | None:
    """What head does to a guard, in a few words. The tests in which its defect fires are part of it."""
    if proof.plan.guard_change:
        return f"{proof.plan.guard_change} in {proof.plan.scenario}"
    tests = guarding_tests(proof)
    files = [file for file in proof.plan.changed if any(test.startswith(f"{file} ") for test in tests)]
    return f"its tests are changed in {listed(files)}" if files else None


def is_routine(proof: ProofEvidence) -> bool:
    """Whether this is a guard that is no news if it holds: head leaves it alone, and base does not fail it."""
    return proof.plan.guard and not guard_change(proof) and as_judged(proof).plan.compared == proof.plan.compared


def _holds(cell: Cell) -> bool:
    return outcome(cell) == "pass" and (not cell.defects or all(fired(cell, n) for n in range(len(cell.faults))))


def _without_bystanders(proof: ProofEvidence) -> ProofEvidence:
    """Head runs base's tests, and may rightly have changed what one of them expects, if it has no part in the guard."""
    controls = [cell for cell in proof.cells if not cell.defects and outcome(cell) != "broken"]
    passed = [{check.name for check in cell.checks if check.ok} for cell in controls]
    if not (passed and (guarding := guarding_tests(proof))):
        return proof
    kept = guarding | set.intersection(*passed)

    def reduced(cell: Cell) -> Cell:
        return evolve(cell, checks=tuple(check for check in cell.checks if check.name in kept or not check.is_test))

    return evolve(proof, cells=tuple(map(reduced, proof.cells)), experiments=tuple(map(reduced, proof.experiments)))
