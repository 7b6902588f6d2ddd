"""proofkit gates"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from proofkit._builds.sides import resolve
from proofkit._cli import terminal
from proofkit._cli.conclude import show_result
from proofkit._cli.options import json_option, out_option, rebuild_option, side_options
from proofkit._cli.progress import shown_progress
from proofkit._cli.settings import or_from_settings
from proofkit._engine.background import FrontEnd
from proofkit._engine.result import conclude
from proofkit._errors import UsageError
from proofkit._evidence import store
from proofkit._evidence.gates import GateResult
from proofkit._exits import ExitCode
from proofkit._gates import GateRequest, NotCompared, gate
from proofkit._report.content.gates import FAILURES, new_test_status
from proofkit._scenario import require
from proofkit._scenario.command import words
from proofkit._scenario.proof import inside_checkout

_NEW_TESTS = "--new-tests"


class _Gates(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Let --new-tests take every path up to the next option, as a shell's glob gives them."""
        end = args.index("--") if "--" in args else 0
        spelt: list[str] = []
        for word in args[:end]:
            follows_a_path = spelt[-2:-1] == [_NEW_TESTS] and not word.startswith("-")
            spelt += [_NEW_TESTS, word] if follows_a_path else [word]
        return super().parse_args(ctx, [*spelt, *args[end:]])


@click.command("gates", cls=_Gates, options_metavar="[OPTIONS] --")
@click.argument("command", nargs=-1)
@side_options
@click.option("--build", metavar="COMMAND", multiple=True, help="Run this once in each checkout first. Repeatable.")
@click.option("--copy", metavar="PATH", multiple=True, help="An untracked file that both checkouts need. Repeatable.")
@click.option(
    _NEW_TESTS,
    metavar="PATH...",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Also run head's versions of these files on base.",
)
@click.option("--timeout", metavar="SECONDS", type=float, default=3600, help="For each run of COMMAND. Default: 3600.")
@rebuild_option
@out_option
@json_option
def command(
    command: tuple[str, ...],
    build: tuple[str, ...],
    copy: tuple[str, ...],
    new_tests: tuple[Path, ...],
    timeout: float,
    rebuild: bool,
    out: Path | None,
    as_json: bool,
    **sides_options: Any,
) -> ExitCode:
    """Run a test or lint command on base and on head, and compare their failures.

    Put {junit} where COMMAND takes the path for its JUnit XML, and failures are compared test by test; otherwise its
    exit status and output are. It exits 3 for a new or changed failure, 4 if the command did not test head,
    and otherwise 0, also for a failure that base has too.

    \b
    proofkit gates -- {python} -m pytest --junitxml={junit}
    """
    command, build, copy = or_from_settings(sides_options["repo"], command, build, copy)
    request = GateRequest(
        command=command_words(command),
        build=[words("--build", each) for each in build],
        copy=[inside_checkout(path) for path in copy],
        new_tests=new_tests,
        rebuild=rebuild,
        timeout=require.seconds("--timeout", timeout, zero=False),
    )
    store.require_empty(out)
    not_app = [*(sides_options["repo"] / name for name in request.copy), *([out] if out else [])]
    sides = resolve(**sides_options, not_app=not_app)
    try:
        with shown_progress(each_cell=False) as show:
            compared = gate(sides, request, FrontEnd(show))
    except NotCompared as reason:
        terminal.error(str(reason))
        return ExitCode.INCONCLUSIVE

    folder = store.new_folder(out, sides.root)
    store.write_gate(folder, compared)
    for warning in compared.warnings:
        terminal.warn(warning)
    for line in _findings(compared):
        (terminal.say if as_json else terminal.show)(line)
    return show_result(conclude(folder), as_json=as_json)


def command_words(given: tuple[str, ...]) -> tuple[str, ...]:
    """What follows `--`, which may also be one quoted string."""
    command = words("COMMAND", given[0] if len(given) == 1 and " " in given[0] else given)
    if not command[0]:
        raise UsageError("COMMAND is empty. Name the command after --.")
    return command


def _findings(compared: GateResult) -> Iterator[str]:
    for failure in sorted(compared.failures, key=lambda failure: list(FAILURES).index(failure.status)):
        yield f"{FAILURES[failure.status][0]}: {failure.test}"
        if failure.status == "changed":
            yield f"    base: {failure.base}\n    head: {failure.head}"
        elif failure.head:
            yield f"    {failure.head}"
    yield from (f"not tested: {reason}" for reason in compared.untested)
    if compared.new_tests:
        yield "Head's tests, run on base:"
    for test in compared.new_tests:
        yield f"  {new_test_status(compared, test).text}: {test.test}" + (
            f"\n      {test.detail}" if test.detail else ""
        )
