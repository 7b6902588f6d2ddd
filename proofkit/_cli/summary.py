"""The verdict as the terminal shows it. All of it comes from sealed evidence, so it is redacted."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import click

from proofkit._cli.terminal import inert
from proofkit._evidence.contrast import contrasted
from proofkit._evidence.folder import Evidence, ProofEvidence
from proofkit._evidence.plan import SIDES
from proofkit._evidence.sweep import BASELINE, Sweep
from proofkit._evidence.verdict import ProofVerdict, Verdict
from proofkit._judge.guards import guard_change, is_routine
from proofkit._report.content import failures
from proofkit._report.content.gates import gate_status
from proofkit._report.content.races import order_lines
from proofkit._report.content.reasons import reason_lines
from proofkit._report.content.sweep import command, grouped, summary, sweep_headline, title
from proofkit._report.document import (
    Block,
    Bullets,
    Heading,
    Line,
    Listing,
    Paragraph,
    Span,
    joined,
    lines_of,
    status,
    strong,
    words,
)
from proofkit._report.matrix import Repeats, Row, rows
from proofkit._report.phrases import Tone, more, ruling, short

_COLOURS: dict[Tone, str | None] = {"good": "green", "bad": "red", "doubt": "yellow", "neutral": None}
_MOST_REASONS = 12
_MOST_BREAKAGES = 3
_MOST_ROWS = 60
_LOG_LINES = 80


def show_summary(evidence: Evidence, verdict: Verdict, folder: Path, *, stderr: bool) -> None:
    width = shutil.get_terminal_size().columns if (sys.stderr if stderr else sys.stdout).isatty() else 120
    proofs = list(zip(evidence.proofs, verdict.proofs, strict=True))
    lines = list(_sweep(evidence, evidence.sweep, folder)) if evidence.sweep else []
    proofs = [] if evidence.sweep else proofs
    lines += [line for proof, judged in proofs for line in _proof(proof, judged, width)]
    lines += [_styled(("\n", gate_status(gate), ": the gate ", strong(gate.command))) for gate in evidence.gates]
    click.echo("\n".join(lines) + "\n", err=stderr)


def _sweep(evidence: Evidence, sweep: Sweep, folder: Path) -> Iterator[str]:
    """The tables are left to the report."""
    for finding, fixes in grouped(sweep):
        yield from ("", _styled(title(finding)), *(f"  {_styled(line)}" for line in summary(finding, fixes)))
        again = command(finding, evidence.proofs[0].plan, str(folder), _repository(sweep, folder))
        yield click.style(inert(f"  {again}"), dim=True)
    yield from ("", _styled(sweep_headline(sweep)), *[inert(sweep.problem or "")] * bool(sweep.problem))
    broken = [cell for proof in evidence.proofs for cell in proof.cells if cell.variant == BASELINE and cell.breakages]
    for cell in broken[:1] if sweep.problem else ():
        yield from _blocks(list(failures.logs(failures.relevant_logs(cell))))
    yield from (click.style(inert(f"Not verified: {gap}"), dim=True) for gap in sweep.unverified)


def _repository(sweep: Sweep, folder: Path) -> str:
    """The way from here to the repository that was swept, if the folder lies in it and this shell does not."""
    inside, whole = Path(sweep.folder).parts, folder.resolve()
    if whole.parts[-len(inside) :] != inside or Path.cwd().is_relative_to(root := whole.parents[len(inside) - 1]):
        return "."
    return os.path.relpath(root)


def _proof(proof: ProofEvidence, judged: ProofVerdict, width: int) -> Iterator[str]:
    matrix = rows(proof, judged)
    yield _styled(("\n", status(*ruling(proof.plan, judged.verdict)), ": ", strong(proof.plan.name)))
    if change := guard_change(proof):
        yield _styled((status("Head changes this guard:", "doubt"), f" {change}. It ran as base has it."))
    if judged.verdict == "unchanged" and is_routine(proof):
        return
    if proof.plan.description:
        yield inert(proof.plan.description.partition("\n\n")[0])
    if judged.verdict is None:
        yield inert(f"This is one part ({proof.plan.part}). Merge all the parts with `proofkit report DIR...`.")
    reasons = reason_lines(judged.reasons, matrix)
    yield from _blocks([Bullets(tuple(reasons[:_MOST_REASONS]))])
    if rest := reasons[_MOST_REASONS:]:
        yield f"  {more(len(rest), 'reason')}, in the report"
    if proof.cells:
        yield from ("", *_table(proof, matrix, width), "")
    yield from map(_styled, order_lines(proof))
    for group in failures.broken_groups(proof.cells)[:_MOST_BREAKAGES]:
        yield from _blocks([*failures.what_broke(group), *failures.logs(failures.relevant_logs(group[0]))])
    for row, cell in failures.failed_cells(matrix, "head")[:1]:
        yield from _blocks(failures.why_it_failed(row, cell))
    for caution in dict.fromkeys(caution.message for cell in proof.cells for caution in cell.cautions):
        yield _styled((status("Warning:", "doubt"), " ", caution))
    yield from (click.style(inert(f"Not verified: {gap}"), dim=True) for gap in judged.unverified)


def _table(proof: ProofEvidence, matrix: Sequence[Row], width: int) -> Iterator[str]:
    entries: list[list[Line]] = [[(), *((strong(f"{side} {short(proof.plan.commit(side))}"),) for side in SIDES)]]
    for row in matrix[:_MOST_ROWS]:
        entries.append([(strong(row.occasion),), *map(_outcomes, row.sides)])
        for name in list(row.failed_checks)[:_MOST_REASONS]:
            readings = zip_longest(*(_readings(row, side, name) for side in row.sides), fillvalue=())
            entries += [[() if number else (f"  {name}",), *values] for number, values in enumerate(readings)]
        if len(row.failed_checks) > _MOST_REASONS:
            entries.append([(f"  {more(len(row.failed_checks) - _MOST_REASONS, 'check')}",), (), ()])
    yield from _grid([[line[0], line[2]] for line in entries] if "base" not in proof.plan.sides else entries, width)
    if rest := matrix[_MOST_ROWS:]:
        yield f"  {more(len(rest), 'row')}, in the report"


def _grid(entries: Sequence[Sequence[Line]], width: int) -> Iterator[str]:
    columns = zip(*entries, strict=True)
    widths = [max(1, *(len(inert(words(line))) for entry in column for line in lines_of(entry))) for column in columns]
    gaps = 3 * len(widths) - 1
    while (over := sum(widths) + gaps - max(width, 40)) > 0:
        widths[widths.index(max(widths))] -= max(1, over // len(widths))
    for number, row in enumerate(entries):
        for parts in zip_longest(*map(_fitted, row, widths)):
            yield "  " + "   ".join(part or " " * size for part, size in zip(parts, widths, strict=True)).rstrip()
        if number == 0:
            yield " " + "─" * (sum(widths) + gaps - 1)


def _fitted(entry: Line, width: int) -> Iterator[str]:
    for line in lines_of(entry):
        if len(text := inert(words(line))) <= width and "\n" not in text:
            yield _styled(line) + " " * (width - len(text))
        else:
            yield from (inert(part).ljust(width) for part in textwrap.wrap(text, width))


def _outcomes(side: Repeats) -> Line:
    notes = filter(None, [side.fired, "does not count" * side.disregarded])
    return joined([*((status(*each),) for each in side.statuses), *((note,) for note in notes)], ", ")


def _readings(row: Row, side: Repeats, name: str) -> Iterator[Line]:
    readings = side.readings.get(name, [])
    for check, times in readings[:3]:
        value = contrasted(check.actual, row.unlike(check), 40) + (f" ×{times}" if readings[1:] else "")
        yield (Span(value, "plain", "neutral" if check.ok else "bad"),)


def _blocks(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Heading(_, line):
                yield "\n" + _styled((strong(words(line)),))
            case Paragraph(line):
                yield _styled(line)
            case Bullets(items):
                yield from ("  " + _styled(item).replace("\n", "\n    ") for item in items)
            case Listing(text):
                lines = text.split("\n")
                lines[_LOG_LINES // 2 : -_LOG_LINES] = ["…"] * (len(lines) > _LOG_LINES * 3 // 2)
                yield from (*(inert(f"  | {line}") for line in lines), "")


def _styled(line: Line) -> str:
    if inert(words(line)) != words(line):  # what must be made harmless may lie across two parts
        return inert(words(line))
    return "".join(
        part
        if isinstance(part, str)
        else click.style(part.text, _COLOURS[part.tone], bold=part.style in ("strong", "status") or None)
        for part in line
    )
