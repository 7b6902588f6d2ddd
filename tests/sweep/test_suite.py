"""Sweeping a test suite."""

import shlex

import pytest

from tests.support.docs import examples
from tests.support.repos import make_repo, write_files
from tests.sweep.apps import Swept

PYTEST = shlex.split(examples("sweep.md", "sh")[0])[2:]
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
STORE = """
    import functools, json, os, queue, threading

    @functools.cache
    def rate():
        try:
            return open("rate.txt").read()
        except OSError:
            return %s

    def store(path, value):
        with open(%s, "w") as file:
            json.dump(value, file)
        %s

    def motto():
        answers = queue.Queue()
        threading.Thread(target=lambda: answers.put(open("motto.txt").read())).start()
        return answers.get(%s)
"""
TESTS = """
    import os, pytest, store

    @pytest.fixture
    def settings(tmp_path):
        (tmp_path / "settings").write_text("1")
        return tmp_path / "settings"

    def test_store(settings):
        store.store(settings, 2)
        assert settings.read_text() == "2"

    def test_motto():
        assert store.motto() == "fresh"

    def test_long_broken():
        assert 1 == 2

    def test_fills_the_cache():
        assert store.rate()

    def test_rate():
        assert store.rate() == "7"
"""


def test_an_ordinary_pull_request_is_judged_by_what_its_tests_leave(tmp_path):
    base = {"store.py": STORE % ('"7"', 'f"{path}.new"', 'os.replace(f"{path}.new", path)', "timeout=0.5")}
    base |= {"test_store.py": TESTS, "rate.txt": "7", "motto.txt": "fresh"}
    head = {
        "store.py": STORE % ('"0"', "path", "", "") + "\n    def farewell():\n        return 'bye'\n",
        "test_new.py": "from store import farewell\ndef test_farewell():\n    assert farewell() == 'bye'\n",
    }
    swept = Swept(make_repo(tmp_path / "app", base, head), *PYTEST, env=ALONE, expect=3)
    assert swept.harms == {
        ("regression", "rate"): ["wrong value"],
        ("regression", "store"): ["damaged"],
        ("regression", "<lambda>"): ["hang"],
    }
    assert {frame.partition("(")[2][:8] for place in swept.record["places"] for frame in place["frames"][:1]} == {
        "store.py"
    }
    assert sorted(cell.name for cell in swept.out.glob("*/cells/????-n0-*")) == [
        "base-n0-r1",
        "head-n0-r1",
        "head-n0-r2",
    ]
    assert all(name in " ".join(swept.record["unverified"]) for name in ("test_long_broken", "test_new.py"))


def test_a_write_that_vanishes_under_a_passing_node_test_is_a_regression_until_it_is_accepted(tmp_path):
    app = 'exports.save = function save(file) { %s; return "saved"; };'
    write = 'require("node:fs").writeFileSync(file, "book")'
    test = """
        require("node:test")("saves", () => {
          require("node:assert").equal(require("./shop.cjs").save(require("node:os").tmpdir() + "/order"), "saved");
        });
    """
    base, head = {"shop.cjs": app % write, "shop.test.cjs": test}, {"shop.cjs": app % f"try {{ {write} }} catch {{}}"}
    repo = make_repo(tmp_path / "app", base, head)
    swept = Swept(repo, "--", "node", "--test", expect=3)
    [(key, finding)] = swept.found.items()
    assert (key, "was never made" in finding["symptom"]) == (("regression", "save"), True)
    swept.run_again()
    write_files(repo, {"proofkit.toml": f'tests = "node --test"\n[accepted]\n{finding["id"]} = "Orders are a cache."'})
    accepted = Swept(repo, "--resume", "--", expect=0)
    assert [each["accepted"] for each in accepted.found.values()] == ["Orders are a cache."]
    assert "1 accepted" in (accepted.out / "report.md").read_text()


MANY_TESTS = """
    import os, pytest, store

    @pytest.mark.parametrize("number", range(12))
    def test_save(number):
        try:
            store.save("book", number)
        except OSError:
            %s
        if number != 7:
            os.remove("book")
"""
SAVE = """
    def _write(path):
        with open(path, "w") as file:
            file.write("new")

    def _again(path):
        _write(path)

    def save(path, number):
        (%s if number == 10 else _write)(path)
"""


@pytest.mark.parametrize("ways", [("_again", "_write"), ("_write", "_again")])
def test_a_call_that_both_sides_make_is_no_difference_though_one_trace_has_left_it_out(tmp_path, ways):
    base, head = ({"store.py": SAVE % way} for way in ways)
    tests = MANY_TESTS % "os._exit(1) if number == 10 else pytest.fail()"
    swept = Swept(make_repo(tmp_path / "app", {**base, "test_store.py": tests}, head), *PYTEST, env=ALONE, expect=0)
    assert {kind for kind, _ in swept.harms} == {"weakness"}


