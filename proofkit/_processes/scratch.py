"""A run's private folder, and the sweeping up of folders whose run is dead."""

import contextlib
import fcntl
import os
import secrets
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from proofkit._cache import cache_dir
from proofkit._disks import temporary_dir
from proofkit._errors import ProofkitError
from proofkit._processes import standalone
from proofkit._processes.standalone import started, table
from proofkit._processes.standalone.reclaim import Claim, Reclaimed, reclaim

# A Unix socket's path holds about 100 bytes, and apps make sockets in their home and their TMPDIR.
_LONGEST_PARENT = 24
_PREFIX = "pk-"
_LEAST_FREE = 2**18


@contextlib.contextmanager
def owned_scratch(keep: bool = False) -> Iterator[Path]:
    """A new private folder. However this process ends, the programs that log in it are ended and it is removed."""
    reclaim_dead_runs()
    scratch = _temporary_folder() / f"{_PREFIX}{secrets.token_hex(4)}"
    claim = Claim(str(scratch), keep, table.epoch())
    note = _notes() / scratch.name
    with _claimed(note, claim) as lock:
        cleaner = _start_cleaner(note, lock)
        try:
            scratch.mkdir(mode=0o700)
            (scratch / started.FOLDER).mkdir()
            require_room(scratch)
            yield scratch
        except OSError:
            require_room(scratch)
            raise
        finally:
            # If this is interrupted, the cleaner finishes it.
            reclaimed = reclaim(note, claim)
            with cleaner:
                cleaner.kill()
            if reclaimed.obstacle:
                raise ProofkitError(reclaimed.obstacle)


def require_room(scratch: Path) -> None:
    """Name the disk if it is full. `scratch` is a run's folder or lies in one."""
    parent = next((each.parent for each in (scratch, *scratch.parents) if each.name.startswith(_PREFIX)), scratch)
    disk = os.statvfs(parent)
    if (disk.f_blocks and disk.f_bavail * disk.f_frsize < _LEAST_FREE) or (disk.f_files and not disk.f_favail):
        raise ProofkitError(
            f"The disk that holds {parent} is full, and a run keeps its working files there. Free some space on it, "
            f"or set TMPDIR to a folder on another disk, with a path of at most {_LONGEST_PARENT} bytes."
        )


def reclaim_dead_runs(*, kept_too: bool = False) -> list[Reclaimed]:
    """Take back the scratch of every run that is dead. One that was to be kept loses only its processes."""
    reclaimed = []
    for note in sorted(_notes().glob("*")):
        # A note that is locked belongs to a live run, and an empty one to a run that is about to lock it.
        with contextlib.suppress(BlockingIOError, FileNotFoundError, PermissionError), note.open("rb+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if (content := lock.read()) and note.exists():
                reclaimed.append(_reclaim_one(note, content, kept_too))
    return reclaimed


def _reclaim_one(note: Path, content: bytes, kept_too: bool) -> Reclaimed:
    try:
        claim = Claim.decode(content)
    except (ValueError, TypeError):  # cut short, so its run never got as far as making a folder
        note.unlink()
        return Reclaimed(0, [])
    return reclaim(note, claim._replace(keep=claim.keep and not kept_too))


def _notes() -> Path:
    return cache_dir() / "runs"


def _temporary_folder() -> Path:
    named, usual = temporary_dir().resolve(), Path("/tmp").resolve()
    is_usable = len(os.fsencode(named)) <= _LONGEST_PARENT and named.is_dir() and os.access(named, os.W_OK)
    return usual if not is_usable and os.access(usual, os.W_OK) else named


@contextlib.contextmanager
def _claimed(note: Path, claim: Claim) -> Iterator[BinaryIO]:
    note.parent.mkdir(parents=True, exist_ok=True)
    with note.open("xb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            lock.write(claim.encode())
            lock.flush()
        except OSError:
            note.unlink()
            raise
        yield lock


def _start_cleaner(note: Path, lock: BinaryIO) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [*standalone.command_line("cleaner"), str(os.getpid()), str(note)],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[lock.fileno()],
        start_new_session=True,
    )
