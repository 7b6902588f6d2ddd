"""Whether this machine can run more cells. They mostly wait, so the number of cores says little."""

import contextlib
import os
import statistics
import time
from collections import deque
from pathlib import Path

from proofkit._scenario.schedule import Schedule

_BYTES_A_CELL = 500 * 2**20  # a worker, a browser and a small app
_BUSY, _OVERLOADED = 1.5, 4  # runnable threads a core
# On a busy machine the cells before get a head start. It is short: any wait delays a whole window.
_HEAD_START = 1.5  # seconds
_MOST_CELLS_A_CORE = 8
_UNTIL_LOAD_SHOWS = 0.4  # seconds after a cell's start
_UNTIL_MEMORY_SHOWS = 10
_SMOOTHING = 0.5
# One more forked cell at a time takes one more start of the suite. So many cells, or a wait this long, pay for that.
_FIRST_FORKED, _FORKS_A_START, _WAITING = 4, 25, 3


class Capacity:
    def __init__(self) -> None:
        self._cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._starts: deque[float] = deque(maxlen=_MOST_CELLS_A_CORE * self._cores)
        self._loads: deque[tuple[float, float]] = deque(maxlen=100)
        self._forked = 0

    def admits(self, cells: int, running: int, schedule: Schedule | None = None) -> bool:
        """With nothing running the answer is yes, or the run would never end. A sweep keeps every core at work."""
        now, is_forked = time.monotonic(), bool(schedule and schedule.forked)
        most_forked = _FIRST_FORKED + self._forked // _FORKS_A_START
        if running and is_forked and running + cells > most_forked and now - self._starts[-1] < _WAITING:
            return False
        has_a_core = schedule is not None and running <= self._cores
        self._loads.append((now, _runnable_a_core()))
        load = statistics.mean(load for at, load in self._loads if now - at <= _SMOOTHING)
        unseen = [
            min(running, sum(now - at < age for at in self._starts)) for age in (_UNTIL_LOAD_SHOWS, _UNTIL_MEMORY_SHOWS)
        ]
        settling = bool(self._starts) and now - self._starts[-1] < _HEAD_START
        if running and (
            running + cells > _MOST_CELLS_A_CORE * self._cores
            or (not has_a_core and load + unseen[0] / self._cores > (_BUSY if settling else _OVERLOADED))
            or (unseen[1] + cells) * _BYTES_A_CELL > _free_memory()
        ):
            return False
        self._starts.extend([now] * cells)
        self._forked += cells * is_forked
        return True


def _runnable_a_core() -> float:
    """The threads that want a processor, this one aside. Linux has the figure of the moment; others, an average."""
    try:
        runnable: float = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]) - 1
    except OSError:
        runnable = os.getloadavg()[0]
    return runnable / (os.cpu_count() or 1)


def _free_memory() -> int:
    import psutil  # slow to load, and a run of one pair never asks

    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # no container, or one without a limit
        group = Path("/sys/fs/cgroup")
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        free = min(free, int((group / "memory.max").read_text()) - int(used.get("anon", 0)))
    return free
