"""proofkit init"""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import click
from attrs import evolve

from proofkit._builds.git import repository_root
from proofkit._cli import terminal
from proofkit._cli.gates import command_words
from proofkit._cli.progress import shown_progress
from proofkit._errors import UsageError
from proofkit._exits import ExitCode
from proofkit._report.phrases import counted
from proofkit._scenario.command import spelt, words
from proofkit._scenario.proof import inside_checkout
from proofkit._scenario.settings import OWN_FILE, Settings, read_settings
from proofkit._setup import files, node_project, suite
from proofkit._setup.app import App, find_app
from proofkit._setup.checkout import Checkout
from proofkit._setup.sample import SCENARIO
from proofkit._words import listed

_NOTHING_FOUND = (
    "Found neither a test suite nor a server among the committed files of {root}. Say how the tests run, as in "
    "`proofkit init --tests 'make test'`, or how the app starts: `proofkit init --command './serve --port {{port}}'`."
)


@click.command("init")
@click.argument("file", metavar="[FILE]", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--tests", metavar="COMMAND", help="Runs the tests. Default: a guess.")
@click.option(
    "--build", metavar="COMMAND", multiple=True, help="Installs what they need. Repeatable. Default: a guess."
)
@click.option("--copy", metavar="PATH", multiple=True, help="An untracked file that they need. Repeatable.")
@click.option("--command", "start", metavar="COMMAND", help="Starts the app on {port}. Default: a guess.")
@click.option("--workflow", is_flag=True, help=f"Also write {files.WORKFLOW}.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds proofkit's action.")
def command(
    file: Path | None,
    tests: str | None,
    build: tuple[str, ...],
    copy: tuple[str, ...],
    start: str | None,
    workflow: bool,
    action: str | None,
) -> ExitCode:
    """Work out how this project is built and tested, run its tests once, and save that in proofkit.toml.

    If the project is a server, also write a starter scenario, to FILE (default: proof.py). It overwrites nothing: run
    again, it checks the saved settings. It exits 4 if the tests cannot run.
    """
    root = repository_root(Path.cwd())
    scenario = (file or root / SCENARIO).absolute()
    if scenario.suffix != ".py" or not scenario.resolve().is_relative_to(root):
        raise UsageError(f"The scenario must be a .py file inside {root}.")
    action = files.checked_action(action or files.installed_action()) if workflow or action else None
    checkout, saved = Checkout.at(root), read_settings(root)
    given = Settings(
        tests=saved.tests if tests is None else command_words((tests,)),
        build=tuple(words("--build", each) for each in build) or saved.build,
        copy=tuple(map(inside_checkout, copy)) or saved.copy,
    )
    is_settled = given.tests and (given.build or tests is None)
    candidates = [given] if is_settled else _guesses(checkout, given)
    app = find_app(checkout, start, () if candidates else given.build)
    if not app and (file or not candidates):
        raise UsageError(_NOTHING_FOUND.format(root=root) if not candidates else "Say how the app starts: --command.")
    is_taken = os.path.lexists(scenario)
    if is_taken and not action and (file or start or not candidates):
        raise UsageError(f"{os.path.relpath(scenario)} exists, and init overwrites nothing. Name another file.")

    name = scenario.resolve().relative_to(root).as_posix()
    attempt = _try(checkout, candidates) if candidates else None
    if app:
        _write_starter(app, scenario)
    if attempt and not attempt.works:
        terminal.error(_failure(attempt, checkout))
        return ExitCode.INCONCLUSIVE
    settings = attempt.settings if attempt else Settings(scenario=None if is_taken else f"{name}::{files.STARTER}")
    _save(root, settings, saved)
    if action:
        _write_workflow(
            root, files.workflow(action, settings, app, name, node_project.wanted_version(checkout)), action
        )
    steps = ["proofkit sweep"] if settings != Settings() else []
    steps += [f"proofkit run {shlex.quote(os.path.relpath(scenario))}"] if app else []
    terminal.show(f"Next, on the branch with your change: {', or '.join(steps)}")
    return ExitCode.OK


def _guesses(checkout: Checkout, given: Settings) -> list[Settings]:
    """Whatever the user has said takes the place of that part of each guess."""
    guessed = suite.guesses(checkout) or ([given] if given.tests else [])
    parts = dict.fromkeys((given.tests or each.tests, given.build or each.build) for each in guessed)
    return [evolve(given, tests=tests, build=build) for tests, build in parts]


def _try(checkout: Checkout, candidates: Sequence[Settings]) -> suite.Attempt:
    def attempt(settings: Settings) -> suite.Attempt:
        opening = "Running the tests once" if settings is candidates[0] else "Something was missing. Trying again"
        terminal.show(
            f"{opening}, as this would:\n  proofkit sweep {_options(settings)}-- {spelt(settings.tests or ())}"
        )
        with shown_progress(each_cell=False) as show:
            return suite.run_once(checkout.root, settings, show)

    best = suite.best_attempt(candidates, attempt)
    if best.works:
        terminal.show(f"{counted(best.passed, 'test')} passed.")
    if best.works and best.failed:
        failed = f"A sweep will leave out the {counted(len(best.failed), 'test')} that failed"
        terminal.warn(f"{failed}: {listed(list(best.failed), 3)}.\n  {best.cause}")
    if best.works and (folders := suite.left_out(checkout, best)):
        terminal.warn(f"No test ran from {listed(folders)}. To sweep that too, change the setting `tests`.")
    return best


def _failure(attempt: suite.Attempt, checkout: Checkout) -> str:
    settings, cause = attempt.settings, attempt.cause
    stage = "The tests could not run" if attempt.built else "The project could not be built"
    told = attempt.problem.rpartition("\n")[2]
    lines = [cause, f"{stage}, so no settings were saved. {'' if told == cause else told}".strip()]
    lines += filter(None, [node_project.version_trouble(checkout)])
    lines += [f"    {line}" for line in attempt.output.splitlines()]
    if (checkout.root / ".env").is_file() and ".env" not in {*checkout.files, *settings.copy}:
        lines.append("The tests ran in a fresh checkout, without your .env. If they need it, add --copy .env.")
    again = f"proofkit init {_options(settings)}--tests {_quoted(spelt(settings.tests or ()))}"
    return "\n".join([*lines, f"Mend that and commit it, or correct these commands:\n  {again}"])


def _options(settings: Settings) -> str:
    builds = (f"--build {_quoted(spelt(each))} " for each in settings.build)
    return "".join([*builds, *(f"--copy {_quoted(each)} " for each in settings.copy)])


def _quoted(text: str) -> str:
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


def _save(root: Path, settings: Settings, saved: Settings) -> None:
    """A file of its own, so that nothing of the user's is ever rewritten."""
    if not saved.file:
        if settings != Settings():
            _write(root / OWN_FILE, files.settings(settings))
        return
    names = [name for name in ("tests", "build", "copy") if getattr(settings, name) != getattr(saved, name)]
    if settings.tests and names:
        lines = files.settings(Settings(**{name: getattr(settings, name) for name in names}), heading=False)
        terminal.warn(f"init overwrites nothing, so put this among the settings in {saved.file.name}:\n{lines}")
    else:
        terminal.show(f"Kept the settings in {os.path.relpath(saved.file)}")


def _write_starter(app: App, file: Path) -> None:
    terminal.show(f"Found the {app.kind}. It starts with: {spelt(app.command)}")
    _write(file, files.scenario(app))
    if not app.takes_port:
        terminal.warn("The app seems to have a fixed port. Pass it to run.server as port=, and set serial=True.")


def _write_workflow(root: Path, text: str, action: str) -> None:
    if _write(root / files.WORKFLOW, text) and action == files.UNKNOWN_ACTION:
        terminal.warn(f"In {files.WORKFLOW}, replace {action} with the GitHub repository and commit of your proofkit.")


def _write(path: Path, text: str) -> bool:
    """Returns whether the file is new."""
    if is_new := not os.path.lexists(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    terminal.show(f"{'Wrote' if is_new else 'Kept the existing'} {os.path.relpath(path)}")
    return is_new
