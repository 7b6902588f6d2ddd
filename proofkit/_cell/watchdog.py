"""Ending a scenario that overruns its timeout, with the line that it had reached."""

import contextlib
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType

Frames = list[traceback.FrameSummary]


@contextlib.contextmanager
def watched(timeout: float, scenario_file: str, report: Callable[[Frames], object]) -> Iterator[None]:
    """Past `timeout`, report and exit at once. The supervisor then ends all that the cell started."""
    thread = threading.get_ident()
    entered: list[FrameType] = []

    def note_entry(frame: FrameType, event: str, _: object) -> None:
        # While Playwright waits, the thread is on another greenlet, whose stack does not show the scenario.
        if event == "call" and frame.f_code.co_filename == scenario_file:
            entered.append(frame)
            sys.setprofile(None)

    def expire() -> None:
        try:
            report(
                [line for frame in (*entered, sys._current_frames()[thread]) for line in traceback.extract_stack(frame)]
            )
        finally:
            os._exit(1)

    timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), expire)
    timer.start()
    sys.setprofile(note_entry)
    try:
        yield
    finally:
        sys.setprofile(None)
        timer.cancel()
