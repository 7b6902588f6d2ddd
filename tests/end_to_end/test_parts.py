"""Sides and shards, run apart and merged."""

import json
import shlex

from tests.support.cli import cells, codes, proofkit, prove
from tests.support.tiny import RETRIES, by_name, stored_cell, tiny_repo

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


ASKS = """
        def work(pin):
            return "done"

        def attempt():
            %s
            return "done"

        def start():
            pass

        PAGE = ""
"""


def test_each_run_digests_arguments_under_its_own_key_so_only_one_run_can_compare_them(tmp_path):
    swallowed = "try: work(%r)\n            except RuntimeError: pass"
    base = {"logic.py": ASKS % "try: work('7391')\n            except RuntimeError: return 'failed'"}
    repo = tiny_repo(tmp_path, base=base, head={"logic.py": ASKS % (swallowed % "7391")})
    parts = [tmp_path / side for side in ("base", "head", "whole")]
    for part in parts:
        prove(repo, *["--side", part.name] * (part.name != "whole"), out=part, expect=0)

    def digest(part, cell):
        return stored_cell(tmp_path / part, "retries", cell)["faults"][0]["log"][0]["values"]["pin"]

    assert digest("whole", "base-n1-r1") == digest("whole", "head-n0-r1")
    assert len({digest("whole", "base-n1-r1"), digest("base", "base-n1-r1"), digest("head", "head-n1-r1")}) == 3
    apart = report(tmp_path / "apart", *parts[:2], expect=4)
    assert by_name(apart) == {"retries": ("inconclusive", ["cell-missing"])}
    assert "compared within one run" in apart["proofs"][0]["reasons"][0]["message"]
    assert report(tmp_path / "supplied", *parts, expect=0)["verdict"] == "proven"
