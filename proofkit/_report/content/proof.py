"""One proof: verdict, claim, matrix, what was not verified, and pictures. The rest is folded."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import SIDES, Plan
from proofkit._evidence.verdict import ProofVerdict
from proofkit._report import matrix
from proofkit._report.content import details, method, trouble
from proofkit._report.content.checks import entry, every_cell, every_check
from proofkit._report.document import (
    Block,
    Bullets,
    Heading,
    Line,
    Paragraph,
    Table,
    code,
    fold,
    joined,
    prose,
    status,
    strong,
)
from proofkit._report.matrix import Row
from proofkit._report.pairs import row_pairs
from proofkit._report.phrases import RULINGS, counted, short
from proofkit._words import listed

_OPEN_REASONS = 5
_OPEN_PICTURES = 6


def proof_section(proof: ProofEvidence, verdict: ProofVerdict, folder: Path) -> Iterator[Block]:
    plan, rows = proof.plan, matrix.rows(proof, verdict)
    yield Heading(2, (status(*RULINGS[verdict.verdict]), " · ", plan.name))
    for paragraph in filter(str.strip, plan.description.split("\n\n")):
        yield Paragraph(prose(" ".join(paragraph.split())), "claim")
    yield Paragraph(joined([_finding(plan, verdict, rows), *method.injected(plan)], " "))
    yield from _reasons(verdict)
    yield _matrix(plan, rows)
    yield from trouble.broken_cells(proof.cells)
    yield from _caveats(proof, verdict)
    if pictures := list(_pictures(plan, rows, folder)):
        yield from (Heading(3, ("Stills and recordings",)), *pictures)
    yield Heading(3, ("Details",))
    yield from every_check(rows)
    yield from every_cell(rows)
    yield from trouble.attempts(proof, rows)
    yield from details.notes(rows)
    yield from details.conversations(rows)
    yield from details.calls(rows)
    yield from details.requests(proof.cells)
    yield from details.page_events((cell.id, cell.page_events) for cell in proof.cells)
    yield from method.how_it_was_made(proof)


def _finding(plan: Plan, verdict: ProofVerdict, rows: list[Row]) -> Line:
    counts = [str(row.count) for row in rows if row.count]
    at = f" with {listed(counts)} injected defect{'' if counts == ['1'] else 's'}" if counts else ""
    match verdict.verdict:
        case "proven":
            return (f"Base shows the bug and head passes{at}." + " Both pass the control." * bool(counts),)
        case "unchanged":
            return (f"Base and head both pass{at}.",)
        case "refuted":
            return ("Head does not pass, so the claim does not hold.",)
        case "inconclusive":
            return ("This evidence neither supports the claim nor rules it out.",)
        case None:
            part = f" (`{plan.part}`)" if plan.part else ""
            merge = "`proofkit report DIR...` merges the parts and judges them."
            return prose(f"This is one part of a run{part}, so there is no verdict yet. {merge}")


def _reasons(verdict: ProofVerdict) -> Iterator[Block]:
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    for reason in verdict.reasons:
        cells[reason.code, reason.message] += [reason.cell] if reason.cell and reason.cell not in reason.message else []
    items = tuple(
        (code(name), f" in {listed(ids)}: " if ids else ": ", *prose(message)) for (name, message), ids in cells.items()
    )
    if items:
        yield Bullets(items[:_OPEN_REASONS])
    if rest := items[_OPEN_REASONS:]:
        yield from fold(counted(len(rest), "more reason"), [Bullets(rest)], essential=True)


def _matrix(plan: Plan, rows: list[Row]) -> Table:
    header = [(f"{side.title()} ", code(short(plan.commit(side)))) for side in SIDES]
    body = tuple(((strong(row.occasion),), *(entry(row, side) for side in row.sides)) for row in rows)
    return Table((("Injected",), *header), body, "matrix")


def _pictures(plan: Plan, rows: list[Row], folder: Path) -> Iterator[Block]:
    pairs = [pair for row in rows if not row.passed_control for pair in row_pairs(folder, plan, row)]
    pairs.sort(key=lambda pair: pair.kind == "recording")
    yield from pairs[:_OPEN_PICTURES]
    yield from fold("More stills and recordings", pairs[_OPEN_PICTURES:])
    controls = [pair for row in rows if row.passed_control for pair in row_pairs(folder, plan, row)]
    yield from fold("Stills of the control", controls)


def _caveats(proof: ProofEvidence, verdict: ProofVerdict) -> Iterator[Block]:
    cautions = [caution.message for cell in proof.cells for caution in cell.cautions]
    warnings = [warning for warning in (*proof.plan.warnings, *cautions) if warning not in verdict.unverified]
    yield Heading(3, ("Not verified",))
    scope = "Anything that the checks do not look at. Pictures are shown, never judged."
    yield Bullets(tuple(map(prose, (*verdict.unverified, scope))))
    if warnings:
        yield Heading(3, ("Warnings",))
        yield Bullets(tuple(map(prose, dict.fromkeys(warnings))))
