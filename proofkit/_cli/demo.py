"""`proofkit demo`."""

import functools
import shlex
from pathlib import Path

import click

from proofkit._cli import terminal
from proofkit._cli.run import run_and_show
from proofkit._engine.run import prove
from proofkit._exits import ExitCode
from proofkit._setup.sample import SCENARIO, find_sample, write_repository
from proofkit._sweep.run import SweepOptions, sweep


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="proofkit-demo")
@click.option("--sweep", "sweeps", is_flag=True, help="Sweep a small shop, with no fault named, in place of the proof.")
def command(folder: Path, sweeps: bool) -> ExitCode:
    """Write the sample app as a git repository in DIR (default: proofkit-demo), and prove its fix.

    DIR must be new or empty. The evidence goes to DIR/evidence. The shop has a regression, so --sweep exits 3.
    """
    sample, change = ("shop", "Handle errors") if sweeps else ("relay", "Retry following a remote task, then fail it")
    write_repository(find_sample(sample), folder, fix=change)
    terminal.say(f"Wrote the sample app to {folder}, with base on the branch main and the change on the branch fix.")
    again = f"proofkit {'sweep' if sweeps else 'run'} {SCENARIO}"
    terminal.say(f"To run it again: cd {shlex.quote(str(folder))} && {again}")
    work = functools.partial(sweep, asked=SweepOptions()) if sweeps else prove
    # The commits are named because, in CI, the defaults are those of the job's own pull request.
    return run_and_show((str(folder / SCENARIO),), work, repo=folder, base="main", head="fix", out=folder / "evidence")
