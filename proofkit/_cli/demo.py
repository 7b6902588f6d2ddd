"""`proofkit demo`."""

import shlex
from pathlib import Path

import click

from proofkit._cli import terminal
from proofkit._cli.run import run_and_show
from proofkit._exits import ExitCode
from proofkit._setup.sample import SCENARIO, relay_sample, write_repository


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="proofkit-demo")
def command(folder: Path) -> ExitCode:
    """Write the sample app as a git repository in DIR (default: proofkit-demo), and prove its fix.

    DIR must be new or empty. The evidence goes to DIR/evidence.
    """
    write_repository(relay_sample(), folder, fix="Retry following a remote task, then fail it")
    terminal.say(f"Wrote the sample app to {folder}, with its bug on the branch main and the fix on the branch fix.")
    terminal.say(f"To prove it again: cd {shlex.quote(str(folder))} && proofkit run {SCENARIO}")
    # The commits are named because, in CI, the defaults are those of the job's own pull request.
    return run_and_show((str(folder / SCENARIO),), repo=folder, base="main", head="fix", out=folder / "evidence")
