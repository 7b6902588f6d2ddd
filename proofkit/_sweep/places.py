"""The places at which the app can fail, from a trace of each side, and the failures to try at each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from attrs import frozen

from proofkit._evidence.events import Call, Frame
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.sweep import Place
from proofkit._judge.likeness import paired
from proofkit._suites.test_files import is_test_file
from proofkit._sweep.change import Change
from proofkit._sweep.failures import DISK_ERROR, KILL, SILENCE, Failure, failures_at, of_error
from proofkit._sweep.probes import Probes

_NOT_IN_A_TEST = ("idle", "cut", "upload", "answer")


@frozen
class Planned:
    place: Place
    failures: Sequence[Mapping[Side, Failure]]  # an error's name may be spelt differently on each side
    is_first: bool  # call of its place


class Planner:
    def __init__(self, change: Change, probes: Probes, traces: Mapping[Side, Sequence[Call]]) -> None:
        self._change, self._probes, self._traces = change, probes, traces
        accesses = [(call.step, call.access.on) for trace in traces.values() for call in trace if call.access]
        self._renaming = {step for step, on in accesses if on == "rename"}
        self._syncs = any(on == "sync" for _, on in accesses)
        self._known = {side: {(call.access, call.frames) for call in trace} for side, trace in traces.items()}

    def places(self, counts: Callable[[Side, Call], bool]) -> list[Planned]:
        """Nearest to the change first. Of each, the first call and a few later ones."""
        by_site: dict[object, list[Place]] = defaultdict(list)
        for place in self._paired(
            {side: [c for c in trace if counts(side, c)] for side, trace in self._traces.items()}
        ):
            by_site[self._site(place)].append(place)
        planned = [each for calls in by_site.values() for each in self._planned(calls)]
        return sorted((each for each in planned if each.failures), key=lambda each: each.place.distance)

    def after_failure(self, traces: Mapping[Side, Sequence[Call]]) -> list[Planned]:
        """The places in code that only a failure reaches, such as a fallback. Writes come first."""
        fresh = {
            side: [call for call in trace if call.nth == 1 and (call.access, call.frames) not in self._known[side]]
            for side, trace in traces.items()
        }
        places = (place for place in self._paired(fresh) if place.access.on not in _NOT_IN_A_TEST)
        firsts: dict[object, Place] = {}
        for place in places:
            firsts.setdefault((place.call.frames, place.access.on), place)
        ordered = sorted(firsts.values(), key=lambda place: (place.distance, not place.access.writes))
        return [Planned(place, self._failures(place)[:1], is_first=False) for place in ordered]

    def _planned(self, calls: Sequence[Place]) -> Iterator[Planned]:
        """An app's state differs most at the last step that makes the call, and at the end of a loop."""
        first = calls[0]
        yield Planned(first, failures := self._failures(first), is_first=True)
        last_step = [place for place in calls[1:] if place.call.nth == 1][-1:]
        in_loop = [place for place in calls[1:2] if place.call.nth > 1 and place.access.on != "lock"]
        later = {"cut": calls[1:], "answer": []}.get(first.access.on, [*last_step, *in_loop])
        for place in later:
            again = self._failures(place)
            kills = [each for each in again[1:] if KILL in each.values() or first.access.on == "cut"]
            yield Planned(place, [*again[:1], *kills] if failures else [], is_first=False)

    def _paired(self, traces: Mapping[Side, Sequence[Call]]) -> Iterator[Place]:
        own = {side: [call for call in traces.get(side, ()) if self._is_the_apps(side, call)] for side in SIDES}
        for both in paired(own["base"], own["head"]):
            calls = {side: call for side, call in zip(SIDES, both, strict=True) if call}
            side: Side = "head" if "head" in calls else "base"
            frames = [frame for frame in calls[side].frames if not is_test_file(frame.file)]
            frame = min(
                frames, key=lambda each: (_is_nameless(each), self._change.distance(each, side) > 0), default=Frame("")
            )
            distances = [self._change.distance(each, its) for its, call in calls.items() for each in call.frames]
            yield Place(
                calls=calls,
                frame=frame,
                distance=min(distances, default=1),
                syncs=self._syncs,
                changed_line=self._change.changed_line(frame.file, frame.line) or 0,
            )

    def _is_the_apps(self, side: Side, call: Call) -> bool:
        assert call.access
        if call.frames and is_test_file(call.frames[0].file):
            return False
        if call.access.kind == "function":
            return bool(self._probes.errors(side, call, self._traces[side]))
        # An interpreter reads files of its own as it starts, and then no line of the app's is on the stack.
        return bool(call.frames) or call.access.on != "read" or not call.has_hook

    def _site(self, place: Place) -> object:
        """A suite reaches one line by many ways, so there only a caller that the change touches makes another place."""
        call, access = place.call, place.access
        if access.kind == "file" and call.frames and not call.test:  # one line's journal and database share a cause
            return call.program, call.frames, access.on, *place.calls
        if access.kind == "client" and call.frames and not access.writes:  # only the code that answers can notice
            return access.subject, call.frames, access.on, *place.calls
        if not call.test:
            return call.program, call.frames, access, *place.calls
        return call.frames[:1], place.frame, access.kind, access.on, access.request, *place.calls

    def _failures(self, place: Place) -> list[Mapping[Side, Failure]]:
        access, call = place.access, place.call
        if access.kind == "function":
            named = {
                side: {each.name: each for each in map(of_error, self._probes.errors(side, its, self._traces[side]))}
                for side, its in place.calls.items()
            }
            common = [name for name in next(iter(named.values())) if all(name in each for each in named.values())]
            return [{side: each[name] for side, each in named.items()} for name in common]
        # Where one side makes a new file and the other writes in place, only what both can meet is tried.
        options = {"is_near": not place.distance, "renames": call.step in self._renaming}
        lists = [list(failures_at(its.access, **options)) for its in place.calls.values() if its.access]
        failures = [failure for failure in lists[-1] if failure in lists[0]]
        if not failures and any(lists):
            failures = [DISK_ERROR]
        if call.test:  # a test cannot go on after a kill
            failures = [each for each in failures if each != KILL and access.on not in _NOT_IN_A_TEST]
        if call.phase == "start-up":  # to wait for a peer before starting is no hang
            failures = [each for each in failures if each != SILENCE]
        return [dict.fromkeys(place.calls, failure) for failure in failures]


def _is_nameless(frame: Frame) -> bool:
    return frame.function.startswith("<")
