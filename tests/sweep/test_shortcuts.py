"""Forked trials and base's earlier runs save time, and change no finding."""

import pytest

from tests.support.repos import commit, make_repo
from tests.sweep.apps import Swept, greeter

APP = """
def rate():
    try:
        return open("rate.txt").read()
    except %s:
        return "7"
""" + "".join(f"def read_{number}():\n    return open('rate.txt').read()\n" for number in range(6))
TESTS = """
import atexit, os, random, subprocess, tempfile, threading, unittest, app
STARTS = %r
print(end='.', file=open(STARTS, 'a'))
FOLDER = tempfile.mkdtemp()
random.seed(1)
%s

class Rates(unittest.TestCase):
    def setUp(self):
        open(f"{FOLDER}/{self.id()}", "x").close()
        assert random.random() == random.Random(1).random()
        random.seed(1)

    def test_rate(self):
        assert app.rate() == "7"
""" + "".join(f"    def test_{number}(self):\n        assert app.read_{number}()\n" for number in range(6))
SHARED = {
    "a thread": "threading.Thread(target=threading.Event().wait, daemon=True).start()",
    "an open file": "LOG = open(f'{FOLDER}/log', 'w')",
    "a file in the checkout": "open('made.txt', 'w').close()",
    "a working directory": "os.chdir(__import__('shutil').copytree('.', f'{FOLDER}/copy'))",
    "a file elsewhere": "open(f'{STARTS}.txt', 'w').write('new'); atexit.register(os.remove, f'{STARTS}.txt')",
    "a process": "subprocess.Popen(['sleep', '600'])",
    "memory": "MEMORY = __import__('mmap').mmap(-1, 1)",
}


def sweep_counting_starts(folder, *command, setting_up="", expect):
    starts = folder / "starts"
    base = {"app.py": APP % "OSError", "rate.txt": "7", "test_app.py": TESTS % (str(starts), setting_up)}
    repo = make_repo(folder / "app", base, {"app.py": APP % "KeyError"})
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    swept = Swept(repo, "--jobs", "2", "--", "{python}", "-m", *command, env=alone, expect=expect)
    return swept, len(starts.read_text())


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_trials_fork_from_one_start_a_side_and_each_has_what_the_imports_made(tmp_path, runner):
    swept, starts = sweep_counting_starts(tmp_path, runner, expect=3)
    assert (list(swept.found), len(swept.record["places"])) == ([("regression", "rate")], 7)
    baselines, origins, unforked_repeats = 4, 2, 4
    assert starts == baselines + origins + unforked_repeats < swept.record["cells"] / 3


@pytest.mark.parametrize("shared", SHARED)
def test_a_process_whose_forks_would_share_something_is_started_for_each_trial(tmp_path, shared):
    swept, starts = sweep_counting_starts(tmp_path, "unittest", "-k", "test_0", setting_up=SHARED[shared], expect=0)
    assert (swept.record["tried"], starts) == (1, swept.record["cells"])


def test_the_next_push_reuses_the_first_runs_of_base_unless_its_surroundings_differ(tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "cache"))  # other tests sweep the same base
    repo = greeter(tmp_path)
    first = Swept(repo, expect=3)
    commit(repo, {"README": "A greeter."})
    second, elsewhere = Swept(repo, expect=3, out="2"), Swept(repo, expect=3, out="3", env={"GREETING": "hi"})
    assert [swept.record["reused"] for swept in (first, second, elsewhere)] == [0, 2, 0]
    assert second.verdict["findings"] == first.verdict["findings"]
    assert second.record["cells"] == first.record["cells"]
