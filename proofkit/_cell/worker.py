"""The process that runs one cell. Its argument is the file that holds its job and journal."""

import os
import pickle
import sys
import traceback
from contextlib import ExitStack
from pathlib import Path

from proofkit._cell.job import Job, Reached
from proofkit._cell.parts import AlreadyBroken, CellParts
from proofkit._cell.run import Run
from proofkit._cell.watchdog import Frames, watched
from proofkit._errors import MachineryError, UsageError
from proofkit._evidence.events import Breakage, Cause
from proofkit._evidence.journal import Journal
from proofkit._scenario import scenario
from proofkit._scenario.select import fingerprints


def work(job: Job, journal: Journal) -> None:
    try:
        with ExitStack() as stack:
            _play(stack, job, journal)
            journal.add(Reached("returned"))
    except Exception as error:
        _record(job, journal, "cleanup", error)
    journal.add(Reached("finished"))


def _play(stack: ExitStack, job: Job, journal: Journal) -> None:
    def timed_out(frames: Frames) -> None:
        journal.add(_breakage(job, "timeout", job.overrun, frames))

    try:
        _require_unchanged(job)
        proof = next(each for each in stack.enter_context(scenario.opened(job.scenario)) if each.name == job.proof)
        stage = CellParts(stack, job, proof, journal)
        with stage.pulse.beating(), watched(job.timeout, str(job.scenario), timed_out):
            proof.scenario(Run(stage))
        _require_unchanged(job)
    except AlreadyBroken:
        pass
    except BaseException as error:
        _record(job, journal, "scenario", error)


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


if __name__ == "__main__":
    work(*pickle.loads(Path(sys.argv[1]).read_bytes()))
    os._exit(0)  # a thread that the scenario left running must not keep the cell open
