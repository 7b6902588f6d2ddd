"""The verdict as the terminal shows it. All of it comes from sealed evidence, so it is redacted."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from proofkit._cli.terminal import inert
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import LogTail
from proofkit._evidence.folder import Evidence, ProofEvidence
from proofkit._evidence.values import brief
from proofkit._evidence.verdict import ProofVerdict, Reason, Verdict
from proofkit._report.matrix import Repeats, Row, rows
from proofkit._report.phrases import RULINGS, Tone, more, short
from proofkit._words import listed

_COLOURS: dict[Tone, str] = {"good": "green", "bad": "red", "doubt": "yellow", "neutral": "default"}
_MOST_REASONS = 12
_MOST_BREAKAGES = 3
_LOG_LINES = 15


def show_summary(evidence: Evidence, verdict: Verdict, *, stderr: bool) -> None:
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 120
    for proof, judged in zip(evidence.proofs, verdict.proofs, strict=True):
        for part in _proof(proof, judged):
            console.print(part, soft_wrap=isinstance(part, Text))
    for gate in evidence.gates:
        state = "has new or changed failures" if gate.regressed else "has no new or changed failure"
        console.print(_text(f"\nThe gate `{gate.command}` {state}."), soft_wrap=True)
    console.print()


def _proof(proof: ProofEvidence, judged: ProofVerdict) -> Iterator[RenderableType]:
    ruling, tone = RULINGS[judged.verdict]
    yield Text.assemble("\n", (ruling, f"bold {_COLOURS[tone]}"), ": ", _text(proof.plan.name, "bold"))
    if proof.plan.description:
        yield _text(proof.plan.description.partition("\n\n")[0])
    if judged.verdict is None:
        yield _text(f"This is one part ({proof.plan.part}). Merge all the parts with `proofkit report DIR...`.")
    yield from _reasons(judged.reasons, _COLOURS[tone])
    if proof.cells:
        yield _table(proof, rows(proof, judged))
    yield from _broken(proof.cells)
    for caution in dict.fromkeys(caution.message for cell in proof.cells for caution in cell.cautions):
        yield Text.assemble(("Warning: ", "bold yellow"), _text(caution))
    yield from (_text(f"Not verified: {gap}", "dim") for gap in judged.unverified)


def _reasons(reasons: tuple[Reason, ...], colour: str) -> Iterator[Text]:
    alike = defaultdict(list)
    for reason in reasons:
        alike[reason.code, _without_ports(reason.message)].append(reason)
    for group in list(alike.values())[:_MOST_REASONS]:
        cells = listed([reason.cell for reason in group if reason.cell])
        yield Text.assemble("  ", (group[0].code, colour), _text(f"{cells and ' in '}{cells}: {group[0].message}"))
    if len(alike) > _MOST_REASONS:
        yield _text(f"  {more(len(alike) - _MOST_REASONS, 'reason')}, in the report")


def _table(proof: ProofEvidence, matrix: list[Row]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in ("", f"base {short(proof.plan.base)}", f"head {short(proof.plan.head)}"):
        table.add_column(_text(heading), overflow="fold")
    for row in matrix:
        table.add_row(Text(row.occasion, "bold"), *map(_outcomes, row.sides))
        for name in row.failed_checks:
            table.add_row(_text(f"  {name}"), *(_readings(side, name) for side in row.sides))
    return table


def _outcomes(side: Repeats) -> Text:
    statuses = [Text(status, f"bold {_COLOURS[tone]}") for status, tone in side.statuses]
    return Text(", ").join([*statuses, *([Text(side.fired)] if side.fired else [])])


def _readings(side: Repeats, name: str) -> Text:
    readings = side.readings(name)
    return Text("\n").join(
        _text(brief(check.actual, 40) + (f" ×{times}" if readings[1:] else ""), "" if check.ok else "red")
        for check, times in readings[:3]
    )


def _broken(cells: tuple[Cell, ...]) -> Iterator[Text]:
    alike = defaultdict(list)
    for cell in cells:
        if cell.breakages:
            alike[cell.breakages[0].where, _without_ports(cell.breakages[0].message)].append(cell)
    for first, *others in list(alike.values())[:_MOST_BREAKAGES]:
        yield _text(f"{listed([cell.id for cell in (first, *others)])} broke:", "bold yellow")
        for breakage in first.breakages[:_MOST_BREAKAGES]:
            if breakage.where:
                yield Text.assemble(_text(f"  {breakage.where}: "), _text(breakage.source, "bold"))
            yield _text(textwrap.indent(breakage.message, "  "))
        for log in _relevant(first.logs):
            yield _text(f"  The end of the log of {log.name}:")
            yield _text("\n".join(f"  | {line}" for line in log.text.split("\n")[-_LOG_LINES:]), "dim")
        yield Text()


def _relevant(logs: tuple[LogTail, ...]) -> list[LogTail]:
    """A command that fails ends the scenario, so of the commands only the last can be the cause."""
    commands = [log for log in logs if re.match(r"command \d+ \(", log.name)]
    last = [log for log in commands if log.name.split()[1] == commands[-1].name.split()[1]]
    return [log for log in logs if log not in commands or log in last]


def _without_ports(message: str) -> str:
    return re.sub(r"\b2\d{4}\b", "", message)


def _text(text: str, style: str = "") -> Text:
    return Text(inert(text), style)
