"""The user's uncommitted files: naming them, and making a commit of them that only the cache holds."""

import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from proofkit._builds.git import WITHOUT_LFS, Git, quoted
from proofkit._builds.repository import Repository
from proofkit._builds.tool_caches import is_tool_cache

# Fixed, so that the same files always give the same commit.
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "proofkit"), ("EMAIL", "proofkit@invalid"), ("DATE", "2000-01-01T00:00:00Z"))
}
_INSTALLED = ("--exclude=node_modules/", "--exclude=.venv/", "--exclude=venv/")


def uncommitted(repository: Repository, not_app: Collection[Path]) -> list[str]:
    changed = _status(_in_working_tree(repository))
    return sorted(path for path in changed if not _within(repository.work / path, not_app))


def snapshot(repository: Repository, not_app: Collection[Path]) -> str:
    """A commit of the files as they are now; HEAD itself if nothing differs. Untracked `not_app` files stay out."""
    git = _in_working_tree(repository)
    with tempfile.TemporaryDirectory(dir=repository.snapshots()) as folder:
        if (index := repository.work / git("rev-parse", "--git-path", "index")).exists():
            shutil.copy2(index, Path(folder, "index"))  # with its time, which tells git what to read again
        git = _writing(git, repository, Path(folder, "index"))
        _unhide(git)
        status = _status(git)
        paths = [path for path, tracked in status.items() if tracked or not _within(git.folder / path, not_app)]
        return _commit(git, paths, git.commit("HEAD"), not_app)


def snapshot_folder(repository: Repository, not_app: Collection[Path]) -> str:
    """A commit of a folder that git does not track, less what its .gitignore files name and installed packages."""
    with repository.view() as view:
        git = Git(repository.work, {**view.env, "GIT_WORK_TREE": str(repository.work)}, WITHOUT_LFS)
        git = _writing(git, repository, view.folder / "index")
        found = git.records("ls-files", "-z", "--others", "--exclude-standard", *_INSTALLED)
        paths = [path.rstrip("/") for path in found if not (is_tool_cache(path) or _within(git.folder / path, not_app))]
        return _commit(git, paths, None, not_app)


def _in_working_tree(repository: Repository) -> Git:
    # Even to compare a file, LFS stores a copy of it.
    lfs = {"lfs.storage": str(repository.snapshots() / "lfs")} if shutil.which("git-lfs") else WITHOUT_LFS
    return Git(repository.work, settings={"core.safecrlf": "false", **lfs})


def _writing(git: Git, repository: Repository, index: Path) -> Git:
    ours = repository.snapshots() / "objects"
    ours.mkdir(exist_ok=True)
    repository.include(ours.parent)
    env = {
        "GIT_INDEX_FILE": str(index),
        "GIT_OBJECT_DIRECTORY": str(ours),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(quoted(store) for store in repository.stores() if store != ours),
    }
    return Git(git.folder, {**git.env, **env, **_IDENTITY}, git.settings)


def _status(git: Git) -> dict[str, bool]:
    """The paths that differ from HEAD, and whether git tracks each."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
    changed = ((record[3:].rstrip("/"), record[:2] != "??") for record in git.records("status", *options))
    return {path: tracked for path, tracked in reversed(list(changed)) if tracked or not is_tool_cache(path)}


def _unhide(git: Git) -> None:
    """Git overlooks changes to a file marked assume-unchanged or skip-worktree, but the app would not."""
    marked = [record[2:] for record in git.records("ls-files", "-z", "-v") if record[0] in "hsS"]
    if present := "".join(f"{path}\0" for path in marked if (git.folder / path).exists()):
        for option in ("--no-assume-unchanged", "--no-skip-worktree"):
            git("update-index", option, "-z", "--stdin", feed=present)


def _commit(git: Git, paths: list[str], parent: str | None, not_app: Collection[Path]) -> str:
    nested = {path for path in paths if (git.folder / path / ".git").exists() and not (git.folder / path).is_symlink()}
    # Removed first, since a file may have become a folder, or a folder a link.
    git("update-index", "--force-remove", "-z", "--stdin", feed="".join(f"{path}\0" for path in paths))
    files = "".join(f"{path}\0" for path in paths if _is_file(git.folder / path))
    git("update-index", "--add", "--replace", "-z", "--stdin", feed=files)
    for path in nested:
        inner = snapshot(Repository.open(git.folder / path), not_app)
        git("update-index", "--add", "--replace", "--cacheinfo", "160000", inner, path)
    tree = git("write-tree", "--missing-ok")
    if parent and tree == git("rev-parse", f"{parent}^{{tree}}"):
        return parent
    return git("commit-tree", "--no-gpg-sign", "-m", "Uncommitted changes", *(["-p", parent] if parent else []), tree)


def _is_file(path: Path) -> bool:
    return path.parent.resolve() == path.parent and (path.is_symlink() or path.is_file())


def _within(path: Path, places: Collection[Path]) -> bool:
    return any(path.is_relative_to(place) for place in places)
