"""Evidence that was damaged, edited, merged, or written by another release."""

import contextlib
import json
import os
import shutil

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from proofkit._errors import UsageError
from proofkit._evidence import merge, store
from proofkit._evidence.stored import MAX_FILE_BYTES
from proofkit._judge import judge
from tests.support.cli import proofkit
from tests.support.evidence import cell, plan, proof, write

CELL, PLAN = "retries/cells/head-n3-r1/cell.json", "retries/plan.json"


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "evidence", proof())


def edit(file, **members):
    file.write_text(json.dumps(json.loads(file.read_text()) | members))


def codes(folder):
    return {reason.code for reason in judge(store.read(folder)).proofs[0].reasons}


def test_what_was_written_is_read_back(folder):
    assert store.read(folder).proofs == (proof(),)


@pytest.mark.parametrize("file", [CELL, PLAN])
def test_unknown_members_are_ignored(folder, file):
    edit(folder / file, added_by_a_later_release=[1])
    assert codes(folder) == set()


@pytest.mark.parametrize("file", [CELL, PLAN])
def test_newer_schema_is_refused_with_the_remedy(folder, file):
    edit(folder / file, schema=4)
    assert "has schema 4, newer than the schema 3" in proofkit("report", folder, expect=2).stderr


@pytest.mark.parametrize(
    ("file", "change"), [(CELL, {"checks": []}), (CELL, {"repeat": 2}), (PLAN, {"counts": [0, 1]})]
)
def test_edited_record_is_altered(folder, file, change):
    edit(folder / file, **change)
    assert "evidence-altered" in codes(folder)


@pytest.mark.parametrize("content", [b"", b'{"schema": 1, "na', b"[]", b"\xff\xfe\0", b'{"schema": 1}', b"[" * 100_000])
def test_damaged_cell_is_altered_and_damaged_plan_is_refused(folder, content):
    (folder / CELL).write_bytes(content)
    assert codes(folder) == {"cell-missing", "evidence-altered"}
    (folder / PLAN).write_bytes(content)
    with pytest.raises(UsageError, match=r"plan\.json .* Copy the evidence folder again"):
        store.read(folder)


def test_file_past_the_limit_is_refused_unread(folder):
    os.truncate(folder / PLAN, MAX_FILE_BYTES + 1)
    with pytest.raises(UsageError, match="is over 128 MB"):
        store.read(folder)


@pytest.mark.parametrize("name", ["../../plan.json", "/etc/hostname", "link"])
def test_record_cannot_name_a_file_outside_its_folder(folder, name):
    (folder / CELL).with_name("link").symlink_to(folder / PLAN)
    edit(folder / CELL, files={name: "0"})
    assert "outside its folder" in store.read(folder).proofs[0].altered[0].message


@settings(max_examples=150)
@given(st.sampled_from([CELL, PLAN]), st.data())
def test_no_flipped_byte_crashes_the_judge_or_turns_refuted_into_proven(tmp_path_factory, file, data):
    folder = write(tmp_path_factory.mktemp("flipped"), proof(cell("head", 3, state="lost")))
    content = bytearray((folder / file).read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.sampled_from(b'019-",:[]{} tfn\xff'))
    (folder / file).write_bytes(content)
    with contextlib.suppress(UsageError):
        assert judge(store.read(folder)).verdict != "proven"
    shutil.rmtree(folder)


def merged(out, *folders):
    merge.merge(merge.read_all(folders), out)
    return out


def test_copy_of_a_run_counts_once_and_another_run_is_a_repeat(folder, tmp_path):
    again = write(tmp_path / "again", evolve(proof(), cells=(cell("head", 1, state="stuck", run="another"),)))
    assert (
        len(store.read(merged(tmp_path / "a", folder, shutil.copytree(folder, tmp_path / "copy"))).proofs[0].cells) == 6
    )
    assert "flaky" in codes(merged(tmp_path / "b", folder, again))


def test_merging_does_not_launder_an_edit(folder, tmp_path):
    edit(folder / CELL, seconds=1)
    assert codes(merged(tmp_path / "twice", merged(tmp_path / "once", folder))) == {"evidence-altered"}


def test_folders_of_other_commits_are_not_comparable(folder, tmp_path):
    other = plan(head=evolve(plan().head, sha="a" * 40), fingerprint="0" * 64)
    out = merged(tmp_path / "out", folder, write(tmp_path / "other", evolve(proof(of=other), cells=())))
    assert "head is eeeeeee in one folder and aaaaaaa in another" in store.read(out).proofs[0].incomparable[0].message


def test_folder_without_evidence_is_refused(tmp_path):
    assert "holds no proofkit evidence" in proofkit("report", tmp_path, expect=2).stderr
