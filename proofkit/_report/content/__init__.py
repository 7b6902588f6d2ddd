"""What a report says, in the order that a reviewer needs it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from proofkit._evidence.folder import Evidence, ProofEvidence
from proofkit._evidence.sweep import BASELINE
from proofkit._evidence.verdict import ProofVerdict, Verdict
from proofkit._judge.guards import guard_change, is_routine
from proofkit._report.content.captures import captures_section
from proofkit._report.content.failures import broken_cells
from proofkit._report.content.gates import gate_section, gate_status
from proofkit._report.content.proof import proof_section
from proofkit._report.content.source import code_section
from proofkit._report.content.sweep import folded_proof, in_order, line_notes, sweep_section
from proofkit._report.document import (
    Block,
    Bullets,
    Fold,
    Heading,
    Line,
    Paragraph,
    Span,
    code,
    joined,
    prose,
    status,
    strong,
    table,
)
from proofkit._report.phrases import RULINGS, clipped, counted, ruling
from proofkit._words import listed

_WORST_FIRST = ("bad", "doubt", "neutral", "good")


class _Part(NamedTuple):
    status: Span
    name: Span
    why: Line
    blocks: Sequence[Block]
    change: str | None = None  # what head does to it, if it is a guard


def compose(evidence: Evidence, verdict: Verdict, folder: Path) -> list[Block]:
    if evidence.sweep and evidence.sweep.rules > 2:
        [swept] = evidence.proofs
        broken = [cell for cell in swept.cells if cell.variant == BASELINE and cell.breakages]
        flaws = [Paragraph(prose(flaw.message)) for flaw in evidence.altered]
        return [
            *sweep_section(evidence.sweep, swept, folder),
            *flaws,
            *broken_cells(broken),
            *code_section(swept.plan, (), line_notes(evidence.sweep)),
        ]
    proofs = list(zip(evidence.proofs, verdict.proofs, strict=True))
    parts = [_proof(proof, judged, folder) for proof, judged in proofs if not _is_held_guard(proof, judged)]
    guards = [_proof(proof, judged, folder) for proof, judged in proofs if _is_held_guard(proof, judged)]
    gates = [_Part(gate_status(gate), code(gate.command), (), list(gate_section(gate))) for gate in evidence.gates]
    first = 3 if evidence.altered else 2  # the number of the first part's section
    if sweep := evidence.sweep:
        ranks = {finding.name: rank for rank, finding in enumerate(in_order(sweep.findings))}
        parts.sort(key=lambda part: ranks.get(part.name.text, len(ranks)))
        parts = [*(p._replace(blocks=folded_proof(sweep, p.name.text, p.blocks)) for p in parts), *gates, *guards]
        blocks = list(sweep_section(sweep, None, folder))
    else:
        parts = sorted([*parts, *gates], key=lambda part: (not part.change, _WORST_FIRST.index(part.status.tone)))
        parts += [_together(guards)] if guards else []
        blocks = list(_overview(evidence, verdict, parts, first)) if len(proofs) + len(gates) > 1 else []
    if evidence.altered:
        blocks.append(Heading(2, (status("Altered evidence", "doubt"),)))
        blocks.append(Bullets(tuple(prose(flaw.message) for flaw in evidence.altered)))
    blocks += [block for part in parts for block in part.blocks]
    if evidence.captures:
        blocks += captures_section(evidence.captures, folder)
    return blocks or [Heading(2, (status("No evidence", "neutral"),))]


def _proof(proof: ProofEvidence, judged: ProofVerdict, folder: Path) -> _Part:
    why = joined((code(str(each.code)), ": ", *prose(clipped(each.message, 300))) for each in judged.reasons[:1])
    blocks = list(proof_section(proof, judged, folder))
    return _Part(
        status(*ruling(proof.plan, judged.verdict)), Span(judged.name, "plain"), why, blocks, guard_change(proof)
    )


def _is_held_guard(proof: ProofEvidence, judged: ProofVerdict) -> bool:
    return judged.verdict == "unchanged" and is_routine(proof)


def _together(guards: Sequence[_Part]) -> _Part:
    """Guards that hold are no news, so the comment has one line for them all."""
    held = status(f"{counted(len(guards), 'guard')} {'holds' if len(guards) == 1 else 'hold'}", "good")
    names = listed([guard.name.text for guard in guards])
    line = Paragraph((held, f" · {names}: proofs from earlier changes, which head still passes."))
    whole = tuple(block for guard in guards for block in guard.blocks)
    return _Part(held, Span(names, "plain"), (), [Fold("", (line,), only="comment"), Fold("", whole, only="viewer")])


def _overview(evidence: Evidence, verdict: Verdict, parts: Sequence[_Part], first: int) -> Iterator[Block]:
    """With several results, the first screen has them all, so that a good one cannot hide a bad one."""
    headline: list[Line] = [(status(*RULINGS[verdict.verdict]),)] if verdict.proofs else []
    gates = (gate_status(gate) for gate in evidence.gates)
    worst = min(gates, key=lambda each: _WORST_FIRST.index(each.tone), default=None)
    if worst and (worst.tone != "good" or not headline):
        headline.append((worst,))
    rulings, proofs = Counter(proof.verdict for proof in verdict.proofs), counted(len(verdict.proofs), "proof")
    contents = [f"{rulings[verdict.verdict]} of {proofs}" if len(rulings) > 1 else proofs] if rulings else []
    contents += [counted(len(evidence.gates), "gate")] if evidence.gates else []
    if changed := [(strong(part.name.text), f": {part.change}.") for part in parts if part.change]:
        headline.append((status(f"{counted(len(changed), 'guard')} edited or removed", "doubt"),))
    yield Heading(1, joined([joined(headline, " "), (listed(contents),)], " · "))
    if changed:
        yield Paragraph(("This change edits or removes guards. Head was still held to them as base has them:",))
        yield Bullets(tuple(changed))
    numbered = enumerate(parts, first)
    body = [(part.status, evolve(part.name, anchor=f"section-{number}"), part.why) for number, part in numbered]
    columns = 3 if any(part.why for part in parts) else 2
    yield from table(["Result", "Of", "Deciding reason"][:columns], (row[:columns] for row in body))
