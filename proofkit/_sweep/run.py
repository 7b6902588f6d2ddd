"""A whole sweep: run the happy path, try the failures, confirm the findings, and judge the folder."""

import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

from attrs import Factory, astuple, evolve, frozen

from proofkit._builds.code_host import files_address
from proofkit._engine.builds import BuiltSide
from proofkit._engine.pairs import Pair
from proofkit._engine.plan import plan_of
from proofkit._engine.request import Invocation
from proofkit._engine.result import Result, conclude
from proofkit._engine.run import RunSession, evidence_folder
from proofkit._engine.sealing import Sealer
from proofkit._errors import UsageError
from proofkit._evidence import codec, store
from proofkit._evidence.cell import Cell
from proofkit._evidence.folder import SWEEP, Evidence
from proofkit._evidence.plan import Plan, Side
from proofkit._evidence.sweep import BASELINE, Sweep
from proofkit._judge import judged_sweep
from proofkit._judge.sweep.findings import causes
from proofkit._judge.sweep.trials import Trials
from proofkit._scenario.select import LoadedProof
from proofkit._sweep import export, races
from proofkit._sweep.change import Change
from proofkit._sweep.earlier_runs import EarlierRuns
from proofkit._sweep.films import films
from proofkit._sweep.probes import Probes
from proofkit._sweep.search import Search
from proofkit._sweep.tasks import Task, Tasks
from proofkit.progress import Notice

_EXPLORING = 0.8  # of the budget; the rest is for confirming


@frozen(kw_only=True)
class SweepOptions:
    head_only: bool = False
    resume: bool = False
    include: Sequence[str] = ()  # paths and hosts outside the cell
    accepted: Mapping[str, str] = Factory(dict)


def sweep(invocation: Invocation, asked: SweepOptions) -> Result:
    options = evolve(invocation.options, side="head" if asked.head_only else None)
    earlier = _earlier(invocation.out) if asked.resume else None
    with ExitStack() as stack:
        session = RunSession.begin(evolve(invocation, options=options), stack, resumes=bool(earlier))
        happy_path = _happy_path(session.request.loaded)
        session = evolve(session, request=evolve(session.request, loaded=(happy_path,)))
        plan = evolve(plan_of(happy_path, session.request), repeats=1)
        record = Sweep(
            rules=codec.SCHEMA,
            scenario=plan.name,
            code_host=files_address(session.request.sides.root),
            head_only=asked.head_only,
            shard=astuple(options.shard) if options.shard else None,
            repeats=options.repeats,
            accepted=dict(asked.accepted),
            stopped="interrupt",  # until it has ended, for a kill leaves no time to say so
        )
        cells = _resumable(earlier, plan, record) if earlier else ()
        root = session.request.sides.root
        with nullcontext(earlier) if earlier else evidence_folder(invocation.out, root, [plan.name, SWEEP]) as folder:
            record = evolve(record, folder=os.path.relpath(folder.resolve(), root))
            run = _Sweeping(session, plan, record, folder, tuple(_included(asked.include)))
        run.search_on(cells)
        result = conclude(folder, partial=bool(options.shard), judged=session.front_end.uninterrupted(run.store))
        return session.finish(result, run.tasks.scheduler, run.sealer)


