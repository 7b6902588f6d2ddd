"""`proofkit run`."""

import contextlib
from pathlib import Path
from typing import Any

import click

from proofkit._browser.find import find_browser
from proofkit._builds.git import repository_root
from proofkit._builds.sides import resolve
from proofkit._cli import terminal, values
from proofkit._cli.conclude import conclude
from proofkit._cli.exits import ExitCode
from proofkit._cli.options import json_option, out_option, rebuild_option, side_options
from proofkit._cli.progress import shown_progress
from proofkit._engine.attempts import own_failure
from proofkit._engine.prove import Ending, prove
from proofkit._engine.request import Request
from proofkit._errors import UsageError
from proofkit._evidence import store
from proofkit._evidence.plan import SIDES
from proofkit._scenario.select import Chosen, select

_SIDE_OPTIONS = ("head", "base", "against", "dirty", "head_dir", "base_dir")


@click.command()
@click.argument("scenarios", metavar="PATH[::NAME]...", nargs=-1, required=True)
@side_options
@click.option(
    "--defects",
    metavar="1,3",
    type=values.counts,
    help="Run these counts, not the declared ones. The control runs too.",
)
@click.option("--side", type=click.Choice(SIDES), help="Run one side only, for `proofkit report` to merge.")
@click.option(
    "--repeat",
    metavar="N|auto",
    type=values.repeat,
    default="1",
    help="Run each cell N times; all must agree. auto runs 3, and 5 if they disagree.",
)
@click.option("--budget", metavar="SECONDS", type=values.seconds, help="Start no trial that would end after this long.")
@click.option(
    "--jobs", metavar="N", type=click.IntRange(min=1), help="Cells at once. By default, free memory and load decide."
)
@click.option(
    "--shard", metavar="K/N", type=values.shard, help="Run the Kth of N parts, for `proofkit report` to merge."
)
@click.option("--cluster", metavar="ADDRESS", help="Run the cells on the Dask scheduler at tcp://HOST:PORT.")
@out_option
@click.option("--browser", metavar="PATH", help="The Chromium to use.")
@click.option("--headed", is_flag=True, help="Show the browser's windows.")
@rebuild_option
@click.option("--keep-scratch", is_flag=True, help="Keep homes and raw logs, which hold secrets, for debugging.")
@json_option
def command(
    scenarios: tuple[str, ...], repo: Path, out: Path | None, browser: str | None, as_json: bool, **options: Any
) -> ExitCode:
    """Run proofs at base and at head, then judge and report.

    PATH is a scenario file or a folder of them, and NAME one proof in it. Exit codes: 0 proven or unchanged, 1 proofkit
    failed, 2 bad usage or declaration, 3 refuted, 4 inconclusive, 130 interrupted.
    """
    store.require_empty(out)
    chosen = select(scenarios)
    sides = resolve(repo, **{name: options.pop(name) for name in _SIDE_OPTIONS}, not_app=_not_app(chosen, repo, out))
    for warning in sides.warnings:
        terminal.warn(warning)
    executable = find_browser(browser, headed=options["headed"]) if browser else None
    request = Request(chosen=tuple(chosen), sides=sides, browser=executable, cwd=Path.cwd(), **options)
    folder, ending = _prove(request, out)
    evidence, code = conclude(folder, as_json=as_json, partial=request.part is not None)
    if ending.kept_scratch:
        terminal.say(f"Scratch, with raw logs and secrets, is kept in {ending.kept_scratch} until `proofkit clean`.")
    for error in ending.errors:
        terminal.error(error)
    failed = any(own_failure(list(cell.breakages)) for proof in evidence.proofs for cell in proof.cells)
    return ExitCode.INTERRUPTED if ending.interrupted else ExitCode.FAILED if failed or ending.errors else code


def _not_app(chosen: list[Chosen], repo: Path, out: Path | None) -> list[Path]:
    """The files whose being uncommitted is no reason for a warning."""
    copied = [name for each in chosen for name in each.proof.copy]
    paths = [*(path for each in chosen for path in each.paths), *([out] if out else [])]
    with contextlib.suppress(UsageError):  # two supplied checkouts need no repository
        paths += [repository_root(repo) / name for name in copied]
    return paths


def _prove(request: Request, out: Path | None) -> tuple[Path, Ending]:
    existed = out is not None and out.exists()
    folder = store.new_folder(out, request.sides.root)
    try:
        with shown_progress() as progress:
            return folder, prove(request, folder, progress)
    except BaseException:
        if not existed:
            with contextlib.suppress(OSError):  # it stays if anything was written
                folder.rmdir()
        raise
