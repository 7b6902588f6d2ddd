"""Re-checking an evidence folder with nothing but the folder."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from proofkit._evidence import codec, store
from proofkit._evidence.events import Still
from proofkit._evidence.folder import CAPTURES, Evidence
from proofkit._evidence.stored import Damaged
from proofkit._evidence.verdict import Verdict
from proofkit._judge import judge
from proofkit._report import derived

_RECEIPT_GAP_MS = 500


def verify(folder: Path) -> list[str]:
    """The problems, or none if the hashes, the stills' receipts, the verdict and the derived files all hold."""
    try:
        evidence = store.read(folder)
    except Damaged as damage:
        return [str(damage)]
    return [*_flaws(evidence), *_receipts(evidence), *_verdict(folder, evidence), *derived.problems(folder, evidence)]


def _flaws(evidence: Evidence) -> Iterator[str]:
    for proof in evidence.proofs:
        for flaw in proof.altered:
            yield ": ".join(filter(None, [proof.plan.name, flaw.cell, flaw.message]))
    yield from (flaw.message for flaw in evidence.altered)


def _receipts(evidence: Evidence) -> Iterator[str]:
    for proof in evidence.proofs:
        for cell in proof.stored:
            yield from _unstable(f"{proof.plan.name}: {cell.id}", cell.stills, cell.files)
    if record := evidence.captures:
        yield from _unstable(CAPTURES, (still for each in record.captures for still in each.stills), record.files)


def _unstable(place: str, stills: Iterable[Still], files: Mapping[str, str]) -> Iterator[str]:
    for still in stills:
        if still.withheld:
            continue
        if still.sha256 != files.get(still.file):
            yield f"{place}: {still.file} is not the capture that its receipt is for"
        if still.sha256 != still.earlier_sha256:
            yield f"{place}: {still.file} differs from the earlier capture in its receipt"
        if still.gap_ms < _RECEIPT_GAP_MS:
            yield f"{place}: {still.file} was stable for {still.gap_ms} ms, and a receipt needs {_RECEIPT_GAP_MS}"


def _verdict(folder: Path, evidence: Evidence) -> Iterator[str]:
    try:
        stored = store.read_verdict(folder)
    except Damaged as damage:
        yield str(damage)
        return
    partial = stored.verdict is None and any(proof.plan.part for proof in evidence.proofs)
    judged = judge(evidence, partial=partial)
    if _findings(stored) != _findings(judged):  # it may have been stored before a rule was added
        judged = judge(evidence, partial=partial, as_stored=True)
    if _ruling(stored) != _ruling(judged):
        yield f"verdict.json says {_ruling(stored)}, but the evidence gives {_ruling(judged)}"
    elif _findings(stored) != _findings(judged):
        yield "verdict.json has the right verdict, but reasons, cells or gates that the evidence does not give"


def _findings(verdict: Verdict) -> str:
    """All but the judge's wording, which a later release may change."""
    proofs = [[sorted((each.code, each.cell or "") for each in proof.reasons), proof.cells] for proof in verdict.proofs]
    return codec.digest(codec.to_json([proofs, verdict.gates, verdict.findings]))


def _ruling(verdict: Verdict) -> str:
    each = ", ".join(f"{proof.name}: {proof.verdict or 'none'}" for proof in verdict.proofs)
    return (verdict.verdict or "no verdict") + (f" ({each})" if each else "")
