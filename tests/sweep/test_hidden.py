"""What head does with an error that ends base's test: keep it quiet, answer it, or leave a mess."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._evidence.events import Aftermath
from proofkit._judge.sweep.files_after import FilesAfter
from proofkit._judge.sweep.hidden_errors import may_report_trouble
from tests.support.repos import make_repo
from tests.sweep.apps import Swept
from tests.sweep.test_suite import ALONE, PYTEST


def swept(tmp_path, tests, base, head, expect):
    repo = make_repo(tmp_path / "app", {"shop.py": base, "test_shop.py": tests}, {"shop.py": head})
    return Swept(repo, *PYTEST, env=ALONE, expect=expect)


READ = """
    import sys

    def items(path):
        try:
            return path.read_text().split()
        except OSError as error:
            %s

    def add(path, item):
        path.write_text(" ".join([*items(path), item]))
"""
READS = """
    import pytest, shop

    @pytest.fixture
    def path(tmp_path):
        (tmp_path / "items.py").write_text("book")
        return tmp_path / "items.py"
"""


def test_a_fix_is_belied_by_the_one_test_that_gets_a_wrong_value(tmp_path):
    tests = f"""{READS}
    def test_first(path):
        shop.items(path)

    def test_closely(path):
        assert shop.items(path) == ["book"]

    def test_last(path):
        shop.items(path)
    """
    result = swept(tmp_path, tests, READ % "raise", READ % "return []", 3)
    assert result.harms == {("regression", "items"): ["hidden error"]}
    assert "test_closely, which gets a wrong value" in result.found["regression", "items"]["symptom"]
    result.run_again()


def test_a_default_with_a_warning_is_only_mentioned(tmp_path):
    tests = f"{READS}\n    def test_items(path):\n        assert shop.items(path) == ['book']"
    result = swept(tmp_path, tests, READ % "raise", READ % "print(error, file=sys.stderr); return []", 0)
    assert not result.found
    assert "Head catches an error in shop.py:items" in " ".join(result.record["unverified"])


def test_to_write_over_a_file_that_could_not_be_read_is_no_fix(tmp_path):
    tests = f"{READS}\n    def test_add(path):\n        shop.add(path, 'pen')"
    result = swept(tmp_path, tests, READ % "raise", READ % "return []", 0)
    assert list(result.found) == [("weakness", "add")]
    assert "Head writes over a file that it could not read, in shop.py:items" in " ".join(result.record["unverified"])


def test_a_test_that_expects_an_error_does_not_make_base_withstand_ours(tmp_path):
    tests = f"""{READS}
    def test_items(path):
        assert shop.items(path) == ["book"]

    def test_binary(path):
        path.write_bytes(b"\\\\xff")
        with pytest.raises((OSError, ValueError)):
            shop.items(path)
    """
    assert not swept(tmp_path, tests, READ % "raise", READ % "raise LookupError(path) from error", 0).found


DUMP = "import subprocess\ndef dump():\n    return subprocess.run(['echo', 'rows'], stdout=-1, check=%s).stdout\n"


def test_a_child_whose_death_is_ignored_gives_a_wrong_value(tmp_path):
    tests = """
        import shop

        def test_only_the_status():
            try:
                status = int(not shop.dump())
            except Exception:
                status = 2
            assert status == 0

        def test_dump():
            assert shop.dump() == b"rows\\n"

        test_last = test_only_the_status
    """
    assert swept(tmp_path, tests, DUMP % True, DUMP % False, 3).harms == {("regression", "dump"): ["hidden error"]}


def test_to_pass_on_a_killed_childs_output_is_no_fix_although_the_test_starts_another(tmp_path):
    tests = "import shop\ndef test_dump():\n    shop.dump()\n    shop.dump()\n"
    result = swept(tmp_path, tests, DUMP % True, DUMP % False, 0)
    assert not result.found
    assert "Head catches an error in shop.py:dump" in " ".join(result.record["unverified"])


def test_each_failure_is_tried_at_the_write_that_replaces_a_tests_own_file(tmp_path):
    """Base too spoils the file on a full disk, since it takes a short write for a whole one."""
    save = "import os\ndef save(path):\n    os.write(os.open(%s, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), b'rows')\n"
    base = save % "path + '.new'" + "    os.replace(path + '.new', path)\n"
    tests = "import shop\ndef test_twice():\n    for _ in range(2):\n        shop.save('table')\n"
    finding = swept(tmp_path, tests, base, save % "path", 3).found["regression", "save"]
    assert (finding["failure"], finding["symptom"]) == ("an I/O error", "what table held before is destroyed")


UNPACK = """
    import os, subprocess, tempfile

    def unpack():
        folder = tempfile.mkdtemp()
        try:
            subprocess.run(["true"], check=True)
        except %s:
            os.rmdir(folder)
            raise
        os.rmdir(folder)
