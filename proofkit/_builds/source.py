"""One side, before it is built: what it is, and where its files come from."""

import contextlib
from pathlib import Path

from attrs import frozen

from proofkit._builds.git import GitFailed
from proofkit._builds.remote import RemoteFailed
from proofkit._builds.repository import Repository
from proofkit._errors import ProofkitError
from proofkit._evidence.plan import Commit


@frozen(kw_only=True)
class Source:
    commit: Commit
    root: Path  # where the files that `copy` names are found
    origin: "Revision | Supplied | Archive"

    @property
    def revision(self) -> "Revision":
        """Where git has its files. A side that another machine packed has no such place."""
        origin = self.origin.revision if isinstance(self.origin, Supplied) else self.origin
        assert isinstance(origin, Revision)
        return origin

    def read(self, path: str) -> bytes | None:
        """A file's content, or None if this side has no such file."""
        self.revision.complete()
        with self.revision.repository.view() as git, contextlib.suppress(GitFailed):
            return git.raw("cat-file", "blob", f"{self.commit.tree}:{path}")
        return None

    def files(self) -> list[str]:
        with self.revision.repository.view() as git:
            return git.records("ls-tree", "-r", "-z", "--name-only", self.commit.tree)


@frozen
class Revision:
    repository: Repository
    id: str  # of a commit; with uncommitted changes, one that only the cache holds

    def complete(self) -> None:
        try:
            self.repository.complete(self.id)
        except RemoteFailed as refusal:
            raise ProofkitError(
                f"The files of {self.repository.work} at {self.id[:7]} are not on this machine, and fetching them "
                f"failed ({refusal}).\nFetch that commit; for a submodule, `git submodule update --init --recursive`."
            ) from None


@frozen
class Supplied:
    """A checkout that the user built. It is only read."""

    folder: Path
    revision: Revision  # of its files as they were found
    not_app: tuple[Path, ...]


@frozen
class Archive:
    """A checkout that another machine packed."""

    file: Path
