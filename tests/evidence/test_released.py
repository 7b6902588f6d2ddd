"""released/ holds real folders as 3ef90f9 stored them, in schema 1. Never edit them."""

import json
import shutil
from pathlib import Path

import pytest

from proofkit import ReasonCode
from proofkit._evidence import codec, store
from proofkit._report.verify import verify
from tests.support.cli import codes, proofkit

RELEASED = Path(__file__).with_name("released")
EXIT_CODES = {"media-and-gate": 0, "repeats": 0, "refuted": 3, "broken": 4}


def is_kept(stored, read):
    """A later release may add members, but may lose or change none."""
    if isinstance(stored, dict):
        return all(key in read and is_kept(member, read[key]) for key, member in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(is_kept, stored, read))
    return stored == read


def as_released(record):
    """Spelt as it was when frames and processes were text."""
    data = codec.to_json(record)
    for tally, spelt in zip(getattr(record, "faults", ()), data.get("faults", ()), strict=True):
        for call, members in zip(tally.log, spelt["log"], strict=True):
            members["process"] = f"{call.program}, pid {call.pid}" if call.program else ""
            members["frames"] = list(map(str, call.frames))
    return data


def edited(tmp_path, name, change):
    copy = shutil.copytree(RELEASED / name, tmp_path / name)
    verdict = json.loads((copy / "verdict.json").read_text())
    change(verdict["proofs"][0])
    (copy / "verdict.json").write_text(json.dumps(verdict))
    return copy


@pytest.mark.parametrize("folder", sorted(RELEASED.iterdir()), ids=lambda folder: folder.name)
def test_every_stored_fact_is_read_and_verifies(folder):
    evidence = store.read(folder)
    [proof] = evidence.proofs
    records = {folder / proof.plan.name / cell.folder / "cell.json": cell for cell in proof.cells}
    records |= {folder / f"test-gates/{gate.id}.json": gate for gate in evidence.gates}
    records[folder / proof.plan.name / "plan.json"] = proof.plan
    assert set(records) == set(folder.glob("*/**/*.json"))
    for file, record in records.items():
        facts = {
            key: each for key, each in json.loads(file.read_text()).items() if key not in ("schema", "id", "digest")
        }
        assert is_kept(facts, as_released(record))
    assert verify(folder) == []


@pytest.mark.parametrize("name", EXIT_CODES)
def test_it_gets_its_verdict_and_report_again_and_says_what_it_was_not_checked_for(tmp_path, name):
    copy = shutil.copytree(RELEASED / name, tmp_path / "copy")
    stored = json.loads((copy / "verdict.json").read_text())
    again = json.loads(proofkit("report", copy, "--json", expect=EXIT_CODES[name]).stdout)
    assert (again["verdict"], codes(again)) == (stored["verdict"], codes(stored))
    assert is_kept([stored["proofs"][0]["cells"], stored["gates"]], [again["proofs"][0]["cells"], again["gates"]])
    assert "could not be checked for" in again["proofs"][0]["unverified"][0]
    assert all((copy / file.relative_to(RELEASED / name)).exists() for file in (RELEASED / name).rglob("*"))
    assert verify(copy) == []


def test_false_proof_is_intact_but_a_later_rule_that_it_has_the_facts_for_catches_it(tmp_path):
    copy = shutil.copytree(RELEASED / "skips-its-control", tmp_path / "copy")
    assert "it is inconclusive" in proofkit("verify", copy, expect=0).stderr
    assert codes(json.loads(proofkit("report", copy, "--json", expect=4).stdout)) == ["checks-differ"]


def test_other_wording_verifies(tmp_path):
    def reword(proof):
        proof["reasons"][0]["message"], proof["unverified"] = "In other words.", []

    assert verify(edited(tmp_path, "refuted", reword)) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda proof: proof["reasons"][0].update(code="from-a-later-release"),
        lambda proof: proof["cells"][-1].update(outcome="pass"),
        lambda proof: proof["cells"][-1]["checks"][0].update(actual="done"),
    ],
)
def test_other_code_outcome_or_value_does_not(tmp_path, change):
    [problem] = verify(edited(tmp_path, "refuted", change))
    assert "that the evidence does not give" in problem


def test_unknown_reason_code_is_read_as_it_was_stored(tmp_path):
    folder = edited(tmp_path, "refuted", lambda proof: proof["reasons"][0].update(code="from-a-later-release"))
    verdict = store.read_verdict(folder)
    assert isinstance(verdict.proofs[0].reasons[0].code, ReasonCode)
    assert codes(codec.to_json(verdict)) == ["from-a-later-release"]
