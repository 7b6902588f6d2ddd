"""released/ holds a sweep as release 0.2.0 stored it. Never edit it."""

import json
import shutil
from pathlib import Path

from tests.support.cli import proofkit, prove
from tests.sweep.released_app import repository

RELEASED = Path(__file__).with_name("released")
STORED = json.loads((RELEASED / "verdict.json").read_text())


def test_it_verifies_and_is_reported_with_all_its_members(tmp_path):
    proofkit("verify", RELEASED, expect=0)
    copy = shutil.copytree(RELEASED, tmp_path / "copy")
    again = json.loads(proofkit("report", copy, "--json", expect=3).stdout)
    assert all(old.items() <= new.items() for old, new in zip(STORED["findings"], again["findings"], strict=True))
    assert [proof["verdict"] for proof in again["proofs"]] == [proof["verdict"] for proof in STORED["proofs"]]
    assert (copy / "sweep-results/sweep.json").read_bytes() == (RELEASED / "sweep-results/sweep.json").read_bytes()
    proofkit("verify", copy, expect=0)


def test_its_finding_files_still_get_their_verdicts(tmp_path):
    first, *others = (RELEASED / finding["proof"] for finding in STORED["findings"])
    again = prove(repository(tmp_path), *others, scenario=first, expect=3)
    assert {proof["name"]: proof["verdict"] for proof in again["proofs"]} == {
        "fix_motto": "proven",
        "regression_order": "refuted",
        "weakness_save": "refuted",
    }
