import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.ci.runner import Runner
from tests.publish.github import NUMBER, REPOSITORY, TOKEN, GitHub
from tests.support.docs import examples
from tests.support.repos import commit, git, make_repo, write_files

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
READER = """
    import subprocess

    def price():
        try:
            subprocess.run(["true"])
        except %s:
            pass
        return 42

    print(price())
"""
HAPPY_PATH = """
    import proofkit as pk

    @pk.proof(claim="unchanged")
    def prices(run):
        run.check("price", run.command("{python} app.py", faults=True, expect=None).stdout.strip(), equals="42")
"""
ODD_NAME = "it's $(touch spliced) *.py"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    head = {"app.py": GUARDED, "proof.py": SCENARIO, ODD_NAME: SCENARIO}
    return make_repo(tmp_path_factory.mktemp("action") / "repo", {"app.py": APP}, head)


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


def checked_out(origin, ref, folder):
    """As actions/checkout leaves it in the documented workflow, with no way to fetch more."""
    depth = yaml.safe_load(examples("ci.md", "yaml")[0])["jobs"]["prove"]["steps"][0]["with"]["fetch-depth"]
    git(origin, "init", "--quiet", folder)
    git(
        folder, "fetch", "--quiet", "--no-tags", f"--depth={depth}", origin.as_uri(), f"+{ref}:refs/remotes/checked-out"
    )
    git(folder, "switch", "--quiet", "--detach", "checked-out")
    git(folder, "remote", "add", "origin", folder / "out-of-reach")
    return folder


def test_the_documented_checkout_has_the_merge_base_and_is_published_though_the_artifact_fails(
    github, runner, repo, tmp_path, monkeypatch
):
    origin = shutil.copytree(repo, tmp_path / "origin")
    git(origin, "switch", "--quiet", "--detach", "main")
    tip = commit(origin, {"later": ""})
    git(origin, "merge", "--quiet", "fix", "--message", f"Merge {github.head} into {tip}")
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    runner.artifacts_work = False

    job = runner.run(checked_out(origin, "HEAD", tmp_path / "workspace"))

    assert (job.code, job.outputs["verdict"]) == (1, "proven"), job.log
    assert git(repo, "rev-parse", "--short=7", "main") in github.body


def test_a_merge_queue_compares_with_the_entry_ahead_and_writes_only_the_summary(github, runner, repo, tmp_path):
    origin = shutil.copytree(repo, tmp_path / "origin")
    commit(origin, {"README.md": "The fix is in the entry ahead."})
    runner.context = {"github.event.merge_group.base_sha": github.head}

    job = runner.run(checked_out(origin, "HEAD", tmp_path / "workspace"), guard=False)

    assert (job.code, job.outputs["verdict"]) == (4, "inconclusive"), job.log
    assert github.head[:7] in job.summary
    assert not github.requests


def test_on_the_main_branch_a_merged_proof_guards_its_fix(github, runner, repo, tmp_path):
    workspace = checked_out(repo, "HEAD", tmp_path / "workspace")
    git(workspace, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(workspace, "switch", "--quiet", "main")
    runner.context = {}

    job = runner.run(workspace)

    assert (job.code, job.outputs["verdict"]) == (0, "unchanged"), job.log
    assert not github.requests


def test_a_sweeps_shards_end_in_one_comment_and_its_regression_fails_the_job(github, runner, tmp_path):
    base, head = ({"app.py": READER % handler} for handler in ("OSError", "KeyError"))
    repo = make_repo(tmp_path / "repo", base | {"proof.py": HAPPY_PATH}, head)
    runner.run(repo, sweep=True, shard="1/1")
    assert not github.requests

    job = runner.run(tmp_path, merge=True)

    assert (job.code, job.outputs["verdict"]) == (3, ""), job.log
    assert "regression" in github.body.lower()
    assert (runner.artifacts / "proofkit/sweep.sarif").is_file()


def test_a_sweep_finds_its_happy_path_in_the_settings_and_offers_its_findings(github, runner, tmp_path):
    files = {"app.py": READER % "OSError", "happy.py": HAPPY_PATH, "proofkit.toml": 'scenario = "happy.py"'}
    repo = make_repo(tmp_path / "repo", files | {"proof.py": SCENARIO}, {"app.py": READER % "KeyError"})

    job = runner.run(repo, sweep=True)

    assert job.code == 3, job.log
    assert json.loads(Path(job.outputs["sarif"]).read_bytes())["runs"][0]["results"]


def test_a_sweep_that_could_not_look_is_published_fails_the_job_and_closes_no_alert(github, runner, tmp_path):
    repo = make_repo(tmp_path / "repo", {"app.py": "print(1)", "proof.py": HAPPY_PATH}, {"app.py": "print(2)"})

    job = runner.run(repo, sweep=True)

    assert (job.code, job.outputs["sarif"], job.outputs["verdict"]) == (4, "", ""), job.log
    assert "::error::proofkit could not judge" in job.log
    assert "The happy path fails on base, with no fault" in github.body


def test_on_enterprise_server_the_workflow_carries_the_evidence_to_the_merge(github, runner, repo, tmp_path):
    runner.server, runner.artifacts_work = "https://git.example.test", False
    part = runner.run(repo, shard="1/1")
    shutil.copytree(part.outputs["evidence"], tmp_path / "shards" / "proofkit-1")

    merged = runner.run(
        tmp_path, **yaml.safe_load(examples("ci.md", "yaml")[2])["jobs"]["comment"]["steps"][-1]["with"]
    )

    assert (part.code, merged.code) == (0, 0), part.log + merged.log
    assert "proven" in github.body.lower()


def test_a_job_with_no_evidence_fails_and_publishes_nothing(github, runner, repo):
    assert runner.run(repo, scenarios="missing.py").code == 2
    merged = runner.run(repo, merge=True)

    assert merged.code == 1
    assert "No shard uploaded evidence" in merged.log
    assert not github.requests


def test_the_action_installs_proofkit_in_a_container_whose_node_is_too_old(github, runner, repo, tmp_path, monkeypatch):
    programs = {
        "bin/python": f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = {tmp_path}/lib ] && exec {sys.executable} "$@"',
        "bin/node": "#!/bin/sh\necho v18.20.0; exit 9",
    }
    write_files(tmp_path, programs)
    for name in programs:
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    workspace = shutil.copytree(repo, tmp_path / "workspace")
    if os.geteuid() == 0:  # nobody else can give a folder away
        os.chown(workspace, 1001, 1001)
    runner.installs, runner.python = True, tmp_path / "bin/python"

    job = runner.run(workspace)

    assert job.code == 0, job.log
    assert "FAILED  Node" in job.log
    assert "proven" in github.body.lower()
