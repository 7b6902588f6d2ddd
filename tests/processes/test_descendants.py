"""A process that keeps moving to a new pid, on a machine where listing the processes takes longer than one move."""

import os
import signal
import subprocess
import sys

import pytest

from proofkit._builds.locks import try_lock
from proofkit._processes.standalone import table, tree
from proofkit._processes.supervised import Supervised
from tests.processes.watch import APPS, PATIENCE, linux_only


@pytest.fixture(scope="module")
def crowd():
    strangers = [subprocess.Popen(["sleep", "600"]) for _ in range(200)]
    yield strangers
    for stranger in strangers:
        stranger.kill()
        stranger.wait()


@linux_only
@pytest.mark.parametrize("grace", [0, 0.1])
@pytest.mark.parametrize("habits", ["0", "0 setsid", "0.002 setsid", "0.002 setsid linger"])
def test_it_is_gone_when_stop_returns_and_strangers_are_not(crowd, tmp_path, habits, grace):
    argv = [sys.executable, "-IS", APPS / "hopper.py", *habits.split()]
    with Supervised.start(argv, env={}, cwd=tmp_path, stdout=tmp_path / "log") as supervised:
        assert supervised.wait(PATIENCE)
        assert try_lock(tmp_path / "log") is None
        supervised.stop(grace)
    lock = try_lock(tmp_path / "log")
    assert lock is not None
    lock.close()
    assert (supervised.problems, (tmp_path / "log").read_text()) == ([], "")
    assert {stranger.poll() for stranger in crowd} == {None}


def test_killing_neither_waits_for_a_process_that_it_may_not_kill_nor_goes_below_it(monkeypatch):
    family = {os.getpid(): [11, 12], 11: [21], 12: [22]}
    signalled = []

    def kill(pid, number):
        if pid == 11:
            raise PermissionError
        signalled.append((pid, number))

    with monkeypatch.context() as patch:
        patch.setattr(table, "children", lambda pid: list(family.get(pid, [])))
        patch.setattr(os, "kill", kill)
        tree.kill_descendants(reap=lambda: True)
    assert signalled == [(12, signal.SIGKILL), (22, signal.SIGKILL)] * 2
