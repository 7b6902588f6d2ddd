import re

import pytest
import yaml

from tests.ci.workflows import action, lint
from tests.support.cli import ROOT
from tests.support.docs import examples


def as_workflow(composite):
    """actionlint reads no steps of a composite action, so they are given to it as those of a reusable workflow."""
    inputs = {name: {"type": "string"} for name in composite["inputs"]}
    outputs = {name: output["value"] for name, output in composite["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": composite["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})


def test_the_actions_steps_pass_actionlint_and_shellcheck(tmp_path):
    assert lint(as_workflow(action()), tmp_path) == ""


@pytest.mark.parametrize("workflow", examples("ci.md", "yaml"), ids=["one job", "shards", "Enterprise Server"])
def test_the_documented_workflows_pass_actionlint(tmp_path, workflow):
    assert lint(workflow, tmp_path) == ""


def test_the_linting_sees_a_wrong_input_and_an_unquoted_variable(tmp_path):
    assert "scenarioz" in lint(examples("ci.md", "yaml")[0].replace("scenarios:", "scenarioz:"), tmp_path / "a")
    composite = action()
    composite["runs"]["steps"][-1]["run"] = "exit $CODE"
    assert "SC2086" in lint(as_workflow(composite), tmp_path / "b")


def test_no_expression_is_spliced_into_shell_text():
    scripts = [step["run"] for step in action()["runs"]["steps"] if "run" in step]

    assert scripts
    assert not [script for script in scripts if "${{" in script]


def test_only_the_publishing_step_has_the_token():
    assert [step["name"] for step in action()["runs"]["steps"] if "token" in str(step).lower()] == ["Publish"]


def test_the_docs_list_every_input():
    assert re.findall(r"(?m)^\| `([a-z-]+)` \|", (ROOT / "docs/ci.md").read_text()) == list(action()["inputs"])
