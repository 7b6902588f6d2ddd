"""proofkit clean"""

import click
from rich.filesize import decimal

from proofkit._builds.cache import prune
from proofkit._cli import terminal
from proofkit._exits import ExitCode
from proofkit._processes.scratch import reclaim_dead_runs
from proofkit._report.phrases import counted


@click.command("clean")
def command() -> ExitCode:
    """Stop and remove what dead runs left, and remove the builds that no run is using.

    Scratch that --keep-scratch kept goes too. Runs that are alive are left alone. It exits 1 if something could not be
    stopped or removed, or a deferred command failed.
    """
    reclaimed, pruned = reclaim_dead_runs(kept_too=True), prune()
    sizes = [run.freed for run in reclaimed if run.freed is not None]
    if stopped := sum(run.stopped for run in reclaimed):
        terminal.show(f"Stopped what dead runs left running: {stopped} {'process' if stopped == 1 else 'processes'}.")
    removed = f"{counted(len(sizes), 'scratch folder')} and {counted(pruned.builds, 'build')}"
    terminal.show(f"Removed {removed}. Freed {decimal(sum(sizes) + pruned.freed)}.")
    if pruned.in_use:
        terminal.show(f"Kept {counted(pruned.in_use, 'build')} in use.")
    problems = [problem for run in reclaimed for problem in (*run.failures, run.obstacle) if problem]
    for problem in problems:
        terminal.error(problem)
    return ExitCode.FAILED if problems else ExitCode.OK
