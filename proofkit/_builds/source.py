"""One side, before it is built: what it is, and where its files come from."""

from pathlib import Path

from attrs import frozen

from proofkit._builds.repository import Repository
from proofkit._evidence.plan import Commit


@frozen(kw_only=True)
class Source:
    commit: Commit
    root: Path  # where the files that `copy` names are found
    origin: "Revision | Supplied | Archive"


@frozen
class Revision:
    repository: Repository
    id: str  # of a commit; with uncommitted changes, one that only the cache holds


@frozen
class Supplied:
    """A checkout that the user built. It is used where it is."""

    folder: Path
    revision: Revision  # of its files as they were found
    not_app: tuple[Path, ...]


@frozen
class Archive:
    """A checkout that another machine packed."""

    file: Path