class _Sweeping:
    def __init__(self, session: RunSession, plan: Plan, record: Sweep, folder: Path, included: tuple[str, ...]) -> None:
        request = session.request
        self._session, self._plan, self._record, self._folder = session, plan, record, folder
        self.sealer = Sealer(request, session.scratch)
        first = Pair(proof=plan.name, defects=0, repeat=1, sides=request.options.wanted_sides)
        self._executor = session.executor({plan.name: plan}, [first])
        builds = _builds(session)
        self._change = Change({side: each.build.path for side, each in builds.items()} or {"head": folder})
        self._probes = Probes(self._change, builds, request.options.wanted_sides)
        is_ours = not (request.options.cluster or plan.base.supplied or record.head_only)
        self._earlier = EarlierRuns(plan, builds.get("base") if is_ours else None)
        self.tasks = Tasks(session, self._executor, self.sealer, folder, on_cell=self._add, earlier=self._earlier.find)
        self._search = Search(
            Trials.of(record, ()),
            self._change,
            self._probes,
            request.options,
            included=included,
            serial=request.loaded[0].proof.serial,
            start=self.tasks.start,
            say=lambda news: session.front_end.tell(Notice(self.sealer.without_secrets(news))),
        )
        self.sealer.write_plans(folder, [plan])
        store.write_sweep(folder, record, {})

    def search_on(self, earlier: Sequence[Cell]) -> None:
        """From the cells of an earlier run, if any."""
        search, session, deadline = self._search, self._session, self._session.deadline
        for cell in earlier:
            self.tasks.add(cell)
        is_whole = self.tasks.run([search.baseline()], evolve(session, deadline=None))
        is_same = self._plan.base.tree == self._plan.head.tree and not self._record.head_only
        if is_whole and search.is_sound() and not is_same:
            early = deadline and deadline - (1 - _EXPLORING) * max(deadline - time.monotonic(), 0)
            is_whole = self.tasks.run([*search.explore(), *self._races()], evolve(session, deadline=early))
            is_whole &= not session.front_end.cancelled and self.tasks.run([search.confirm()])
            self._film()
        is_stopped = session.front_end.cancelled or deadline is None
        self._record = evolve(self._record, stopped=None if is_whole else "interrupt" if is_stopped else "budget")

    def _add(self, cell: Cell) -> None:
        self._search.judged.add_cell(cell)
        self._earlier.notice(cell)

    def _races(self) -> Iterator[Task]:
        record, search = self._record, self._search
        if not record.shard or record.shard[0] == 1:
            doubled = () if record.head_only else races.to_double(list(search.baselines.values()), self._change)
            self._record = evolve(record, doubled=doubled)
            cells = self.tasks.cells.values
            yield races.search(cells, doubled, search.common, head_only=record.head_only, serial=search.serial)

    def _film(self) -> None:
        """Pictures are no part of the result, so neither a lack of time nor a failure here changes it."""
        search, judging = self._search, self.tasks.scheduler
        if search.is_sound() and not self._session.front_end.cancelled:
            sides = self._session.request.options.wanted_sides
            self.tasks.run(films(search.judged, search.schedules, sides, search.serial))
        self.tasks.scheduler = judging

    def store(self) -> Evidence:
        search, redactor = self._search, self.sealer.redactor
        lines = [cause.trial.place.line for cause in causes(search.judged)]
        self.sealer.seal_rest(self._folder, self._plan, self.tasks.cells.values(), self._executor.journals, lines)
        on_head = search.judged.cells(BASELINE, "head")[:1]
        record = evolve(
            self._record,
            trials=tuple(search.judged.trials.values()),
            planned=search.planned,
            places_elsewhere=search.places_elsewhere,
            left_out=search.left_out,
            unreached=self._probes.unreached(on_head[0]) if on_head and search.is_sound() else (),
            touched=races.touched_frames(self.tasks.cells.values(), self._change),
            unread=self._change.unread,
            reused=self._earlier.reused,
        )
        store.write_sweep(self._folder, redactor.record(record), {})
        is_steady = search.is_sound() and not search.judged.in_doubt()
        self.tasks.cells.clear()  # the folder has them now
        search.judged = Trials.of(record, ())
        evidence, [happy_path] = store.read(self._folder), self._session.request.loaded
        judged, [proof] = judged_sweep(evidence, partial=bool(record.shard)), evidence.proofs
        self._earlier.keep(proof.cells, is_steady=is_steady)
        files, trials = {}, Trials.of(record, proof.cells)
        for finding in (*judged.findings, *judged.unconfirmed):
            if finding.race:
                [cell] = [cell for cell in (*proof.cells, *proof.orders) if cell.id == finding.race]
                text = export.scenario_of_race(finding, cell, happy_path.proof)
            else:
                sides = trials.trials[finding.trial].schedules
                schedules = {side: search.schedules[finding.trial, side] for side in sides}
                text = export.scenario_of(finding, trials, schedules, happy_path.proof)
            files[f"{finding.name}.py"] = redactor.without_secrets(text).encode()
        files = files and files | export.happy_path_files(happy_path, redactor)
        return evolve(evidence, sweep=store.write_sweep(self._folder, judged, files))


def _happy_path(loaded: Sequence[LoadedProof]) -> LoadedProof:
    plain = [each for each in loaded if not each.proof.faults]
    if len(plain) != 1:
        names = ", ".join(each.proof.name for each in plain)
        remedy = f"Name one as FILE::NAME: {names}." if plain else "`proofkit init` writes one."
        raise UsageError(f"A sweep takes one happy path: a proof that declares no fault. {remedy}")
    return plain[0]


def _builds(session: RunSession) -> dict[Side, BuiltSide]:
    """None if one failed: the cells will say so, and there is no change to read."""
    builds = session.builds()
    built = {side: each for side, each in builds.items() if isinstance(each, BuiltSide)}
    return built if len(built) == len(builds) else {}


def _included(given: Sequence[str]) -> Iterator[str]:
    """Paths made absolute, and hosts as their addresses."""
    for each in given:
        if "/" in each or os.path.exists(each):
            yield os.path.realpath(os.path.expanduser(each))
            continue
        host, _, port = each.rpartition(":") if each.count(":") == 1 else (each, "", "")
        try:
            addresses = {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
        except (OSError, UnicodeError):
            raise UsageError(
                f"--include {each} is neither a path nor a known host. Write a path with a slash."
            ) from None
        yield from (f"{address}:{port}" if port else address for address in addresses)


def _earlier(out: Path | None) -> Path | None:
    """The folder to go on in. One that holds nothing yet is begun afresh, so that a job can always pass --resume."""
    if out is None:
        raise UsageError("--resume goes on from a sweep's folder. Name that in --out.")
    return out if (out / SWEEP / "sweep.json").exists() else None


def _resumable(folder: Path, plan: Plan, record: Sweep) -> Sequence[Cell]:
    evidence = store.read(folder)
    proof, stored = evidence.proofs[0], evidence.sweep
    asked = (record.rules, record.head_only, record.shard, plan.fingerprint)
    if not stored or (stored.rules, stored.head_only, stored.shard, proof.plan.fingerprint) != asked:
        raise UsageError(
            f"{folder} holds a sweep of other commits, another happy path or another shard, so --resume cannot go on "
            "from it. Give the same arguments as before, or name a new --out."
        )
    # A kill may strike between making a cell's folder and filling it.
    if flaws := [flaw for flaw in (*evidence.altered, *proof.altered) if flaw.message != "cell.json is missing"]:
        raise UsageError(f"In {folder}, {flaws[0].message}, so --resume cannot trust it. Name a new --out.")
    return (*proof.cells, *proof.orders)
