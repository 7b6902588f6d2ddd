"""The sweep's strategy: which schedules to run, given the histories so far. What they mean is the judge's to say."""

import time
import zlib
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import Literal

from attrs import Factory, evolve, frozen

from proofkit._engine.request import Options
from proofkit._evidence import codec
from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import BASELINE, Kind, Place, Trial
from proofkit._judge.sweep import coverage
from proofkit._judge.sweep.findings import causes, short_name
from proofkit._judge.sweep.trials import RUNS, Trials, Wanted
from proofkit._scenario.effects import PowerCut
from proofkit._scenario.fault import Fault
from proofkit._scenario.schedule import LONG_RECOVERY, Schedule
from proofkit._sweep import probes
from proofkit._sweep.change import Change
from proofkit._sweep.failures import LOCKED, REFUSALS, SILENCE, Failure, after_silence, fault_at
from proofkit._sweep.places import Planned, Planner
from proofkit._sweep.probes import Probes
from proofkit._sweep.suite import Selection, Suite, by_pattern, keeps_to_itself
from proofkit._sweep.tasks import Needed, Task

MOST_FAR = 300  # failures at the places that have nothing to do with the change
_REPEATS = 20  # more than the pools of common libraries hold
_MOST_SECOND = 4  # places after one failure
_MORE_ATTEMPTS = 1.2  # times as many; those that a clock ends, as for a lock, vary by less
_SLOWER = 10  # times as long as with no failure, after which a start or a suite is given up
_LEAST_PATIENCE = {"start": 10, "tests": 60}  # seconds
_EVERY = 10  # seconds between reports of progress

Failures = Mapping[Side, Failure]
Times = int | Literal["all"]


@frozen
class _Setting:
    """A place, as the run that its trials are compared with reaches it."""

    place: Place
    rank: int
    control: str = BASELINE
    selection: Selection = Factory(Selection)


