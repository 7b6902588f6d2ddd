"""Sides and shards, run apart and merged."""

import json
import shlex

from tests.support.cli import cells, codes, proofkit, prove
from tests.support.tiny import RETRIES, tiny_repo

TWO_COUNTS = RETRIES.replace("faults=[WORK]", "faults=[WORK], defects=[1, 3]")


def report(out, *folders, expect):
    return json.loads(proofkit("report", *folders, "--out", out, "--json", expect=expect).stdout)


def test_one_run_for_each_side_and_count_merges_into_the_same_verdict(tmp_path):
    repo, parts = tiny_repo(tmp_path, TWO_COUNTS), []
    for side in ("base", "head"):
        for count in ("1", "3"):
            parts.append(tmp_path / f"{side}{count}")
            assert prove(repo, "--side", side, "--defects", count, out=parts[-1], expect=0)["verdict"] is None
    merged = report(tmp_path / "merged", *parts, parts[0], expect=0)
    assert merged["verdict"] == "proven"
    # Each part ran its control, which is one more repeat. The part that was given twice counts once.
    assert sorted(cells(merged)) == [f"{s}-{n}" for s in ("base", "head") for n in ("n0-r1", "n0-r2", "n1-r1", "n3-r1")]

    (repo / "proof.py").write_text((repo / "proof.py").read_text() + "# edited\n")
    prove(repo, "--side", "head", "--defects", "1", out=tmp_path / "edited", expect=0)
    assert codes(report(tmp_path / "mixed", parts[0], tmp_path / "edited", expect=4)) == ["not-comparable"]


def test_report_prints_commands_that_supply_a_missing_shard(tmp_path):
    repo = tiny_repo(tmp_path, TWO_COUNTS)
    parts = [tmp_path / "shard"]
    done = proofkit("run", "proof.py", "--shard", "1/2", "--out", parts[0], cwd=repo, expect=0)
    assert "No verdict yet" in done.stdout

    incomplete = report(tmp_path / "incomplete", *parts, expect=4)
    assert codes(incomplete) == ["cell-missing"] * 2
    for reason in incomplete["proofs"][0]["reasons"]:
        parts.append(tmp_path / reason["cell"])
        command = shlex.split(reason["message"].partition("supply it with: proofkit ")[2])
        proofkit(*command, "--out", parts[-1], cwd=repo, expect=0)
    assert report(tmp_path / "supplied", *parts, expect=0)["verdict"] == "proven"

    prove(repo, "--shard", "2/2", out=tmp_path / "other", expect=0)
    prove(repo, "--shard", "9/9", out=tmp_path / "empty", expect=0)
    whole = report(tmp_path / "whole", parts[0], tmp_path / "other", tmp_path / "empty", expect=0)
    assert len(cells(whole)) == 6
