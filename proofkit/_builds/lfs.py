"""Git LFS: putting each file in its pointer's place. What the user's clone holds is copied, and the rest fetched."""

import re
import shutil
from pathlib import Path

from proofkit._builds import locks
from proofkit._builds.git import Git
from proofkit._builds.remote import Remote, RemoteFailed
from proofkit._builds.source import Revision
from proofkit._errors import ProofkitError
from proofkit._evidence.codec import file_digest

_POINTER = re.compile(rb"version https://\S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")
_LARGEST_POINTER = 1024
_EVERYTHING = {"lfs.storage": "lfs", "lfs.fetchinclude": "", "lfs.fetchexclude": "", "lfs.fetchrecentalways": "false"}


def fill_in(git: Git, revision: Revision) -> None:
    tracked = (git.folder / path for path in git.records("ls-files", "-z", "--", ":(attr:filter=lfs)"))
    lacking = {file: oid for file in tracked if (oid := _points_to(file))}
    if not lacking:
        return
    repository = revision.repository
    for git_dir in repository.git_dirs:
        lacking = _copy_from(git_dir / "lfs", lacking)
    installed = shutil.which("git-lfs")
    complaint = "no remote has it" if repository.remotes else "there is no remote to ask"
    for remote in repository.remotes:
        storage = remote.history() / "lfs"
        if (lacking := _copy_from(storage, lacking)) and installed:
            try:
                _fetch(git, remote, revision.id, storage)
            except RemoteFailed as refusal:
                complaint = str(refusal)
            lacking = _copy_from(storage, lacking)
    if lacking:
        what = f"{min(lacking).relative_to(git.folder)} at {revision.id[:7]} is stored in Git LFS"
        if not installed:
            raise ProofkitError(f"{what}, and git-lfs is not installed. Install it, so that the file can be fetched.")
        raise ProofkitError(f"{what}, and fetching it failed ({complaint}).\nRun `git lfs fetch --all`.")


def _fetch(git: Git, remote: Remote, commit: str, storage: Path) -> None:
    # By a link, since LFS would look for a local remote's objects in an absolute lfs.storage too.
    link = git.folder / ".git" / "lfs"
    storage.mkdir(exist_ok=True)
    link.symlink_to(storage)
    try:
        with locks.turn(remote.history() / "turn"):
            remote.run(git.using(_EVERYTHING), "lfs", "fetch", "origin", commit)
    finally:
        link.unlink()


def _points_to(file: Path) -> str | None:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_POINTER:
        return None
    pointer = _POINTER.match(file.read_bytes())
    return pointer[1].decode() if pointer else None


def _copy_from(storage: Path, wanted: dict[Path, str]) -> dict[Path, str]:
    """Returns what is still wanted."""
    lacking = {}
    for file, oid in wanted.items():
        stored = storage / "objects" / oid[:2] / oid[2:4] / oid
        if stored.is_file() and file_digest(stored) == oid:
            shutil.copyfile(stored, file)
        else:
            lacking[file] = oid
    return lacking
