"""`proofkit sweep`."""

import functools
from typing import Any

import click

from proofkit._cli import run
from proofkit._errors import UsageError
from proofkit._exits import ExitCode
from proofkit._sweep.run import sweep

_OF_RUN = [each for each in run.command.params if each.name not in ("scenarios", "defects", "guard", "side")]


@click.command("sweep", params=list(_OF_RUN))
@click.argument("scenario", metavar="PATH[::NAME]")
@click.option("--head-only", is_flag=True, help="Sweep head alone, for weaknesses.")
def command(scenario: str, head_only: bool, **options: Any) -> ExitCode:
    """Find what a change fixes and breaks under failure, with no fault named.

    PATH holds a happy path: a proof without faults. The sweep makes the app's network calls, databases, files and
    child processes fail, and confirms each finding with a proof. It exits 3 for a regression, 4 if the happy path
    itself fails, and otherwise 0.
    """
    if head_only:
        if options["base"] or options["against"] or options["base_dir"]:
            raise UsageError("--head-only compares with no base. Leave out --base, --against and --base-dir.")
        options |= {"base_dir": options["head_dir"]} if options["head_dir"] else {"base": options["head"] or "HEAD"}
    return run.run_and_show((scenario,), functools.partial(sweep, head_only=head_only), **options)
