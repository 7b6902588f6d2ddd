"""The verdicts as JUnit XML, for a CI system's own test view."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from proofkit._evidence.gates import GateResult
from proofkit._evidence.sweep import Sweep
from proofkit._evidence.verdict import ProofVerdict, Verdict
from proofkit._report.content.gates import FAILURES, gate_status
from proofkit._report.content.sweep import effect, in_order, location
from proofkit._report.phrases import RULINGS
from proofkit._words import printable

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(verdict: Verdict, gates: Sequence[GateResult], sweep: Sweep | None = None) -> bytes:
    """One test case for each proof and each gate. A sweep has one for itself and one for each finding."""
    cases = [*(_sweep(sweep) if sweep else map(_proof, verdict.proofs)), *map(_gate, gates)]
    counts = {name: str(sum(case.find(tag) is not None for case in cases)) for name, tag in _COUNTS.items()}
    totals = {"name": "proofkit", "tests": str(len(cases)), **counts, "time": "0"}
    document = Element("testsuites", totals)
    SubElement(document, "testsuite", totals).extend(cases)
    written: bytes = tostring(document, "utf-8", xml_declaration=True)
    return written + b"\n"


def _proof(proof: ProofVerdict) -> Element:
    kind = {"refuted": "failure", "inconclusive": "error", None: "skipped"}.get(proof.verdict)
    codes = ", ".join(dict.fromkeys(reason.code for reason in proof.reasons))
    message = ": ".join(filter(None, [RULINGS[proof.verdict][0].lower(), codes]))
    lines = [": ".join(filter(None, [reason.code, reason.cell, reason.message])) for reason in proof.reasons]
    case = _case("proofs", proof.name, kind, message, lines)
    cells = [f"{cell.id}: {cell.outcome}, fired {cell.fired}" for cell in proof.cells]
    gaps = [f"Not verified: {each}" for each in proof.unverified]
    SubElement(case, "system-out").text = printable("\n".join([message, *cells, *gaps]))
    return case


def _sweep(sweep: Sweep) -> Iterator[Element]:
    yield _case("sweep", sweep.scenario, "error" if sweep.problem else None, sweep.problem or "", [])
    for finding in in_order(sweep.findings):
        # A weakness is not the change's doing, so like a gate's shared failure it neither fails nor passes.
        kind = {"regression": "failure", "weakness": "skipped"}.get(finding.kind)
        kind = "skipped" if finding.accepted else kind
        name = f"{finding.kind} at {location(finding)} under {finding.failure}"
        yield _case("sweep", name, kind, effect(finding), [f"Proof: {finding.proof}"])


def _gate(gate: GateResult) -> Element:
    # A failure shared with base does not fail the build, but it is no pass either.
    status = gate_status(gate)
    lines = [f"{failure.test}: {FAILURES[failure.status][0]}" for failure in gate.failures]
    kind = "failure" if gate.regressed else "error" if gate.untested else {"doubt": "skipped"}.get(status.tone)
    return _case("gates", gate.command, kind, status.text, [*gate.untested, *lines])


def _case(group: str, name: str, kind: str | None, message: str, lines: list[str]) -> Element:
    case = Element("testcase", name=printable(name), classname=f"proofkit.{group}")
    if kind:
        SubElement(case, kind, message=printable(message)).text = printable("\n".join(lines))
    return case
