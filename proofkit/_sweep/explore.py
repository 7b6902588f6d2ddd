"""Running a sweep's cells: the happy path, the traced run, and then every trial, in one schedule."""

import time
from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from proofkit._cell.observed import Observed
from proofkit._engine.background import FrontEnd
from proofkit._engine.builds import Builder, BuiltSide
from proofkit._engine.pairs import Pair, Variant
from proofkit._engine.plan import plan_of
from proofkit._engine.run import RunSession
from proofkit._errors import Cancelled, UsageError
from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Side
from proofkit._evidence.seal import Unsealed, gather
from proofkit._faults.runtimes import RUNTIMES
from proofkit._scenario.effects import Raise
from proofkit._scenario.fault import Fault
from proofkit._sweep.change import Change
from proofkit._sweep.failures import EDGES, Edge, Failure, link_edges
from proofkit._sweep.handlers import guarded_calls
from proofkit._sweep.places import Place, places_of
from proofkit._sweep.trials import A_FEW, Trial, observed
from proofkit._words import listed
from proofkit.progress import Notice

_EVERY = 10  # seconds between reports of progress


class Unsteady(Exception):
    """The happy path does not pass every time, so a failure under a fault would mean nothing."""


class Explorer:
    def __init__(self, session: RunSession) -> None:
        self.trials: list[Trial] = []
        self.usual: dict[Side, Observed] = {}  # what each side does when nothing fails
        self.cells = 0
        self._session, self._options = session, session.request.options
        [self._loaded] = session.request.loaded
        self._proof = self._loaded.proof
        plans = {self._proof.name: plan_of(self._loaded, session.request, ())}
        self.executor = session.executor(plans, [self._pair("happy", (), 0, self._options.wanted_sides)])
        self._by_variant: dict[str, Trial] = {}
        self._began = self._told = 0.0

    def discover(self) -> list[Place]:
        plain = self._happy_path("happy", ())
        ready = self._builds()
        change = Change({side: each.build.path for side, each in ready.items()})
        titles = {title.split()[0] for cell in plain.values() for watch in cell.watches for title in watch.runtimes}
        runtimes = [name for name, runtime in RUNTIMES.items() if runtime.title in titles or not titles]
        edges = [
            edge
            for edge in (*_guarded_edges(change), *(each for name in runtimes for each in EDGES[name]))
            if _exists(edge, ready)
        ]
        edges += link_edges(self.usual["head"].links)
        traces = self._happy_path("traced", tuple(edge.probe for edge in edges))
        return [place for place in places_of(edges, traces, change) if place.is_in(self._options.shard)]

    def explore(self, places: Sequence[Place]) -> None:
        # One call of the app's may pass several edges, as `fetch` does `net.connect`. A failure is tried at the first.
        distinct: dict[object, Trial] = {}
        for place in places:
            for failure in place.edge.failures:
                distinct.setdefault((place.server, place.frames, failure.name), Trial(place, failure))
        trials = sorted(distinct.values(), key=lambda trial: trial.urgency)
        pairs = [pair for trial in trials for pair in self._pairs_for(trial)]
        count = len({(place.server, place.frames) for place in places})
        self._say(f"Found {count:,} places at which the app can fail. Trying {len(trials):,} failures there.")
        self._began = self._told = time.monotonic()
        if pairs and (error := self._session.run(pairs, self.executor, self._after).error):
            raise error

    def _builds(self) -> dict[Side, BuiltSide]:
        """Those that the happy path has just run on, so none is made again."""
        session = self._session
        request = evolve(session.request, options=evolve(self._options, rebuild=False))
        builds = Builder(request, session.scratch, session.stack, FrontEnd()).ready([self._loaded])
        return {side: build for (_, side), build in builds.items() if isinstance(build, BuiltSide)}

    def _happy_path(self, name: str, probes: tuple[Fault, ...]) -> dict[Side, Cell]:
        pair = self._pair(name, probes, 0, self._options.wanted_sides)
        schedule = evolve(self._session, deadline=None).run([pair], self.executor, lambda *_: ())
        if self._session.front_end.cancelled:
            raise Cancelled
        cells = {cell.side: cell for cell in map(gather, schedule.cells) if not cell.set_aside}
        self.cells += len(cells)
        for side, cell in cells.items():
            self.usual[side] = _passed(cell, self.usual.get(side))
        return cells

    def _pair(
        self, name: str, faults: tuple[Fault, ...], defects: int, sides: tuple[Side, ...], test: str = ""
    ) -> Pair:
        variant = Variant(name, faults, observes=True, tests=(test,) if test else ())
        return Pair(
            proof=self._proof.name, variant=variant, defects=defects, repeat=1, sides=sides, serial=self._proof.serial
        )

    def _pairs_for(self, trial: Trial) -> list[Pair]:
        self.trials.append(trial)
        pairs = []
        for sides, fault, test in trial.aims():
            self._by_variant[name := f"try{len(self._by_variant) + 1}"] = trial
            pairs.append(self._pair(name, (fault,), A_FEW if trial.times == "a few times" else 1, sides, test))
        return pairs

    def _after(self, pair: Pair, cells: Sequence[Unsealed]) -> list[Pair]:
        trial = self._by_variant[cells[0].heading.variant]
        for cell in map(gather, cells):
            trial.take(cell, self.usual[cell.side])
        self.cells += len(cells)
        self._tell_progress()
        if not (trial.is_over and trial.was_retried):
            return []
        longer = (Trial(trial.place, trial.failure, "a few times"), Trial(trial.place, trial.failure, "for good"))
        return [pair for each in longer for pair in self._pairs_for(each)]

    def _tell_progress(self) -> None:
        if (now := time.monotonic()) - self._told > _EVERY:
            self._told, done = now, sum(trial.is_over for trial in self.trials)
            left = (now - self._began) / max(done, 1) * (len(self.trials) - done)
            self._say(f"Tried {done:,} of {len(self.trials):,} failures; about {left:,.0f} s left.")

    def _say(self, news: str) -> None:
        self._session.front_end.tell(Notice(news))


def _guarded_edges(change: Change) -> Iterator[Edge]:
    on_base = guarded_calls(change, "base")
    for call in guarded_calls(change, "head"):
        failures = tuple(Failure(f"the error {each}" if each else "an error", Raise(each)) for each in call.errors[:3])
        lines = call.lines.union(*(each.lines for each in on_base if each.target == call.target))
        yield Edge(call.target, failures, only_in=lines)


def _exists(edge: Edge, builds: Mapping[Side, BuiltSide]) -> bool:
    """An app may lack a library, and a side one of the change's functions."""
    try:
        for ready in builds.values():
            ready.locate((edge.probe,), ready.build.path)
    except UsageError:
        return False
    return True


def _passed(cell: Cell, before: Observed | None) -> Observed:
    if not (seen := observed(cell)):
        problem = cell.breakages[0].message if cell.breakages else "it left no record."
    elif seen.stopped or not seen.values:
        problem = seen.stopped or "it makes no check, so nothing says that it works."
    elif failed := [name for name in dict.fromkeys([*seen.values, *(before or seen).held]) if not seen.holds(name)]:
        problem = f"{listed([repr(name) for name in failed])} did not hold."
    else:
        return seen
    fails = "passes once and then fails" if before else "fails"
    raise Unsteady(f"The happy path {fails} on {cell.side}, with no fault: {problem}")
