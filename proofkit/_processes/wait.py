"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable

from proofkit._scenario.marks import marked

_LATENESS = 0.1  # a change is seen within this share of the time spent waiting for it
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1


@marked("delegates")
def until(condition: Callable[[], object], timeout: float, *, sleep: Callable[[float], object] = time.sleep) -> bool:
    """Poll `condition`, at least once and once more at the deadline, and return whether it came true."""
    began = time.monotonic()
    while not condition():
        waited = time.monotonic() - began
        if waited >= timeout:
            return False
        sleep(min(max(waited * _LATENESS, _SHORTEST_PAUSE), _LONGEST_PAUSE, timeout - waited))
    return True
