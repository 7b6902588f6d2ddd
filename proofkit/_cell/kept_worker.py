"""A worker that runs one trial of a suite after another, in one checkout, and so can keep a test process to fork."""

import contextlib
import os
import pickle
import shutil
import tempfile
import threading
from pathlib import Path

from attrs import evolve

from proofkit._cell.job import KEPT, Job
from proofkit._cell.launch import see_through
from proofkit._cell.workers import Workers
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._processes.channel import Channel
from proofkit._processes.logs import DEFERRED
from proofkit._processes.supervised import Supervised


class KeptWorker:
    """Its cells run in its own scratch, and their events are then moved to their journals."""

    def __init__(self, workers: Workers, run_scratch: Path) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="", dir=run_scratch))
        self._workers, self._journal = workers, self.scratch / ".proofkit"
        self._folder = self._journal / KEPT
        self._process: Supervised | None = None

    def launch(self, job: Job, journal: Journal, abandoned: threading.Event) -> None:
        process = self._process if self._process and self._process.running else self._start(job)
        _move(journal.folder, self._journal)
        (self._journal / "tmp").mkdir()
        (self._folder / "job").write_bytes(pickle.dumps((job, own := evolve(journal, folder=self._journal))))
        self._orders.send("work")
        try:
            see_through(process, job, own, abandoned, wait=self._wait, may_stay=lambda: self._may_stay(own))
        finally:
            _move(self._journal, journal.folder)
            _move(self.scratch, journal.folder.parent, but=self._journal.name)

    def close(self) -> None:
        if self._process:
            with contextlib.suppress(ProofkitError):  # the run's scratch reports those that survive
                self._process.kill()
            self._orders.close()
            self._news.close()

    def _start(self, job: Job) -> Supervised:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        self._orders, self._news = Channel(self._folder / "orders"), Channel(self._folder / "news")
        self._process = self._workers.start(
            "proofkit._cell.worker:serve",
            self._folder,
            env={**os.environ, "TMPDIR": str(self._journal / "tmp")},
            cwd=job.cwd,
            stdout=self._folder / "output",
            deferred=self._journal / DEFERRED,
            preload=["proofkit._cell.warm_sweep"],
        )
        return self._process

    def _wait(self, timeout: float) -> bool:
        return bool(self._news.receive(timeout)) or not (self._process and self._process.running)

    def _may_stay(self, journal: Journal) -> bool:
        """Only its end runs deferred commands, and clears up after a cell that broke."""
        return not (any(journal.read(Breakage)) or (self._journal / DEFERRED).exists())


def _move(source: Path, target: Path, but: str = KEPT) -> None:
    for name in set(os.listdir(source)) - {but}:
        os.rename(f"{source}/{name}", f"{target}/{name}")
