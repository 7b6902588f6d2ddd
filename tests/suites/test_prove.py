"""`proofkit prove` and `run.tests` with pytest: what counts as the bug, and what never does."""

import runpy

import pytest

from tests.suites.projects import BROKEN, FAULT, FIXED, PYTEST, TESTS, failures, proved
from tests.support.cli import cells, codes, proofkit, prove
from tests.support.repos import make_repo

SERVED = """
import subprocess, sys
def test_other(): pass
def test_price():
    assert subprocess.check_output([sys.executable, "-c", "import app; print(app.price())"], text=True) == "42\\n"
"""


def test_test_that_came_with_the_fix_proves_it_through_xdist_and_a_child_process(tmp_path):
    head = {**FIXED, "tests/test_app.py": SERVED, "tests/test_gone.py": None}
    base = {**BROKEN, "tests/test_gone.py": "def test_gone(): assert False"}
    verdict = proved(
        tmp_path,
        base,
        head,
        *FAULT,
        command=["env", "PYTHONPATH=.", *PYTEST, "-p", "xdist.plugin", "-n", "2"],
        expect=0,
    )
    assert sorted(cells(verdict)) == ["base-n0-r1", "base-n1-r1", "base-n1-r2", "head-n0-r1", "head-n1-r1"]
    [(test, symptom)] = failures(verdict, "base-n1-r1").items()
    assert (test, "'None\\n' == '42\\n'" in symptom) == ("tests/test_app.py > test_price", True)
    assert "test_price" in (tmp_path / "out/report.md").read_text()
    [fault] = runpy.run_path(tmp_path / "out/proof.py")["survives_read_price"].faults
    assert (fault.target, fault.effect.error) == ("app.py:read_price", "ConnectionError")
    proofkit("verify", tmp_path / "out", expect=0)


LATER = """
import app
seen = []
def test_first(): seen.append(app.price())
def test_later(): assert seen == [42]
"""
IN_A_FIXTURE = """
import app, pytest
@pytest.fixture
def price(): assert app.price()
def test_price(price): pass
"""
COMMENTED = {"app.py": BROKEN["app.py"] + "# Copes.\n"}


@pytest.mark.parametrize(
    ("tests", "head", "code"),
    [
        (TESTS, {**COMMENTED, "test_app.py": TESTS.replace("== 42", "in (42, None)")}, "not-reproduced"),
        (LATER, FIXED, "base-failed-differently"),
        (IN_A_FIXTURE, FIXED, "cell-broken"),
        ("import os\n" + TESTS.replace("== 42", "== 42, os.urandom(4).hex()"), FIXED, "flaky"),
    ],
    ids=["weakened", "fired-in-another-test", "set-up", "fails-otherwise-each-time"],
)
def test_what_is_no_evidence_proves_nothing(tmp_path, tests, head, code):
    assert codes(proved(tmp_path, {**BROKEN, "test_app.py": tests}, head, *FAULT, expect=4)) == [code]


def test_compiled_test_that_head_weakened_proves_nothing(tmp_path):
    base = {**BROKEN, "source": TESTS}
    head = {**COMMENTED, "source": TESTS.replace("== 42", "in (42, None)")}
    assert codes(proved(tmp_path, base, head, *FAULT, "--build", "cp source test_app.py", expect=4)) == [
        "checks-differ",
        "checks-differ",
    ]


def test_scenario_names_the_bug_and_any_runner_can_write_junit(tmp_path):
    scenario = """
        import proofkit as pk
        from proofkit.effects import Raise

        @pk.proof(faults=[pk.Fault("app.py:read_price", Raise("ConnectionError"))])
        def right(run):
            run.tests("{python} check.py {junit}", bug={"price": "got None"}, env={"WANTED": "42"})

        @pk.proof(faults=right.faults)
        def wrong(run):
            run.tests("{python} check.py {junit}", bug={"price": "got 0"}, env={"WANTED": "42"})
    """
    runner = """
        import app, os, sys
        attempts = [app.price(), app.price()]
        failures = ["" if str(got) == os.environ["WANTED"] else f"<failure>got {got}</failure>" for got in attempts]
        listed = failures if failures[0] else failures[:1]
        cases = "".join(f'<testcase classname="shop" name="price">{each}</testcase>' for each in listed)
        open(sys.argv[1], "w").write(f"<testsuite>{cases}</testsuite>")
    """
    verdict = prove(make_repo(tmp_path / "repo", {**BROKEN, "check.py": runner, "proof.py": scenario}, FIXED), expect=4)
    assert (verdict["proofs"][0]["verdict"], codes(verdict, 1)) == ("proven", ["base-failed-differently"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--effect", "Explode"], "is none of Callback"),
        (["--effect", "Delay(soon)"], "cannot be read"),
        (["--effect", "Hold", "--raise", "OSError"], "Pass only one"),
        (["--when", "1 +"], "not a Python expression"),
    ],
)
def test_bad_effect_is_refused_without_naming_a_file(tmp_path, options, message):
    done = proofkit("prove", "--fault", "app.py:read_price", *options, "--", "pytest", cwd=tmp_path, expect=2)
    assert (message in done.stderr, "proof.py" in done.stderr) == (True, False)
