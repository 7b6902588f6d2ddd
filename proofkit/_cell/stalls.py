"""Measuring how long a cell was kept from a processor. A starved base could look stuck when it is only slow."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from proofkit._cell.job import Stall
from proofkit._evidence.journal import Journal

STARVED = 1.5  # seconds
_INTERVAL = 0.05
_NOTABLE = 0.1
_SHARE_OF_WINDOW = 0.5


class StallMeter:
    def __init__(self, journal: Journal, server_pids: Callable[[], Iterable[int]]) -> None:
        self._journal, self._server_pids = journal, server_pids
        self._longest = _NOTABLE

    @contextlib.contextmanager
    def measuring(self) -> Iterator[None]:
        """Notice when this process wakes late: the machine was swapping, suspended or overloaded."""
        stopped = threading.Event()
        thread = threading.Thread(target=self._measure, args=[stopped], name="proofkit-stalls", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    @contextlib.contextmanager
    def window(self) -> Iterator[None]:
        """Notice when a server spent most of a window in the queue for a processor. Only Linux says."""
        began, before = time.monotonic(), self._queued()
        yield
        waited = max((seconds - before.get(thread, 0) for thread, seconds in self._queued().items()), default=0)
        if waited > _SHARE_OF_WINDOW * (time.monotonic() - began):
            self._stalled(waited)

    def _measure(self, stopped: threading.Event) -> None:
        # The wall clock goes on during a suspend. Time that the scenario spent computing is no stall.
        last, done = time.time() - time.process_time(), False
        while not done:
            done = stopped.wait(_INTERVAL)
            now = time.time() - time.process_time()
            self._stalled(now - last - _INTERVAL)
            last = now

    def _stalled(self, seconds: float) -> None:
        if seconds > self._longest:
            self._longest = seconds
            self._journal.add(Stall(round(seconds, 3)))

    def _queued(self) -> dict[Path, float]:
        seconds = {}
        for pid in self._server_pids():
            with contextlib.suppress(OSError):  # it has just ended, or there is no /proc
                for thread in Path(f"/proc/{pid}/task").iterdir():
                    seconds[thread] = int((thread / "schedstat").read_text().split()[1]) / 1e9
        return seconds
