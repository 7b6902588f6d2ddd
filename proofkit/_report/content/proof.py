"""One proof: verdict, matrix, why a side failed, what was not verified, code and pictures. The rest is folded."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import Plan
from proofkit._evidence.verdict import ProofVerdict
from proofkit._judge.guards import guard_change
from proofkit._judge.races import needs_an_order
from proofkit._report import matrix
from proofkit._report.content import checks, details, failures, method, source
from proofkit._report.content.attachments import attachments_section
from proofkit._report.content.races import orders_section
from proofkit._report.content.reasons import reasons_section
from proofkit._report.document import (
    Block,
    Bullets,
    Fold,
    Heading,
    Line,
    Paragraph,
    Table,
    code,
    fold,
    joined,
    prose,
    status,
    table,
    words,
)
from proofkit._report.matrix import Row
from proofkit._report.pairs import row_pairs
from proofkit._report.phrases import clipped, ruling
from proofkit._words import listed

_OPEN_PICTURES = 6
_DETAILED_ROWS = 40


def proof_section(proof: ProofEvidence, verdict: ProofVerdict, folder: Path) -> Iterator[Block]:
    blocks = _section(proof, verdict, folder)
    return map(_without_base, blocks) if "base" not in proof.plan.sides else blocks


def _without_base(block: Block) -> Block:
    """For a guard that ran on head alone."""
    if isinstance(block, Fold):
        return evolve(block, blocks=tuple(map(_without_base, block.blocks)))
    if isinstance(block, Table) and words(block.header[-2]).startswith("Base"):
        header, *rows = ((*row[:-2], row[-1]) for row in (block.header, *block.rows))
        return Table(header, tuple(rows))
    return block


def _section(proof: ProofEvidence, verdict: ProofVerdict, folder: Path) -> Iterator[Block]:
    plan, rows = proof.plan, matrix.rows(proof, verdict)
    # Those that a reviewer must read come first, so that they stay when there are too many.
    detailed = sorted(rows, key=lambda row: (row.passed_control, row.sides[1].passed))[:_DETAILED_ROWS]
    kept = {row.name for row in detailed}
    yield Heading(2, (status(*ruling(plan, verdict.verdict)), " · ", plan.name))
    if change := guard_change(proof):
        yield Paragraph((status("Head changes this guard:", "doubt"), f" {change}. It ran as base has it."))
    for paragraph in filter(str.strip, plan.description.split("\n\n")):
        yield Paragraph(prose(" ".join(paragraph.split())), "claim")
    yield Paragraph(
        joined([_finding(plan, verdict, rows, is_race=needs_an_order(proof)), *method.injected(proof)], " ")
    )
    yield from reasons_section(verdict.reasons, rows)
    yield from checks.matrix_section(plan, rows)
    yield from orders_section(proof)
    yield from failures.broken_cells(proof.cells)
    yield from source.firings([row for row in rows if row.name in kept])
    yield from failures.why_they_failed(rows)
    yield from _caveats(proof, verdict)
    yield from source.code_section(plan, rows)
    if pictures := list(_pictures(plan, rows, folder)):
        yield from (Heading(3, ("Stills and recordings",)), *pictures)
    yield from attachments_section(plan, detailed, folder)
    yield Heading(3, ("Details",))
    yield from checks.every_check(rows)
    yield from checks.every_cell(rows)
    yield from _experiments(proof)
    yield from failures.attempts(proof, rows)
    yield from details.steps(detailed)
    yield from failures.passing_logs(detailed)
    yield from details.notes(detailed)
    yield from details.conversations(detailed)
    yield from details.calls(detailed)
    yield from details.requests(proof.cells)
    yield from details.page_events((cell.id, cell.page_events) for cell in proof.cells)
    yield from method.how_it_was_made(proof)
    if len(rows) > len(detailed):
        which = f"Firings, steps, logs, notes, conversations and calls are shown for {len(detailed)} of {len(rows):,}"
        yield Paragraph((f"{which} rows. Each cell’s cell.json has its own.",), "caption")


def _finding(plan: Plan, verdict: ProofVerdict, rows: Sequence[Row], *, is_race: bool) -> Line:
    """The sentence names the defects that fired, which need not be those that were declared."""
    fired = {run.result.fired for row in rows for run in row.sides[1].runs if not run.result.disregarded}
    counts = [str(count) for count in sorted(fired) if count]
    after = f" after {listed(counts)} injected defect{'' if counts == ['1'] else 's'}" if counts else ""
    match verdict.verdict:
        case "proven" if is_race:
            return (f"Base shows the bug when the actions overlap, and head passes in every order tried{after}.",)
        case "proven":
            return (f"Base shows the bug, and head passes{after}." + " Both pass the control." * bool(counts),)
        case "unchanged" | "refuted" if plan.guard:
            found = f"Head still passes it{after}." if verdict.verdict == "unchanged" else "Head no longer passes it."
            where = "on both sides" if plan.compared else "on head alone"
            return (f"This proof is part of base already, so it ran {where}, as a guard. {found}",)
        case "unchanged":
            return (f"Base passes, and so does head{after}.",)
        case "refuted":
            return ("Head does not pass, so the claim does not hold.",)
        case "inconclusive":
            return ("This evidence neither supports the claim nor rules it out.",)
        case None:
            part = f" (`{plan.part}`)" if plan.part else ""
            merge = "`proofkit report DIR...` merges the parts and judges them."
            return prose(f"This is one part of a run{part}, so there is no verdict yet. {merge}")


def _experiments(proof: ProofEvidence) -> list[Block]:
    why = (
        "A change could send the real work elsewhere, and leave a harmless call behind to meet the defect. So these"
        " cells tamper with that call, to see whether each side relies on it. Their checks need not hold."
    )
    body = [(cell.id, _tampering(cell), _seen(cell)) for cell in proof.experiments]
    rows = table(["Cell", "The call", "What the scenario saw"], body)
    return fold("Experiments on the call", [Paragraph((why,)), *rows]) if body else []


def _tampering(cell: Cell) -> Line:
    place = (code(str(frame)) for frame in (cell.aim.frames or ())[:1]) if cell.aim else ()
    return joined([tuple(place), ("returns a marker" if cell.experiment == "replaced" else "always fails",)], " ")


def _seen(cell: Cell) -> Line:
    lines: list[Line] = [(f"the marker, from {output.source}",) for output in cell.outputs if output.marker]
    lines += [(clipped(breakage.message.partition("\n")[0], 200),) for breakage in cell.breakages[:1]]
    return joined(dict.fromkeys([*lines, checks.failed_checks(cell.checks)]))


def _pictures(plan: Plan, rows: Sequence[Row], folder: Path) -> Iterator[Block]:
    pairs = [pair for row in rows if not row.passed_control for pair in row_pairs(folder, plan, row)]
    pairs.sort(key=lambda pair: pair.kind == "recording")
    yield from pairs[:_OPEN_PICTURES]
    yield from fold("More stills and recordings", pairs[_OPEN_PICTURES:])
    controls = [pair for row in rows if row.passed_control for pair in row_pairs(folder, plan, row)]
    yield from fold("Stills of the control", controls)


def _caveats(proof: ProofEvidence, verdict: ProofVerdict) -> Iterator[Block]:
    cautions = [caution.message for cell in proof.cells for caution in cell.cautions]
    gaps = set(verdict.unverified)
    warnings = [warning for warning in dict.fromkeys((*proof.plan.warnings, *cautions)) if warning not in gaps]
    yield Heading(3, ("Not verified",))
    scope = "Anything that the checks do not look at. Pictures are shown, never judged."
    yield Bullets(tuple(map(prose, (*verdict.unverified, scope))))
    if warnings:
        yield Heading(3, ("Warnings",))
        yield Bullets(tuple(map(prose, warnings)))
