"""Whatever ends a run, no process and no scratch is left, deferred commands run, and the repository is as it was."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from proofkit._processes.wait import until
from tests.processes import watch
from tests.processes.watch import AWKWARD, PATIENCE, WEB, alive, assert_all_end
from tests.support.cli import PROOFKIT, ROOT, cells, codes, proofkit
from tests.support.repos import git, make_repo

pytestmark = watch.linux_only

BAD_DAY = """
from pathlib import Path

import proofkit as pk
from proofkit.replay import Say, Turn

FOLDER = Path({folder!r})

{earlier}

@pk.proof(claim="unchanged", timeout={timeout}, serial=True)
def bad_day(run):
    if (FOLDER / "up").exists():
        return run.check("tried again", True)
    (FOLDER / "scratch").symlink_to(run.scratch)
    run.defer(["sh", "-c", {roll_call!r}, run.write("file", "kept"), FOLDER])
    run.server("awkward", [*{awkward}, FOLDER], ready=(FOLDER / "all").exists)
    agent = run.agent("agent", [Turn(Say("Hello."))])
    run.server("client", ["sh", "-c", 'sleep 600 | "$0"', agent.path], ready=lambda: True)
    web = run.server("web", {web})
    page = run.page(web)
    page.goto("/")
    with run.recording("film", page):
        (FOLDER / "up").touch()
        run.until((FOLDER / "go").exists, timeout=600)
        {ending}
"""
FINISHED_EARLIER = """
@pk.proof(claim="unchanged", serial=True)
def already_done(run):
    run.check("done", True)
