"""`proofkit prove` and `run.tests` with pytest: what counts as the bug, and what never does."""

import runpy
from types import SimpleNamespace

import pytest

from tests.suites.projects import BROKEN, FAULT, FIXED, PYTEST, TESTS, failures, proved
from tests.support.cli import cells, codes, proofkit, prove
from tests.support.repos import make_repo, write_files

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


def test_retry_that_moves_out_of_a_file_of_doubtful_owner_proves_nothing(tmp_path):
    tests = "import fixtures\ndef test_price(): assert fixtures.price() == 42"
    base = {**BROKEN, "fixtures.py": "import app\ndef price(): return app.price() or app.price()", "test_it.py": tests}
    head = {**FIXED, "fixtures.py": "import app\ndef price(): return app.price()"}
    reasons = proved(tmp_path, base, head, *FAULT, expect=4)["proofs"][0]["reasons"]
    assert "passed through fixtures.py" in reasons[0]["message"]


def test_saved_scenario_takes_its_secrets_from_the_environment(tmp_path, monkeypatch):
    secrets = {"SHOP_TOKEN": "it's\\from-the-9b1d", "DB_PASSWORD": "from-a-file-7c2e", "PASSWORD": "from-a-word-4f8a"}
    monkeypatch.setenv("SHOP_TOKEN", secrets["SHOP_TOKEN"])
    runner = "import app, sys\nfailure = '' if app.price() else '<failure/>'\n"
    runner += "open(sys.argv[1], 'w').write(f'<testsuite><testcase name=\"a\">{failure}</testcase></testsuite>')"
    repo = make_repo(tmp_path / "repo", {**BROKEN, "check.py": runner}, FIXED)
    write_files(repo, {".env": f"DB_PASSWORD={secrets['DB_PASSWORD']}\n"})
    command = ["{python}", "check.py", "{junit}", f"as:{secrets['SHOP_TOKEN']}", secrets["DB_PASSWORD"]]
    command += ["--password", secrets["PASSWORD"]]
    done = proofkit("prove", *FAULT, "--copy", ".env", "--out", tmp_path / "out", "--", *command, cwd=repo, expect=0)
    assert [file for file in (tmp_path / "out").rglob("*.*") if b"from-the-" in file.read_bytes()] == []
    assert "from-" not in (tmp_path / "out/proof.py").read_text()
    assert all(name in done.stdout.splitlines()[-1] for name in secrets)
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    ran = []
    runpy.run_path(tmp_path / "out/proof.py")["survives_read_price"].scenario(SimpleNamespace(tests=ran.append))
    assert ran == [command]


def test_unittest_needs_no_option(tmp_path):
    tests = "import unittest, app\nclass T(unittest.TestCase):\n  def test_it(self): self.assertEqual(app.price(), 42)"
    command = ["{python}", "-m", "unittest"]
    verdict = proved(tmp_path, {**BROKEN, "test_app.py": tests}, FIXED, *FAULT, command=command, expect=0)
    assert failures(verdict, "base-n1-r1") == {"test_app.py > T > test_it": "AssertionError: None != 42"}
