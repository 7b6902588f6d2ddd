"""proofkit targets"""

import itertools
import json
from pathlib import Path
from typing import Any

import attrs
import click

from proofkit._builds.sides import resolve
from proofkit._cli import terminal
from proofkit._cli.options import side_options
from proofkit._errors import UsageError
from proofkit._faults.targets import list_targets

_HEADINGS = {"changed": "Changed by the diff:", "called": "Called by the changed code, going by name:"}


@click.command("targets")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--changed", is_flag=True, help="Only those that the diff touches or calls, and that both sides have.")
@side_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each function's file and line.")
def command(paths: tuple[Path, ...], changed: bool, repo: Path, as_json: bool, **sides: Any) -> None:
    """List the functions that a Fault can name, one a line, in the form that it takes.

    It reads the working tree, or with --changed the same base and head as `proofkit run`. Nothing is built or run.
    """
    if not changed and (given := next((name for name, value in sides.items() if value), None)):
        raise UsageError(f"--{given.replace('_', '-')} says what --changed compares. Add --changed, or leave it out.")
    compared = resolve(repo, **sides) if changed else None
    listing = list_targets(repo, paths, changed=compared)
    for warning in (*(compared.warnings if compared else ()), *listing.warnings):
        terminal.warn(warning)
    if as_json:
        click.echo(json.dumps({"targets": [attrs.asdict(target) for target in listing.targets]}, indent=2))
        return
    for relation, targets in itertools.groupby(listing.targets, lambda target: target.relation):
        if relation:
            terminal.say(_HEADINGS[relation])
        terminal.show("\n".join(target.target for target in targets))
    if not listing.targets:
        terminal.say("The diff touches no function that both sides have." if changed else "No functions were found.")
