import pytest
import yaml

from tests.ci.runner import Runner
from tests.publish.github import NUMBER, REPOSITORY, TOKEN, GitHub
from tests.support.docs import examples
from tests.support.repos import git, make_repo

APP = """
    def fetch():
        return "fetched"

    print(fetch())
"""
GUARDED = """
    def fetch():
        return "fetched"

    try:
        print(fetch())
    except RuntimeError:
        print(fetch())
"""
SCENARIO = """
    import os
    import proofkit as pk

    @pk.proof(faults=[pk.Fault("app.py:fetch")], defects=[1])
    def retries(run):
        assert "GITHUB_TOKEN" not in os.environ
        done = run.command("{python} app.py", faults=True, expect=None)
        run.check("exit code", done.returncode, equals=0, bug=1)
"""
ODD_NAME = "it's $(touch spliced) *.py"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    base = {"app.py": APP, "proof.py": SCENARIO, ODD_NAME: SCENARIO}
    return make_repo(tmp_path_factory.mktemp("action") / "repo", base, {"app.py": GUARDED})


@pytest.fixture
def github(tmp_path, monkeypatch, repo):
    with GitHub(tmp_path / "github.git", head=git(repo, "rev-parse", "HEAD")) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
        yield server
    assert not server.violations


@pytest.fixture
def runner(github, tmp_path):
    return Runner(tmp_path, {"github.token": TOKEN, "github.event.pull_request.number": NUMBER})


def test_the_documented_shards_end_in_one_comment(github, runner, repo, tmp_path):
    jobs = yaml.safe_load(examples("ci.md", "yaml")[1])["jobs"]
    shards = jobs["shard"]["strategy"]["matrix"]["shard"]
    for shard in shards:
        runner.context |= {"matrix.shard": shard, "strategy.job-total": len(shards)}
        part = runner.run(repo, **jobs["shard"]["steps"][-1]["with"])
        assert (part.code, part.outputs["verdict"]) == (0, ""), part.log
    assert not github.requests

    merged = runner.run(tmp_path, **jobs["comment"]["steps"][-1]["with"])

    assert (merged.code, merged.outputs["verdict"]) == (0, "proven"), merged.log
    assert "proven" in github.body.lower()
    assert "WARNING" not in github.body
    assert "proven" in merged.summary.lower()
    assert (runner.artifacts / "proofkit/junit.xml").is_file()

    for artifact in ("proofkit", "proofkit-shard-2-of-2"):
        (runner.artifacts / artifact).rename(tmp_path / artifact)
    short = runner.run(tmp_path, merge=True)

    assert short.code == 4, short.log
    assert "inconclusive" in github.body.lower()


def test_a_refuted_proof_is_published_and_then_fails_the_job_and_inputs_stay_text(github, runner, repo):
    job = runner.run(repo, scenarios=f"\n{ODD_NAME}\n", options="--defects\n 2 ", name="$(touch spliced)")

    assert (job.code, job.outputs["verdict"]) == (3, "refuted"), job.log
    assert "refuted" in github.body.lower()
    assert git(repo, "status", "--porcelain") == ""


def test_with_no_pull_request_only_the_summary_is_written(github, runner, repo):
    del runner.context["github.event.pull_request.number"]

    job = runner.run(repo)

    assert job.code == 0, job.log
    assert "proven" in job.summary.lower()
    assert not github.requests


def test_a_job_with_no_evidence_fails_and_publishes_nothing(github, runner, repo):
    assert runner.run(repo, scenarios="missing.py").code == 2
    merged = runner.run(repo, merge=True)

    assert merged.code == 1
    assert "No shard uploaded evidence" in merged.log
    assert not github.requests


def test_the_action_installs_proofkit_by_itself(github, runner, repo):
    runner.installs = True

    job = runner.run(repo)

    assert job.code == 0, job.log
    assert "proven" in github.body.lower()
