"""The cells whose calls are compared with each other, and what comes of comparing them."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from attrs import Factory, define, frozen

from proofkit._evidence.cell import CallAim, Cell, CellKey
from proofkit._evidence.events import Call
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import DeclaredFault, Plan
from proofkit._evidence.verdict import Reason, ReasonCode
from proofkit._judge.outcome import fired, outcome


@define
class Comparison:
    wanted: list[tuple[int, CallAim]] = Factory(list)  # head's cells that are still to run, with their counts
    reasons: list[Reason] = Factory(list)
    disregarded: set[str] = Factory(set)  # head's cells whose defect was another than base's
    experiments: list[tuple[CellKey, CallAim]] = Factory(list)  # that are still to run
    unrelied: list[Reason] = Factory(list)  # why head may not rely on the call in which it withstood the defect


@frozen
class Row:
    """The cells of one variant and count. The controls and `base` are first repeats."""

    plan: Plan
    base: Cell
    base_control: Cell
    head_control: Cell
    declared: Sequence[Cell]  # on head
    aimed: Sequence[Cell]
    experiments: Sequence[Cell]

    @property
    def faults(self) -> tuple[DeclaredFault, ...]:
        return self.plan.declaration.faults


def rows(proof: ProofEvidence) -> Iterator[Row]:
    """The rows in which base did what the claim needs, and no cell broke. The others are decided already."""
    passed = [cell for cell in proof.cells if not cell.defects and outcome(cell) == "pass"]
    by_row = defaultdict(list)
    for cell in proof.cells:
        by_row[cell.row].append(cell)
    needed = "bug" if proof.plan.declaration.claim == "fix" else "pass"
    for row, cells in by_row.items():
        ranked = _fullest_run_first([*passed, *(cell for cell in cells if cell.defects and not cell.aim)])
        controls = {cell.side: cell for cell in reversed(ranked) if not cell.defects}
        base = [cell for cell in ranked if cell.defects and cell.side == "base"]
        declared = [cell for cell in ranked if cell.defects and cell.side == "head"]
        sound = base and declared and outcome(base[0]) == needed and "broken" not in map(outcome, cells)
        if sound and len(controls) == 2:
            aimed = [cell for cell in cells if cell.aim]
            experiments = [cell for cell in proof.experiments if cell.row == row]
            yield Row(proof.plan, base[0], controls["base"], controls["head"], declared, aimed, experiments)


def _fullest_run_first(cells: Sequence[Cell]) -> list[Cell]:
    """Arguments can be compared only within one run. So of merged runs, that with the most of a row comes first."""

    def key(cell: Cell) -> str:
        return next((call.key for tally in cell.faults for call in tally.log), "")

    parts = Counter(run for run, *_ in {(key(cell), cell.side, cell.defects) for cell in cells})
    return sorted(cells, key=lambda cell: (-parts[key(cell)], key(cell)))


def needs_one_run(row: Row) -> Reason:
    command = shlex.join(row.plan.command_for((row.base.defects,), 1))
    why = "only their arguments tell these calls apart, and those are compared within one run"
    return Reason(ReasonCode.CELL_MISSING, row.declared[0].id, f"{why}; supply it with: {command}")


def calls_in(cell: Cell, fault: int, arming: int) -> list[Call]:
    return [call for tally in cell.faults[fault : fault + 1] for call in tally.log if call.arming == arming]


def counted_firings(cell: Cell, fault: int) -> list[Call]:
    return [call for call in cell.faults[fault].log if call.fired][: fired(cell, fault)]


def aim_name(beside: Cell, fault: int, aim: str) -> str:
    return ".".join(filter(None, [beside.row[0], f"fault{fault + 1}" if beside.faults[1:] else "", aim]))


def place_of(call: Call) -> str:
    place = " from ".join(map(str, call.frames[:2])) or f"call {call.number}"
    return f"{place}, call {call.nth} there" if call.nth > 1 and call.frames else place
