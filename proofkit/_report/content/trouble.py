"""Cells that broke, and attempts that were set aside."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from proofkit._evidence.cell import Cell
from proofkit._evidence.folder import ProofEvidence
from proofkit._report.content.checks import failed_checks
from proofkit._report.document import (
    Block,
    Heading,
    Line,
    Listing,
    Paragraph,
    code,
    fold,
    joined,
    status,
    strong,
    table,
)
from proofkit._report.matrix import Repeats, Row
from proofkit._report.phrases import counted
from proofkit._words import listed

_OPEN_BREAKAGES = 2


def broken_cells(cells: Sequence[Cell]) -> Iterator[Block]:
    """Cells that broke in the same way are told once."""
    alike = defaultdict(list)
    for cell in cells:
        if cell.breakages:
            alike[cell.breakages].append(cell)
    told = [list(_breakage(group)) for group in alike.values()]
    if told:
        yield Heading(3, ("What broke",))
    yield from (block for blocks in told[:_OPEN_BREAKAGES] for block in blocks)
    yield from fold("More broken cells", (block for blocks in told[_OPEN_BREAKAGES:] for block in blocks))


def _breakage(cells: list[Cell]) -> Iterator[Block]:
    first = cells[0]
    for breakage in first.breakages:
        where: Line = (" at ", code(breakage.where)) if breakage.where else ()
        yield Paragraph((strong(listed([cell.id for cell in cells])), f" broke ({breakage.cause})", *where, ":"))
        yield Listing("\n\n".join(filter(None, [breakage.source, breakage.message])))
    tails: list[Block] = []
    for log in first.logs:
        tails += [Paragraph((code(log.name),)), Listing(log.text if log.text.strip() else "(empty)")]
    yield from fold(f"Log tails of {first.id}", tails)


def attempts(proof: ProofEvidence, rows: list[Row]) -> list[Block]:
    counting = {
        trial.cell.id: Repeats(side.side, (trial,)) for row in rows for side in row.sides for trial in side.trials
    }
    body = [(cell.id, _set_aside(cell), _counted(counting.get(cell.id))) for cell in proof.attempts]
    if not body:
        return []
    why = Paragraph(("An attempt is set aside without a look at its checks, and has no part in the verdict.",))
    beside = table(["Cell", "Set aside", "The attempt that counts"], body, "sides")
    return fold(f"{counted(len(body), 'attempt')} set aside", [why, *beside], essential=True)


def _set_aside(cell: Cell) -> Line:
    assert cell.set_aside
    errors = [(breakage.message,) for breakage in cell.breakages if breakage.message not in cell.set_aside.message]
    return joined([(strong(cell.set_aside.cause), f": {cell.set_aside.message}"), *errors, failed_checks(cell.checks)])


def _counted(one: Repeats | None) -> Line:
    if one is None or one.shown is None:
        return ("none",)
    return joined([(status(*one.statuses[0]),), failed_checks(one.shown.checks)])
