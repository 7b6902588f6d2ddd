"""How a command that made or judged evidence ends."""

import json
from pathlib import Path

from proofkit._cli import terminal
from proofkit._cli.summary import show_summary
from proofkit._engine import result as results
from proofkit._engine.result import Result
from proofkit._evidence import store
from proofkit._exits import ExitCode


def conclude(folder: Path, *, as_json: bool) -> tuple[None, ExitCode]:
    return None, show_result(results.conclude(folder), as_json=as_json)


def show_result(result: Result, *, as_json: bool) -> ExitCode:
    show_summary(store.read(result.out), store.read_verdict(result.out), stderr=as_json)
    for warning in result.warnings:
        terminal.warn(warning)
    tell = terminal.say if as_json else terminal.show
    tell(f"Report: {result.out / 'report.html'}\nFor the pull request: {result.out / 'report.md'}")
    if as_json:
        terminal.show_json(json.loads((result.out / "verdict.json").read_bytes()))
    for error in result.errors:
        terminal.error(error)
    return ExitCode(result.exit_code)
