"""The pages whose examples run on the app of "Getting started"."""

import json
import re
import shlex

import pytest

from proofkit._evidence import codec
from proofkit._evidence.cell import Cell
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import Plan
from proofkit._evidence.sweep import Sweep
from proofkit._evidence.verdict import Verdict
from tests.support.cli import ROOT, proofkit, prove
from tests.support.docs import examples, price_app
from tests.support.tiny import by_name, tiny_repo


def run_lines(block, repo):
    return [proofkit(*shlex.split(line)[1:], cwd=repo, expect=0).stdout for line in block.splitlines()]


def words(text):
    return " ".join(re.sub(r"\b[0-9a-f]{7}\b|─+", "", text).split())


def test_getting_started_with_a_test_suite(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    _, sweep, named, _ = examples("getting-started.md", "sh")
    _, swept, proved = run_lines(sweep + named, price_app(tmp_path, ""))
    assert words(examples("getting-started.md", "text")[0]) in words(swept)
    assert "Proven: survives_read_price" in proved


def test_getting_started_with_a_scenario(tmp_path):
    install, *_, run = examples("getting-started.md", "sh")
    assert install == "pip install ./proofkit\nproofkit doctor --install\n"  # test_relay and test_command_line do these
    [printed] = run_lines(run, price_app(tmp_path, examples("getting-started.md", "python")[-1]))
    assert words(examples("getting-started.md", "text")[1]) in words(printed)


def test_readme(tmp_path):
    [scenario] = examples("../README.md", "python")
    assert prove(price_app(tmp_path, scenario), "--defects", "2", expect=0)["verdict"] == "proven"


def test_scenarios_and_secrets(tmp_path):
    repo = price_app(tmp_path, "\n".join([*examples("scenarios.md", "python"), *examples("secrets.md", "python")]))
    verdict = prove(repo, expect=0)
    assert [ruling for ruling, _ in by_name(verdict).values()] == ["proven", "proven", "unchanged", "unchanged"]
    assert f"`{verdict['proofs'][-1]['cells'][0]['notes']['curl']}`" in (ROOT / "docs/secrets.md").read_text()


def test_repeats_and_shards(tmp_path):
    """The cluster's example is in test_cluster."""
    repo = tiny_repo(tmp_path, '@pk.proof(claim="unchanged")\ndef steady(run):\n    run.check("alive", True)')
    repeats, shards, _ = examples("repeats.md", "sh")
    assert "pass 3 of 3" in run_lines(repeats, repo)[0]
    assert "Unchanged: steady" in run_lines(shards, repo)[-1]


def test_verdict_in_the_docs_has_exactly_the_stored_members():
    [example] = map(json.loads, examples("evidence.md", "json"))
    assert {"schema": 1, **codec.to_json(codec.from_json(example, Verdict))} == example


@pytest.mark.parametrize(
    ("record", "heading"),
    [(Plan, "## plan.json"), (Cell, "## cell.json"), (Sweep, "## sweep.json"), (GateResult, "## A gate's file")],
)
def test_every_stored_member_is_described(record, heading):
    section = (ROOT / "docs/evidence.md").read_text().partition(heading)[2].partition("\n## ")[0]
    described = {name for row in re.findall(r"(?m)^\| (`.*?) \|", section) for name in re.findall(r"\w+", row)}
    assert described == set(record.__annotations__)
