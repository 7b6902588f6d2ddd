"""`proofkit demo`."""

import shlex
from pathlib import Path

import click

from proofkit._cli import run, terminal
from proofkit._cli.exits import ExitCode
from proofkit._setup.sample import SCENARIO, relay_sample, write_repository


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="proofkit-demo")
@click.pass_context
def command(context: click.Context, folder: Path) -> ExitCode | None:
    """Write the sample app as a git repository in DIR (default: proofkit-demo), and prove its fix.

    DIR must be new or empty. The evidence goes to DIR/evidence.
    """
    write_repository(relay_sample(), folder, fix="Retry following a remote task, then fail it")
    terminal.say(f"Wrote the sample app to {folder}, with its bug on the branch main and the fix on the branch fix.")
    terminal.say(f"To prove it again: cd {shlex.quote(str(folder))} && proofkit run {SCENARIO}")
    # The commits are named because, in CI, the defaults are those of the job's own pull request.
    arguments = [
        f"--repo={folder}",
        "--base=main",
        "--head=fix",
        f"--out={folder / 'evidence'}",
        "--",
        str(folder / SCENARIO),
    ]
    with run.command.make_context("run", arguments, parent=context.parent) as proving:
        code: ExitCode | None = run.command.invoke(proving)
        return code
