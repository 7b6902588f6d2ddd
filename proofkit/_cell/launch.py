"""Running one cell from the outside: its worker under a supervisor, and what is gathered once both are gone."""

import contextlib
import functools
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from proofkit._cell.job import Job, Reached
from proofkit._cell.workers import Workers
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._faults.collect import collect
from proofkit._processes.logs import DEFERRED, log_tails, new_log
from proofkit._processes.scratch import require_room
from proofkit._processes.standalone.endings import ending
from proofkit._processes.supervised import Supervised

_POLL = 0.1
_STARTING = 15  # seconds that the worker gets on top of the timeout, before we doubt its own watchdog
_STOPPING = 900  # for its encoders to catch up and its servers to stop
_SLOW_MODULES = {  # by the words in a scenario that suggest them
    rb"\.page\(": ["proofkit._browser.browser"],
    rb"\.link\(": ["proofkit._faults.links"],
    rb"\.standin\(": ["proofkit._processes.serving", "proofkit._standins.service"],
    rb"(?i)openai|anthropic": ["proofkit._processes.serving", "proofkit._agents.models.service"],
    rb"CallTool\(": ["proofkit._agents.tools.http", "httpcore2"],
}


class Abandoned(Exception):
    """The run was interrupted before this cell finished."""


def launch(
    job: Job,
    journal: Journal,
    abandoned: threading.Event,
    workers: Workers,
    work: Callable[[Job, Journal], None] | None = None,
) -> None:
    """Return when nothing of the cell is running any more, and its journal is complete."""
    (temporary := journal.folder / "tmp").mkdir()
    wanted = _wanted_modules(job.scenario.parent, tuple(job.scenario_files.items()))
    supervised = workers.start(
        work or "proofkit._cell.worker:work",  # by name, since the parent has no use for its imports
        job,
        journal,
        env={**os.environ, "TMPDIR": str(temporary)},
        cwd=job.cwd,
        stdout=new_log(journal, "the scenario's own output"),
        deferred=journal.folder / DEFERRED,
        preload=[*wanted, "proofkit._cell.warm_sweep"] if job.schedule or job.order else wanted,
    )
    see_through(supervised, job, journal, abandoned, wait=supervised.wait)


def see_through(
    supervised: Supervised,
    job: Job,
    journal: Journal,
    abandoned: threading.Event,
    *,
    wait: Callable[[float], bool],
    may_stay: Callable[[], bool] = bool,
) -> None:
    """`wait` says whether the cell has ended. The worker is stopped, unless it has finished and `may_stay`."""
    try:
        overran = _await(wait, job, journal, abandoned)
    finally:
        if abandoned.is_set() or not (may_stay() and Reached("finished") in journal.read(Reached)):
            with contextlib.suppress(ProofkitError):  # survivors are among its problems too
                supervised.stop()
        require_room(journal.folder)  # what an app does on a full disk is no evidence
        collect(journal)  # also for an abandoned cell, whose taps may hold secrets that another has shown
    if breakage := overran or _unfinished(supervised, journal):
        journal.add(breakage)
    for problem in supervised.problems:
        if not (supervised.cut_short and supervised.cut_short in problem):
            journal.add(Breakage(cause="cleanup", message=problem))
    log_tails(journal)


@functools.lru_cache(maxsize=64)
def _wanted_modules(folder: Path, files: tuple[tuple[str, str], ...]) -> list[str]:
    """What the scenario seems to need, to be imported once for all its cells. A wrong guess only costs time."""
    source = b""
    for name, _ in files:
        with contextlib.suppress(OSError):
            source += (folder / name).read_bytes() if name.endswith(".py") else b""
    return [module for call, modules in _SLOW_MODULES.items() if re.search(call, source) for module in modules]


def _await(wait: Callable[[float], bool], job: Job, journal: Journal, abandoned: threading.Event) -> Breakage | None:
    began = time.monotonic()
    while not wait(_POLL):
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
