"""Enough of an Actions runner for action.yml: its shell steps really run, and artifacts are folders."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.ci.workflows import action
from tests.support.cli import ROOT


@dataclass
class Job:
    code: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)


@dataclass
class Runner:
    folder: Path
    context: dict  # by dotted name: github.token
    installs: bool = False  # else the action gets the proofkit that is under test
    python: Path = Path(sys.executable)
    server: str = "https://github.com"
    artifacts_work: bool = True

    @property
    def artifacts(self):
        return self.folder / "artifacts"

    def run(self, workspace, **inputs):
        composite, job = action(), Job()
        assert inputs.keys() <= composite["inputs"].keys()
        temp = Path(tempfile.mkdtemp(dir=self.folder))
        values = dict(self.context)
        for name, declared in composite["inputs"].items():
            values[f"inputs.{name}"] = _expanded(inputs.get(name, declared["default"]), values)
        for step in composite["runs"]["steps"]:
            if _holds(step.get("if", ""), values, failed=job.code != 0):
                settings = {k: _expanded(v, values) for k, v in (step.get("with") or step.get("env", {})).items()}
                outputs = self._step(step, settings, workspace, temp, job)
                values |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
        job.outputs = {name: _expanded(output["value"], values) for name, output in composite["outputs"].items()}
        return job

    def _step(self, step, settings, workspace, temp, job):
        match step.get("uses", "").partition("@")[0]:
            case "actions/setup-python":
                return {"python-path": self.python}
            case "actions/upload-artifact" | "actions/download-artifact" if not self.artifacts_work:
                job.code = 1
            case "actions/upload-artifact":
                assert not re.search(r'[\\/":<>|*?]', settings["name"])
                assert not [file for file in Path(settings["path"]).rglob("*") if re.search(r'[":<>|*?]', file.name)]
                shutil.copytree(settings["path"], self.artifacts / settings["name"])
            case "actions/download-artifact":
                found = list(self.artifacts.glob(settings["pattern"]))
                for artifact in found:
                    shutil.copytree(artifact, Path(settings["path"], artifact.name if len(found) > 1 else ""))
            case _ if step.get("id") == "install" and not self.installs:
                (temp / "bin").mkdir()
                for name in ("python", "proofkit"):
                    (temp / "bin" / name).symlink_to(Path(sys.executable).with_name(name))
                return {"home": str(temp)}
            case _:
                return _shell(step["run"], settings | {"GITHUB_SERVER_URL": self.server}, workspace, temp, job)
        return {}


def _shell(script, env, workspace, temp, job):
    output, summary = temp / "output", temp / "summary"
    for file in (output, summary):
        file.write_text("")
    env |= {"RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ROOT, "GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": summary}
    env["GITHUB_WORKSPACE"] = workspace
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
        cwd=workspace,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    job.code, job.log, job.summary = (
        done.returncode or job.code,
        job.log + done.stdout + done.stderr,
        job.summary + summary.read_text(),
    )
    return dict(line.split("=", 1) for line in output.read_text().splitlines())


def _expanded(value, values):
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: str(values.get(match[1], "")), text)


def _holds(condition, values, *, failed):
    """After a failure, only a step whose condition asks about the job's status runs."""
    terms = condition.removeprefix("${{ ").removesuffix(" }}").split(" && ")
    comparisons = [re.fullmatch(r"(\S+) ([=!])= '(.*)'", term) for term in terms if term not in ("", "!cancelled()")]
    return ("!cancelled()" in terms or not failed) and all(
        (values.get(name, "") == literal) == (operator == "=")
        for name, operator, literal in map(re.Match.groups, comparisons)
    )
