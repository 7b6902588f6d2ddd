import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from proofkit._builds import cache as build_cache
from proofkit._builds import packing, recipe
from proofkit._builds.build import BuildFailed, built
from proofkit._builds.sides import resolve
from proofkit._errors import UsageError
from proofkit._processes.wait import until
from tests.support.repos import commit, make_repo, write_files

BUILD_BOTH = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from proofkit._builds.build import built
from proofkit._builds.sides import resolve

def use(source):
    with built(source, [("sh", "-c", sys.argv[2])], (), logs=Path(sys.argv[3])) as build:
        return (build.path / "made").read_text().strip()

sides = resolve(Path(sys.argv[1]))
print(*ThreadPoolExecutor().map(use, (sides.base, sides.head)))
"""


@pytest.fixture
def head(repo):
    return resolve(repo).head


@pytest.fixture
def count(tmp_path):
    """A build script that notes each of its runs."""
    return f"cat app.py >> {tmp_path}/count; cp app.py made"


@pytest.fixture
def runs(tmp_path):
    return lambda: sorted((tmp_path / "count").read_text().split())


def test_warm_run_builds_nothing_even_for_another_commit_with_the_same_tree(repo, head, build, count, runs):
    with build(head, count) as first:
        assert not first.reused
    commit(repo, {}, "Empty")
    with build(resolve(repo).head, count) as second:
        assert (second.reused, second.path) == (True, first.path)
    assert runs() == ["head"]


def test_other_commands_copies_or_programs_make_another_build(repo, head, build, tmp_path, monkeypatch):
    def place(script="true"):
        with build(head, script, copy=[".env"]) as made:
            return made.path

    write_files(repo, {".env": "A=1"})
    places = [place(), place(":")]
    write_files(repo, {".env": "A=2"})
    places.append(place())
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("sh"), tmp_path / "bin" / "sh")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    assert len({*places, place()}) == 4


def test_rebuild_replaces_the_build_without_pulling_it_from_under_a_run(head, build, count, runs):
    with build(head, count) as old, build(head, count, rebuild=True) as new:
        assert (new.reused, (old.path / "made").exists()) == (False, True)
    with build(head, count) as later:
        assert later.path == new.path
    assert runs() == ["head", "head"]


def test_eight_runs_at_once_build_each_commit_once(repo, tmp_path, count, runs):
    command = [sys.executable, "-c", BUILD_BOTH, repo, f"sleep 0.5; {count}", tmp_path / "logs"]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    assert [each.communicate()[0] for each in started] == ["base head\n"] * 8
    assert runs() == ["base", "head"]


def test_two_sides_with_one_tree_share_a_build(repo, build_both, count, runs):
    with build_both(resolve(repo, base="HEAD"), count) as builds:
        assert builds["base"].path == builds["head"].path
    assert runs() == ["head"]


def test_build_gets_the_users_environment_less_what_leads_to_their_tree(head, tmp_path, monkeypatch):
    for name in ("PYTHONPATH", "VIRTUAL_ENV", "GIT_DIR", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, "set")
    commands = [("sh", "-c", "env > env"), ("sh", "-c", 'echo "$0 $1 $2" > words', "{checkout}", "{python}", "{x}")]
    with built(head, commands, (), logs=tmp_path) as made:
        seen = [
            line.partition("=")[0] for line in (made.path / "env").read_text().splitlines() if line.endswith("=set")
        ]
        assert seen == ["PIP_INDEX_URL"]
        assert (made.path / "words").read_text() == f"{made.path} {sys.executable} {{x}}\n"
        assert made.path.parents[1].stat().st_mode & 0o077 == 0


def test_placeholders_of_a_cell_are_refused_in_a_build(head, build):
    with pytest.raises(UsageError, match=r"uses \{scratch\}"), build(head, "touch {scratch}/made"):
        pass


@pytest.mark.parametrize(
    ("command", "problem", "log"),
    [
        (("sh", "-c", "printf 'a%s\\n' b; exit 3"), "exited with code 3", "ab\n"),
        (("sh", "-c", "kill -9 $$"), "was killed by signal 9", ""),
        (("./not-there",), "did not start. Cannot run ./not-there", ""),
    ],
)
def test_failed_build_says_why_and_leaves_nothing(head, tmp_path, cache, command, problem, log):
    commands = [command, ("touch", str(tmp_path / "went-on"))]
    with pytest.raises(BuildFailed, match=problem) as failure, built(head, commands, (), logs=tmp_path):
        pass
    assert failure.value.log == log
    assert not (tmp_path / "went-on").exists()
    assert list((cache / "builds").iterdir()) == []


def test_what_a_build_leaves_running_is_ended(head, build):
    with build(head, "sleep 600 & echo $! > pid") as made:
        assert not psutil.pid_exists(int((made.path / "pid").read_text()))


def test_build_that_never_ends_has_a_deadline(head, build, monkeypatch):
    monkeypatch.setattr(recipe, "TIMEOUT", 0.1)
    with pytest.raises(BuildFailed, match="still running"), build(head, "sleep 600"):
        pass


def test_cancelling_ends_a_build_and_the_wait_for_it(head, build, tmp_path, cache):
    cancel = threading.Event()

    def use():
        with build(head, f"touch {tmp_path}/began; sleep 600", cancel=cancel):
            pass

    with ThreadPoolExecutor() as pool:
        attempts = [pool.submit(use) for _ in range(2)]
        assert until((tmp_path / "began").exists, 120)
        cancel.set()
    assert ["cancelled" in str(each.exception()) for each in attempts] == [True, True]
    assert list((cache / "builds").iterdir()) == []


def test_build_whose_run_was_killed_is_not_trusted(repo, head, build, tmp_path):
    hang = f"[ -e {tmp_path}/go ] || {{ echo $$ >> {tmp_path}/pids; exec sleep 600; }}"
    script = f"echo half > made; {hang}; echo whole > made"
    (tmp_path / "pids").touch()
    with subprocess.Popen([sys.executable, "-c", BUILD_BOTH, repo, script, tmp_path / "logs"]) as run:
        assert until(lambda: len((tmp_path / "pids").read_text().split()) == 2, 120)
        run.kill()
    (tmp_path / "go").touch()
    with build(head, script) as made:
        assert (made.reused, (made.path / "made").read_text()) == (False, "whole\n")
    assert until(lambda: not any(psutil.pid_exists(int(pid)) for pid in (tmp_path / "pids").read_text().split()), 120)
    assert build_cache.prune().builds == 2  # the whole one, and what was left of base's


@pytest.mark.parametrize("record", ["conditions.json", "files.json"])
@pytest.mark.parametrize("damage", ["", '{"app.py": [33', "[]", '{"app.py": 1}'])
def test_damaged_record_is_not_trusted(head, build, record, damage):
    with build(head) as made:
        (made.path.parents[1] / record).write_text(damage)
    with build(head) as made:
        assert not made.reused


@pytest.mark.parametrize("fills", ["build", "checkout"])
def test_full_disk_leaves_nothing_that_is_trusted(repo, tmp_path, fills):
    mount = 'mkdir -p "$PROOFKIT_CACHE_DIR" && mount -t tmpfs -o size=4m tmpfs "$PROOFKIT_CACHE_DIR"'
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*alone, mount], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    if fills == "checkout":
        commit(repo, {"large": os.urandom(5_000_000)})
    careless = "head -c 5000000 /dev/zero > made; true" if fills == "build" else "touch made"
    script = f'{mount}; "$@"; mount -o remount,size=64m "$PROOFKIT_CACHE_DIR"; "$@" | wc -c'
    run = [sys.executable, "-c", BUILD_BOTH, repo, careless, tmp_path / "logs"]
    done = subprocess.run([*alone, script, "sh", *run], capture_output=True, text=True)
    assert "Free some space" in done.stderr
    assert int(done.stdout) == (10_000_002 if fills == "build" else 2)


def test_copied_files_are_there_before_the_build(repo, head, build):
    write_files(repo, {".env": "A=1", "certs/deep/a.pem": "pem"})
    with build(head, "cat .env certs/deep/a.pem > made", copy=[".env", "certs"]) as made:
        assert (made.path / "made").read_text() == "A=1pem"


@pytest.mark.parametrize("copy", [["modules"], ["modules/own", "modules/app", "modules/bin", "modules/store"]])
@pytest.mark.parametrize("sent", [False, True], ids=["here", "on a worker"])
def test_copied_links_lead_to_each_sides_own_files(tmp_path, build, copy, sent):
    repo = make_repo(tmp_path / "linked", {"lib/a": "base ", "app": "base "}, {"lib/a": "head ", "app": "head "})
    write_files(tmp_path, {"store/deep/c": "stored"})
    (repo / "modules").mkdir()
    links = {"own": "../lib", "app": repo / "app", "bin": "store/deep/c", "store": tmp_path / "store"}
    for name, target in {**links, "store/deep/up": ".."}.items():
        (repo / "modules" / name).symlink_to(target)
    sides = resolve(repo)
    for name, side in (("base", sides.base), ("head", sides.head)):
        source = packing.unpack(packing.pack(side, copy)) if sent else side
        with build(source, "cd modules; cat own/a app bin store/deep/up/deep/c > ../made", copy=copy) as made:
            assert (made.path / "made").read_text() == f"{name} {name} storedstored"
            assert all(each.resolve().is_relative_to(made.path) for each in (made.path / "modules").iterdir())


def test_copied_link_to_a_folder_around_the_repository_is_refused_by_name(repo, head, build):
    (repo / "modules").mkdir()
    (repo / "modules" / "all").symlink_to(repo.parent)
    with pytest.raises(UsageError, match="modules/all, a link to"), build(head, copy=["modules"]):
        pass


def test_copy_never_replaces_committed_code_or_leaves_the_checkout(repo, build, tmp_path):
    (tmp_path / "outside").mkdir()
    (repo / "link").symlink_to(tmp_path / "outside")
    commit(repo, {})
    (repo / "link").unlink()
    write_files(repo, {"link/.env": "A=1"})
    sides = resolve(repo)
    for side, name, message in [
        (sides.base, "app.py", "would replace app.py"),
        (sides.base, ".env", "no such file"),
        (sides.head, "link/.env", "out of the checkout"),
    ]:
        with pytest.raises(UsageError, match=message), build(side, copy=[name]):
            pass
    assert os.listdir(tmp_path / "outside") == []


def test_install_that_no_command_shows_is_noticed_afterwards(repo, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    [site] = (tmp_path / "own").glob("lib/*/site-packages")
    command = [tmp_path / "own/bin/python", "-c", BUILD_BOTH, repo, f"mktemp -d {site}/app-XXX.dist-info", tmp_path]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": ":".join(sys.path)}, capture_output=True, text=True)
    assert "changed proofkit's own environment (app-" in done.stderr
