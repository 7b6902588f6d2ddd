"""Cells share a build, so whatever they do to it must be seen, and never reach a later run."""

import os
import shutil
import subprocess

import pytest

from proofkit._builds.manifest import Manifest
from proofkit._builds.sides import resolve
from tests.support.repos import write_files

MAKE = "mkdir -p data/deep empty; echo seed > data/deep/app.db; ln -s app.py link; chmod 555 data/deep"
DAMAGE = {
    "mkdir -p new/deep; touch new/deep/file": ["new/deep/file"],
    "echo more >> app.py": ["app.py"],
    "cp -p app.py was; echo HEAD > app.py; touch -r was app.py; rm was": ["app.py"],
    "rm kept.txt": ["kept.txt"],
    "chmod +x app.py": ["app.py"],
    "rm link; ln -s kept.txt link": ["link"],
    "rmdir empty": ["empty"],
    "rm app.py; mkdir app.py; touch app.py/in": ["app.py", "app.py/in"],
    "chmod -R u+w data; rm -r data; ln -s ../outside data": ["data", "data/deep", "data/deep/app.db"],
    "mkfifo pipe": ["pipe"],
}


def _state(folder):
    return {
        path.relative_to(folder): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path, {"built/app.py": "head\n", "built/kept.txt": "kept\n", "outside/deep/app.db": "precious"})
    subprocess.run(MAKE, shell=True, cwd=tmp_path / "built", check=True)
    return tmp_path / "built"


@pytest.mark.parametrize("damage", DAMAGE)
def test_every_kind_of_change_is_seen_and_undone(folder, tmp_path, damage):
    manifest, before = Manifest.of(folder), _state(folder)
    spare = shutil.copytree(folder, tmp_path / "spare", symlinks=True)
    subprocess.run(damage, shell=True, cwd=folder, check=True)
    assert manifest.changes() == DAMAGE[damage]
    assert manifest.restore(spare)
    assert _state(folder) == before
    assert (tmp_path / "outside/deep/app.db").read_text() == "precious"


def test_tool_caches_and_touched_files_are_no_change(folder):
    manifest = Manifest.of(folder)
    caches = ("__pycache__/app.pyc", "data/.pytest_cache/v", "node_modules/.vite/deps/a.js", "web/.next/cache/a")
    write_files(folder, dict.fromkeys(caches, ""))
    os.utime(folder / "app.py", (0, 0))
    os.link(folder / "kept.txt", folder.parent / "linked")
    assert manifest.changes() == []
    write_files(folder, {".cache/sessions.json": "", "cache/a": ""})
    assert manifest.changes() == [".cache/sessions.json", "cache/a"]


def test_restoring_an_exclusive_build_does_not_build_again(repo, build, tmp_path):
    with build(resolve(repo).head, f"echo seed > app.db; echo >> {tmp_path}/count", exclusive=True) as made:
        for _ in range(2):
            write_files(made.path, {"app.db": "used", "app.db-wal": "", "app.py": "edit", "__pycache__/app.pyc": ""})
            assert made.changes() == ["app.db", "app.db-wal", "app.py"]
            made.restore()
            assert sorted(os.listdir(made.path)) == [".git", "app.db", "app.py", "kept.txt"]
            assert (made.path / "app.db").read_text() == "seed\n"
    assert (tmp_path / "count").read_text() == "\n"


def test_damaged_spare_is_not_restored_from(repo, build):
    with build(resolve(repo).head, exclusive=True) as made:
        write_files(made.path.parent, {"checkout/app.py": "edit", "spare/app.py": "damaged"})
        made.restore()
        assert ((made.path / "app.py").read_text(), made.changes()) == ("head\n", [])


@pytest.mark.parametrize(("change", "reused"), [({"app.db": "rows"}, True), ({"app.py": "edit"}, False)])
def test_changed_build_is_never_handed_out_as_it_is(repo, build, files, change, reused):
    head = resolve(repo).head
    clean = files(head)
    with build(head) as made:
        write_files(made.path, change)
    with build(head) as made:
        assert made.reused == reused
    assert files(head) == clean


def test_build_changed_by_a_live_run_is_left_for_that_run_to_see(repo, build):
    head = resolve(repo).head
    with build(head) as first:
        write_files(first.path, {"app.db": "rows"})
        with build(head) as second:
            assert not (second.path / "app.db").exists()
        assert first.changes() == ["app.db"]
