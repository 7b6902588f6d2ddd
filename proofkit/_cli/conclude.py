"""How a command that made or judged evidence ends."""

import json

from proofkit._cli import terminal
from proofkit._cli.summary import show_summary
from proofkit._engine.result import Result
from proofkit._evidence import store
from proofkit._evidence.verdict import Verdict
from proofkit._exits import ExitCode


def show_result(result: Result, *, as_json: bool) -> ExitCode:
    evidence = store.read(result.out)
    findings = evidence.sweep.findings if evidence.sweep else ()
    verdict = Verdict(verdict=result.verdict, proofs=result.proofs, gates=evidence.gates, findings=findings)
    show_summary(evidence, verdict, result.out, stderr=as_json)
    for warning in result.warnings:
        terminal.warn(warning)
    tell = terminal.say if as_json else terminal.show
    tell(f"Report: {result.out / 'report.html'}\nFor the pull request: {result.out / 'report.md'}")
    if as_json:
        terminal.show_json(json.loads((result.out / "verdict.json").read_bytes()))
    for error in result.errors:
        terminal.error(error)
    return ExitCode(result.exit_code)
