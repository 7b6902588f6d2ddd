"""What a cell leaves outside itself could be what helps head. Head's first cells lead; this is about the later ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from proofkit._evidence.cell import Cell, CellKey
from proofkit._evidence.events import Spill
from proofkit._evidence.folder import ProofEvidence
from proofkit._judge.outcome import outcome


def left_for_head(proof: ProofEvidence, passed: Cell) -> list[tuple[Cell, Spill]]:
    """The files that other cells had changed by then, but for the app's usual logs and a serial proof's own state."""
    controls = [cell for cell in proof.cells if cell.side == "base" and not cell.defects]
    usual = [
        spill.what
        for cell in (controls if proof.plan.declaration.faults else [passed])
        for spill in cell.spills
        if spill.kind == "log" or proof.plan.declaration.serial
    ]
    return [
        (cell, spill)
        for cell, spill in (_spills_before(passed, proof.stored) if _order_matters(proof) else ())
        if spill.kind != "unseen" and not any(f"{path}/".startswith(f"{spill.what}/") for path in usual)
    ]


def base_runs_wanted(proof: ProofEvidence) -> Iterator[CellKey]:
    """A further repeat of base, wherever it has shown the bug and head has passed with others' leavings at hand."""
    rows = defaultdict(list)
    for cell in proof.cells if _order_matters(proof) else ():
        rows[cell.row].append(cell)
    for cells in rows.values():
        base = [cell for cell in cells if cell.side == "base"]
        head = [cell for cell in cells if cell.side == "head"]
        if not (base and "pass" in map(outcome, head) and all(outcome(cell) == "bug" for cell in base)):
            continue
        once = len(base) == 1 and any(check.is_test for check in base[0].checks)  # a test must fail alike twice
        if once or (_may_have_helped(proof, base, head) if proof.plan.rules > 2 else _all_came_first(base, head)):
            yield base[-1].key._replace(repeat=base[-1].repeat + 1)


def _order_matters(proof: ProofEvidence) -> bool:
    return proof.plan.in_turn and proof.plan.declaration.claim == "fix"


def _may_have_helped(proof: ProofEvidence, base: Sequence[Cell], head: Sequence[Cell]) -> bool:
    return not base[1:] and any(
        any(_spills_before(cell, [*base, *head])) or (proof.plan.declaration.serial and _is_before(base[0], 0, cell))
        for cell in head
        if outcome(cell) == "pass"
    )


def _spills_before(passed: Cell, others: Iterable[Cell]) -> Iterator[tuple[Cell, Spill]]:
    """Head's cells with the declared faults run together, and must all pass. One of them has had no help."""
    for cell in others:
        is_alike = cell.side == "head" and not (cell.variant or passed.variant) and cell.defects and passed.defects
        if cell.run != passed.run and not (is_alike and outcome(cell) == "pass"):
            yield from ((cell, spill) for spill in cell.spills if _is_before(cell, spill.at, passed))


def _is_before(cell: Cell, at: float, passed: Cell) -> bool:
    """Whether that moment of `cell` came before the last check of `passed`."""
    try:
        head_start = (datetime.fromisoformat(passed.started) - datetime.fromisoformat(cell.started)).total_seconds()
    except (ValueError, TypeError):  # an altered time shows no order
        return True
    return at < head_start + max(check.at for check in passed.checks)


def _all_came_first(base: Sequence[Cell], head: Sequence[Cell]) -> bool:
    return max(cell.started for cell in base) < min(cell.started for cell in head)
