"""Keeping track of the processes that a test caused.

They are held as psutil.Process objects, which know their start time and refuse to signal a pid that was reused.
"""

import contextlib
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from proofkit._processes.standalone.started import StartedProcesses
from proofkit._processes.wait import until

APPS = Path(__file__).parent / "apps"
AWKWARD = [sys.executable, "-IS", str(APPS / "awkward.py")]
WEB = [sys.executable, "-IS", str(APPS / "web.py")]
PATIENCE = 120
# A deferred command. It writes the file $0, and the children that still run, to the file "deferred" in $1.
ROLL_CALL = (
    'cd "$1"; { cat "$0"; for file in *.pid; do ps -o stat= -p $(cat $file) | grep -v Z; done; } >> deferred; true'
)

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a daemon can slip away")


def awkward_children(folder):
    assert until((folder / "all").exists, PATIENCE)
    return [psutil.Process(int(file.read_text())) for file in folder.glob("*.pid")]


def alive(processes):
    """Those that still run. An orphan stays a zombie for as long as init takes to reap it."""

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)

    return list(filter(is_alive, processes))


def runs(pid):
    try:
        return bool(alive([psutil.Process(pid)]))
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes):
    assert processes
    until(lambda: not alive(processes), PATIENCE)
    assert alive(processes) == []


def wait_until_written_down(processes, scratch):
    def written():
        return {pid for listed in StartedProcesses.all_in(scratch) for pid, _ in listed.processes("member")}

    assert until(lambda: written() >= {process.pid for process in processes}, PATIENCE)


def kill_together(processes):
    """None of them gets the chance to notice another's end."""
    for process in processes:
        process.suspend()
    for process in processes:
        process.kill()
    assert_all_end(processes)


def kill_what_is_left(processes):
    for process in alive(processes):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


@contextlib.contextmanager
def bystander():
    """A process of the test's own, in the test's process group, which proofkit must leave alone."""
    with subprocess.Popen(["sleep", "600"]) as process:
        try:
            yield process
            assert process.poll() is None
        finally:
            process.kill()
