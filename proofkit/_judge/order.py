"""State that base leaves outside its scratch could be what helps head. So head goes first, or base runs twice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from proofkit._evidence.cell import Cell, CellKey
from proofkit._evidence.folder import ProofEvidence
from proofkit._judge.outcome import outcome


def base_runs_wanted(proof: ProofEvidence) -> Iterator[CellKey]:
    """A further repeat of base, wherever it has shown the bug and head has passed with base's leavings at hand."""
    rows = defaultdict(list)
    for cell in proof.cells if proof.plan.in_turn and proof.plan.declaration.claim == "fix" else ():
        rows[cell.row].append(cell)
    for cells in rows.values():
        base = [cell for cell in cells if cell.side == "base"]
        head = [cell for cell in cells if cell.side == "head"]
        if not (base and "pass" in map(outcome, head) and all(outcome(cell) == "bug" for cell in base)):
            continue
        once = len(base) == 1 and any(check.is_test for check in base[0].checks)  # a test must fail alike twice
        if once or (_may_have_helped(base, head) if proof.plan.rules > 2 else _all_came_first(base, head)):
            yield base[-1].key._replace(repeat=base[-1].repeat + 1)


def _may_have_helped(base: Sequence[Cell], head: Sequence[Cell]) -> bool:
    passed = [cell for cell in head if outcome(cell) == "pass"]
    try:
        ended = max(datetime.fromisoformat(cell.started) + timedelta(seconds=cell.seconds) for cell in passed)
        return len(base) == 1 and ended > datetime.fromisoformat(base[0].started)
    except (ValueError, TypeError, OverflowError):  # an altered time shows no order
        return True


def _all_came_first(base: Sequence[Cell], head: Sequence[Cell]) -> bool:
    return max(cell.started for cell in base) < min(cell.started for cell in head)
