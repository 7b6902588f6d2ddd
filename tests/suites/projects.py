"""A shop whose `price` calls `read_price` once on base, and tries again on head."""

import json

from tests.support.cli import proofkit
from tests.support.repos import make_repo

APP = """
def read_price():
    return 42

def price():
    for _ in range(TRIES):
        try:
            return read_price()
        except ConnectionError:
            pass
    return None
"""
BROKEN, FIXED = ({"app.py": APP.replace("TRIES", tries)} for tries in "15")
TESTS = """
import app
def test_other(): pass
def test_price(): assert app.price() == 42
"""
PYTEST = ["{python}", "-m", "pytest", "-p", "no:cacheprovider"]
FAULT = ["--fault", "app.py:read_price", "--raise", "ConnectionError"]
PROOF = """
import proofkit as pk
from proofkit.effects import Raise

FAULT = pk.Fault("app.py:read_price", Raise("ConnectionError"))

@pk.proof(faults=[FAULT])
def retried(run):
    printed = run.command("{python} -c 'import app; print(app.price())'", faults=True).stdout
    run.check("price", printed.strip(), equals="42", bug="None")
"""


def proved(tmp_path, base, head, *options, command=PYTEST, expect):
    repo = make_repo(tmp_path / "repo", base, head)
    done = proofkit("prove", *options, "--json", "--out", tmp_path / "out", "--", *command, cwd=repo, expect=expect)
    return json.loads(done.stdout)


def failures(verdict, cell):
    [found] = [each for each in verdict["proofs"][0]["cells"] if each["id"] == cell]
    return {check["name"]: check["actual"] for check in found["checks"] if not check["ok"]}
