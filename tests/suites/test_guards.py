"""A proof that was merged with its fix goes on watching it."""

import os
import subprocess
import sys

import pytest
from attrs import evolve

from proofkit._builds.sides import resolve
from proofkit._engine.guards import with_guards
from proofkit._evidence.events import Frame
from proofkit._evidence.folder import Evidence, ProofEvidence
from proofkit._judge import judge
from proofkit._scenario.select import select
from tests.suites.projects import BROKEN, FIXED, PROOF, PYTEST, TESTS
from tests.support import evidence
from tests.support.cli import cells, codes, proofkit, prove
from tests.support.repos import commit, git, make_repo, write_files
from tests.support.tiny import by_name

UNGUARDED = "try: return read_price()\n    except ConnectionError: return None"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {**FIXED, "proof.py": PROOF}, {"README.md": ""})


def test_guard_runs_on_head_alone_on_the_main_branch_and_sees_the_bug_return(repo, tmp_path):
    git(repo, "switch", "--quiet", "main")
    verdict = prove(repo, "--guard", expect=0)
    assert (verdict["verdict"], sorted(cells(verdict))) == ("unchanged", ["head-n0-r1", "head-n1-r1"])
    proofkit("verify", tmp_path / "evidence", expect=0)
    git(repo, "switch", "--quiet", "fix")
    commit(repo, BROKEN)
    assert codes(prove(repo, "--guard", out=tmp_path / "back", expect=3)) == ["head-fails"]


def test_guard_whose_defect_no_longer_fires_does_not_hold(repo):
    commit(repo, {"app.py": FIXED["app.py"].replace("return read_price()", "return 42")})
    assert codes(prove(repo, "--guard", expect=4)) == ["fault-not-fired"]


def merged(tmp_path, proofs, head, **files):
    """Run --guard on a change to an app whose fix and proofs were merged."""
    base = {**FIXED, **files, **{f"proofs/{name}.py": text.replace("retried", name) for name, text in proofs.items()}}
    return prove(make_repo(tmp_path / "repo", base, head), "--guard", scenario="proofs")


def test_head_is_held_to_the_guards_that_it_weakens_or_removes_and_the_report_leads_with_them(tmp_path):
    weak = PROOF.replace("retried", "weakened").replace("[FAULT]", '[FAULT], claim="unchanged"')
    weak = weak.replace('printed.strip(), equals="42", bug="None"', "bool(printed)")
    alive = "import proofkit as pk\n@pk.proof(claim='unchanged')\ndef retried(run): run.check('alive', True)\n"
    proofs = {"weakened": PROOF, "gone": "import steps\n" + PROOF, "needless": alive, "kept": alive}
    proofs["target_gone"] = PROOF.replace("app.py:read_price", "old.py:read")
    head = {**BROKEN, "old.py": None, "proofs/weakened.py": weak, "proofs/steps.py": None}
    head |= {f"proofs/{name}.py": None for name in ("gone", "needless", "target_gone")}
    verdict = merged(tmp_path, proofs, head, **{"old.py": "def read(): pass", "proofs/steps.py": ""})
    assert by_name(verdict) == {
        "gone": ("refuted", ["head-fails"]),
        "kept": ("unchanged", []),
        "needless": ("unchanged", []),
        "target_gone": ("inconclusive", ["cell-broken"]),
        "weakened": ("unchanged", []),
        "weakened-on-base": ("refuted", ["head-fails"]),
    }
    lead = (tmp_path / "evidence/report.md").read_text().partition("| Result")[0].replace("\\", "")
    for words in ("4 guards edited or removed", "removed in proofs/needless.py", "edited in proofs/weakened.py"):
        assert words in lead
    proofkit("verify", tmp_path / "evidence", expect=0)


@pytest.mark.parametrize(
    ("price", "expected"),
    [
        (
            "try: read_price()\n    except ConnectionError: pass\n    " + UNGUARDED,
            ("refuted", ["head-fails"]),
        ),
        ("try: read_price()\n    except ConnectionError: pass\n    return 42", ("inconclusive", ["target-bypassed"])),
        ("try: return read_price()\n    except ConnectionError: return read_price()", ("unchanged", [])),
    ],
    ids=["new-call-spends-the-fault", "bypassed", "rewritten"],
)
def test_guard_holds_head_to_the_call_in_which_base_meets_the_defect(tmp_path, price, expected):
    head = {"app.py": f"def read_price():\n    return 42\ndef price():\n    {price}\n"}
    assert by_name(merged(tmp_path, {"retried": PROOF}, head)) == {"retried": expected}


def test_change_that_mends_a_guard_which_base_fails_is_not_held_back(tmp_path):
    (proof,) = merged(tmp_path, {"retried": PROOF}, FIXED, **BROKEN)["proofs"]
    assert (proof["verdict"], any("Base does not pass" in gap for gap in proof["unverified"])) == ("unchanged", True)
    assert "Base does not pass this guard" in (tmp_path / "evidence/report.md").read_text()


SUITE = PROOF.partition("    printed")[0] + f"    run.tests({PYTEST!r})\n"


