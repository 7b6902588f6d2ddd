"""proofkit init"""

import os
import shlex
from pathlib import Path

import click

from proofkit._builds.git import repository_root
from proofkit._cli import terminal
from proofkit._errors import UsageError
from proofkit._setup import files
from proofkit._setup.app import Checkout, find_app, find_suite
from proofkit._setup.sample import SCENARIO


@click.command("init")
@click.argument("file", metavar="[FILE]", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--command", "start", metavar="COMMAND", help="Starts the app on {port}. Default: a guess.")
@click.option("--workflow", is_flag=True, help=f"Also write {files.WORKFLOW}.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds proofkit's action.")
def command(file: Path | None, start: str | None, workflow: bool, action: str | None) -> None:
    """Write a starter scenario for the Python or Node app in this repository, to FILE (default: proof.py).

    It overwrites nothing.
    """
    root = repository_root(Path.cwd())
    file = (file or root / SCENARIO).absolute()
    if file.suffix != ".py" or not file.resolve().is_relative_to(root):
        raise UsageError(f"The scenario must be a .py file inside {root}.")
    checkout = Checkout.at(root)
    if suite := find_suite(checkout):
        terminal.show(
            "Found a test suite. To prove a fix with it, or to look for failures that the change handles, run:\n"
            f"  proofkit prove --fault FILE:FUNCTION {suite}\n  proofkit sweep {suite}"
        )
    app = find_app(checkout, start)
    texts = {file: files.scenario(app)}
    if workflow or action:
        action = action or files.installed_action()
        texts[root / files.WORKFLOW] = files.workflow(app, file.resolve().relative_to(root).as_posix(), action)
    new = {path: text for path, text in texts.items() if not os.path.lexists(path)}
    if not new:
        raise UsageError(f"{os.path.relpath(file)} exists, and init overwrites nothing. Name another file.")
    terminal.show(f"Found the {app.kind}. It starts with: {shlex.join(app.command)}")
    for path in texts:
        if path in new:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(new[path], encoding="utf-8")
        terminal.show(f"{'Wrote' if path in new else 'Kept the existing'} {os.path.relpath(path)}")
    if not app.takes_port:
        terminal.warn("The app seems to have a fixed port. Pass it to run.server as port=, and set serial=True.")
    if action == files.UNKNOWN_ACTION and root / files.WORKFLOW in new:
        terminal.warn(f"In {files.WORKFLOW}, replace {action} with the GitHub repository and commit of your proofkit.")
    terminal.show(f"Next, on the branch with your change: proofkit run {shlex.quote(os.path.relpath(file))}")
