"""The text of the files that `init` writes."""

import importlib.metadata
import json
import re

import jinja2

from proofkit._errors import UsageError
from proofkit._scenario.command import spelt
from proofkit._scenario.settings import Settings
from proofkit._setup.app import App
from proofkit._setup.python_project import INSTALLER

WORKFLOW = ".github/workflows/proofkit.yml"
STARTER = "still_serves"  # the starter scenario's happy path
UNKNOWN_ACTION = "OWNER/proofkit@REF"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("proofkit._setup"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)
# JSON's strings and lists are also those of Python, TOML and YAML.
_TEMPLATES.filters["literal"] = lambda value: json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
_TEMPLATES.filters["spelt"] = spelt


def scenario(app: App) -> str:
    return _TEMPLATES.get_template("proof.py.jinja").render(app=app)


def settings(given: Settings, *, heading: bool = True) -> str:
    return _TEMPLATES.get_template("proofkit.toml.jinja").render(settings=given, heading=heading)


def suite(given: Settings) -> str:
    """A scenario that runs the tests."""
    return _TEMPLATES.get_template("suite.py.jinja").render(settings=given)


def workflow(action: str, given: Settings, app: App | None, scenario: str, node: tuple[int, str] | None = None) -> str:
    """With a job that runs the app's scenario, if there is an app, and one that sweeps, if there are tests."""
    if "${{" in scenario or not scenario.isprintable():
        raise UsageError("A workflow cannot name that scenario file. Give it a plainer name.")
    commands = [*given.build, given.tests or (), *((*map(str.split, app.build), app.command) if app else ())]
    tools = {word for command in commands for word in command}
    tools -= {"uv", "poetry", "pipenv"} if any(INSTALLER in word for word in tools) else set()
    return _TEMPLATES.get_template("workflow.yml.jinja").render(
        scenario=app and scenario,
        sweeps=bool(given.tests),
        action=action,
        tools=tools,
        node=node[0] if node and node[1] != "package.json" else 24,
    )


def checked_action(action: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action, re.ASCII):
        raise UsageError("--action must be OWNER/REPOSITORY@REF, or ./PATH for a copy in this repository.")
    return action


def installed_action() -> str:
    """The action at the very commit of proofkit that is running, if that was installed from GitHub."""
    try:
        origin = json.loads(importlib.metadata.distribution("proofkit").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return UNKNOWN_ACTION
    found = re.search(r"[/@]github\.com/([\w.-]+/[\w.-]+?)(\.git)?/?$", origin.get("url", ""))
    return f"{found[1]}@{origin['vcs_info']['commit_id']}" if found and "vcs_info" in origin else UNKNOWN_ACTION
