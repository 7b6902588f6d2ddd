import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
import tempfile

import psutil
import pytest

from proofkit._builds import cache
from proofkit._errors import ProofkitError
from proofkit._processes.scratch import owned_scratch, reclaim_dead_runs
from proofkit._processes.standalone import deferred, table, tree
from proofkit._processes.standalone.reclaim import Claim
from proofkit._processes.standalone.started import FOLDER, StartedProcesses
from proofkit._processes.wait import until
from tests.processes import watch
from tests.processes.watch import APPS, PATIENCE, alive, assert_all_end, linux_only
from tests.support.cli import PROOFKIT, proofkit
from tests.support.tiny import tiny_repo


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "cache" / "runs").mkdir(parents=True)
    with watch.bystander():
        yield tmp_path / "cache" / "runs"
    reclaim_dead_runs(kept_too=True)


class Owner:
    """apps/owner.py, once all its children are up."""

    def __init__(self, folder, *options):
        self.folder = folder
        folder.mkdir()
        argv = [sys.executable, APPS / "owner.py", folder, watch.ROLL_CALL, *options]
        self.popen = subprocess.Popen(argv, stdin=subprocess.PIPE)
        self.children = watch.awkward_children(folder)
        assert until((folder / "started").exists, PATIENCE)
        self.scratch = (folder / "scratch").readlink()
        self.process = psutil.Process(self.popen.pid)
        self.watchers = [child for child in self.process.children() if {"supervisor", "cleaner"} & set(child.cmdline())]

    def lose_everything(self):
        watch.wait_until_written_down(self.children, self.scratch)
        watch.kill_together([self.process, *self.watchers])

    def assert_taken_back(self):
        assert_all_end([*self.children, *self.watchers])
        assert not self.scratch.exists()
        # The deferred command ran once, after the last child had ended and before the folder was removed.
        assert (self.folder / "deferred").read_text() == "kept"


@pytest.fixture
def owner(tmp_path):
    owners = []

    def start(*options):
        owners.append(Owner(tmp_path / f"owner {len(owners)}", *options))
        return owners[-1]

    yield start
    for each in owners:
        each.popen.communicate()
        watch.kill_what_is_left(each.children)


def dead_run(tmp_path, notes, *members, epoch=None):
    """What a run leaves when it is killed together with its supervisors and its cleaner."""
    scratch = tmp_path / "pk-dead"
    (scratch / FOLDER).mkdir(parents=True)
    (notes / scratch.name).write_bytes(Claim(str(scratch), False, epoch or table.epoch()).encode())
    for member in members:
        StartedProcesses(scratch / FOLDER / "list").record(member)
    return scratch


def test_scratch_is_private_short_and_removed_with_whatever_is_in_it(tmp_path, notes):
    (tmp_path / "outside").write_text("kept")
    with owned_scratch() as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
        assert len(str(scratch)) < 40
        (scratch / "locked" / "deeper").mkdir(parents=True)
        (scratch / "locked" / "link").symlink_to(tmp_path)
        (scratch / "locked").chmod(0)
    assert not scratch.exists()
    assert (list(notes.iterdir()), (tmp_path / "outside").read_text()) == ([], "kept")


@linux_only
@pytest.mark.parametrize("number", [None, signal.SIGKILL])
def test_however_the_owner_ends_all_is_taken_back_and_another_run_is_untouched(owner, number):
    ending, other = owner(), owner()
    if number:
        ending.popen.send_signal(number)
    else:
        ending.popen.stdin.close()
        ending.popen.stdin = None
    ending.assert_taken_back()
    assert reclaim_dead_runs(kept_too=True) == []
    assert (alive(other.children), other.scratch.exists()) == (other.children, True)


@linux_only
def test_fork_of_a_killed_owner_does_not_keep_its_programs_alive(owner):
    forked = owner("fork")
    forked.popen.kill()
    forked.assert_taken_back()


@linux_only
def test_next_run_takes_back_what_lost_its_supervisor_and_cleaner(owner):
    dead = owner()
    dead.lose_everything()
    assert alive(dead.children) == dead.children
    with owned_scratch():
        assert alive(dead.children) == []
    dead.assert_taken_back()


@linux_only
def test_kept_scratch_loses_only_its_processes(owner):
    kept = owner("keep")
    kept.popen.kill()
    assert_all_end([*kept.children, *kept.watchers])
    reclaim_dead_runs()
    assert (kept.scratch / "app.log").exists()
    reclaim_dead_runs(kept_too=True)
    kept.assert_taken_back()


def test_roll_call_notices_a_child_that_still_runs(tmp_path):
    (tmp_path / "child.pid").write_text(str(os.getpid()))
    subprocess.run(["sh", "-c", watch.ROLL_CALL, os.devnull, tmp_path], check=True)
    assert (tmp_path / "deferred").read_text()


