"""Repeats, budgets, and the attempts that do not count."""

import itertools
import json
import re
from datetime import datetime

import pytest

from tests.support.cli import cells, codes, proofkit, prove
from tests.support.tiny import by_name, stored_cell, tiny_repo

NUMBERED = """
def on_head(run):
    return "range(5)" in (run.checkout / "logic.py").read_text()

def attempt(run, name):
    \"\"\"This side's attempts at the proof, from 1.\"\"\"
    with open(Path(__file__).parents[1] / f"{name}-{on_head(run)}", "ab", buffering=0) as count:
        count.write(b".")
        return count.tell()
"""


def attempts(evidence, proof, cause):
    stored = [json.loads(file.read_text()) for file in sorted(evidence.glob(f"{proof}/attempts/*/cell.json"))]
    return [attempt for attempt in stored if attempt["set_aside"]["cause"] == cause]


def test_auto_runs_three_and_two_more_only_if_they_disagree(tmp_path):
    scenario = """
@pk.proof(claim="unchanged")
def racy(run):
    run.check("steady", True)
    run.check("won the race", not (on_head(run) and 2 <= attempt(run, "racy") <= 3))

@pk.proof(claim="unchanged")
def steady(run):
    run.check("steady", True)
"""
    verdict = prove(tiny_repo(tmp_path, NUMBERED + scenario), "--repeat", "auto", expect=4)
    assert [len(proof["cells"]) for proof in verdict["proofs"]] == [10, 6]
    assert by_name(verdict) == {"racy": ("inconclusive", ["flaky", "head-fails"]), "steady": ("unchanged", [])}
    assert "pass in 3 of 5, other in 2 of 5; 'won the race' varied" in verdict["proofs"][0]["reasons"][0]["message"]
    assert "3 of 5" in (tmp_path / "evidence/report.md").read_text()


def test_lost_worker_does_not_count_but_exceptions_and_deaths_of_the_app_do(tmp_path):
    scenario = """
@pk.proof(claim="unchanged")
def loses_a_worker(run):
    if on_head(run) and attempt(run, "lost") == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    run.check("alive", True)

@pk.proof(claim="unchanged")
def raises_once(run):
    assert not on_head(run) or attempt(run, "raises") > 1
    run.check("alive", True)

@pk.proof(claim="unchanged")
def app_dies_and_then_the_worker(run):
    if on_head(run) and attempt(run, "dies") == 1:
        app = serve(run)
        app.get("/die")
        while app.running:
            pass
        os.kill(os.getpid(), signal.SIGKILL)
    run.check("alive", True)
"""
    assert by_name(prove(tiny_repo(tmp_path, NUMBERED + scenario), expect=4)) == {
        "app_dies_and_then_the_worker": ("inconclusive", ["cell-broken"]),
        "loses_a_worker": ("unchanged", []),
        "raises_once": ("inconclusive", ["cell-broken"]),
    }
    [lost] = attempts(tmp_path / "evidence", "*", "machinery")
    assert lost["id"] == "head-n0-r1"
    assert "worker was lost: it was ended by SIGKILL" in lost["set_aside"]["message"]


@pytest.mark.parametrize("program", ["PROOFKIT_BROWSER", "PLAYWRIGHT_NODEJS_PATH"])
def test_browser_or_driver_that_never_starts_is_tried_three_times_and_exits_1(tmp_path, program):
    repo = tiny_repo(tmp_path, "@pk.proof()\ndef looks(run):\n    run.page()")
    verdict = prove(repo, "--side", "head", env={program: "/bin/false"}, expect=1)
    assert codes(verdict) == ["cell-broken"]
    assert len(attempts(tmp_path / "evidence", "looks", "machinery")) == 2


def test_starved_pair_runs_again_alone_whatever_it_showed(tmp_path):
    scenario = """
import subprocess

@pk.proof(claim="unchanged")
def frozen(run):
    if not on_head(run) and attempt(run, "frozen") == 1:
        subprocess.run(["sh", "-c", f"kill -STOP {os.getpid()}; sleep 2; kill -CONT {os.getpid()}"])
    run.check("alive", True)

@pk.proof(claim="unchanged")
def waits(run):
    run.window(3)
    run.check("alive", True)
"""
    evidence = tmp_path / "evidence"
    prove(tiny_repo(tmp_path, NUMBERED + scenario), expect=0)
    base, head = attempts(evidence, "frozen", "starved")
    assert (base["id"], head["id"]) == ("base-n0-r1", "head-n0-r1")
    assert base["stall"] >= 1.5
    assert base["checks"][0]["ok"]
    assert not overlap(stored_cell(evidence, "frozen", "base-n0-r1"), stored_cell(evidence, "waits", "head-n0-r1"))
    assert re.search(r"2 attempts set aside", (evidence / "report.md").read_text())


def overlap(one, other):
    first, second = sorted((one, other), key=lambda cell: cell["started"])
    gap = datetime.fromisoformat(second["started"]) - datetime.fromisoformat(first["started"])
    return gap.total_seconds() < first["seconds"] - 0.002


def test_cells_overlap_by_default_and_not_with_one_job(tmp_path):
    scenario = """
@pk.proof(claim="unchanged")
def meets(run):
    attempt(run, "meets")
    other = Path(__file__).parents[1] / f"meets-{not on_head(run)}"
    run.check("met the other side", run.until(other.exists, timeout=60))
"""
    repo = tiny_repo(tmp_path, NUMBERED + scenario)
    prove(repo, expect=0)
    prove(repo, "--jobs", "1", "--repeat", "2", out=tmp_path / "in-turn", expect=0)
    stored = [json.loads(file.read_text()) for file in tmp_path.glob("in-turn/meets/cells/*/cell.json")]
    assert len(stored) == 4
    assert not any(overlap(*two) for two in itertools.combinations(stored, 2))


def test_budget_stops_before_a_trial_that_would_overrun_it(tmp_path):
    repo = tiny_repo(
        tmp_path, '@pk.proof(claim="unchanged")\ndef slow(run):\n    run.window(5); run.check("alive", True)'
    )
    verdict = prove(repo, "--repeat", "3", "--budget", "10", expect=4)
    assert codes(verdict)[0] == "budget-stop"
    assert set(cells(verdict)) <= {"base-n0-r1", "head-n0-r1"}
    assert json.loads(proofkit("report", tmp_path / "evidence", "--json", expect=4).stdout) == verdict
