"""Running one cell from the outside: its worker under a supervisor, and what is gathered once both are gone."""

import contextlib
import os
import pickle
import sys
import threading
import time

from proofkit._cell.job import Job, Reached
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._faults.collect import collect
from proofkit._processes.logs import DEFERRED, log_tails, new_log
from proofkit._processes.standalone.endings import ending
from proofkit._processes.supervised import Supervised

_POLL = 0.1
_STARTING = 15  # seconds that the worker gets on top of the timeout, before we doubt its own watchdog
_STOPPING = 900  # for its encoders to catch up and its servers to stop


class Abandoned(Exception):
    """The run was interrupted before this cell finished."""


def launch(job: Job, journal: Journal, abandoned: threading.Event) -> None:
    """Return when nothing of the cell is running any more, and its journal is complete."""
    order = journal.folder / "job.pickle"
    order.write_bytes(pickle.dumps((job, journal)))
    (temporary := journal.folder / "tmp").mkdir()
    supervised = Supervised.start(
        [sys.executable, "-P", "-u", "-m", "proofkit._cell.worker", str(order)],
        env={**os.environ, "TMPDIR": str(temporary)},
        cwd=job.cwd,
        stdout=new_log(journal, "the scenario's own output"),
        deferred=journal.folder / DEFERRED,
    )
    try:
        overran = _await(supervised, job, journal, abandoned)
    finally:
        with contextlib.suppress(ProofkitError):  # survivors are among its problems too
            supervised.stop()
        collect(journal)  # also for an abandoned cell, whose taps may hold secrets that another has shown
    if breakage := overran or _unfinished(supervised, journal):
        journal.add(breakage)
    for problem in supervised.problems:
        if not (supervised.cut_short and supervised.cut_short in problem):
            journal.add(Breakage(cause="cleanup", message=problem))
    log_tails(journal)


def _await(supervised: Supervised, job: Job, journal: Journal, abandoned: threading.Event) -> Breakage | None:
    began = time.monotonic()
    while not supervised.wait(_POLL):
        if abandoned.is_set():
            raise Abandoned
        over = time.monotonic() - began - job.timeout
        if over > _STOPPING:
            return Breakage(cause="cleanup", message=f"The cell had not stopped {_STOPPING} s after its timeout.")
        if over > _STARTING and Reached("returned") not in journal.read(Reached):
            return Breakage(cause="timeout", message=job.overrun)
    return None


def _unfinished(supervised: Supervised, journal: Journal) -> Breakage | None:
    timed_out = any(breakage.cause == "timeout" for breakage in journal.read(Breakage))
    if timed_out or Reached("finished") in journal.read(Reached):
        return None
    code = supervised.returncode or 0
    if supervised.overflowed:
        return Breakage(cause="scenario", message=f"The scenario {supervised.cut_short}")
    if supervised.cut_short or code < 0:
        return Breakage(
            cause="machinery", message=f"The cell's worker was lost: it {supervised.cut_short or ending(code) + '.'}"
        )
    return Breakage(
        cause="scenario", message=f"The scenario's process {ending(code)} before the scenario had returned."
    )