def test_guards_test_counts_although_head_deletes_it(tmp_path):
    head = {**BROKEN, "test_app.py": TESTS.replace("test_price(): assert app.price() == 42", "test_new(): app.price()")}
    assert by_name(merged(tmp_path, {"retried": SUITE}, head, **{"test_app.py": TESTS})) == {
        "retried": ("refuted", ["head-fails"])
    }
    assert "its tests are changed in" in (tmp_path / "evidence/report.md").read_text()


def suite_cell(side, defects, **results):
    checks = [evidence.check(name, actual, fired=(defects,), is_test=True) for name, actual in results.items()]
    tally = evidence.tally(defects, defects)
    tally = evolve(
        tally, log=tuple(evolve(call, test="test_price", frames=(Frame("price", "app.py", 7),)) for call in tally.log)
    )
    return evidence.cell(side, defects, checks=tuple(checks), faults=(tally,))


def judged(*cells, compared):
    plan = evidence.plan(claim="unchanged", defects=(1,), rules=3, guard=True, compared=compared)
    (proof,) = judge(Evidence(proofs=(ProofEvidence(plan=plan, cells=cells),))).proofs
    return proof.verdict, [reason.code for reason in proof.reasons]


def test_test_that_skips_itself_under_the_defect_fails_a_guard_on_head_alone():
    control = suite_cell("head", 0, test_price="done", test_other="done")
    assert judged(control, suite_cell("head", 1, test_other="done"), compared=False) == (
        "inconclusive",
        ["checks-differ"],
    )


@pytest.mark.parametrize(("failing", "verdict"), [("test_other", "unchanged"), ("test_price", "refuted")])
def test_head_may_outdate_only_those_of_bases_tests_in_which_no_defect_fires(failing, verdict):
    passing = {"test_price": "done", "test_other": "done"}
    cells = [suite_cell("base", n, **passing) for n in (0, 1)]
    cells += [suite_cell("head", n, **passing | {failing: "wrong"}) for n in (0, 1)]
    assert judged(*cells, compared=True)[0] == verdict


ANOTHER = "\nfrom proofkit.effects import Delay\nOTHER = 1\n@pk.proof()\ndef new(run): pass\n"


@pytest.mark.parametrize(
    ("head", "guards"),
    [
        ({"proof.py": f"import steps, app\n{PROOF}# Reworded.\n{ANOTHER}"}, ["retried"]),
        ({"app.py": FIXED["app.py"] + "# Changed.\n"}, ["retried"]),
        ({"proof.py": f"import steps, app\n{PROOF.replace('42', '41')}"}, []),
        ({"proof.py": f"import steps, app\n{PROOF.replace('ConnectionError', 'OSError')}"}, []),
        ({"steps.py": "EDITED = 1"}, []),
    ],
    ids=["another-proof-added", "app-that-it-imports", "its-check", "its-fault", "its-module"],
)
def test_only_a_proof_that_is_as_base_has_it_is_a_guard(tmp_path, head, guards):
    repo = make_repo(tmp_path / "repo", {**FIXED, "proof.py": f"import steps, app\n{PROOF}", "steps.py": ""}, head)
    chosen = with_guards(select([str(repo / "proof.py")]), resolve(repo), every=False)
    assert [each.proof.name for each in chosen if each.guard] == guards


def test_last_guard_that_a_change_removes_still_runs_in_both_commands(tmp_path):
    repo = make_repo(tmp_path / "repo", {**FIXED, "proofs/only.py": PROOF}, {**BROKEN, "proofs/only.py": None})
    assert by_name(prove(repo, "--guard", scenario="proofs", expect=3)) == {"retried": ("refuted", ["head-fails"])}
    assert "There is no scenario file" in proofkit("run", "proofs", "typo.py", "--guard", cwd=repo, expect=2).stderr
    command = [sys.executable, "-m", "pytest", "-p", "proofkit._pytest_plugin", "--proofs"]
    said = subprocess.run(command, cwd=repo, capture_output=True, text=True).stdout
    assert "FAILED proofs/only.py::retried" in said
    assert "The guard retried: removed in proofs/only.py." in said


def test_pytest_names_the_setting_for_a_cache_that_cannot_be_used(repo, tmp_path):
    write_files(tmp_path, {"file": ""})
    write_files(repo, BROKEN)
    command = [sys.executable, "-m", "pytest", "-p", "proofkit._pytest_plugin", "--proofs"]
    env = {**os.environ, "PROOFKIT_CACHE_DIR": str(tmp_path / "file/cache")}
    said = subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True).stdout
    assert ("PROOFKIT_CACHE_DIR" in said, "1 failed" in said, "pathlib" in said) == (True, True, False)


def test_pytest_runs_proofs_on_the_working_tree_only_when_asked(repo):
    def run(*options):
        command = [sys.executable, "-m", "pytest", "-p", "proofkit._pytest_plugin", "-p", "xdist.plugin", *options]
        return subprocess.run(command, cwd=repo, capture_output=True, text=True).stdout

    write_files(repo, {"proof.py": PROOF + ANOTHER})
    assert "no tests ran" in run()
    assert "1 passed, 1 deselected" in run("--proofs", "-k", "retried")
    write_files(repo, BROKEN)
    failed = run("--proofs", "-n", "1", "proof.py::retried")
    assert ("FAILED proof.py::retried" in failed, '\'price\' is "None", not "42"' in failed) == (True, True)
