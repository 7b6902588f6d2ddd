"""Where proofkit keeps what outlives a run."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The cache's root, which may not exist yet. Each user of it keeps to a subfolder."""
    return Path(os.environ.get("PROOFKIT_CACHE_DIR") or platformdirs.user_cache_path("proofkit")).expanduser().resolve()
