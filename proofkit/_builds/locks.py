"""File locks, which the system drops when their process dies. Threads exclude each other just as processes do."""

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from proofkit._errors import ProofkitError

POLL = 0.05


class BuildCancelled(ProofkitError):
    def __init__(self) -> None:
        super().__init__("The build was cancelled.")


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """The open file, which holds the lock until it is closed; or None if the lock is taken or its folder is gone."""
    with contextlib.ExitStack() as stack, contextlib.suppress(BlockingIOError, FileNotFoundError):
        file = stack.enter_context(path.open("ab+"))
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        # The last holder may have removed the file between our opening and our locking it.
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            stack.pop_all()
            return file
    return None


def lock(path: Path, *, shared: bool = False, cancel: threading.Event | None = None) -> BinaryIO:
    cancel = cancel or threading.Event()
    while True:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if file := try_lock(path, shared=shared):
            return file
        if cancel.wait(POLL):
            raise BuildCancelled


@contextlib.contextmanager
def turn(path: Path, cancel: threading.Event | None = None) -> Iterator[None]:
    """One at a time, leaving no file behind."""
    with lock(path, cancel=cancel):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