class Search:
    def __init__(
        self,
        judged: Trials,
        change: Change,
        probed: Probes,
        options: Options,
        *,
        included: tuple[str, ...],
        serial: bool,
        start: Callable[[Task], object],
        say: Callable[[str], object],
    ) -> None:
        self.judged, self.schedules = judged, dict[tuple[str, Side], Schedule]()
        self.left_out = self.places_elsewhere = 0
        self._change, self._probes, self._options, self._start, self._say = change, probed, options, start, say
        self._sides, self.serial = options.wanted_sides, serial
        self.common = Schedule(included=included)
        self.baselines: dict[Side, Cell] = {}  # the runs whose traces give the places
        self._confirming: set[tuple[str, Kind]] = set()
        self.planned = self._finished = 0
        self._began = self._told = time.monotonic()

    def baseline(self) -> Task:
        """Each side twice. The first run says which links there are, so that the second can trace them.

        A suite that keeps to itself needs base only once, beside head's second run, which shows the flaky tests.
        """
        for side in self._sides:
            faults, watched = self._probes.faults(side), self._probes.watched(side)
            self.schedules[BASELINE, side] = evolve(self.common, faults=faults, watched=watched)
        wanted = [Wanted(side, BASELINE, 1) for side in self._sides]
        if self.serial:
            yield self._needed(wanted[-1:])
            if keeps_to_itself(self.judged.cells(BASELINE, "head")[0]):
                self.serial, wanted = False, [*wanted, Wanted("head", BASELINE, 2)]
        yield self._needed(wanted)
        firsts = {side: self.judged.cells(BASELINE, side)[0] for side in self._sides}
        if Wanted("head", BASELINE, 2) in wanted and all(map(keeps_to_itself, firsts.values())):
            self.baselines = firsts
        elif self.is_sound():
            self.serial |= any(cell.tests for cell in firsts.values())
            for side, first in firsts.items():
                schedule = self.schedules[BASELINE, side]
                self.schedules[BASELINE, side] = evolve(schedule, faults=(*schedule.faults, *probes.on_links(first)))
            yield self._needed(Wanted(side, BASELINE, 2) for side in self._sides)
            self.baselines = {side: self.judged.cells(BASELINE, side)[1] for side in self._sides}

    def is_sound(self) -> bool:
        cells = [cell for side in self._sides for cell in self.judged.cells(BASELINE, side)]
        is_foreign = any(watch.foreign for cell in cells for watch in cell.watches)
        return not (is_foreign or any(map(coverage.why_it_fails, cells)))

    def explore(self) -> list[Task]:
        """Those nearest to the change first, and of them every place's first failure before any second."""
        may_fork = not (self._options.cluster or self._options.keep_scratch)
        self._suite = Suite(self.judged, self.baselines, self._change, may_fork=may_fork)
        self._planner = Planner(self._change, self._probes, {side: c.trace for side, c in self.baselines.items()})
        starts = [step.ended - step.at for c in self.baselines.values() for step in c.steps if step.kind == "start"]
        if not any(cell.tests for cell in self.baselines.values()):
            self.common = evolve(self.common, patience=max([_LEAST_PATIENCE["start"], *(_SLOWER * s for s in starts)]))
        planned = self._planner.places(self._suite.counts)
        queue = [(each, rank, n) for rank, each in enumerate(planned) for n in range(len(each.failures))]
        queue.sort(key=lambda entry: (entry[0].place.distance, entry[2], not entry[0].is_first))
        far = [entry for entry in queue if entry[0].place.distance == 2] if self._change.files else []
        chosen = queue[: len(queue) - len(far[MOST_FAR:])]
        own = [entry for entry in chosen if self._is_in_shard(entry[0].place)]
        self.left_out, self.places_elsewhere, self.planned = len(queue) - len(chosen), len(chosen) - len(own), len(own)
        places = len({(each.place.call.frames, each.place.access) for each, _, _ in own})
        self._say(f"Places at which the app can fail: {places:,}. Failures to begin with: {len(own):,}.")
        self._began = time.monotonic()
        return [self._try(*entry) for entry in own]

    def confirm(self) -> Task:
        """Until the judge wants nothing more of any finding."""
        while self.is_sound():
            in_doubt = self.judged.in_doubt()
            open_ = [cause.trial for cause in causes(self.judged) if cause.standing == "open"]
            if not open_:
                return
            self._say(f"Confirming {len(open_)} {'findings' if open_[1:] else 'finding'}.")
            yield self._needed(each for trial in open_ for each in self.judged.to_confirm(trial, in_doubt=in_doubt))

    def _is_in_shard(self, place: Place) -> bool:
        """Places whose findings may share a name stay together."""
        shard = self._options.shard
        return not shard or zlib.crc32(short_name(place).casefold().encode()) % shard.of == shard.number - 1

    def _try(self, planned: Planned, rank: int, number: int) -> Task:
        setting, failures, trial = yield from self._land(planned.place, planned.failures[number], rank * 100 + number)
        if self.judged.has_landed(trial):
            if self._needs_other_tests(trial):
                self._start(self._in_other_tests(planned.in_other_tests, failures, setting.rank))
            if SILENCE in failures.values() and not self._reacts(trial, "trouble"):
                for later in after_silence(setting.place.access):
                    self._start(self._only(self._trial(setting, dict.fromkeys(failures, later))))
            if not number and planned.is_first and setting.place.access.on not in ("idle", "cut", "open", "overwrite"):
                if self._may_differ_for_good(trial):
                    self._start(self._for_good(setting, failures))
                self._fail_what_follows(setting, failures, trial)
            is_near_peer = setting.place.access.kind == "peer" and setting.place.distance < 2
            if is_near_peer and failures[setting.place.line[0]] in REFUSALS and self._may_differ_for_good(trial):
                self._start(self._for_good(setting, failures))
        self._finished += 1
        self._tell_progress()

    def _land(
        self, place: Place, failures: Failures, rank: int
    ) -> Generator[Sequence[Needed], None, tuple[_Setting, Failures, Trial]]:
        setting = _Setting(place, rank)
        if place.call.test:
            setting, failures = yield from self._on_both_sides((yield from self._narrowed(setting)), failures)
        trial = yield from self._trial(setting, failures)
        if not self.judged.has_landed(trial) and (loose := self._by_pattern(setting, place)) != setting:
            trial = yield from self._trial(setting := loose, failures, replaces=trial.name)
        return setting, failures, trial

    def _in_other_tests(self, places: Iterable[Place], failures: Failures, rank: int) -> Task:
        for place in places:
            if (place.name, "regression") not in self._confirming and place.calls.keys() <= failures.keys():
                yield from self._land(place, failures, rank)

    def _needs_other_tests(self, trial: Trial) -> bool:
        """The sides differ, but this test shows neither a harm nor a remedy. Another may look closer."""
        if any(self.judged.may_pass_by_chance(trial, side) for side in trial.schedules):
            return True
        heads = self.judged.reactions(trial, "head")[:1]
        ends = {tuple(t.failure for t in self.judged.cells(trial.name, side)[-1].tests) for side in trial.schedules}
        is_apart = len(ends) > 1 and not trial.place.distance
        is_quieter = any(each.forgets or (each.by_assertion and is_apart) for each in heads)
        is_quieter |= coverage.is_caught_on_head(trial, self.judged)
        return is_quieter and self.judged.suspicion(trial) != "regression"

    def _may_differ_for_good(self, once: Trial) -> bool:
        """Only if there is a retry to exhaust, or a server to which the request can be sent again."""
        if once.place.access.kind == "client":
            return len(once.schedules) > 1  # it shows leaks, of which only a difference counts
        return once.place.access.kind not in ("file", "peer", "child") or any(
            (call.server and (call.phase, self.judged.result(once, side)) != ("start-up", "failed"))
            or self.judged.cells(once.name, side)[-1].faults[-1].calls > call.number
            for side, call in once.place.calls.items()
        )

    def _for_good(self, setting: _Setting, failures: Failures) -> Task:
        """If one side gives up after fewer attempts, that many failures in a row tell the sides apart."""
        trial = yield from self._trial(setting, failures, times="all")
        attempts = {self._attempts(trial, side) for side in trial.schedules} if self.judged.has_landed(trial) else {0}
        if min(attempts) > 1 and max(attempts) >= min(attempts) * _MORE_ATTEMPTS:
            yield from self._trial(setting, failures, times=min(attempts))

    def _fail_what_follows(self, setting: _Setting, failures: Failures, first: Trial) -> None:
        cells = {side: self.judged.cells(first.name, side)[-1] for side in first.schedules}
        traces = {side: [call for call in cell.trace if self._suite.counts(side, call)] for side, cell in cells.items()}
        for planned in self._planner.after_failure(traces)[:_MOST_SECOND]:
            for second in planned.failures:
                follows = evolve(setting, place=planned.place)
                self._start(self._only(self._trial(follows, second, after=(setting.place, failures))))

    def _narrowed(self, setting: _Setting) -> Generator[Sequence[Needed], None, _Setting]:
        """To the fewest tests that pass and reach the place."""
        for selection in self._suite.selections(setting.place):
            if found := (yield from self._among(setting, selection)):
                self._suite.has_reached(setting.place, selection)
                return found
        return setting

    def _on_both_sides(
        self, setting: _Setting, failures: Failures
    ) -> Generator[Sequence[Needed], None, tuple[_Setting, Failures]]:
        """A whole suite's trace has a few tests for each place, so only a shorter run shows a call missing."""
        place, sides = setting.place, self._sides
        if len(place.calls) == len(sides) or setting.control == BASELINE or not self._suite.is_compared(place.call):
            return setting, failures
        yield self._needed(Wanted(side, setting.control, 1) for side in sides)
        traces = {
            side: self._suite.in_test(side, self.judged.cells(setting.control, side)[0], place.call) for side in sides
        }
        both, side = self._planner.on_both_sides(place.call, traces), place.line[0]
        alike = (each for each in (both.failures if both else ()) if each[side] == failures[side])
        return next(((evolve(setting, place=both.place), each) for each in alike if both), (setting, failures))

    def _by_pattern(self, setting: _Setting, planned: Place) -> _Setting:
        """A name may be random without looking so."""
        calls = {
            side: by_pattern(call, other, self.judged.cells(setting.control, side)[0])
            for side, call in setting.place.calls.items()
            if (other := planned.calls.get(side, planned.call)).access != call.access
        }
        return evolve(setting, place=evolve(setting.place, calls={**setting.place.calls, **calls}))

    def _with_later_tests(self, setting: _Setting, failures: Failures, times: Times, alone: Trial) -> Task:
        """The test that is hit may only spoil what a later one looks at."""
        (tests, forked), later = setting.selection, self._suite.later(setting.place)
        if later and (found := (yield from self._among(setting, Selection((*tests, *later), forked)))):
            yield from self._trial(found, failures, times=times, replaces=alone.name)

    def _among(self, setting: _Setting, selection: Selection) -> Generator[Sequence[Needed], None, _Setting | None]:
        name, place = f"tests{codec.digest(selection)[:8]}", setting.place
        for side in self._sides:
            usual = self.schedules[BASELINE, side] if not selection.forked else self.common
            self.schedules.setdefault((name, side), evolve(usual, watched=(), **selection._asdict()))
        yield self._needed(Wanted(side, name, 1) for side in place.calls)
        found = {
            side: self._suite.same_call(side, call, self.judged.cells(name, side)[0])
            for side, call in place.calls.items()
        }
        calls = {side: call for side, call in found.items() if call}
        return _Setting(evolve(place, calls=calls), setting.rank, name, selection) if calls == found else None

    def _trial(
        self,
        setting: _Setting,
        failures: Failures,
        *,
        times: Times = 1,
        after: tuple[Place, Failures] | None = None,
        replaces: str = "",
    ) -> Generator[Sequence[Needed], None, Trial]:
        place, failure = setting.place, next(iter(failures.values()))
        repeats = _REPEATS if times == "all" and failure != LOCKED and not setting.selection.tests else 0
        schedules = {}
        for side, call in place.calls.items():
            earlier: tuple[Fault, ...] = (fault_at(after[0].calls[side], after[1][side]),) if after else ()
            faults = (*earlier, fault_at(call, failures[side], times))
            schedules[side] = Schedule(faults=faults, repeats=repeats, tests=setting.selection.tests)
        data = {side: schedule.as_data() for side, schedule in schedules.items()}
        extent = "for good" if times == "all" else f"{times} times in a row" * (times > 1)
        trial = Trial(
            name=f"try{codec.digest(data)[:8]}",
            place=place,
            failure=failure.name,
            extent=f"after {next(iter(after[1].values())).name}" if after else extent,
            schedules=data,
            kills=failure.kills and place.access.kind == "file",
            is_power_cut=isinstance(failure.effect, PowerCut),
            is_lasting=times == "all",
            size=1000 if times == "all" else times + bool(after),
            rank=setting.rank,
            control=setting.control,
            replaces=replaces,
        )
        self.judged.add(trial)
        for side, schedule in schedules.items():
            patience = self._patience(self.judged.cells(setting.control, side)[0])
            self.schedules[trial.name, side] = evolve(
                schedule, included=self.common.included, patience=patience, forked=setting.selection.forked
            )
        while wanted := list(self.judged.to_tell(trial)):
            yield self._needed(wanted)
        is_in_question = not place.distance or self.judged.suspicion(trial) == "fix"
        if (
            setting.selection.tests
            and not (replaces or after)
            and is_in_question
            and self.judged.result(trial, "head") == "withstood"
        ):
            self._start(self._with_later_tests(setting, failures, times, trial))
        # Under a budget, what is left for confirming at the end may not be enough for a fix that is slow to show.
        kind = self.judged.suspicion(trial)
        is_urgent = kind == "regression" or (kind == "fix" and self._options.budget and self._reacts(trial, "trouble"))
        awaits_others = kind == "regression" and self.judged.may_pass_by_chance(trial, "base")
        if kind and is_urgent and not awaits_others and (place.name, kind) not in self._confirming:
            self._confirming.add((place.name, kind))
            self._say(f"Confirming a {kind} in {place.name}.")
            while self.is_sound() and (wanted := list(self.judged.to_confirm(trial, in_doubt=False))):
                yield self._needed(wanted)
        return trial

    def _patience(self, control: Cell) -> float | None:
        if not control.tests:
            return self.common.patience
        least = min(_LEAST_PATIENCE["tests"], self._options.budget or _LEAST_PATIENCE["tests"])
        return max(least, _SLOWER * control.seconds)

    def _needed(self, wanted: Iterable[Wanted]) -> list[Needed]:
        needs = []
        for side, variant, repeat, omission in dict.fromkeys(wanted):
            if omission:
                schedule = evolve(self.common, omitted=omission.steps, restarted=omission.restarted)
            else:
                schedule = self.schedules[variant, side]
            if schedule.repeats and repeat > 1:
                schedule = evolve(schedule, recovery=LONG_RECOVERY)
            if repeat == 2 or repeat > RUNS:  # so that no finding rests on forks alone
                schedule = evolve(schedule, forked=False)
            needs.append(Needed(variant, side, repeat, schedule, int(variant in self.judged.trials), self.serial))
        return needs

    def _attempts(self, trial: Trial, side: Side) -> int:
        """In the step or the test that met the failure first."""
        cell, firing = self.judged.cells(trial.name, side)[-1], self.judged.reactions(trial, side)[0].firing
        end = next((step.ended for step in cell.steps if firing and step.name == firing.step), 0)
        fired = [call for call in cell.faults[-1].log if firing and call.fired and call.test == firing.test]
        return sum(call.at <= end for call in fired)

    def _reacts(self, trial: Trial, result: str) -> bool:
        return any(self.judged.result(trial, side) == result for side in trial.schedules)

    def _only(self, trial: Generator[Sequence[Needed], None, Trial]) -> Task:
        yield from trial

    def _tell_progress(self) -> None:
        if (now := time.monotonic()) - self._told > _EVERY:
            self._told, left = now, (now - self._began) / self._finished * (self.planned - self._finished)
            self._say(f"Tried {self._finished:,} of {self.planned:,} failures; about {left:,.0f} s left.")
