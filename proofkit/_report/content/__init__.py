"""What a report says, in the order that a reviewer needs it."""

from collections.abc import Iterator
from pathlib import Path

from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import Verdict
from proofkit._report.content.captures import captures_section
from proofkit._report.content.gates import gate_section, gate_status
from proofkit._report.content.proof import proof_section
from proofkit._report.document import Block, Bullets, Heading, Line, Span, code, joined, prose, status, table
from proofkit._report.phrases import RULINGS, counted
from proofkit._words import listed


def compose(evidence: Evidence, verdict: Verdict, folder: Path) -> list[Block]:
    blocks = list(_overview(evidence, verdict))
    if evidence.altered:
        blocks.append(Heading(2, (status("Altered evidence", "doubt"),)))
        blocks.append(Bullets(tuple(prose(flaw.message) for flaw in evidence.altered)))
    for proof, judged in zip(evidence.proofs, verdict.proofs, strict=True):
        blocks += proof_section(proof, judged, folder)
    for gate in evidence.gates:
        blocks += gate_section(gate)
    if evidence.captures:
        blocks += captures_section(evidence.captures, folder)
    return blocks or [Heading(2, (status("No evidence", "neutral"),))]


def _overview(evidence: Evidence, verdict: Verdict) -> Iterator[Block]:
    """With several results, the first screen has them all, so that a good one cannot hide a bad one."""
    results: list[tuple[Span, Line]] = [(status(*RULINGS[proof.verdict]), (proof.name,)) for proof in verdict.proofs]
    results += [(gate_status(gate), (code(gate.command),)) for gate in evidence.gates]
    if len(results) < 2:
        return
    headline: list[Line] = [(status(*RULINGS[verdict.verdict]),)] if verdict.proofs else []
    if regressed := [gate for gate in evidence.gates if gate.regressed]:
        headline.append((gate_status(regressed[0]),))
    kinds = ((len(verdict.proofs), "proof"), (len(evidence.gates), "gate"))
    contents = listed([counted(number, noun) for number, noun in kinds if number])
    yield Heading(1, joined([joined(headline, " "), (contents,)], " · "))
    yield from table(["Result", "Of"], results)
