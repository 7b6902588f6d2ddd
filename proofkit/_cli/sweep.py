"""`proofkit sweep`."""

import functools
from pathlib import Path
from typing import Any

import click

from proofkit._cli import run
from proofkit._cli.gates import command_words
from proofkit._cli.settings import or_from_settings, settings_of
from proofkit._errors import UsageError
from proofkit._exits import ExitCode
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.proof import proof
from proofkit._sweep.run import sweep

_OF_RUN = [each for each in run.command.params if each.name not in ("scenarios", "defects", "guard", "side")]
_SUITE = '''import proofkit as pk


@pk.proof(claim="unchanged", build={build!r}, copy={copy!r}, timeout=3600)
def suite(run: pk.Run) -> None:
    """The tests pass."""
    run.tests({command!r})
'''


class _Sweep(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["after dashes"] = "--" in args
        return super().parse_args(ctx, args)


@click.command("sweep", cls=_Sweep, params=list(_OF_RUN))
@click.argument("given", metavar="PATH[::NAME] | -- COMMAND...", nargs=-1)
@click.option("--build", metavar="COMMAND", multiple=True, help="With COMMAND: run this once in each checkout first.")
@click.option("--copy", metavar="PATH", multiple=True, help="With COMMAND: an untracked file that both checkouts need.")
@click.option("--head-only", is_flag=True, help="Sweep head alone, for weaknesses.")
def command(
    given: tuple[str, ...], build: tuple[str, ...], copy: tuple[str, ...], head_only: bool, **options: Any
) -> ExitCode:
    """Find what a change fixes and breaks under failure, with no fault named.

    PATH holds a happy path: a proof without faults. Or COMMAND starts a test suite, as for `proofkit prove`. The sweep
    makes the app's network calls, databases, files and child processes fail, and confirms each finding with a proof. It
    exits 3 for a regression, 4 if the happy path itself fails, and otherwise 0.
    """
    if head_only:
        if options["base"] or options["against"] or options["base_dir"]:
            raise UsageError("--head-only compares with no base. Leave out --base, --against and --base-dir.")
        options |= {"base_dir": options["head_dir"]} if options["head_dir"] else {"base": options["head"] or "HEAD"}
    work = functools.partial(sweep, head_only=head_only)
    if not given and (settings := settings_of(options["repo"])).file and settings.scenario:
        return run.run_and_show((str(settings.file.parent / settings.scenario),), work, **options)
    path = Path(given[0].partition("::")[0]) if given else None
    is_scenario = path and not given[1:] and (path.is_dir() or (path.suffix == ".py" and path.exists()))
    if is_scenario or (given and not click.get_current_context().meta["after dashes"]):
        if given[1:] or build or copy:
            raise UsageError("Name one scenario, which has its own build and copy; or put a test command after --.")
        return run.run_and_show(given, work, **options)
    given, build, copy = or_from_settings(options["repo"], given, build, copy)
    argv = command_words(given)
    proof(build=build, copy=copy)  # so that a mistake is not reported at a line of a file that the user never wrote
    with owned_scratch() as scratch:
        text = _SUITE.format(build=list(build), copy=list(copy), command=list(argv))
        (scratch / "suite.py").write_text(text, encoding="utf-8")
        return run.run_and_show((str(scratch / "suite.py"),), work, **options)
