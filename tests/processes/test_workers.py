"""Workers are forks of one process, and must still share nothing."""

import json
import os
import random
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from proofkit._cell import launch
from proofkit._cell.workers import Workers
from proofkit._processes.supervised import Supervised
from tests.processes.watch import AWKWARD, PATIENCE, alive, awkward_children, linux_only
from tests.support.cli import ROOT


@pytest.fixture(scope="module")
def workers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))  # for this module's functions
        with Workers() as started:
            yield started


def call(workers, folder, function, *arguments, **options):
    folder.mkdir(exist_ok=True)
    with workers.start(
        function, *arguments, cwd=folder, stdout=folder / "log", preload=[__name__], **options
    ) as worker:
        assert worker.wait(PATIENCE)
    return worker.returncode, (folder / "log").read_text()


def describe_and_spoil():
    handlers = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)]
    own = {
        "left": [hasattr(sys, "left_behind"), os.environ.get("LEFT_BEHIND")],
        "clean": [threading.active_count(), sys.stdin.read(), handlers == [signal.SIG_DFL] * 3],
        "descriptors": psutil.Process().num_fds(),
        "folders": [os.getcwd(), tempfile.gettempdir()],
        "chance": [random.random(), secrets.token_hex(), os.path.basename(tempfile.mkdtemp())],
    }
    print(json.dumps(own))
    sys.left_behind = os.environ["LEFT_BEHIND"] = "yes"
    random.seed(1)


def test_nothing_passes_from_one_worker_to_the_next_even_from_several_threads(workers, tmp_path):
    def describe(folder):
        return json.loads(call(workers, folder, describe_and_spoil, env={"TMPDIR": str(folder)})[1])

    folders = [tmp_path / str(number) for number in range(12)]
    with ThreadPoolExecutor(4) as threads:
        seen = list(threads.map(describe, folders))
    for folder, own in zip(folders, seen, strict=True):
        assert (own["left"], own["clean"], own["folders"]) == ([False, None], [1, "", True], [str(folder)] * 2)
    assert len({own["descriptors"] for own in seen}) == 1
    assert len({value for own in seen for value in own["chance"]}) == 3 * len(seen)


def test_function_that_raises_leaves_its_traceback(workers, tmp_path):
    code, log = call(workers, tmp_path, int, "seven")
    assert (code, log.splitlines()[-1]) == (1, "ValueError: invalid literal for int() with base 10: 'seven'")


def start_awkward_children(folder):
    Supervised.start([*AWKWARD, folder], env={}, cwd=folder, stdout=Path(folder, "app.log")).wait(None)


@linux_only
def test_losing_the_fork_server_disturbs_neither_its_workers_nor_the_next(workers, tmp_path):
    with workers.start(start_awkward_children, tmp_path, cwd=tmp_path, stdout=tmp_path / "log") as worker:
        children = awkward_children(tmp_path)
        workers._process.kill()
        assert call(workers, tmp_path / "next", print, "still here") == (0, "still here\n")
        assert (worker.running, alive(children)) == (True, children)
    assert (worker.problems, alive(children)) == ([], [])


def test_modules_that_are_loaded_before_a_fork_exist_and_start_no_thread():
    modules = ["proofkit._cell.warm", *(name for names in launch._SLOW_MODULES.values() for name in names)]
    code = f"import psutil, {', '.join(modules)}; print(psutil.Process().num_threads())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
