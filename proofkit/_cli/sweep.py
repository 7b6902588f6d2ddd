"""`proofkit sweep`."""

import functools
import os
from pathlib import Path
from typing import Any

import click

from proofkit._cli import run
from proofkit._cli.gates import command_words
from proofkit._cli.settings import or_from_settings, settings_of
from proofkit._errors import UsageError
from proofkit._evidence.folder import SWEEP
from proofkit._exits import ExitCode
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.proof import proof
from proofkit._sweep.run import SweepOptions, sweep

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
@click.argument("given", metavar="[PATH[::NAME] | -- COMMAND...]", nargs=-1)
@click.option("--build", metavar="COMMAND", multiple=True, help="With COMMAND: run this once in each checkout first.")
@click.option("--copy", metavar="PATH", multiple=True, help="With COMMAND: an untracked file that both checkouts need.")
@click.option("--head-only", is_flag=True, help="Sweep head alone, for weaknesses.")
@click.option(
    "--include", metavar="PATH|HOST", multiple=True, help="Also fail this, though it is outside the cell. Repeatable."
)
@click.option("--resume", is_flag=True, help="Go on from the cells that the folder in --out holds.")
def command(
    given: tuple[str, ...],
    build: tuple[str, ...],
    copy: tuple[str, ...],
    head_only: bool,
    include: tuple[str, ...],
    resume: bool,
    **options: Any,
) -> ExitCode:
    """Find what a change fixes and breaks under failure, with no fault named.

    PATH holds a happy path: a proof without faults. Or COMMAND starts a test suite, as for `proofkit prove`. With
    neither, the project's settings say which. The sweep makes the app's files, connections and child processes fail on
    both commits. It exits 3 for a regression, 4 if it could not look at everything that it had to, and otherwise 0.
    """
    if head_only:
        if options["base"] or options["against"] or options["base_dir"]:
            raise UsageError("--head-only compares with no base. Leave out --base, --against and --base-dir.")
        options |= {"base_dir": options["head_dir"]} if options["head_dir"] else {"base": options["head"] or "HEAD"}
    if resume and not options["out"] and (folders := [each for each in given if Path(each, SWEEP).is_dir()]):
        options["out"], given = Path(folders[0]), tuple(each for each in given if each != folders[0])
    settings = settings_of(options["repo"])
    root = settings.file.parent if settings.file else Path()
    included = (*include, *(str(root / os.path.expanduser(each)) if "/" in each else each for each in settings.include))
    asked = SweepOptions(head_only=head_only, resume=resume, include=included, accepted=settings.accepted)
    work = functools.partial(sweep, asked=asked)
    if not given and settings.scenario:
        given = (str(root / settings.scenario),)
    if given and (_is_scenario(given) or not click.get_current_context().meta["after dashes"]):
        if given[1:] or build or copy:
            raise UsageError("Name one scenario, which has its own build and copy; or put a test command after --.")
        return run.run_and_show(given, work, **options)
    tests, builds, copies = or_from_settings(options["repo"], given, build, copy)
    proof(build=builds, copy=copies)  # so that a mistake is not reported at a line of a file that the user never wrote
    with owned_scratch() as scratch:
        text = _SUITE.format(build=list(builds), copy=list(copies), command=list(command_words(tests)))
        (scratch / "suite.py").write_text(text, encoding="utf-8")
        return run.run_and_show((str(scratch / "suite.py"),), work, **options)


def _is_scenario(given: tuple[str, ...]) -> bool:
    path = Path(given[0].partition("::")[0])
    return not given[1:] and (path.is_dir() or (path.suffix == ".py" and path.exists()))
