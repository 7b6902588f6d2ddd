"""The shop sample: its change retries the price, narrows the stock's fallback and swallows a failed save."""

import json
import shlex

import pytest

from tests.support.cli import proofkit, prove
from tests.support.docs import examples
from tests.support.repos import commit, git
from tests.support.scenarios import SCENARIOS, sample_repo


def kinds(verdict):
    return [(finding["kind"], finding["target"].removeprefix("shop.py:")) for finding in verdict["findings"]]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    repo = sample_repo("shop", tmp_path_factory.mktemp("shop") / "shop")
    done = proofkit(*shlex.split(examples("sweep.md", "sh")[0])[1:], "--json", cwd=repo, expect=3)
    return repo, json.loads(done.stdout)


def test_what_was_planted_is_found_and_nothing_else(swept):
    repo, verdict = swept
    assert examples("sweep.md", "python") == [(SCENARIOS / "shop/proof.py").read_text()]
    assert sorted(kinds(verdict)) == [
        ("fix", "read_price"),
        ("regression", "read_stock"),
        ("regression", "save_order"),
        ("weakness", "store_settings"),
    ]
    symptoms = {finding["name"]: finding["symptom"] for finding in verdict["findings"]}
    assert symptoms["weakness_store_settings"] == "GET /settings hangs"
    assert "the write is lost" in symptoms["regression_save_order"]
    assert examples("sweep.md", "text")[0] in (repo / "evidence/sweep-results/fix_read_price.py").read_text()
    proofkit("verify", repo / "evidence", expect=0)


def test_each_finding_is_a_proof_that_runs_again(swept, tmp_path):
    repo, verdict = swept
    first, *others = (repo / "evidence" / finding["proof"] for finding in verdict["findings"])
    again = prove(repo, *others, scenario=first, out=tmp_path / "again", expect=3)
    assert {proof["name"]: proof["verdict"] for proof in again["proofs"]} == {
        finding["name"]: "proven" if finding["kind"] == "fix" else "refuted" for finding in verdict["findings"]
    }


def test_renaming_and_moving_finds_only_the_old_weakness_and_shards_merge(tmp_path):
    repo = sample_repo("shop", tmp_path / "shop")
    renamed = git(repo, "show", "main:shop.py").replace("read_stock", "stock_level").replace("count_orders", "orders")
    commit(repo, {"shop.py": f"# Moved.\n\n{renamed}\n"})
    for number in "12":
        proofkit("sweep", "proof.py", "--shard", f"{number}/2", "--out", tmp_path / number, cwd=repo, expect=0)
    merged = proofkit("report", tmp_path / "1", tmp_path / "2", "--out", tmp_path / "all", "--json", expect=0)
    assert kinds(json.loads(merged.stdout)) == [("weakness", "store_settings")]
    record = json.loads((tmp_path / "all/sweep-results/sweep.json").read_text())
    assert record["unverified"] == []
    assert {tried["base"] for place in record["places"] for tried in place["tried"]} == {
        "withstood",
        "failed",
        "trouble",
    }
