"""Where proofkit keeps what outlives a run."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The cache's root, which may not exist yet. Each user of it keeps to a subfolder."""
    named = os.environ.get("PROOFKIT_CACHE_DIR") or platformdirs.user_cache_dir("proofkit")
    return Path(os.path.realpath(os.path.expanduser(named)))


def unusable_cache(error: OSError) -> str | None:
    """What to tell the user, if the error came from making the cache or an entry. Deeper ones are a build's own."""
    cache, file = cache_dir(), Path(str(error.filename))
    if not (cache.is_relative_to(file) or cache in file.parents[:2]):
        return None
    return (
        f"The cache, {cache}, cannot be used ({file}: {error.strerror}). "
        "Set PROOFKIT_CACHE_DIR to a folder that you can write, outside the repository."
    )
