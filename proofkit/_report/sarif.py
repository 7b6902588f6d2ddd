"""A sweep's findings as SARIF 2.1.0, which a code host shows on the lines of a pull request."""

import json
from urllib.parse import quote

from proofkit._evidence.folder import Evidence
from proofkit._evidence.sweep import Finding, Sweep
from proofkit._report.content.sweep import FINDINGS, effect, in_order
from proofkit._words import printable

_LEVELS = {"regression": "error", "fix": "note", "weakness": "warning"}


def sarif(evidence: Evidence, sweep: Sweep) -> bytes:
    plans = {proof.plan.name: proof.plan for proof in evidence.proofs}
    scenario = plans[sweep.scenario].scenario if sweep.scenario in plans else ""
    rules = [
        {"id": kind, "shortDescription": {"text": meaning}, "defaultConfiguration": {"level": _LEVELS[kind]}}
        for kind, (_, _, meaning) in FINDINGS.items()
    ]
    problems = [{"level": "error", "message": _message(sweep.problem)}] if sweep.problem else []
    run = {
        "tool": {"driver": {"name": "proofkit", "rules": rules}},
        "invocations": [{"executionSuccessful": not problems, "toolExecutionNotifications": problems}],
        "results": [_result(finding, scenario) for finding in in_order(sweep.findings)],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2).encode() + b"\n"


def _result(finding: Finding, scenario: str) -> dict[str, object]:
    # GitHub refuses a result with no location, and a failure on a link has none in the app.
    file, line = (finding.file, max(1, finding.line)) if finding.file else (scenario or finding.proof, 1)
    place = {"artifactLocation": {"uri": quote(file, errors="replace")}, "region": {"startLine": line}}
    return {
        "ruleId": finding.kind,
        "level": _LEVELS[finding.kind],
        "message": _message(f"{finding.kind.title()} in {finding.target}. {effect(finding)} Proof: {finding.proof}"),
        "locations": [{"physicalLocation": place}],
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, square brackets make a link and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": printable(text).translate(str.maketrans(escapes))}
