"""Killing this process's descendants faster than they can move to new pids.

To list the machine's processes takes milliseconds, in which one that keeps forking and exiting has moved on. So this
goes straight down the kernel's lists of children. They may leave a process out, and some systems have none: a caller
must still check what is left.
"""

import contextlib
import os
import signal
import time
from collections.abc import Callable

from proofkit._processes.standalone import table
from proofkit._processes.standalone.tree import KILL_PATIENCE


def kill_descendants(reap: Callable[[], bool]) -> None:
    """Kill until nobody new turns up. `reap` collects the children that have ended, and says whether any remain."""
    deadline = time.monotonic() + KILL_PATIENCE
    before: set[int] = set()
    while reap() and time.monotonic() < deadline:
        killed = _kill_once()
        if killed <= before:
            return
        before = killed


def _kill_once() -> set[int]:
    """A parent goes first: once killed, it can neither start a child nor free a child's pid for a stranger."""
    killed = set()
    found = table.children(os.getpid())
    while found:
        pid = found.pop()  # the youngest, which is the next to fork
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
            killed.add(pid)
            found += table.children(pid)
    return killed
