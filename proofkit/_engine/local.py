"""Running pairs on this machine."""

import shutil
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path

from attrs import evolve

from proofkit._builds.build import BuildFailed, NotPrivate
from proofkit._cell.job import Job, Stall
from proofkit._cell.kept_worker import KeptWorker
from proofkit._cell.launch import Abandoned, launch
from proofkit._cell.workers import Workers
from proofkit._engine.background import FrontEnd, in_background
from proofkit._engine.builds import Builder, BuiltSide
from proofkit._engine.capacity import Capacity
from proofkit._engine.pairs import Pair, begin_cell
from proofkit._engine.precedence import Precedence
from proofkit._engine.request import Request
from proofkit._errors import UsageError
from proofkit._evidence.events import Breakage, LogTail
from proofkit._evidence.journal import Journal
from proofkit._evidence.plan import Plan, Side
from proofkit._evidence.seal import Unsealed, gather
from proofkit._faults.locate import Located
from proofkit._judge.outcome import outcome
from proofkit._scenario.fault import Fault, alternatives
from proofkit.progress import CellEnded, CellStarted


class Local:
    def __init__(
        self,
        request: Request,
        plans: Mapping[str, Plan],
        scratch: Path,
        stack: ExitStack,
        workers: Workers,
        front_end: FrontEnd,
    ) -> None:
        self.journals: list[Journal] = []
        self._request, self._plans, self._scratch, self._stack = request, plans, scratch, stack
        self._workers, self._front_end = workers, front_end
        self._ready: dict[tuple[str, Side], BuiltSide | BuildFailed] = {}
        self._located: dict[tuple[str, Path, str], Located] = {}  # by proof, private copy and faults on functions
        self._kept: dict[Path, KeptWorker] = {}  # by private copy
        self._placed: list[Pair] = []
        self._capacity = Capacity()
        self._precedence = Precedence(scratch)
        self._abandon = threading.Event()

    def prepare(self, pairs: Sequence[Pair]) -> None:
        names = {pair.proof for pair in pairs}
        wanted = [loaded for loaded in self._request.loaded if loaded.proof.name in names]
        self._ready = Builder(self._request, self._scratch, self._stack, self._front_end).ready(wanted)
        for (name, side), ready in self._ready.items():
            if isinstance(ready, BuiltSide) and (ready.loaded.proof.faults or ready.loaded.proof.taps):
                # So that a target which cannot work is refused before any cell runs.
                with ready.build.private_copy(whole=ready.loaded.proof.serial) as checkout:
                    try:
                        self._locate(name, ready, ready.loaded.proof.faults, checkout)
                    except UsageError as error:
                        if not (ready.loaded.former or (ready.loaded.guard and side == "base")):
                            raise
                        self._ready[name, side] = BuildFailed(str(error))  # this change cannot mend what base declares

    def place(self, pair: Pair) -> str | None:
        placed = list(self._placed)
        if placed and any(each.alone for each in (pair, *placed)):
            return None
        cells, running, jobs = self._width(pair), sum(map(self._width, placed)), self._request.options.jobs
        if not (
            running + cells <= jobs if jobs else self._capacity.admits(cells, running, pair.schedule(pair.sides[0]))
        ):
            return None
        self._placed.append(pair)
        self._precedence.placed(pair)
        return "here"

    def run(self, pair: Pair, place: str) -> list[Unsealed]:
        try:
            cells = []
            for side in pair.sides:
                cells.append(in_background(self._cell, pair, side))
                if self._width(pair) == 1:
                    wait(cells)
            wait(cells)
            return [cell for future in cells if (cell := future.result())]
        finally:
            self._placed.remove(pair)
            self._precedence.ended(pair)

    def abandon(self) -> None:
        self._abandon.set()

    def _width(self, pair: Pair) -> int:
        """How many of its cells run at once."""
        return 1 if pair.serial or self._request.options.jobs == 1 else len(pair.sides)

    def _cell(self, pair: Pair, side: Side, *, again: bool = False) -> Unsealed | None:
        if self._abandon.is_set() and not again:
            return None
        name, ready = str(pair.key(side)), self._ready[pair.proof, side]
        if not again:
            self._front_end.tell(CellStarted(pair.proof, name))
        cell = begin_cell(pair, side, self._plans[pair.proof], self._scratch)
        self.journals.append(cell.journal)
        self._precedence.fence(pair, cell.journal)
        if isinstance(ready, BuildFailed):
            cell.journal.add(Breakage(cause="build", message=str(ready)))
            cell.journal.add(LogTail(name="the build", text=ready.log))
        else:
            cell = evolve(cell, paths={**cell.paths, ready.build.path: "{checkout}"})
            try:
                with self._checkout(pair, side, ready) as checkout:
                    kept = self._kept_worker(checkout) if (each := pair.schedule(side)) and each.forked else None
                    paths = {checkout: "{checkout}", **({kept.scratch: "{scratch}"} if kept else {})}
                    cell = evolve(cell, paths={**cell.paths, **paths})
                    self._run_cell(pair, side, ready, checkout, cell.journal, kept)
            except NotPrivate as trouble:
                cell.journal.add(Breakage(cause="build", message=str(trouble)))
            except Abandoned:
                self._front_end.tell(CellEnded(pair.proof, name, "stopped"))
                return None
        if self._precedence.has_waited(cell.journal):
            return self._cell(pair, side, again=True)
        stall = max((stall.seconds for stall in cell.journal.read(Stall)), default=0)
        cell = evolve(cell, heading=evolve(cell.heading, seconds=cell.journal.now(), stall=stall))
        self._front_end.tell(CellEnded(pair.proof, name, outcome(gather(cell))))
        return cell

    def _checkout(self, pair: Pair, side: Side, ready: BuiltSide) -> AbstractContextManager[Path]:
        """A gate's tests write where they run. In a checkout of the user's, they do as they would if run by hand."""
        if pair.variant and pair.variant.work and getattr(self._request.sides, side).commit.supplied:
            return nullcontext(ready.build.path)
        schedule = pair.schedule(side)
        return ready.build.private_copy(whole=ready.loaded.proof.serial, again=bool(schedule and schedule.tests))

    def _locate(self, proof: str, ready: BuiltSide, faults: tuple[Fault, ...], checkout: Path) -> Located:
        key = proof, checkout, repr([fault if alternatives(fault) else None for fault in faults])
        if key not in self._located:
            self._located[key] = ready.locate(faults, checkout)
        return self._located[key]

    def _kept_worker(self, checkout: Path) -> KeptWorker:
        if checkout not in self._kept:
            self._kept[checkout] = self._stack.enter_context(closing(KeptWorker(self._workers, self._scratch)))
        return self._kept[checkout]

    def _run_cell(
        self, pair: Pair, side: Side, ready: BuiltSide, checkout: Path, journal: Journal, kept: KeptWorker | None
    ) -> None:
        schedule = pair.schedule(side)
        faults = schedule.all_faults if schedule else (pair.variant or ready.loaded.proof).faults
        job = Job(
            scenario=ready.loaded.file,
            scenario_files=ready.loaded.files,
            proof=ready.loaded.former.name if ready.loaded.former else pair.proof,
            timeout=ready.loaded.proof.timeout,
            defects=pair.defects,
            checkout=checkout,
            faults=faults,
            schedule=schedule,
            order=pair.order(side),
            aim=pair.variant.aim if pair.variant else None,
            located=self._locate(pair.proof, ready, faults, checkout),
            repositories=ready.repositories,
            exempt=ready.exempt,
            heads_tests=ready.loaded.heads_tests,
            browser=self._request.options.browser,
            headed=self._request.options.headed,
            cwd=self._request.cwd,
        )
        for secret in ready.secrets:  # so that no call is described by one
            journal.add(secret)
        journal.add(self._request.digest_key)
        if kept:
            kept.launch(job, journal, self._abandon)
        else:
            launch(job, journal, self._abandon, self._workers, pair.variant.work if pair.variant else None)
        if not self._request.options.keep_scratch:
            _keep_only(journal)


def _keep_only(journal: Journal) -> None:
    """Homes and databases would pile up over hundreds of cells. What cannot go now goes with the run's scratch."""
    if not any(breakage.cause == "cleanup" for breakage in journal.read(Breakage)):
        for path in set(journal.folder.parent.iterdir()) - {journal.folder}:
            shutil.rmtree(path, ignore_errors=True)
