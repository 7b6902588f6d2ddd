"""The verdicts as JUnit XML, for a CI system's own test view."""

from io import BytesIO

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from proofkit._evidence.gates import GateResult
from proofkit._evidence.verdict import ProofVerdict, Verdict
from proofkit._report.content.gates import FAILURES, gate_status
from proofkit._report.phrases import RULINGS
from proofkit._words import printable


def junit(verdict: Verdict, gates: tuple[GateResult, ...]) -> bytes:
    """One test case for each proof and each gate."""
    suite = TestSuite("proofkit")
    suite.add_testcases([*map(_proof, verdict.proofs), *map(_gate, gates)])
    document = JUnitXml("proofkit")
    document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    written = BytesIO()
    document.write(written)
    return written.getvalue() + b"\n"


def _proof(proof: ProofVerdict) -> TestCase:
    kind = {"refuted": Failure, "inconclusive": Error, None: Skipped}.get(proof.verdict)
    codes = ", ".join(dict.fromkeys(reason.code for reason in proof.reasons))
    message = ": ".join(filter(None, [RULINGS[proof.verdict][0].lower(), codes]))
    lines = [": ".join(filter(None, [reason.code, reason.cell, reason.message])) for reason in proof.reasons]
    case = _case("proofs", proof.name, kind, message, lines)
    cells = [f"{cell.id}: {cell.outcome}, fired {cell.fired}" for cell in proof.cells]
    case.system_out = printable("\n".join([message, *cells, *(f"Not verified: {each}" for each in proof.unverified)]))
    return case


def _gate(gate: GateResult) -> TestCase:
    # A failure shared with base does not fail the build, but it is no pass either.
    status = gate_status(gate)
    lines = [f"{failure.test}: {FAILURES[failure.status][0]}" for failure in gate.failures]
    return _case("gates", gate.command, {"bad": Failure, "doubt": Skipped}.get(status.tone), status.text, lines)


def _case(group: str, name: str, kind: type | None, message: str, lines: list[str]) -> TestCase:
    case = TestCase(printable(name), f"proofkit.{group}")
    if kind:
        result = kind(printable(message))
        result.text = printable("\n".join(lines))
        case.result = [result]
    return case