"""


def test_a_temporary_folder_that_stays_after_a_failure_is_a_regression(tmp_path):
    tests = "import shop\ndef test_unpack():\n    shop.unpack()\n"
    result = swept(tmp_path, tests, UNPACK % "Exception", UNPACK % "OSError", 3)
    assert result.found["regression", "unpack"]["symptom"] == "$TMPDIR/{random} is left behind"


def test_a_temporary_file_that_both_sides_leave_is_no_difference_whatever_it_is_called():
    def after(name, in_control):
        cell, control = (SimpleNamespace(trace=(), aftermath=Aftermath(left=(each,))) for each in (name, in_control))
        return FilesAfter.of(cell, control)

    head, base = after("$TMPDIR/{random}~", "$TMPDIR/wordlike~"), after("$TMPDIR/{random}~", "$TMPDIR/{random}~")
    assert (head.worse_than(base), base.worse_than(head)) == (None, None)


def test_an_error_event_that_loses_its_listener_is_a_regression_though_the_runner_catches_it(tmp_path):
    read = 'exports.read = (done) => require("node:fs").createReadStream("book").on("data", () => done())%s;'
    tests = 'require("node:test")("reads", (_, done) => void require("./shelf.cjs").read(done));'
    base = {"shelf.cjs": read % '.on("error", done)', "shelf.test.cjs": tests, "book": "text"}
    result = Swept(make_repo(tmp_path / "app", base, {"shelf.cjs": read % ""}), "--", "node", "--test", expect=3)
    assert list(result.harms.values()) == [["unhandled error"]]


SEND = """
    const fs = require("node:fs");

    exports.send = (letter, box) => {
      const draft = `${box}/draft`;
      fs.writeFileSync(draft, "");
      try {
        %s
        fs.mkdirSync(box, { recursive: true });
        fs.writeFileSync(`${box}/sent`, "");
      } catch (error) {
        %s
        throw error;
      }
      fs.rmSync(draft);
      fs.rmSync(letter, { force: true });
    };
"""
SENDS = """
    const fs = require("node:fs");

    require("node:test")("sends", () => {
      const box = fs.mkdtempSync(require("node:os").tmpdir() + "/box");
      fs.writeFileSync(`${box}/letter`, "Dear all");
      require("./mail.cjs").send(`${box}/letter`, box);
    });
"""


@pytest.mark.parametrize(
    ("head", "said"),
    [(("", ""), "draft is left behind"), (("fs.rmSync(letter);", "fs.rmSync(draft);"), "letter is removed before")],
)
def test_the_files_that_a_failed_test_is_left_with_are_compared(tmp_path, head, said):
    base = {"mail.cjs": SEND % ("", "fs.rmSync(draft);"), "mail.test.cjs": SENDS}
    result = Swept(make_repo(tmp_path / "app", base, {"mail.cjs": SEND % head}), "--", "node", "--test", expect=3)
    [finding] = result.found.values()
    assert said in finding["symptom"]
    result.run_again()


@pytest.mark.parametrize(
    "failure",
    [
        "assert 503 == 200 + where 503 = <Response>.status_code",
        "assert 1 == 0 + where 1 = main(['a.txt'])",
        "AssertionError: assert (2, '') == (0, 'Saved') At index 0 diff: 2 != 0",
        "AssertionError: 0 != 1",
        "AssertionError: False is not true",
        "assert None == 'book'",
        "AssertionError: assert 'Saved' in 'Could not save, try later'",
        "Error: expect(received).toBe(expected) Expected: 0 Received: 1",
        "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal: + undefined - 'book'",
        "AssertionError: expected { ok: false } to deeply equal { ok: true }",
        "assert -1 == 42",
    ],
)
def test_an_answer_of_failure_is_no_wrong_value(failure):
    assert may_report_trouble(failure)


@pytest.mark.parametrize(
    "failure",
    [
        "AssertionError: b'' != b'123\\n'",
        "AssertionError: b'' is not true",
        "assert 0 == 1 + where 0 = main(('{scratch}/tmp/test_error0/f.py',))",
        "assert 1 == 2 + where 1 = len(['a'])",
        "AssertionError: assert {} == {'a': 1, 'b': 2}",
        "Error: expect(received).toBe(expected) Expected: 42 Received: 0",
        "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal: 0 !== 3",
        "AssertionError: expected [] to deeply equal [ 'book' ]",
    ],
)
def test_an_ordinary_value_says_nothing_of_a_failure(failure):
    assert not may_report_trouble(failure)


@given(st.integers(400, 599), st.text())
def test_an_error_status_counts_whatever_else_is_said(status, rest):
    assert may_report_trouble(f"assert {status} == 200 {rest}")
