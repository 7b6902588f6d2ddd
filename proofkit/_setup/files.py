"""The text of the starter scenario and of the workflow."""

import importlib.metadata
import json
import re

import jinja2

from proofkit._errors import UsageError
from proofkit._setup.app import App

WORKFLOW = ".github/workflows/proofkit.yml"
UNKNOWN_ACTION = "OWNER/proofkit@REF"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("proofkit._setup"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)
# JSON's strings and lists are also those of Python and of YAML.
_TEMPLATES.filters["literal"] = lambda value: json.dumps(value, ensure_ascii=False)


def scenario(app: App) -> str:
    return _TEMPLATES.get_template("proof.py.jinja").render(app=app)


def workflow(app: App, scenario: str, action: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action, re.ASCII):
        raise UsageError("--action must be OWNER/REPOSITORY@REF, or ./PATH for a copy in this repository.")
    if "${{" in scenario or not scenario.isprintable():
        raise UsageError("A workflow cannot name that scenario file. Give it a plainer name.")
    tools = {command.split()[0] for command in app.build}
    return _TEMPLATES.get_template("workflow.yml.jinja").render(app=app, scenario=scenario, action=action, tools=tools)


def installed_action() -> str:
    """The action at the very commit of proofkit that is running, if that was installed from GitHub."""
    try:
        origin = json.loads(importlib.metadata.distribution("proofkit").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return UNKNOWN_ACTION
    found = re.search(r"[/@]github\.com/([\w.-]+/[\w.-]+?)(\.git)?/?$", origin.get("url", ""))
    return f"{found[1]}@{origin['vcs_info']['commit_id']}" if found and "vcs_info" in origin else UNKNOWN_ACTION
