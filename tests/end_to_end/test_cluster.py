"""A real Dask scheduler and two workers on loopback, each with a cache of its own."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

import proofkit as pk
from proofkit._processes.ports import Ports
from proofkit._processes.wait import until
from tests.support.cli import PROOFKIT, cells, proofkit, prove
from tests.support.docs import examples
from tests.support.repos import write_files
from tests.support.tiny import by_name, stored_cell, tiny_repo

SCENARIO = """
import beside

@pk.proof(faults=[WORK], defects=[1, 3], copy=["settings.ini"], build=["{python} count_build.py"])
def retries(run):
    answer(run, serve(run))
    run.check("files", [beside.WORD, (Path(__file__).parent / "data.txt").read_text()], equals=["module", "data"])
    run.check("copied", (run.checkout / "settings.ini").read_text(), equals="settings")
    run.note("secrets", {"made": len(run.secret("key", "made-on-the-worker")), "token": "made-on-the-worker"})

@pk.proof(claim="unchanged")
def pictured(run):
    page = run.page(serve(run))
    page.goto("/")
    run.still("final", page)
    run.check("heading", page.inner_text("h1"), equals="Tiny")

@pk.proof(claim="unchanged")
def waits(run):
    serve(run)
    Path(os.environ["WORKER_HOME"], f"busy-{os.getpid()}").touch()
    run.check("released", run.until(Path(os.environ["WORKER_HOME"], "released").exists, timeout=200))
"""
COUNT_BUILD = 'import os\nopen(os.environ.get("WORKER_HOME", "..") + "/builds", "a").write(".")'


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = tiny_repo(tmp_path_factory.mktemp("cluster"), SCENARIO, base={"count_build.py": COUNT_BUILD})
    write_files(repo, {"beside.py": "WORD = 'module'", "data.txt": "data", "settings.ini": "settings"})
    return repo


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and each worker's process by its home."""
    import distributed

    with contextlib.ExitStack() as stack:
        port = stack.enter_context(Ports()).reserve()
        address = f"tcp://127.0.0.1:{port}"

        def start(role, *arguments):
            home = tmp_path_factory.mktemp(role)
            env = {**os.environ, "PROOFKIT_CACHE_DIR": str(home / "cache"), "WORKER_HOME": str(home)}
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", role, *arguments, *loopback]
            process = stack.enter_context(subprocess.Popen(command, cwd=home, env=env))
            stack.callback(process.kill)
            return home, process

        start("scheduler", "--port", str(port))
        workers = dict(start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2))
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_verdict_equals_the_local_one_and_each_worker_builds_each_side_once(repo, cluster, tmp_path):
    address, workers = cluster
    there = prove(
        repo, "proof.py::pictured", "--cluster", address, scenario="proof.py::retries", out=tmp_path / "there", expect=0
    )
    here = prove(repo, "proof.py::pictured", scenario="proof.py::retries", out=tmp_path / "here", expect=0)
    assert by_name(there) == by_name(here)
    assert [cells(there, proof) for proof in range(2)] == [cells(here, proof) for proof in range(2)]
    assert [(home / "builds").read_text() for home in workers] == ["..", ".."]
    still = "pictured/cells/head-n0-r1/stills/final.png"
    assert (tmp_path / "there" / still).read_bytes() == (tmp_path / "here" / still).read_bytes()
    assert stored_cell(tmp_path / "there", "retries", "head-n1-r1")["notes"][0]["value"]["token"] == "[secret:key]"


def test_example_in_the_docs(cluster, tmp_path):
    repo = tiny_repo(tmp_path, '@pk.proof(claim="unchanged")\ndef steady(run):\n    run.check("alive", True)')
    words = shlex.split(examples("repeats.md", "sh")[-1].replace("$SCHEDULER", cluster[0]))
    assert "pass 2 of 2" in proofkit(*words[1:], cwd=repo, expect=0).stdout


def test_pair_leaves_a_paused_worker_and_the_run_ends_if_all_are_paused(cluster, tmp_path, monkeypatch):
    import distributed

    def set_status(status, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False  # or it would resume at once
        dask_worker.status = distributed.Status[status]

    def pause_the_first_choice(client, *arguments, workers, **options):
        monkeypatch.setattr(distributed.Client, "submit", submit)
        client.run(set_status, "paused", workers=workers)
        return submit(client, *arguments, workers=workers, **options)

    def run(out):
        return pk.run(repo / "proof.py", repo=repo, cluster=cluster[0], out=tmp_path / out)

    submit = distributed.Client.submit
    monkeypatch.setattr(distributed.Client, "submit", pause_the_first_choice)
    monkeypatch.setattr("proofkit._engine.cluster._LONGEST_PAUSE", 1)
    monkeypatch.setattr("proofkit._engine.cluster._PATIENCE", 3)
    repo = tiny_repo(tmp_path, '@pk.proof(claim="unchanged")\ndef steady(run):\n    run.check("alive", True)')
    with distributed.Client(cluster[0], set_as_default=False) as client:
        try:
            assert run("one").verdict == "unchanged"
            assert "it was paused" in next(tmp_path.glob("one/steady/attempts/*/cell.json")).read_text()
            client.run(set_status, "paused")
            with pytest.raises(pk.ProofkitError, match="are paused"):
                run("all")
        finally:
            client.run(set_status, "running")


@contextlib.contextmanager
def mid_cell(repo, cluster, out):
    """A client whose pair is running, the worker that has it, and all that the worker has started."""
    address, workers = cluster
    command = [*PROOFKIT, "run", "proof.py::waits", "--cluster", address, "--json", "--out", out]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE) as client:
        try:
            assert until(lambda: any(len(list(home.glob("busy-*"))) == 2 for home in workers), 200)
            [home] = [home for home in workers if any(home.glob("busy-*"))]
            for mark in home.glob("busy-*"):
                mark.unlink()
            started = psutil.Process(workers[home].pid).children(recursive=True)
            assert sum("app.py" in process.cmdline() for process in started) == 2
            yield client, home, started
        finally:
            client.kill()


def are_gone(processes):
    def is_gone(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return until(lambda: all(map(is_gone, processes)), 60)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_client_that_is_stopped_leaves_nothing_running_on_the_worker(repo, cluster, tmp_path, number):
    with mid_cell(repo, cluster, tmp_path / "out") as (client, _, started):
        client.send_signal(number)
        assert client.wait() == (130 if number == signal.SIGINT else -number)
        assert are_gone(started)


def test_worker_killed_mid_cell_leaves_no_process_and_its_pair_runs_elsewhere(repo, cluster, tmp_path):
    """This leaves the cluster with one worker, so it comes last."""
    workers = cluster[1]
    with mid_cell(repo, cluster, tmp_path / "out") as (client, home, started):
        for other in set(workers) - {home}:
            (other / "released").touch()
        workers[home].kill()
        assert are_gone(started)
        assert json.loads(client.communicate()[0])["verdict"] == "unchanged"
    lost = [json.loads(file.read_text())["set_aside"] for file in tmp_path.glob("out/waits/attempts/*/cell.json")]
    assert sum("worker was lost" in attempt["message"] for attempt in lost) == 2
