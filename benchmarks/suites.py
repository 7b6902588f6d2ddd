"""A cell of `proofkit prove` against the same pytest suite run by hand, in turns."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
APP = """
def read_price():
    return 42

def price():
    for _ in range({tries}):
        try:
            return read_price()
        except RuntimeError:
            pass
"""
TESTS = """
import json, pytest, app

def test_price():
    assert app.price() == 42

@pytest.mark.parametrize("number", range({tests}))
def test_other(number):
    for _ in range(20):
        assert json.loads(json.dumps(list(range(2000))))[number] == number
"""
PYTEST = [sys.executable, "-m", "pytest", "-q"]


def repository(folder, tests):
    def git(*arguments):
        identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@proofkit.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)

    folder.mkdir()
    git("init", "--initial-branch", "main")
    (folder / "test_app.py").write_text(TESTS.format(tests=tests))
    for tries in (1, 5):
        (folder / "app.py").write_text(APP.format(tries=tries))
        git("add", "--all")
        git("commit", "--message", f"Try {tries} times")
    return folder


def measure(folder, tests):
    repo, by_hand, cells = repository(folder / "repo", tests), [], []
    for number in range(ROUNDS):
        began = time.perf_counter()
        subprocess.run(PYTEST, cwd=repo, check=True, capture_output=True)
        by_hand.append(time.perf_counter() - began)
        out = folder / f"out-{number}"
        options = ["--fault", "app.py:read_price", "--base", "HEAD~1", "--out", out]
        prove = [sys.executable, "-m", "proofkit", "prove", *options, "--", *PYTEST]
        subprocess.run(prove, cwd=repo, check=True, capture_output=True)
        cells += [json.loads(file.read_bytes())["seconds"] for file in out.glob("*/cells/*/cell.json")]
    hand, cell = statistics.median(by_hand), statistics.median(cells)
    print(f"{tests + 1:>5} tests: {hand:5.2f} s by hand, {cell:5.2f} s a cell, {cell / hand:.2f}×")


if __name__ == "__main__":
    for tests in map(int, sys.argv[1:] or (30, 300)):
        with tempfile.TemporaryDirectory() as temporary:
            measure(Path(temporary), tests)
