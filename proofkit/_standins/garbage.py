"""Pausing Python's search for garbage while a recording is loaded."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Nearly all that loading makes is kept, so each search would find nothing, and take longer than the last."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # or the next searches would go through it all, though it lasts as long as the cell
        if was_enabled:
            gc.enable()
