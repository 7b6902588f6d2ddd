"""Writing a commit's files into a folder, with its submodules and its LFS files."""

import os
from collections.abc import Iterator
from pathlib import Path

from proofkit._builds import lfs
from proofkit._builds.git import WITHOUT_LFS, Git, initialise
from proofkit._builds.remote import Remote
from proofkit._builds.repository import Repository, git_dirs
from proofkit._builds.source import Revision

# A build is shared by all who ask for its tree, so nobody's own settings may shape it.
_PLAIN = {"core.autocrlf": "false", "core.eol": "lf", "core.sparseCheckout": "false", **WITHOUT_LFS}


def check_out(revision: Revision, folder: Path, *, standalone: bool = False) -> None:
    """The folder becomes a repository of its own, since builds ask git for versions and file lists.

    It reads the user's objects in place. A `standalone` one holds its one commit itself, and can travel.
    """
    repository = revision.repository
    revision.complete()
    git = initialise(folder, repository.object_format).using(_PLAIN)
    repository.share_with(folder / ".git")
    (folder / ".git" / "HEAD").write_text(f"{revision.id}\n")
    git("read-tree", "--reset", "-u", revision.id)
    lfs.fill_in(git, revision)
    for path, submodule in _submodules(git, repository):
        check_out(submodule, folder / path, standalone=standalone)
    if standalone:
        (folder / ".git" / "shallow").write_text(f"{revision.id}\n")
        git("repack", "-a", "-d", "-n", "--quiet")
        (folder / ".git" / "objects" / "info" / "alternates").unlink()
    elif (repository.work / ".git").exists():
        tags = Git(repository.work).raw("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (folder / ".git" / "packed-refs").write_bytes(tags)


def _submodules(git: Git, parent: Repository) -> Iterator[tuple[str, Revision]]:
    links = [record for record in git.records("ls-files", "-z", "--stage") if record.startswith("160000 ")]
    if not links:
        return
    declared = dict(git.configuration("--file", ".gitmodules") if (git.folder / ".gitmodules").is_file() else [])
    names = {path: key[len("submodule.") : -len(".path")] for key, path in declared.items() if key.endswith(".path")}
    own = dict(Git(parent.work).configuration()) if (parent.work / ".git").exists() else {}
    for link in links:
        entry, path = link.split("\t", 1)
        name, commit = names.get(path, path), entry.split()[1]
        settings = declared | own
        url = None if settings.get(f"submodule.{name}.update") == "none" else settings.get(f"submodule.{name}.url")
        submodule = _submodule(parent, name, path, url)
        # Git too leaves the folder empty when it is told not to fetch a submodule, or not where from.
        if url or submodule.holds(commit):
            yield path, Revision(submodule, commit)


def _submodule(parent: Repository, name: str, path: str, url: str | None) -> Repository:
    # With no remote, git takes a relative URL from the repository itself.
    itself = Remote("", os.fspath(parent.work), parent.work, parent.object_format)
    remotes = (next(iter(parent.remotes), itself).beside(f"the submodule {path}", url),) if url else ()
    submodule = Repository(parent.work / path, parent.object_format, remotes=remotes)
    if (submodule.work / ".git").exists():
        submodule.include(*git_dirs(submodule.work), submodule.snapshots())
    submodule.include(*(git_dir / "modules" / name for git_dir in parent.git_dirs))
    return submodule
