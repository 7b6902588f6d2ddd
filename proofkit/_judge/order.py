"""When the sides run in turn, state that base leaves outside its scratch could be what helps head."""

from collections import defaultdict
from collections.abc import Iterator

from proofkit._evidence.cell import CellKey
from proofkit._evidence.folder import ProofEvidence
from proofkit._judge.outcome import outcome


def base_runs_wanted(proof: ProofEvidence) -> Iterator[CellKey]:
    """A further repeat of base, wherever it has shown the bug and head has passed, but only in that order."""
    rows = defaultdict(list)
    for cell in proof.cells if proof.plan.in_turn and proof.plan.declaration.claim == "fix" else ():
        rows[cell.row].append(cell)
    for cells in rows.values():
        base = [cell for cell in cells if cell.side == "base"]
        head = [cell for cell in cells if cell.side == "head"]
        first = min((cell.started for cell in head), default="")
        once = len(base) == 1 and any(check.is_test for check in base[0].checks)  # a test must fail alike twice
        if (
            base
            and "pass" in map(outcome, head)
            and all(outcome(each) == "bug" and (once or each.started < first) for each in base)
        ):
            yield base[-1].key._replace(repeat=base[-1].repeat + 1)
