"""`proofkit run`."""

import re
from collections.abc import Callable
from typing import Any

import click

from proofkit._cli.conclude import show_result
from proofkit._cli.options import json_option, out_option, rebuild_option, seconds, side_options
from proofkit._cli.progress import shown_progress
from proofkit._engine.api import Interrupted, invoke
from proofkit._engine.request import Invocation
from proofkit._engine.result import Result
from proofkit._engine.run import prove
from proofkit._evidence.plan import SIDES
from proofkit._exits import ExitCode


def _counts(text: str) -> tuple[int, ...]:
    words = text.replace(",", " ").split()
    if not words or not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise click.BadParameter(f"{text!r} is not a list of defect counts, such as 1,3.")
    return tuple(map(int, words))


def _repeat(text: str) -> int | str:
    if not re.fullmatch("0*[1-9][0-9]{0,8}|auto", word := text.strip().lower()):
        raise click.BadParameter(f"{text!r} is neither a number from 1 up nor auto.")
    return word if word == "auto" else int(word)


@click.command()
@click.argument("scenarios", metavar="PATH[::NAME]...", nargs=-1, required=True)
@side_options
@click.option(
    "--defects",
    metavar="1,3",
    type=_counts,
    help="Run these counts, not the declared ones. The control runs too.",
)
@click.option(
    "--guard", is_flag=True, help="Hold head to each proof that base already has, to see that it stays fixed."
)
@click.option("--side", type=click.Choice(SIDES), help="Run one side only, for `proofkit report` to merge.")
@click.option(
    "--repeat",
    metavar="N|auto",
    type=_repeat,
    default="1",
    help="Run each cell N times; all must agree. auto runs 3, and 5 if they disagree.",
)
@click.option("--budget", metavar="SECONDS", type=seconds, help="Start no trial that would end after this long.")
@click.option(
    "--jobs", metavar="N", type=click.IntRange(min=1), help="Cells at once. By default, free memory and load decide."
)
@click.option("--shard", metavar="K/N", help="Run the Kth of N parts, for `proofkit report` to merge.")
@click.option("--cluster", metavar="ADDRESS", help="Run the cells on the Dask scheduler at tcp://HOST:PORT.")
@out_option
@click.option("--browser", metavar="PATH", help="The Chromium to use.")
@click.option("--headed", is_flag=True, help="Show the browser's windows.")
@rebuild_option
@click.option("--keep-scratch", is_flag=True, help="Keep homes and raw logs, which hold secrets, for debugging.")
@json_option
def command(scenarios: tuple[str, ...], as_json: bool, **options: Any) -> ExitCode:
    """Run proofs at base and at head, then judge and report.

    PATH is a scenario file or a folder of them, and NAME one proof in it. Exit codes: 0 proven or unchanged, 1 proofkit
    failed, 2 bad usage or declaration, 3 refuted, 4 inconclusive, 130 interrupted.
    """
    return run_and_show(scenarios, as_json=as_json, **options)


def run_and_show(
    scenarios: tuple[str, ...],
    work: Callable[[Invocation], Result] = prove,
    *,
    as_json: bool = False,
    each_cell: bool = False,
    **options: Any,
) -> ExitCode:
    try:
        with shown_progress(each_cell=each_cell or work is prove) as show:
            result = invoke(work, {"path": scenarios, "on_progress": show, **options})
    except Interrupted as interrupted:
        result = interrupted.result
    return show_result(result, as_json=as_json)