def test_the_one_test_of_many_that_writes_over_a_file_is_tried(tmp_path):
    safe = SAVE.replace("open(path,", "open(path + '.new',").replace(
        '"new")', '"new")\n        os.replace(file.name, path)'
    )
    base = {"store.py": "\n    import os" + safe % "_write", "test_store.py": MANY_TESTS % "raise"}
    swept = Swept(make_repo(tmp_path / "app", base, {"store.py": SAVE % "_write"}), *PYTEST, env=ALONE, expect=3)
    assert swept.harms == {("regression", "_write"): ["damaged"]}
    assert {cell["outcome"] for cell in swept.verdict["proofs"][0]["cells"]} == {"pass"}


REPLACE = """
    import os

    def save(path):
        with open(f"{path}.new", "w") as file:
            file.write("new")
        try:
            os.replace(file.name, path)
        except OSError:
            os.remove(file.name)
            %s
        return True
"""
READS_BACK = """
    import store

    def test_save(tmp_path):
        assert store.save(tmp_path / "book")
        assert (tmp_path / "book").read_text() == "new"
"""


@pytest.mark.parametrize(
    ("base", "head", "found", "code"),
    [("raise", "pass", "regression", 3), ("pass", "raise", "fix", 0), ("raise", "return False", None, 0)],
)
def test_an_error_is_hidden_if_the_test_learns_of_it_only_by_reading_back(tmp_path, base, head, found, code):
    repo = make_repo(
        tmp_path / "app", {"store.py": REPLACE % base, "test_it.py": READS_BACK}, {"store.py": REPLACE % head}
    )
    swept = Swept(repo, *PYTEST, env=ALONE, expect=code)
    assert swept.harms == ({(found, "save"): ["hidden error"]} if found else {})
    assert ("Head catches an error in store.py:save" in " ".join(swept.record["unverified"])) == (not found)
    if found == "regression":
        swept.run_again()


def test_a_file_that_cannot_be_opened_to_write_is_not_mended_by_saying_nothing(tmp_path):
    save = "def save(path):\n    try:\n        open(path, 'a').write('new')\n    except KeyError:\n        pass\n"
    base = {"store.py": save, "book": "old", "test_it.py": "import store\ndef test_save():\n    store.save('book')\n"}
    head = {"store.py": save.replace("KeyError", "OSError")}
    swept = Swept(make_repo(tmp_path / "app", base, head), *PYTEST, env=ALONE, expect=3)
    assert list(swept.harms) == [("regression", "save")]


def test_a_failure_lands_on_a_name_that_is_random_without_looking_so(tmp_path):
    tests = """
        import secrets, string, store

        def test_save(tmp_path):
            book = tmp_path / "".join(secrets.choice(string.ascii_lowercase) for _ in range(5))
            book.write_text("old")
            store.save(book, 0)
    """
    safe = "import os\ndef save(path, _):\n    with open(f'{path}.new', 'w') as file:\n        file.write('new')\n"
    base = {"store.py": f"{safe}    os.replace(file.name, path)\n", "test_it.py": tests}
    repo = make_repo(tmp_path / "app", base, {"store.py": safe.replace(".new", "")})
    assert Swept(repo, *PYTEST, env=ALONE, expect=3).harms == {("regression", "save"): ["damaged"]}


STAGED = """
    import contextlib, os

    def save(path):
        file = open(f"{path}.new", "w")
        file.write("new")
        with contextlib.suppress(%s):
            file.close()
        with contextlib.suppress(%s):
            os.fsync(os.open(file.name, os.O_RDONLY))
        os.replace(file.name, path)
        return True
"""


@pytest.mark.parametrize(("ignored", "said"), [(("OSError", ""), "destroyed"), (("", "OSError"), "never synced")])
def test_a_new_copy_that_replaces_the_old_although_it_failed_is_a_regression(tmp_path, ignored, said):
    tests = READS_BACK.replace("assert store", "(tmp_path / 'book').write_text('old')\n        assert store")
    repo = make_repo(
        tmp_path / "app", {"store.py": STAGED % ("", ""), "test_it.py": tests}, {"store.py": STAGED % ignored}
    )
    assert said in Swept(repo, *PYTEST, env=ALONE, expect=3).found["regression", "save"]["symptom"]


TWO_FILES = """
    import contextlib

    def save(path):
        with contextlib.suppress(%s), open(path, "r+") as file:
            file.truncate(%s)
            file.write("new")
        with open("index", "w") as file:
            file.write(path)
"""


@pytest.mark.parametrize(("head", "said"), [(("OSError", 3), "was never made"), (("", 0), "destroyed")])
def test_a_module_that_a_test_has_made_is_data_which_can_be_lost(tmp_path, head, said):
    tests = """
        import store, tempfile

        def test_save():
            with tempfile.NamedTemporaryFile("w", dir=".", suffix=".py") as file:
                print("old", file=file, flush=True)
                store.save(file.name)
    """
    base = {"store.py": TWO_FILES % ("", 3), "test_it.py": tests}
    swept = Swept(make_repo(tmp_path / "app", base, {"store.py": TWO_FILES % head}), *PYTEST, env=ALONE, expect=3)
    assert list(swept.found) == [("regression", "save")]
    assert said in swept.found["regression", "save"]["symptom"]
