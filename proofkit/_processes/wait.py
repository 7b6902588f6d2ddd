"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable


def until(condition: Callable[[], object], timeout: float, *, sleep: Callable[[float], object] = time.sleep) -> bool:
    """Poll `condition`, at least once and once more at the deadline, and return whether it came true."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not condition():
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        sleep(min(pause, left))
        pause = min(pause * 2, 0.1)
    return True
