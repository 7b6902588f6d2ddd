"""The main job, as a new user meets it."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.cli import ROOT, cells, proofkit, prove
from tests.support.repos import git
from tests.support.scenarios import edit, fast_relay
from tests.support.tools import tool

EXPECTED = {  # outcome, fired, quota, the task's state
    "base-n0-r1": ("pass", 0, 0, "done"),
    "head-n0-r1": ("pass", 0, 0, "done"),
    "base-n1-r1": ("bug", 1, 1, "running"),
    "head-n1-r1": ("pass", 1, 1, "done"),
    "base-n3-r1": ("bug", 1, 3, "running"),
    "head-n3-r1": ("pass", 3, 3, "failed"),
}


def matrix(verdict):
    return {
        name: (cell["outcome"], cell["fired"], cell["faults"][0]["quota"], cell["notes"]["task"]["state"])
        for name, cell in cells(verdict).items()
    }


def assert_the_demo_proves_the_fix(command, folder):
    empty = folder / "empty"
    empty.mkdir()
    repo, evidence = empty / "my demo", empty / "my demo/evidence"
    # Short, or proofkit would put its scratch elsewhere.
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        env = {**os.environ, "PYTHONPATH": "", "TMPDIR": temporary, "PROOFKIT_CACHE_DIR": str(folder / "cache")}
        done = subprocess.run([command, "demo", repo.name], cwd=empty, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert not os.listdir(temporary)
    assert not processes_in(temporary, folder)

    verdict = json.loads((evidence / "verdict.json").read_text())
    assert (verdict["verdict"], matrix(verdict)) == ("proven", EXPECTED)
    assert "my demo/evidence/report.html" in done.stdout
    assert git(repo, "status", "--porcelain", "--ignored") == "!! evidence/"
    assert git(repo, "diff", "--name-only", "main", "fix") == "relay/delegation.py"
    for name in ("base-n3-r1", "head-n3-r1"):
        cell = json.loads((evidence / "remote_follower/cells" / name / "cell.json").read_text())
        assert cell["recordings"][0]["seconds"] >= 20
        said = " ".join(message["text"] for message in cell["messages"] if message["kind"] == "say")
        assert ("The remote task failed because" in said) == name.startswith("head")
    assert {file.name for file in evidence.glob("*/compare/n3-*")} >= {"n3-final.png", "n3-follow.mp4", "n3-follow.gif"}
    assert "A background job crashed" in (evidence / "report.md").read_text().partition("Why base failed")[2]
    assert not held(evidence, temporary, str(folder))
    proofkit("verify", evidence, expect=0)


def processes_in(*folders):
    return [
        process.info
        for process in psutil.process_iter(["cwd", "cmdline"])
        if any(str(folder) in f"{process.info['cwd']} {process.info['cmdline']}" for folder in folders)
    ]


def held(folder, *texts):
    """Each file that holds one of the texts, and which."""
    files = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    return [(file, text) for file, content in files.items() for text in texts if text.encode() in content]


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def test_the_full_demo_is_proven_from_an_empty_folder_with_the_built_wheel(tmp_path):
    uv = [tool("uv"), "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path / "dist", ROOT], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", tmp_path / "venv", *tmp_path.glob("dist/*.whl")], check=True)

    assert_the_demo_proves_the_fix(tmp_path / "venv/bin/proofkit", tmp_path)


def test_an_install_from_a_git_url_has_the_sample_and_the_viewer(tmp_path):
    install = [tool("uv"), "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", tmp_path]
    subprocess.run([*install, f"git+{ROOT.as_uri()}"], check=True)

    tracked = git(ROOT, "ls-tree", "-r", "--name-only", "HEAD", "scenarios/relay", "proofkit/_report").split("\n")
    assert all((tmp_path / file.replace("scenarios/relay", "proofkit/_samples/relay")).is_file() for file in tracked)


def test_the_demo_leaves_a_folder_that_is_in_use_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    assert "not an empty folder" in proofkit("demo", tmp_path, expect=2).stderr
    assert contents(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_a_careless_scenario_run_in_parts_is_proven_leaks_no_credential_and_leaves_the_repository_alone(tmp_path):
    repo, told = fast_relay(tmp_path / "relay"), tmp_path / "secrets"
    tell = f"print({{}}, file=open({str(told)!r}, 'a'), flush=True)\n    "
    edit(
        repo / "proof.py",
        {
            "command = [": tell.format("key") + "run.note(name, key)\n    command = [",
            "page = run.page(": tell.format("invite") + "run.note('invite', invite)\n    page = run.page(",
        },
    )
    before = contents(repo)

    parts = {"base": ("base", "1,3"), "head-1": ("head", "1"), "head-3": ("head", "3")}
    parts = {tmp_path / "out" / name: ("--side", side, "--defects", counts) for name, (side, counts) in parts.items()}

    with ThreadPoolExecutor() as pool:  # each has an experiment that waits out a timeout
        partial = list(pool.map(lambda out: prove(repo, *parts[out], out=out, expect=0), parts))
    merged = json.loads(proofkit("report", *parts, "--out", tmp_path / "out/merged", "--json", expect=0).stdout)

    assert ([part["verdict"] for part in partial], merged["verdict"]) == ([None] * 3, "proven")
    assert {name: row for name, row in matrix(merged).items() if name.endswith("-r1")} == EXPECTED
    secrets = told.read_text().split()
    assert len(secrets) >= 3 * len(cells(merged))
    assert cells(merged)["head-n0-r1"]["notes"]["local"] == "[secret:local-key]"
    assert not held(tmp_path / "out", *secrets)
    assert contents(repo) == before
