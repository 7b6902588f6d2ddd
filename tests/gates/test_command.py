import json

from tests.support import evidence
from tests.support.cli import proofkit
from tests.support.repos import make_repo


def test_shared_failure_exits_0_is_named_and_does_not_pass_for_a_proof_of_other_commits(tmp_path):
    script = "cat made; printf '\\033]0;title\\007'; exit 1"
    repo = make_repo(tmp_path / "repo", {"lint": script}, {"new": ""})
    build = ("--build", "sh -c 'echo old trouble > made'")
    done = proofkit("gates", *build, "--out", tmp_path / "gate", "--json", "--", "sh", "lint", cwd=repo, expect=0)
    [gate] = json.loads(done.stdout)["gates"]
    assert [(each["test"], each["status"]) for each in gate["failures"]] == [("sh lint", "shared")]
    assert "fails the same way on base: sh lint\n    Exit status 1. old trouble" in done.stderr
    assert "\x1b" not in done.stderr
    proof = evidence.write(tmp_path / "proof", evidence.proof())
    assert "not-comparable" in proofkit("report", proof, tmp_path / "gate", "--out", tmp_path / "both", expect=4).stdout
    report = (tmp_path / "both" / "report.md").read_text()
    assert ("retries" in report, "old trouble" in report) == (True, True)


def test_side_that_does_not_build_is_inconclusive_and_writes_nothing(tmp_path):
    repo = make_repo(tmp_path / "repo", {"setup": ""}, {"setup": "echo no compiler; exit 2"})
    done = proofkit("gates", "--build", "sh setup", "--", "true", cwd=repo, expect=4)
    assert "did not build. The build command `sh setup` exited with code 2.\nno compiler" in done.stderr
    assert not (repo / ".proofkit").exists()
