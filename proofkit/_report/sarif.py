"""A sweep's findings as SARIF 2.1.0, which a code host shows on the lines of a pull request."""

import json
from urllib.parse import quote

from proofkit._evidence.folder import Evidence
from proofkit._evidence.plan import Plan
from proofkit._evidence.sweep import Finding, Sweep
from proofkit._report.content.sweep import FINDINGS, effect, in_order
from proofkit._words import printable

_LEVELS = {"regression": "error", "fix": "note", "weakness": "warning"}


def sarif(evidence: Evidence, sweep: Sweep) -> bytes:
    plans = {proof.plan.name: proof.plan for proof in evidence.proofs}
    scenario = plans[sweep.scenario].scenario if sweep.scenario in plans else ""
    changed = _first_changed_line(plans[sweep.scenario]) if sweep.scenario in plans else None
    rules = [
        {
            "id": kind,
            "name": kind.title(),
            **{member: {"text": meaning} for member in ("shortDescription", "fullDescription")},
            "help": {"text": f"{meaning} Give the finding's scenario file to `proofkit run` to see it again."},
            "defaultConfiguration": {"level": _LEVELS[kind]},
        }
        for kind, (_, _, meaning) in FINDINGS.items()
    ]
    problems = [{"level": "error", "message": _message(sweep.problem)}] if sweep.problem else []
    run = {
        "tool": {"driver": {"name": "proofkit", "rules": rules}},
        "invocations": [{"executionSuccessful": not problems, "toolExecutionNotifications": problems}],
        "results": [_result(finding, scenario, changed) for finding in in_order(sweep.findings)],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2).encode() + b"\n"


def _first_changed_line(plan: Plan) -> tuple[str, int] | None:
    for file in plan.code.files if plan.code else ():
        for hunk in file.hunks if file.head and file.head != plan.scenario else ():
            on_head = [line for line in hunk.lines if not line.startswith("-")]
            if added := [number for number, line in enumerate(on_head, hunk.head) if line.startswith("+")]:
                return file.head, added[0]
    return None


def _result(finding: Finding, scenario: str, changed: tuple[str, int] | None) -> dict[str, object]:
    """GitHub refuses a result with no location, and shows one in a pull request only on a line that it changes."""
    file, line = finding.file or scenario or finding.proof, max(1, finding.changed_line or finding.line)
    if changed and not finding.changed_line and finding.kind != "weakness":  # the change is its cause
        file, line = changed
    region = {"startLine": line, "endLine": line, "startColumn": 1, "endColumn": 2}
    where = f"{finding.target} (line {finding.line})" if finding.line else finding.target
    said = f"{finding.kind.title()} in {where}. {effect(finding)} Proof: {finding.proof}"
    accepted = [{"kind": "external", "justification": finding.accepted}] if finding.accepted else []
    return {
        "ruleId": finding.kind,
        "level": _LEVELS[finding.kind],
        "message": _message(said),
        "locations": [
            {"physicalLocation": {"artifactLocation": {"uri": quote(file, errors="replace")}, "region": region}}
        ],
        "partialFingerprints": {"primaryLocationLineHash": f"{finding.id or finding.name}:1"},
        "suppressions": accepted,
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, square brackets make a link and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": printable(text).translate(str.maketrans(escapes))}
