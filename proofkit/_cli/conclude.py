"""How `run` and `report` end: judge a folder, write what derives from it, and tell the user."""

from pathlib import Path

import click

from proofkit._cli import terminal
from proofkit._cli.exits import ExitCode
from proofkit._cli.summary import show_summary
from proofkit._evidence import store
from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import Verdict
from proofkit._judge import judge
from proofkit._report import write_report


def conclude(
    folder: Path, *, as_json: bool, partial: bool = False, media_url: str | None = None
) -> tuple[Evidence, ExitCode]:
    evidence = store.read(folder)
    verdict = judge(evidence, partial=partial)
    store.write_verdict(folder, verdict)
    show_summary(evidence, verdict, stderr=as_json)
    for warning in write_report(folder, evidence, verdict, media_url=media_url):
        terminal.warn(warning)
    tell = terminal.say if as_json else terminal.show
    tell(f"Report: {folder / 'report.html'}\nFor the pull request: {folder / 'report.md'}")
    if as_json:
        click.echo((folder / "verdict.json").read_bytes(), nl=False)
    return evidence, _exit(verdict)


def _exit(verdict: Verdict) -> ExitCode:
    if verdict.verdict == "refuted" or any(gate.regressed for gate in verdict.gates):
        return ExitCode.REFUTED
    return ExitCode.INCONCLUSIVE if any(proof.reasons for proof in verdict.proofs) else ExitCode.OK
