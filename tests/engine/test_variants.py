"""One build and one schedule for many different faults."""

import json

import proofkit as pk
from proofkit._engine.api import invoke
from proofkit._engine.pairs import Variant
from proofkit._engine.run import prove
from proofkit.effects import Return
from tests.support.cli import proofkit
from tests.support.tiny import tiny_repo

VARIANTS = [
    Variant("twice", (pk.Fault("logic:work", times=2),)),
    Variant("lies", (pk.Fault("logic:work", Return("failed")),)),
]


def prove_variants(repo, out, **options):
    return invoke(
        lambda invocation: prove(invocation, VARIANTS), {"path": repo / "proof.py", "repo": repo, "out": out, **options}
    )


def test_variants_share_the_controls_and_their_shards_merge(tmp_path):
    repo, parts = tiny_repo(tmp_path), [tmp_path / "1", tmp_path / "2"]
    for number, part in enumerate(parts, 1):
        prove_variants(repo, part, shard=f"{number}/2")
    [half] = json.loads(proofkit("report", parts[0], "--out", tmp_path / "half", "--json", expect=4).stdout)["proofs"]
    assert "head-lies-n1-r1" in [reason["cell"] for reason in half["reasons"] if reason["code"] == "cell-missing"]

    [whole] = json.loads(proofkit("report", *parts, "--out", tmp_path / "all", "--json", expect=3).stdout)["proofs"]
    assert {cell["id"]: (cell["outcome"], cell["fired"]) for cell in whole["cells"]} == {
        "base-n0-r1": ("pass", 0),
        "head-n0-r1": ("pass", 0),
        "base-n1-r1": ("bug", 1),
        "head-n1-r1": ("pass", 1),
        "base-twice-n1-r1": ("bug", 1),
        "head-twice-n1-r1": ("pass", 2),
        "base-lies-n1-r1": ("bug", 1),
        "head-lies-n1-r1": ("bug", 1),
    }
    assert [(reason["code"], reason["cell"]) for reason in whole["reasons"]] == [("head-fails", "head-lies-n1-r1")]
    assert json.loads((tmp_path / "all/retries/plan.json").read_text())["schema"] == 3
    proofkit("verify", tmp_path / "all", expect=0)
