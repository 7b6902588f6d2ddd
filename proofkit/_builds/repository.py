"""All the places that hold one repository's objects: the user's clone, and what the cache adds to it."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from attrs import define, frozen

from proofkit._builds import cache
from proofkit._builds.git import Git, bare, quoted
from proofkit._builds.remote import EVERY_BRANCH, Remote, RemoteFailed
from proofkit._evidence.stored import write_atomically

_BRANCHES = ("refs/heads", "refs/remotes")


@frozen
class GitBranch:
    remote: str | None  # None for a local one
    name: str
    tip: str
    is_current: bool = False
    points_to: str = ""  # for a remote's HEAD, the name of its default branch

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}" if self.remote else self.name


@define(eq=False, slots=False)
class Repository:
    """The objects of a repository, which grow as history is fetched and snapshots are taken."""

    work: Path  # a submodule that the user never checked out has nothing there
    object_format: str
    git_dirs: tuple[Path, ...] = ()
    shallow: frozenset[str] = frozenset()  # commits whose parents none of the places holds
    remotes: tuple[Remote, ...] = ()  # origin first

    @classmethod
    def open(cls, work: Path) -> "Repository":
        settings = Git(work).configuration()
        urls = {
            match[1]: url for name, url in reversed(settings) if (match := re.fullmatch(r"remote\.(.+)\.url", name))
        }
        object_format = dict(settings).get("extensions.objectformat", "sha1")
        names = sorted(urls, key=lambda name: (name != "origin", name != "upstream", name))
        remotes = tuple(Remote(name, urls[name], work, object_format) for name in names)
        repository = cls(work, object_format, remotes=remotes)
        repository.include(*git_dirs(work))
        return repository

    @functools.cached_property
    def branches(self) -> dict[str, GitBranch]:
        """By full ref: the remotes' in their order, then the local ones."""
        listed = Git(self.work)("for-each-ref", "--format=%(refname) %(objectname) %(symref) %(HEAD)", *_BRANCHES)
        records = [line.split(" ", 3) for line in listed.split("\n") if line]
        places = {f"refs/remotes/{remote.name}/": remote.name for remote in self.remotes} | {"refs/heads/": None}
        return {
            ref: GitBranch(remote, ref.removeprefix(place), tip, mark == "*", target.removeprefix(place))
            for place, remote in places.items()
            for ref, tip, target, mark in records
            if ref.startswith(place)
        }

    @property
    def current_branch(self) -> GitBranch | None:
        return next((branch for branch in self.branches.values() if branch.is_current), None)

    def include(self, *git_dirs: Path) -> None:
        for git_dir in git_dirs:
            if git_dir not in self.git_dirs:
                self.git_dirs += (git_dir,)
                self.shallow |= _shallow(git_dir)

    def stores(self) -> list[Path]:
        return [git_dir / "objects" for git_dir in self.git_dirs if (git_dir / "objects").is_dir()]

    def share_with(self, git_dir: Path) -> None:
        """Let a repository of ours read all these objects in place."""
        alternates = os.fsencode("".join(f"{quoted(store)}\n" for store in self.stores()))
        write_atomically(git_dir / "objects" / "info" / "alternates", alternates)
        if self.shallow:
            (git_dir / "shallow").write_text("".join(f"{commit}\n" for commit in sorted(self.shallow)))

    def reshare_with(self, git_dir: Path) -> None:
        """For a checkout that may have been made from another clone, which may be gone by now."""
        if (git_dir / "objects" / "info" / "alternates").exists():
            self.share_with(git_dir)

    @contextlib.contextmanager
    def view(self) -> Iterator[Git]:
        """Git over all the objects, as they are now. It knows no refs."""
        with tempfile.TemporaryDirectory(dir=self.snapshots()) as folder:
            git = bare(Path(folder), self.object_format)
            self.share_with(git.folder)
            yield git

    def snapshots(self) -> Path:
        """Where objects for uncommitted files are written."""
        return cache.keep("snapshots", self.work, self.object_format)

    def obtain(self, commits: Sequence[str], satisfied: Callable[[], bool]) -> None:
        """Fetch `commits` with their history, or failing that whole remotes, until `satisfied`."""
        complaints = {}
        by_id = [f"+{commit}:refs/fetched/{commit}" for commit in commits]
        for refspecs in ((), by_id, EVERY_BRANCH) if by_id else ((), EVERY_BRANCH):  # the cache may have them already
            for remote in self.remotes:
                try:
                    if refspecs:
                        remote.fetch(refspecs)
                except RemoteFailed as refusal:
                    complaints[remote.name] = str(refusal)
                    continue
                complaints.pop(remote.name, None)
                self._include_history(remote)
                if satisfied():
                    return
        nowhere = "no remote has it" if self.remotes else "there is no remote to ask"
        raise RemoteFailed("\n".join(complaints.values()) or nowhere)

    def complete(self, commit: str) -> None:
        """See to it that every file of `commit` is at hand. A partial clone or a submodule may lack some."""
        if not self.holds(commit):
            self.obtain([commit], lambda: self.holds(commit))

    def holds(self, commit: str) -> bool:
        with self.view() as git:
            return git.ask("rev-list", "--objects", "--no-walk", "--quiet", commit, "--") is not None

    def _include_history(self, remote: Remote) -> None:
        history = remote.history()
        self.include(history)
        self.shallow = self.shallow - remote.fetched(sorted(self.shallow)) | _shallow(history)


def git_dirs(work: Path) -> list[Path]:
    """A working tree's own git folder and the common one, which differ in a linked worktree."""
    if (work / ".git" / "objects").is_dir() and not (work / ".git" / "commondir").exists():
        return [(work / ".git").resolve()]
    return [(work / each).resolve() for each in Git(work)("rev-parse", "--git-dir", "--git-common-dir").split("\n")]


def _shallow(git_dir: Path) -> frozenset[str]:
    listed = git_dir / "shallow"
    return frozenset(listed.read_text().split() if listed.exists() else ())
