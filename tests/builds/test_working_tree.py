"""--dirty, the warning without it, and checkouts that the user built."""

import shutil
import subprocess

import pytest

from proofkit._builds.sides import resolve
from proofkit._errors import UsageError
from tests.builds.repositories import BASE, HEAD, clone, untouched
from tests.support.repos import commit, git, write_files


def test_uncommitted_changes_are_named_but_scenarios_and_caches_are_not(repo, files):
    write_files(repo, {"app.py": "edit", "néw.py": "", "proof.py": "", "out/a.json": "", "__pycache__/a.pyc": ""})
    with untouched(repo):
        sides = resolve(repo, not_app=[repo / "proof.py", repo / "out"])
    assert sides.warnings == (
        "Uncommitted changes are not part of head: app.py and néw.py. Commit them, or pass --dirty.",
    )
    assert files(sides.head) == {**BASE, **HEAD}
    assert resolve(repo, head="main", base="fix").warnings == ()


def test_dirty_head_is_the_working_tree_whatever_the_index_says(repo, files):
    was = {"gone.txt": "", "moved.txt": "moved", "file": "", "folder/in.txt": "", "assumed.txt": "", "skipped.txt": ""}
    commit(repo, {**was, ".gitignore": "*.log\n"})
    write_files(repo, {"app.py": "staged", "staged.txt": "staged", "forced.log": "forced", "intent.txt": "intent"})
    git(repo, "add", "--force", "app.py", "staged.txt", "forced.log")
    git(repo, "add", "--intent-to-add", "intent.txt")
    git(repo, "mv", "moved.txt", "renamed.txt")
    git(repo, "rm", "--quiet", "--cached", "kept.txt")
    git(repo, "update-index", "--assume-unchanged", "assumed.txt")
    git(repo, "update-index", "--skip-worktree", "skipped.txt")
    git(repo, "update-index", "--split-index")
    shutil.rmtree(repo / "folder")
    now = {"app.py": "later", "file/in.txt": "in", "folder": "file", "assumed.txt": "a", "skipped.txt": "s", "new": "n"}
    write_files(repo, {"gone.txt": None, "file": None, **now, "ignored.log": ""})
    with untouched(repo):
        sides = resolve(repo, dirty=True)
        found = files(sides.head)
    staged = {"staged.txt": "staged", "forced.log": "forced", "intent.txt": "intent", "renamed.txt": "moved"}
    assert found == {**now, **staged, "kept.txt": "kept\n", ".gitignore": "*.log\n"}
    assert (sides.head.commit.dirty, sides.head.commit.sha) == (True, git(repo, "rev-parse", "HEAD"))


def test_dirty_head_is_fixed_when_it_is_resolved(repo, files):
    write_files(repo, {"app.py": "first"})
    sides = resolve(repo, dirty=True)
    write_files(repo, {"app.py": "second"})
    assert files(sides.head)["app.py"] == "first"


def test_dirty_tree_is_the_tree_that_committing_gives_so_its_build_is_reused(repo, build):
    write_files(repo, {"app.py": "edit", "new.py": "new"})
    with build(resolve(repo, dirty=True).head) as made:
        assert not made.reused
    commit(repo, {})
    with build(resolve(repo).head) as made:
        assert made.reused


def test_untracked_scenario_alone_does_not_make_two_sides_differ(repo):
    git(repo, "switch", "--quiet", "main")
    write_files(repo, {"proof.py": "scenario", "__pycache__/app.pyc": ""})
    sides = resolve(repo, dirty=True, not_app=[repo / "proof.py"])
    assert (sides.head.commit.tree, sides.head.commit.dirty) == (sides.base.commit.tree, False)


def test_tracked_file_that_the_scenario_imports_is_still_proved(repo, files):
    write_files(repo, {"app.py": "edit"})
    assert files(resolve(repo, dirty=True, not_app=[repo / "app.py"]).head)["app.py"] == "edit"


def test_dirty_works_in_the_middle_of_a_conflict_and_in_a_sparse_checkout(repo, files):
    git(repo, "switch", "--quiet", "main")
    commit(repo, {"app.py": "other\n", "far/away.txt": "away"})
    assert subprocess.run(["git", "merge", "fix"], cwd=repo, capture_output=True).returncode
    write_files(repo, {"app.py": "settled\n"})
    assert files(resolve(repo, dirty=True).head)["app.py"] == "settled\n"
    commit(repo, {})
    git(repo, "sparse-checkout", "set", "--sparse-index", "near")
    write_files(repo, {"app.py": "sparse\n"})
    with untouched(repo):
        assert files(resolve(repo, dirty=True).head) == {**BASE, "app.py": "sparse\n", "far/away.txt": "away"}


def test_supplied_checkouts_record_what_is_really_there(repo, tmp_path):
    old = clone(repo, tmp_path / "old", "--branch=main")
    new = clone(repo, tmp_path / "new", "--branch=fix")
    only_there = commit(new, {"app.py": "newer"})
    write_files(new, {"app.py": "edited"})
    with untouched(repo, old, new):
        sides = resolve(tmp_path, base_dir=old, head_dir=new)
        assert resolve(repo, head_dir=new).base.commit.sha == git(repo, "rev-parse", "main")
    base, head = sides.base.commit, sides.head.commit
    assert (base.sha, base.ref, base.dirty, base.supplied) == (git(repo, "rev-parse", "main"), "main", False, True)
    assert (head.sha, head.dirty) == (only_there, True)
    commit(new, {})
    assert head.tree == git(new, "rev-parse", "HEAD:")


def test_supplied_folder_without_git_is_known_by_its_files(repo):
    commit(repo, {".gitignore": "unpacked/\n"})
    write_files(folder := repo / "unpacked", {**BASE, "node_modules/x/index.js": "", "__pycache__/app.pyc": ""})
    with untouched(repo):
        base = resolve(repo, base_dir=folder).base.commit
    assert (base.sha, base.tree) == ("", git(repo, "rev-parse", "main:"))
    with pytest.raises(UsageError, match="no merge-base"):
        resolve(repo, head_dir=folder)


def test_two_supplied_folders_of_one_repository_differ(repo):
    commit(repo, {"v1/app.py": "one", "v2/app.py": "two"})
    sides = resolve(repo, base_dir=repo / "v1", head_dir=repo / "v2")
    assert [sides.base.commit.tree, sides.head.commit.tree] == git(repo, "rev-parse", "HEAD:v1", "HEAD:v2").split()
