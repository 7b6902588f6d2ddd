"""What a worker does to run one cell."""

import contextlib
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from types import FrameType

from proofkit._cell.job import Job, Reached
from proofkit._cell.parts import AlreadyBroken, CellParts
from proofkit._cell.run import Run
from proofkit._errors import MachineryError, UsageError
from proofkit._evidence.events import Breakage, Cause
from proofkit._evidence.journal import Journal
from proofkit._scenario import scenario
from proofkit._scenario.select import fingerprints

Frames = list[traceback.FrameSummary]


def work(job: Job, journal: Journal) -> None:
    try:
        with ExitStack() as stack:
            _run(stack, job, journal)
            journal.add(Reached("returned"))
    except Exception as error:
        _record(job, journal, "cleanup", error)
    journal.add(Reached("finished"))


def _run(stack: ExitStack, job: Job, journal: Journal) -> None:
    def timed_out(frames: Frames) -> None:
        journal.add(_breakage(job, "timeout", job.overrun, frames))

    try:
        _require_unchanged(job)
        proof = next(each for each in stack.enter_context(scenario.opened(job.scenario)) if each.name == job.proof)
        parts = CellParts(stack, job, proof, journal)
        with parts.pulse.measuring(), _time_limit(job.timeout, str(job.scenario), timed_out):
            proof.scenario(Run(parts))
        _require_unchanged(job)
    except AlreadyBroken:
        pass
    except BaseException as error:
        _record(job, journal, "scenario", error)


@contextlib.contextmanager
def _time_limit(timeout: float, scenario_file: str, report: Callable[[Frames], object]) -> Iterator[None]:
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


def _require_unchanged(job: Job) -> None:
    now = fingerprints(job.scenario.parent, (job.scenario.parent / name for name in job.scenario_files))
    if changed := [name for name, digest in job.scenario_files.items() if now[name] != digest]:
        raise UsageError(
            f"{changed[0]} changed during the run, so the cells did not all run one scenario. Run it again."
        )


def _record(job: Job, journal: Journal, cause: Cause, error: BaseException) -> None:
    if isinstance(error, MachineryError):
        cause = "machinery"
    journal.add(_breakage(job, cause, scenario.described(error), traceback.extract_tb(error.__traceback__)))


def _breakage(job: Job, cause: Cause, message: str, frames: Frames) -> Breakage:
    file, line = scenario.last_own_line(frames, job.scenario)
    where = f"{os.path.relpath(file, job.scenario.parent)}:{line}" if line else ""
    return Breakage(cause=cause, message=message, where=where, source=scenario.line_of(file, line))
