"""Repositories as users have them."""

import contextlib
import hashlib

from tests.support.repos import commit, git, make_repo

BASE = {"app.py": "base\n", "kept.txt": "kept\n"}
HEAD = {"app.py": "head\n"}


def upstream(folder, default="main"):
    """A remote whose default branch has moved on since the branch fix left it. Returns the commit where it left."""
    make_repo(folder, BASE, HEAD)
    commit(folder, {"more.txt": "more\n"}, "More of the fix")
    git(folder, "switch", "--quiet", "main")
    fork = git(folder, "rev-parse", "HEAD")
    commit(folder, {"later.txt": "later\n"}, "Later")
    git(folder, "branch", "--move", default)
    return fork


def clone(remote, folder, *options):
    git(remote, "clone", "--quiet", *options, remote.as_uri(), folder)
    return folder


def shallow_clone(remote, folder):
    return clone(remote, folder, "--depth=1", "--branch=fix")


def shas(sides):
    return sides.base.commit.sha, sides.head.commit.sha


@contextlib.contextmanager
def untouched(*folders):
    """No file appears, goes or changes: not in the working tree, the index, the refs or the object store."""

    def state():
        paths = (path for folder in folders for path in folder.rglob("*"))
        return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in paths}

    before = state()
    yield
    after = state()
    assert [path for path in {*before, *after} if before.get(path) != after.get(path)] == []
