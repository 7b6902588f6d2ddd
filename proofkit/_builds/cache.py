"""The cache's entries, and its bound. An entry is a private folder; whoever uses one holds a shared lock in it."""

import contextlib
import hashlib
import json
import math
import os
import secrets
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, TypeAlias, get_args

from attrs import frozen

from proofkit._builds import locks
from proofkit._cache import cache_dir
from proofkit._errors import UsageError
from proofkit._processes.standalone.reclaim import disk_usage

Kind: TypeAlias = Literal["builds", "histories", "snapshots", "received", "supplied", "sweeps"]

LIMIT_GB = 10
MAX_IDLE_DAYS = 30
IN_USE = "in-use"
_SIZE = "size"
_DISCARDED = "discarded-"
FREE_SPACE = "Free some space (`proofkit clean` prunes old builds), or set PROOFKIT_CACHE_DIR."
_LEAST_FREE = 2**20
_LAST_FULL = "last-full"

_kept: dict[Path, BinaryIO] = {}
_keeping = threading.Lock()


@frozen
class Pruned:
    builds: int
    freed: int  # bytes, of fetched history and snapshots too
    in_use: int  # builds that a live run holds


def folder(kind: Kind) -> Path:
    return cache_dir() / kind


def name(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()[:24]


def keep(kind: Kind, *identity: object) -> Path:
    """The entry for `identity`, made if need be, which nothing prunes while this process lives."""
    entry = folder(kind) / name(*identity)
    with _keeping:
        if entry in _kept and not (entry / IN_USE).exists():
            _kept.pop(entry).close()
        if entry not in _kept:
            _kept[entry] = locks.lock(entry / IN_USE, shared=True)
    mark_used(entry)
    return entry


def mark_used(entry: Path) -> None:
    os.utime(entry / IN_USE)


def note_size(part: Path, size: int) -> None:
    """For a folder of an entry that will not grow, so that keeping the bound need not walk the entry."""
    (part / _SIZE).write_text(str(size))


def limit() -> float:
    """In bytes."""
    given = os.environ.get("PROOFKIT_CACHE_GB") or str(LIMIT_GB)
    with contextlib.suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return float(given) * 1e9
    raise UsageError(f"PROOFKIT_CACHE_GB must be a number of gigabytes, such as {LIMIT_GB}, not {given!r}.")


def disk_is_full() -> bool:
    """Many build commands exit 0 though their last writes failed, and space may be freed again before they end."""
    full = cache_dir().exists() and shutil.disk_usage(cache_dir()).free < _LEAST_FREE
    if full:
        with contextlib.suppress(OSError):
            (cache_dir() / _LAST_FULL).touch()
    return full


def disk_last_full() -> int | None:
    """A time that changes whenever any run finds the disk full."""
    with contextlib.suppress(FileNotFoundError):
        return (cache_dir() / _LAST_FULL).stat().st_mtime_ns
    return None


def prune(keep_bytes: float = 0) -> Pruned:
    """Remove what no run is using, longest unused first, until the rest fits `keep_bytes` and none is stale."""
    entries = sorted((_last_used(entry), _size(entry), entry) for entry in _entries())
    total = sum(size for _, size, _ in entries)
    stale = time.time() - MAX_IDLE_DAYS * 86_400
    builds = freed = in_use = 0
    for last_used, size, entry in entries:
        if keep_bytes and total - freed <= keep_bytes and last_used >= stale:
            break
        is_build = entry.parent.name == "builds"
        if discard(entry):
            builds, freed = builds + is_build, freed + size
        else:
            in_use += is_build and entry.exists()
    return Pruned(builds, freed, in_use)


def discard(entry: Path) -> bool:
    """Remove an entry unless it is in use, and return whether it is gone."""
    try:
        lock = locks.try_lock(entry / IN_USE)
        if lock is None:
            return False
        with lock:
            disk_is_full()  # builds under way must learn of it, and this frees space
            # Renamed first, so that a removal which is cut short leaves nothing under a name that is looked up.
            remove(entry.rename(entry.with_name(_DISCARDED + secrets.token_hex(8))))
    except OSError:  # such as files that a container wrote as root; the next prune tries again
        return False
    return True


def remove(path: Path) -> None:
    """Remove whatever is at `path`, read-only folders too, without following a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def _entries() -> Iterator[Path]:
    # The cache may be a folder that holds other things too, so only what has our lock in it counts.
    for kind in get_args(Kind):
        yield from {lock.parent for lock in folder(kind).glob(f"*/{IN_USE}")} | {*folder(kind).glob(f"{_DISCARDED}*")}


def _last_used(entry: Path) -> float:
    with contextlib.suppress(OSError):
        if not entry.name.startswith(_DISCARDED):
            return (entry / IN_USE).stat().st_mtime
    return 0


def _size(entry: Path) -> int:
    try:
        return sum(int(note.read_text()) for note in entry.glob(f"*/{_SIZE}")) or disk_usage(entry)
    except (OSError, ValueError):
        return disk_usage(entry)
