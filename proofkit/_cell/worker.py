"""What a worker does to run one cell."""

import contextlib
import functools
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import greenlet
from attrs import evolve

from proofkit._cell.job import Job, Reached
from proofkit._cell.observing import leave_history, observe
from proofkit._cell.parts import AlreadyBroken, CellParts
from proofkit._cell.run import Run
from proofkit._errors import MachineryError, UsageError
from proofkit._evidence.events import Breakage, Cause, ScenarioFrame
from proofkit._evidence.journal import Journal
from proofkit._processes.channel import Channel
from proofkit._scenario import scenario
from proofkit._scenario.select import fingerprints

Frames = list[traceback.FrameSummary]

_MOST_FRAMES = 20


def work(job: Job, journal: Journal) -> None:
    journal = evolve(journal, scenario=job.scenario)
    try:
        with ExitStack() as stack:
            _run(stack, job, journal)
            journal.add(Reached("returned"))
    except Exception as error:
        _record(job, journal, "cleanup", error)
    journal.add(Reached("finished"))


def serve(folder: Path) -> None:
    """What a kept worker does."""
    orders, news = Channel(folder / "orders"), Channel(folder / "news")
    while orders.receive():
        work(*pickle.loads((folder / "job").read_bytes()))
        news.send("done")


def _run(stack: ExitStack, job: Job, journal: Journal) -> None:
    def timed_out(frames: Frames) -> None:
        journal.add(_breakage(job, "timeout", job.overrun, frames))

    try:
        _require_unchanged(job)
        proof = next(each for each in stack.enter_context(scenario.opened(job.scenario)) if each.name == job.proof)
        parts = CellParts(stack, job, proof, journal)
        with parts.stalls.measuring(), _time_limit(job.timeout, timed_out):
            run = Run(parts, functools.partial(observe, parts))
            sys.setprofile(parts.steps.notice if job.faults or job.schedule else None)
            try:
                leave_history(parts, proof) if job.schedule else proof.scenario(run)
            finally:
                sys.setprofile(None)
        _require_unchanged(job)
    except AlreadyBroken:
        pass
    except BaseException as error:
        _record(job, journal, "scenario", error)


@contextlib.contextmanager
def _time_limit(timeout: float, report: Callable[[Frames], object]) -> Iterator[None]:
    """Past `timeout`, report and exit at once. The supervisor then ends all that the cell started."""
    thread, own = threading.get_ident(), greenlet.getcurrent()

    def expire() -> None:
        try:
            # While Playwright waits, the thread is on another greenlet, whose stack does not show the scenario.
            stacks = filter(None, [own.gr_frame, sys._current_frames()[thread]])
            report([frame for stack in stacks for frame in traceback.extract_stack(stack)])
        finally:
            os._exit(1)

    timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), expire)
    timer.start()
    try:
        yield
    finally:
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
    own = tuple(
        ScenarioFrame(
            where=f"{os.path.relpath(frame.filename, job.scenario.parent)}:{frame.lineno}",
            function=frame.name,
            source=scenario.line_of(Path(frame.filename), frame.lineno),
        )
        for frame in scenario.own_frames(frames, job.scenario)[-_MOST_FRAMES:]
    )
    where, source = (own[-1].where, own[-1].source) if own else ("", "")
    return Breakage(cause=cause, message=message, where=where, source=source, frames=own)
