"""A proof that was merged with its fix goes on watching it."""

import subprocess
import sys

import pytest

from proofkit._builds.sides import resolve
from proofkit._engine.guards import with_guards
from proofkit._scenario.select import select
from tests.suites.projects import BROKEN, FIXED, PROOF
from tests.support.cli import cells, codes, proofkit, prove
from tests.support.repos import commit, git, make_repo, write_files


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {**FIXED, "proof.py": PROOF}, {"README.md": ""})


def test_guard_runs_on_head_alone_also_on_the_main_branch_and_sees_the_bug_return(repo, tmp_path):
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