"""


class BadDay:
    """One cell with awkward children, an agent, a server, Chromium and a recording, held until `go`."""

    def __init__(self, root, *, ending="run.check('alive', True)", timeout=600, earlier=""):
        self.folder, self.out, self.temporary = root / "notes", root / "evidence", root / "tmp"
        for folder in (self.folder, self.temporary):
            folder.mkdir(parents=True)
        programs = {"awkward": AWKWARD, "web": WEB, "roll_call": watch.ROLL_CALL}
        scenario = BAD_DAY.format(folder=str(self.folder), ending=ending, timeout=timeout, earlier=earlier, **programs)
        self.repo = make_repo(root / "repo", {"proof.py": scenario}, {"change": ""})
        self.before = self.state_of_repo()
        self.env = {"PROOFKIT_CACHE_DIR": str(root / "cache"), "TMPDIR": str(self.temporary)}
        with (root / "output").open("w") as output:
            self.popen = subprocess.Popen(
                [*PROOFKIT, "run", "proof.py", "--side", "head", "--out", self.out],
                cwd=self.repo,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.output = (root / "output").read_text
        self.process, self.started = psutil.Process(self.popen.pid), []

    def comes_up(self):
        until(lambda: (self.folder / "up").exists() or self.popen.poll() is not None, 2 * PATIENCE)
        with contextlib.suppress(psutil.NoSuchProcess):
            self.started = self.process.children(recursive=True)
        self.scratch = (self.folder / "scratch").resolve().parent
        return bool(self.named("--type=renderer"))

    def named(self, word):
        """Those of its own processes that have this on their command line."""

        def matches(process):
            with contextlib.suppress(psutil.NoSuchProcess):
                return word in " ".join(process.cmdline())

        return list(filter(matches, self.started))

    def go(self):
        (self.folder / "go").touch()

    def state_of_repo(self):
        views = ("status --porcelain --ignored", "for-each-ref", "worktree list", "config --local --list")
        return [git(self.repo, *view.split()) for view in views]

    def assert_ends_with(self, code, saying=""):
        assert self.popen.wait(2 * PATIENCE) == code, self.output()
        assert saying in self.output()
        assert "Traceback" not in self.output()
        assert alive(self.started) == []
        self.assert_nothing_left()

    def assert_nothing_left(self):
        assert_all_end(self.started)
        assert [file for file in self.folder.glob("*.pid") if watch.runs(int(file.read_text()))] == []
        assert (self.folder / "deferred").read_text() == "kept"
        assert (self.scratch.exists(), list(self.temporary.iterdir())) == (False, [])
        assert self.state_of_repo() == self.before


@pytest.fixture
def bad_day(tmp_path):
    days = []

    def start(**options):
        days.append(BadDay(tmp_path / str(len(days)), **options))
        return days[-1]

    with watch.bystander():
        yield start
    for day in days:
        day.popen.kill()
        day.popen.wait()
        watch.kill_what_is_left(day.started)


@pytest.mark.parametrize(
    ("ending", "code", "saying"),
    [
        pytest.param("run.check('alive', True)", 0, "", id="success"),
        pytest.param("raise RuntimeError('a mistake')", 4, "a mistake", id="failure"),
        pytest.param(
            "run.command('yes', timeout=600)",
            4,
            "printed more than the limit",
            id="runaway output",
        ),
    ],
)
def test_after_the_scenario_ends(bad_day, ending, code, saying):
    day = bad_day(ending=ending)
    assert day.comes_up(), day.output()
    day.go()
    day.assert_ends_with(code, saying)


def test_after_a_timeout(bad_day):
    # On a loaded machine a short timeout comes before there is anything to leave behind.
    day = next(day for day in (bad_day(timeout=timeout) for timeout in (8, 40, 200)) if day.comes_up())
    day.assert_ends_with(4, "still running after")


def test_after_ctrl_c_and_finished_cells_are_reported(bad_day):
    day = bad_day(earlier=FINISHED_EARLIER)
    assert day.comes_up(), day.output()
    os.killpg(day.popen.pid, signal.SIGINT)  # as a terminal does, to the group that this test made for it
    day.assert_ends_with(130)
    verdict = json.loads((day.out / "verdict.json").read_text())
    assert [cell["outcome"] for cell in cells(verdict).values()] == ["pass"]
    assert "already_done" in (day.out / "report.md").read_text().replace("\\", "")


def test_after_sigterm(bad_day):
    day = bad_day()
    assert day.comes_up(), day.output()
    day.popen.terminate()
    day.assert_ends_with(130)


def test_after_sigkill(bad_day):
    day = bad_day()
    assert day.comes_up(), day.output()
    day.popen.kill()
    day.assert_nothing_left()


def test_after_sigkill_at_seeded_moments():
    argv = [sys.executable, "-m", "tests.end_to_end.seeded_kills", "4"]
    assert subprocess.check_output(argv, cwd=ROOT, text=True).startswith("4 kills, 0 left a process or scratch")


def test_after_the_cells_supervisor_is_killed(bad_day):
    day = bad_day()
    assert day.comes_up(), day.output()
    watch.wait_until_written_down(watch.awkward_children(day.folder), day.scratch)
    (fork_server,) = set(day.named("standalone/__main__.py forks")) & set(day.process.children())
    (supervisor,) = fork_server.children()
    supervisor.kill()
    day.assert_ends_with(0)
    assert "the supervisor that watched it was killed" in (day.out / "report.md").read_text()


def test_after_every_proofkit_process_is_killed_clean_finishes_the_job(bad_day):
    day = bad_day()
    assert day.comes_up(), day.output()
    children = watch.awkward_children(day.folder)
    watch.wait_until_written_down([*children, *day.named("chromium")], day.scratch)
    watch.kill_together([day.process, *day.named("standalone/__main__.py")])
    assert (alive(children), day.scratch.exists()) == (children, True)
    assert "Stopped" in proofkit("clean", env=day.env, expect=0).stdout
    day.assert_nothing_left()


CROWDED = """
from pathlib import Path

import proofkit as pk

FOLDER = Path({folder!r})


@pk.proof(claim="unchanged", build=[["sh", "-c", 'cat version >> "$0"', FOLDER / "builds"]], timeout=600)
def crowded(run):
    web = run.server("web", [*{web}, "home={{home}}"], timeout=300)
    with (FOLDER / "ports").open("a") as ports:
        print(web.port, file=ports)
    assert run.until(lambda: len((FOLDER / "ports").read_text().split()) >= 16, timeout=500)
    run.check("its own server answers", web.get("/self").json()["settings"]["home"] == str(web.home))
"""


def test_eight_runs_at_once_share_no_port_and_build_each_commit_once(tmp_path):
    scenario = CROWDED.format(folder=str(tmp_path), web=WEB)
    repo = make_repo(tmp_path / "repo", {"proof.py": scenario, "version": "base\n"}, {"version": "head\n"})
    command = [*PROOFKIT, "run", "proof.py", "--json", "--jobs", "2", "--out"]
    runs = [subprocess.Popen([*command, tmp_path / f"out{n}"], cwd=repo, stdout=subprocess.PIPE) for n in range(8)]
    verdicts = [json.loads(run.communicate()[0]) for run in runs]
    assert [(verdict["verdict"], codes(verdict)) for verdict in verdicts] == [("unchanged", [])] * 8
    assert len(set((tmp_path / "ports").read_text().split()[:16])) == 16
    assert sorted((tmp_path / "builds").read_text().split()) == ["base", "head"]