@pytest.mark.parametrize("differs", ["start", "epoch"])
def test_stranger_with_a_recorded_pid_is_left_alone(tmp_path, notes, differs):
    with watch.bystander() as stranger:
        recorded = table.one(stranger.pid)._replace(**({"start": "0"} if differs == "start" else {}))
        scratch = dead_run(tmp_path, notes, recorded, epoch="another boot" if differs == "epoch" else None)
        StartedProcesses(scratch / FOLDER / "another").begin(recorded, None)
        assert [reclaimed.stopped for reclaimed in reclaim_dead_runs()] == [0]
    assert not scratch.exists()


def test_failed_stop_is_reported_and_keeps_the_folder_for_a_retry(tmp_path, notes):
    def not_permitted(*_):
        raise PermissionError

    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stuck:
        scratch = dead_run(tmp_path, notes, table.one(stuck.pid))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "kill", not_permitted)
            patch.setattr(tree, "KILL_PATIENCE", 0)
            (reclaimed,) = reclaim_dead_runs()
        still_there = scratch.exists()
        (retried,) = reclaim_dead_runs()
    assert f"could not be stopped: {stuck.pid}." in reclaimed.obstacle
    assert (still_there, retried.obstacle, scratch.exists()) == (True, None, False)


def test_folder_that_cannot_be_removed_fails_the_run_and_is_retried():
    def busy(_):
        raise OSError("Device or resource busy")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shutil.rmtree", busy)
        with pytest.raises(ProofkitError, match=r"not be removed .* `proofkit clean`"), owned_scratch() as scratch:
            pass
    reclaim_dead_runs()
    assert not scratch.exists()


def test_clean_says_what_it_stopped_and_freed_and_spares_a_build_in_use(tmp_path, notes):
    in_use, unused = cache.keep("builds", "in use"), cache.folder("builds") / "unused"
    unused.mkdir()
    (unused / cache.IN_USE).write_bytes(os.urandom(2_000_000))
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as left:
        scratch = dead_run(tmp_path, notes, table.one(left.pid))
        (scratch / "log").write_bytes(os.urandom(3_000_000))
        said = proofkit("clean", expect=0).stdout
    assert said.splitlines() == [
        "Stopped what dead runs left running: 1 process.",
        "Removed 1 scratch folder and 1 build. Freed 5.0 MB.",
        "Kept 1 build in use.",
    ]
    assert (scratch.exists(), unused.exists(), in_use.exists()) == (False, False, True)


def test_clean_reports_a_failed_deferred_command_without_its_arguments(tmp_path, notes):
    scratch = dead_run(tmp_path, notes)
    deferred.add(scratch / "deferred", ["false", "a-secret"], tmp_path, "false a-secret")
    StartedProcesses(scratch / FOLDER / "list").begin(
        table.Process(10**9, 1, 1, "0", False, False), str(scratch / "deferred")
    )
    assert proofkit("clean", expect=1).stderr == "Error: The deferred command `false` exited with code 1.\n"
    assert not scratch.exists()


def test_note_leads_only_to_a_real_folder_of_its_own_name(tmp_path, notes):
    precious = tmp_path / "precious"
    precious.mkdir()
    (tmp_path / "pk-link").symlink_to(precious)
    (notes / "pk-link").write_bytes(Claim(str(tmp_path / "pk-link"), False, table.epoch()).encode())
    (notes / "pk-other").write_bytes(Claim(str(precious), False, table.epoch()).encode())
    (notes / "pk-cut").write_bytes(b'["/tm')
    reclaim_dead_runs()
    assert (precious.exists(), list(notes.iterdir())) == (True, [])


def test_run_that_cannot_write_its_claim_makes_no_scratch(notes):
    code = "from proofkit._processes.scratch import owned_scratch\nwith owned_scratch(): print('made')"
    done = subprocess.run(
        [sys.executable, "-Bc", code],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8)),
        capture_output=True,
        text=True,
    )
    assert (done.stdout, list(notes.iterdir())) == ("", [])
    assert "File too large" in done.stderr


def test_disk_that_an_app_fills_is_named_and_gives_no_verdict(tmp_path):
    scenario = """
        @pk.proof(claim="unchanged")
        def fills(run):
            run.check("filled", run.command("sh -c 'cat /dev/zero > {scratch}/big'", expect=None).returncode, equals=1)
    """
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "mount", "-t", "tmpfs", "x", tmp_path]).returncode:
        pytest.skip("needs a mount namespace")
    with tempfile.TemporaryDirectory(dir="/tmp") as small:
        on_small_disk = ["sh", "-c", 'mount -t tmpfs -o size=4m small "$0" && TMPDIR="$0" exec "$@"', small]
        argv = [*private, *on_small_disk, *PROOFKIT, "run", "proof.py", "--side", "head"]
        done = subprocess.run(argv, cwd=tiny_repo(tmp_path, scenario), capture_output=True, text=True)
    assert done.returncode == 1, done
    assert f"The disk that holds {small} is full" in done.stderr
    assert "set TMPDIR" in done.stderr
