"""Evidence in, verdict out. No I/O and no clock, so the same folder always gets the same answer."""

from attrs import asdict, evolve

from proofkit._evidence.folder import Evidence, ProofEvidence
from proofkit._evidence.sweep import Sweep
from proofkit._evidence.verdict import ProofVerdict, Reason, Ruling, Verdict
from proofkit._judge import races, rules
from proofkit._judge.guards import as_judged
from proofkit._judge.outcome import result
from proofkit._judge.same_defect import compare
from proofkit._judge.sweep import judge_sweep
from proofkit._judge.unverified import unverified

_WORST_FIRST: tuple[Ruling, ...] = ("refuted", "inconclusive", "proven", "unchanged")


def judge(evidence: Evidence, *, partial: bool = False, as_stored: bool = False) -> Verdict:
    """`partial` is for one side or one shard: its cells get outcomes, but there is no verdict yet.

    `as_stored` leaves out the rules that are newer than the evidence.
    """
    if evidence.sweep and evidence.sweep.rules > 2:
        sweep, proof = judge_sweep(evidence.sweep, evidence.proofs[0], partial=partial)
        return Verdict(verdict=proof.verdict, proofs=(proof,), gates=evidence.gates, findings=sweep.findings)
    proofs = tuple(_judge_proof(proof, partial, as_stored) for proof in evidence.proofs)
    rulings = {proof.verdict for proof in proofs}
    overall = next((ruling for ruling in _WORST_FIRST if ruling in rulings), None)
    findings = evidence.sweep.findings if evidence.sweep else ()
    return Verdict(verdict=overall, proofs=proofs, gates=evidence.gates, findings=findings)


def judged_sweep(evidence: Evidence, *, partial: bool = False) -> Sweep:
    """The sweep's record with its findings. Those of release 0.2.0 stand as they were stored."""
    assert evidence.sweep
    is_planned = evidence.sweep.rules > 2
    return judge_sweep(evidence.sweep, evidence.proofs[0], partial=partial)[0] if is_planned else evidence.sweep


def _judge_proof(proof: ProofEvidence, partial: bool, as_stored: bool) -> ProofVerdict:
    judged = as_judged(proof)
    in_turn = races.in_turn(judged)
    case = rules.Case(**asdict(in_turn, recurse=False), comparison=compare(in_turn))
    left_out = rules.LATER_RULES if as_stored and proof.plan.rules == 1 else ()
    table = [rules.none_broken] if partial else [rule for rule in rules.TABLE if rule not in left_out]
    reasons = tuple(reason for rule in table for reason in rule(case))
    reasons = reasons if partial else races.with_reasons(judged, reasons)
    if not (reasons or partial):  # experiments are not run on a head that has failed already
        reasons = tuple(rules.head_relies_on_the_call(case))
    disregarded = case.comparison.disregarded
    return ProofVerdict(
        name=proof.plan.name,
        verdict=None if partial else _ruling(proof, reasons),
        reasons=reasons,
        cells=tuple(evolve(result(cell), disregarded=cell.id in disregarded) for cell in proof.cells),
        unverified=(*unverified(proof, disregarded), *races.unverified(judged)),
    )


def _ruling(proof: ProofEvidence, reasons: tuple[Reason, ...]) -> Ruling:
    if not reasons:
        return "proven" if proof.plan.declaration.claim == "fix" else "unchanged"
    return "refuted" if reasons[0].code in rules.REFUTING else "inconclusive"
