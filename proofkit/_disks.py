"""Explaining an OSError, and above all which disk is full."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from proofkit._cache import cache_dir, unusable_cache
from proofkit._errors import ProofkitError

_FULL = 2**20  # free bytes


def temporary_dir() -> Path:
    """Not `tempfile`'s choice: it tries each folder with a file, which a kill could leave and a full disk refuses."""
    return Path(os.environ.get("TMPDIR") or "/tmp").absolute()


@contextlib.contextmanager
def os_errors_explained(out: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise ProofkitError(_full_disk(error.filename, out)) from None
        if advice := unusable_cache(error):
            raise ProofkitError(advice) from None
        raise ProofkitError(
            ": ".join(map(str, filter(None, [error.filename, error.strerror or error]))) + "."
        ) from None


def _full_disk(file: str | None, out: Path | None) -> str:
    """A failed write does not name its file, so the folders that proofkit writes to are asked."""
    remedies = {
        temporary_dir(): "set TMPDIR to a folder on another disk",
        cache_dir(): "remove old builds with `proofkit clean`",
        (out or Path()).absolute(): "name an --out on another disk",
    }
    holding = [folder for folder in remedies if file and Path(str(file)).absolute().is_relative_to(folder)]
    full = sorted(holding, key=lambda folder: -len(folder.parts))[:1] or list(filter(_is_full, remedies))
    said = [f"There is no space left in {folder}. Free some there, or {remedies[folder]}." for folder in full]
    return " ".join(said) or f"There is no space left for {file or 'a file'}. Free some on its disk."


def _is_full(folder: Path) -> bool:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free < _FULL
