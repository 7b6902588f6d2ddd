"""What one cell shows."""

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Check, Phase
from proofkit._evidence.verdict import CellResult, CheckResult, FaultResult, Outcome


def outcome(cell: Cell) -> Outcome:
    if cell.breakages or not cell.checks:
        return "broken"
    if all(check.ok for check in cell.checks):
        return "pass"
    if all(check.shows_bug or (check.ok and not check.names_bug) for check in cell.checks):
        return "bug"
    return "other"


def deciding_check(cell: Cell) -> Check:
    """A firing after this check cannot have caused what the cell shows."""
    return ([check for check in cell.checks if check.names_bug] or list(cell.checks))[-1]


def fired(cell: Cell, fault: int) -> int:
    """The firings that count."""
    total = sum(cell.faults[fault].armings)
    if outcome(cell) == "broken":
        return total
    return min(total, sum(deciding_check(cell).fired[fault : fault + 1]))


def most_in_one_arming(cell: Cell, fault: int) -> int:
    """Three armings with one firing each are not three defects in a row, so they do not fill a quota of three."""
    left, most = fired(cell, fault), 0
    for firings in cell.faults[fault].armings:
        most = max(most, min(firings, left))
        left -= firings
    return most


def first_phase(cell: Cell, fault: int) -> Phase | None:
    first = next((call.phase for call in cell.faults[fault].log if call.fired), None)
    return first if fired(cell, fault) else None


def result(cell: Cell) -> CellResult:
    faults = tuple(
        FaultResult(target=tally.target, quota=tally.quota, calls=tally.calls, fired=fired(cell, index))
        for index, tally in enumerate(cell.faults)
    )
    shown = outcome(cell)
    if cell.tests and not (cell.checks or cell.breakages):  # a sweep's, which makes no checks of them
        shown = "pass" if all(test.result == "passed" for test in cell.tests) else "other"
    return CellResult(
        id=cell.id,
        side=cell.side,
        defects=cell.defects,
        repeat=cell.repeat,
        variant=cell.variant,
        outcome=shown,
        fired=sum(fault.fired for fault in faults),
        faults=faults,
        checks=tuple(CheckResult(name=c.name, actual=c.actual, equals=c.equals, ok=c.ok) for c in cell.checks),
        notes={note.name: note.value for note in cell.notes},
    )
