"""Noticing a full disk, which a build command may not: many exit 0 though their last writes failed."""

import contextlib
import shutil

from proofkit._cache import cache_dir

REMEDY = "Free some space (`proofkit clean` prunes old builds), or set PROOFKIT_CACHE_DIR."
_LEAST_FREE = 2**20
_LAST_FULL = "last-full"


def is_full() -> bool:
    """If so, this leaves word for the builds under way, which may look only after space was freed again."""
    full = shutil.disk_usage(cache_dir()).free < _LEAST_FREE
    if full:
        with contextlib.suppress(OSError):
            (cache_dir() / _LAST_FULL).touch()
    return full


def last_full() -> int | None:
    """It changes whenever any run finds the disk full."""
    with contextlib.suppress(FileNotFoundError):
        return (cache_dir() / _LAST_FULL).stat().st_mtime_ns
    return None
