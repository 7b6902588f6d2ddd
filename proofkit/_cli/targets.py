"""proofkit targets"""

import contextlib
import io
import itertools
import json
from pathlib import Path
from typing import Any

import attrs
import click

from proofkit._builds.git import Git
from proofkit._builds.sides import resolve
from proofkit._cli import terminal
from proofkit._cli.options import side_options
from proofkit._errors import UsageError
from proofkit._faults.targets import BuildSteps, list_targets
from proofkit._scenario.command import spelt, words
from proofkit._scenario.select import declares_proof, select
from proofkit._scenario.settings import read_settings
from proofkit._setup.app import find_app
from proofkit._setup.checkout import Checkout

_HEADINGS = {
    "changed": "Changed by the diff:",
    "decorated": "Decorated with the changed code, going by name:",
    "called": "Called by the changed code, going by name:",
}


@click.command("targets")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--changed", is_flag=True, help="Only those that the diff touches or calls, and that both sides have.")
@side_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each function's file and line.")
def command(paths: tuple[Path, ...], changed: bool, repo: Path, as_json: bool, **sides: Any) -> None:
    """List the functions that a Fault can name, one a line, in the form that it takes.

    PATH is a file, a folder, or the name of a module or package. It reads the working tree, or with --changed the
    same base and head as `proofkit run`. The app is built only to see into a dependency: as the scenarios among the
    PATHs build it, or else those in the repository.
    """
    if not changed and (given := next((name for name, value in sides.items() if value), None)):
        raise UsageError(f"--{given.replace('_', '-')} says what --changed compares. Add --changed, or leave it out.")
    root = Path(Git(repo).ask("rev-parse", "--show-toplevel") or repo)
    wanted = [path for path in paths if not declares_proof(path)]
    scenarios = [path for path in paths if path not in wanted] or _scenarios_in(root)
    compared = resolve(repo, not_app=scenarios, **sides) if changed else None
    listing = list_targets(repo, wanted, changed=compared, builds=lambda: _builds(root, scenarios))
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


def _scenarios_in(root: Path) -> list[Path]:
    known = Git(root).ask("ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.py") or ""
    return [root / name for name in known.split("\0") if declares_proof(root / name)]


def _builds(root: Path, scenarios: list[Path]) -> list[BuildSteps]:
    """Those of the scenarios and the settings. With neither, the build that `proofkit init` would write."""
    # What a scenario prints as it loads may hold a secret.
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        steps = [(each.proof.build, each.proof.copy) for file in scenarios for each in select([str(file)])]
    if (settings := read_settings(root)).build:
        steps.append((settings.build, settings.copy))
    elif not scenarios and (root / ".git").exists():
        app = find_app(Checkout.at(root), "true")
        steps = [(tuple(words("a build command", each) for each in app.build), ())] if app else []
    for build, _ in dict.fromkeys(steps):
        if build:
            terminal.say(f"Looking for dependencies in the build made by: {'; '.join(map(spelt, build))}")
    return list(dict.fromkeys(steps))
