import os
import signal
import subprocess
import sys

import psutil
import pytest

from proofkit._errors import MachineryError, UsageError
from proofkit._lines import append_line, read_lines
from proofkit._processes import supervised
from proofkit._processes.standalone import deferred, started, table
from proofkit._processes.supervised import Supervised
from proofkit._processes.wait import until
from tests.processes import watch
from tests.processes.watch import AWKWARD, PATIENCE, alive, awkward_children, linux_only


@pytest.fixture
def start(tmp_path):
    (tmp_path / started.FOLDER).mkdir()
    running = []

    def start(argv, **options):
        running.append(
            Supervised.start(argv, env={"PATH": os.defpath}, cwd=tmp_path, stdout=tmp_path / "log", **options)
        )
        return running[-1]

    with watch.bystander():
        yield start
        for each in running:
            each.kill()


@linux_only
@pytest.mark.parametrize("grace", [0, 0.3])
def test_every_awkward_child_is_gone_when_stop_returns(start, tmp_path, grace):
    supervised = start([*AWKWARD, tmp_path])
    children = awkward_children(tmp_path)
    assert set(supervised.pids()) >= {child.pid for child in children}
    supervised.stop(grace)
    assert [file.name for file in tmp_path.glob("*.pid") if psutil.pid_exists(int(file.read_text()))] == []
    assert (supervised.returncode, supervised.problems) == (-signal.SIGTERM if grace else -signal.SIGKILL, [])
    assert started.StartedProcesses.all_in(tmp_path) == []


def test_kill_cuts_a_long_grace_short(start, tmp_path):
    supervised = start(["sh", "-c", "trap '' TERM; touch deaf; sleep 600"])
    assert until((tmp_path / "deaf").exists, PATIENCE)
    supervised.order_end(5000)
    supervised.kill()
    assert supervised.returncode == -signal.SIGKILL


def test_command_that_signals_its_own_group_reaches_only_itself(start):
    supervised = start(["sh", "-c", "kill -KILL -$$"])
    assert supervised.wait(PATIENCE)
    supervised.stop()
    assert (supervised.returncode, supervised.problems) == (-signal.SIGKILL, [])


@linux_only
def test_command_starts_with_no_signal_ignored_and_no_extra_descriptor(start, tmp_path):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    start(["sh", "-c", "grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/$$/fd"]).wait(PATIENCE)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    _, blocked, _, ignored, *descriptors = (tmp_path / "log").read_text().split()
    ordinary = sum(1 << number - 1 for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE))
    assert (int(blocked, 16) | int(ignored, 16)) & ordinary == 0
    assert descriptors == ["0", "1", "2"]


def test_command_is_written_down_before_it_runs(start, tmp_path):
    supervised = start(["sh", "-c", f'grep -q "member.: .$$," {started.FOLDER}/*'])
    assert supervised.wait(PATIENCE)
    assert supervised.returncode == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_nothing_starts_if_it_cannot_be_written_down(start, tmp_path, monkeypatch):
    (tmp_path / "full").symlink_to("/dev/full")
    monkeypatch.setattr(supervised, "_new_list", lambda _: str(tmp_path / "full"))
    with pytest.raises(MachineryError, match="No space left on device"):
        start(["touch", "ran"])
    assert not (tmp_path / "ran").exists()


@linux_only
def test_owner_stands_in_for_a_killed_supervisor(start, tmp_path):
    deferred.add(tmp_path / "deferred", ["sh", "-c", "echo ran >> ran"], tmp_path, "note")
    supervised = start([*AWKWARD, tmp_path], deferred=tmp_path / "deferred")
    children = awkward_children(tmp_path)
    watch.wait_until_written_down(children, tmp_path)
    os.kill(supervised._supervisor, signal.SIGKILL)
    supervised.stop()
    assert alive(children) == []
    assert (tmp_path / "ran").read_text() == "ran\n"
    assert ["the supervisor that watched it was killed" in problem for problem in supervised.problems] == [True]


def test_deferred_command_that_hangs_is_killed_and_the_rest_still_run(tmp_path, monkeypatch):
    monkeypatch.setattr(deferred, "TIMEOUT", 0)
    deferred.add(tmp_path / "deferred", ["sleep", "600"], tmp_path, "first")
    deferred.add(tmp_path / "deferred", ["sleep", "600"], tmp_path / "removed", "second")
    tree = supervised.Tree()
    assert deferred.run(tmp_path / "deferred", tree) == [
        f"The deferred command `{label}` was still running after 0 s and was killed." for label in ("second", "first")
    ]
    assert (len(tree.known()), tree.living()) == (2, [])
    assert deferred.run(tmp_path / "deferred", tree) == []


def test_line_cut_short_does_not_swallow_the_next(tmp_path):
    append_line(tmp_path / "lines", {"whole": 1})
    whole = (tmp_path / "lines").read_bytes()
    for length in range(len(whole)):
        (tmp_path / "lines").write_bytes(whole[:length])
        append_line(tmp_path / "lines", {"next": 2})
        assert list(read_lines(tmp_path / "lines")) == [{"next": 2}]


def test_script_with_no_interpreter_line_gets_the_remedy(start, tmp_path):
    (tmp_path / "script").write_text("echo hello")
    (tmp_path / "script").chmod(0o700)
    with pytest.raises(UsageError, match="Give it a #! line"):
        start(["./script"])


@linux_only
def test_program_whose_main_thread_has_ended_is_not_taken_to_be_exiting(start):
    code = "import ctypes, threading, time; threading.Thread(target=time.sleep, args=[600]).start()"
    code += "; ctypes.CDLL(None).pthread_exit(None)"
    (pid,) = start([sys.executable, "-ISc", code]).pids()
    assert until(lambda: psutil.Process(pid).status() == psutil.STATUS_ZOMBIE, PATIENCE)
    assert (table.one(pid).exiting, table.one(pid).dead) == (False, False)


@linux_only
def test_psutil_and_proc_agree_whatever_a_program_is_called(start, tmp_path):
    odd = tmp_path / ") Z 1 1 (\n"
    odd.symlink_to("/bin/sh")
    supervised = start([odd, "-c", "sleep 600; true"])
    expected = (supervised._pid, supervised._supervisor, supervised._pid)
    assert table.one(supervised._pid)[:3] == table.from_psutil(supervised._pid)[:3] == expected
    asked = "import sys; from proofkit._processes.standalone.table import *; print(from_psutil(int(sys.argv[1])).start)"
    elsewhere = subprocess.check_output([sys.executable, "-c", asked, str(supervised._pid)], text=True)
    assert elsewhere.strip() == table.from_psutil(supervised._pid).start != table.from_psutil(os.getpid()).start
    supervised.kill()
    assert table.from_psutil(supervised._pid) is None
