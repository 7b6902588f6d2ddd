import shutil

import pytest

from proofkit._builds import packing
from proofkit._builds.sides import resolve
from proofkit._errors import ProofkitError
from tests.builds.repositories import BASE, HEAD, clone, untouched
from tests.support.repos import commit, git, make_repo, write_files
from tests.support.tools import tool


@pytest.fixture
def remote(tmp_path):
    """An app whose fix moves its submodule on. That has a submodule too."""
    allowed = ("-c", "protocol.file.allow=always", "submodule", "--quiet")
    make_repo(tmp_path / "remotes/inner", {"inner.txt": "inner"}, {})
    lib = make_repo(tmp_path / "remotes/lib", {"lib.txt": "old"}, {})
    git(lib, *allowed, "add", "../inner")
    commit(lib, {})
    app = make_repo(tmp_path / "remotes/app", BASE, {})
    git(app, "switch", "--quiet", "main")
    git(app, *allowed, "add", "--name", "the lib", "../lib", "vendor/my lib")
    commit(app, {})
    git(app, "switch", "--quiet", "--force-create", "fix")
    commit(lib, {"lib.txt": "new"})
    git(app / "vendor/my lib", "pull", "--quiet")
    commit(app, HEAD)
    git(app, "symbolic-ref", "HEAD", "refs/heads/main")
    return app


def _recursive_clone(remote, folder):
    git(remote, "-c", "protocol.file.allow=always", "clone", "--quiet", "--recursive", "-b", "fix", remote, folder)
    return folder


def _libs(found):
    return found["vendor/my lib/lib.txt"], found["vendor/my lib/inner/inner.txt"]


def test_each_side_has_its_own_submodule_commits_without_the_network(remote, tmp_path, files):
    repo = _recursive_clone(remote, tmp_path / "repo")
    shutil.rmtree(tmp_path / "remotes")
    with untouched(repo):
        sides = resolve(repo)
        assert (_libs(files(sides.base)), _libs(files(sides.head))) == (("old", "inner"), ("new", "inner"))


def test_submodules_that_were_never_initialised_are_fetched_into_the_cache(remote, tmp_path, files, monkeypatch):
    repo = clone(remote, tmp_path / "repo", "--branch=fix")
    with untouched(repo):
        assert _libs(files(resolve(repo).base)) == ("old", "inner")
    shutil.rmtree(tmp_path / "remotes")
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "cold"))
    with pytest.raises(ProofkitError, match=r"(?s)my lib.*fetching them failed.*git submodule update"):
        files(resolve(repo).base)


def test_changes_inside_a_submodule_are_warned_of_or_proved(remote, tmp_path, files):
    repo = _recursive_clone(remote, tmp_path / "repo")
    write_files(repo, {"vendor/my lib/inner/inner.txt": "edited"})
    with untouched(repo):
        assert "vendor/my lib" in resolve(repo).warnings[0]
        head = resolve(repo, dirty=True).head
        assert _libs(files(packing.unpack(packing.pack(head, ())))) == ("new", "edited")


@pytest.fixture
def lfs_remote(tmp_path, monkeypatch):
    tool("git-lfs")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    git(tmp_path, "lfs", "install", "--skip-repo")
    attributes = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}
    remote = make_repo(tmp_path / "remote", {**attributes, "a model.bin": "old"}, {"a model.bin": "new"})
    assert "oid sha256" in git(remote, "show", "main:a model.bin")
    git(remote, "switch", "--quiet", "main")
    return remote


def test_lfs_files_are_real_on_both_sides_also_when_fetched_or_uncommitted(lfs_remote, tmp_path, files):
    repo = clone(lfs_remote, tmp_path / "repo", "--branch=fix")
    write_files(repo, {"a model.bin": "now"})
    with untouched(repo):
        sides = resolve(repo)
        found = [files(side)["a model.bin"] for side in (sides.base, sides.head, resolve(repo, dirty=True).head)]
    assert found == ["old", "new", "now"]


def test_without_git_lfs_a_missing_file_is_an_error_and_never_a_pointer(lfs_remote, tmp_path, files, monkeypatch):
    repo = clone(lfs_remote, tmp_path / "repo", "--branch=fix")
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    sides = resolve(repo)
    assert files(sides.head)["a model.bin"] == "new"
    with pytest.raises(ProofkitError, match=r"a model\.bin at \w+ is stored in Git LFS, and git-lfs is not installed"):
        files(sides.base)
