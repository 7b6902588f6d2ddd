"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

F = TypeVar("F", bound=Callable[..., object])

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_SIDES = (
    click.option("--repo", metavar="DIR", type=_FOLDER, default=".", help="The repository, or a folder in it."),
    click.option("--head", metavar="REF", help="The commit with the change. Default: HEAD."),
    click.option("--base", metavar="REF", help="The commit without it. Default: the merge-base."),
    click.option("--against", metavar="BRANCH", help="Take the merge-base with this branch, not the default branch."),
    click.option("--dirty", is_flag=True, help="Take the working tree as head, uncommitted and untracked files too."),
    click.option("--head-dir", metavar="DIR", type=_FOLDER, help="A checkout of head that you have built."),
    click.option("--base-dir", metavar="DIR", type=_FOLDER, help="A checkout of base that you have built."),
)

out_option = click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The evidence folder, absent or empty. Default: a new one under .proofkit/.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print verdict.json alone on standard output.")
rebuild_option = click.option("--rebuild", is_flag=True, help="Build again, even if the cache holds a build.")


def seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{0,15}\.?[0-9]{1,15}", text.strip()) or not float(text):
        raise click.BadParameter(f"{text!r} is not a number of seconds above 0, such as 600.")
    return float(text)


def side_options(command: F) -> F:
    """The arguments of `sides.resolve`, under the same names."""
    for option in reversed(_SIDES):
        command = option(command)
    return command
