"""Evidence in, verdict out. No I/O and no clock, so the same folder always gets the same answer."""

from proofkit._evidence.folder import Evidence, ProofEvidence
from proofkit._evidence.verdict import ProofVerdict, Reason, Ruling, Verdict
from proofkit._judge import rules
from proofkit._judge.outcome import result
from proofkit._judge.unverified import unverified

_WORST_FIRST: tuple[Ruling, ...] = ("refuted", "inconclusive", "proven", "unchanged")


def judge(evidence: Evidence, *, partial: bool = False) -> Verdict:
    """`partial` is for one side or one shard: its cells get outcomes, but there is no verdict yet."""
    proofs = tuple(_judge_proof(proof, partial) for proof in evidence.proofs)
    rulings = {proof.verdict for proof in proofs}
    overall = next((ruling for ruling in _WORST_FIRST if ruling in rulings), None)
    return Verdict(verdict=overall, proofs=proofs, gates=evidence.gates)


def _judge_proof(proof: ProofEvidence, partial: bool) -> ProofVerdict:
    reasons = tuple(reason for rule in ([rules.none_broken] if partial else rules.TABLE) for reason in rule(proof))
    return ProofVerdict(
        name=proof.plan.name,
        verdict=None if partial else _ruling(proof, reasons),
        reasons=reasons,
        cells=tuple(map(result, proof.cells)),
        unverified=tuple(unverified(proof)),
    )


def _ruling(proof: ProofEvidence, reasons: tuple[Reason, ...]) -> Ruling:
    if not reasons:
        return "proven" if proof.plan.declaration.claim == "fix" else "unchanged"
    return "refuted" if reasons[0].code in rules.REFUTING else "inconclusive"
