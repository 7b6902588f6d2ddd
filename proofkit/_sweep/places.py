"""The places at which the app can fail, from a trace of each side, and the failures to try at each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from attrs import evolve, frozen

from proofkit._evidence.events import Call, Frame
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.sweep import Place
from proofkit._faults.trace import file_in_test, reopened_by
from proofkit._judge.likeness import paired
from proofkit._suites.test_files import is_test_file
from proofkit._sweep.change import Change
from proofkit._sweep.failures import DISK_ERROR, KILL, OF_THE_CLIENT, SILENCE, Failure, failures_at, of_error
from proofkit._sweep.probes import Probes

_Pair: TypeAlias = tuple[Call | None, Call | None]
_JOURNAL = re.compile(r"(.+)-(journal|wal)")
_DATABASES = ("PostgreSQL", "MySQL", "Redis")
_MOST_CUTS = 10  # at one place, between its first call and its last
_MOST_OTHER_TESTS = 8
_NOT_IN_A_TEST = ("idle", "cut", "upload", "answer")


@frozen
class Planned:
    place: Place
    failures: Sequence[Mapping[Side, Failure]]  # an error's name may be spelt differently on each side
    is_first: bool  # call of its place
    in_other_tests: Sequence[Place] = ()


class Planner:
    def __init__(self, change: Change, probes: Probes, traces: Mapping[Side, Sequence[Call]]) -> None:
        self._change, self._probes, self._traces = change, probes, traces
        accesses = [(call.step, call.access.on) for trace in traces.values() for call in trace if call.access]
        self._renaming = {step for step, on in accesses if on == "rename"}
        self._syncs = any(on == "sync" for _, on in accesses)
        self._reopened = {side: reopened_by(trace) for side, trace in traces.items()}
        self._known = {side: {(call.access, _stack(call)) for call in trace} for side, trace in traces.items()}

    def places(self, counts: Callable[[Side, Call], bool]) -> list[Planned]:
        """Nearest to the change first. Of each, the first call and a few later ones."""
        by_site: dict[object, list[Place]] = defaultdict(list)
        counted = {side: [call for call in trace if counts(side, call)] for side, trace in self._traces.items()}
        for place in self._paired(counted):
            by_site[self._site(place)].append(place)
        planned = [each for calls in by_site.values() for each in self._planned(calls)]
        planned.sort(key=lambda each: self._remoteness(each.place))
        return [each for each in self._once_for_each_client(planned) if each.failures]

    def on_both_sides(self, call: Call, traces: Mapping[Side, Sequence[Call]]) -> Planned | None:
        """The place of one of those calls, if the other side has a call that goes with it."""
        both = (place for place in self._paired(traces) if len(place.calls) > 1 and call in place.calls.values())
        return next((Planned(place, self._failures(place), is_first=False) for place in both), None)

    def after_failure(self, traces: Mapping[Side, Sequence[Call]]) -> list[Planned]:
        """The places in code that only a failure reaches, such as a fallback. Writes come first."""
        fresh = {
            side: [call for call in trace if call.nth == 1 and (call.access, _stack(call)) not in self._known[side]]
            for side, trace in traces.items()
        }
        places = (place for place in self._paired(fresh) if place.access.on not in _NOT_IN_A_TEST)
        firsts: dict[object, Place] = {}
        for place in places:
            firsts.setdefault((_stack(place.call), place.access.on), place)
        ordered = sorted(firsts.values(), key=lambda place: (place.distance, not place.access.writes))
        return [Planned(place, self._failures(place)[:1], is_first=False) for place in ordered]

    def _remoteness(self, place: Place) -> tuple[int, bool, bool]:
        """A server that cannot start has nearly always failed cleanly, so that comes late."""
        is_guarded = any(self._probes.is_guarded(side, call) for side, call in place.calls.items())
        return place.distance, not is_guarded, place.call.phase == "start-up"

    def _once_for_each_client(self, planned: Iterable[Planned]) -> Iterator[Planned]:
        """A database's client has one timeout and one reader. Only a function that the change touches may differ."""
        tried, of_sqlite = set[object](), _files_of_sqlite(self._traces["head"])
        for each in planned:
            call, access, side = each.place.call, each.place.access, each.place.line[0]
            touched = next((its.function for its in _stack(call) if not self._change.distance(its, side)), "")
            keys = {
                failure: (call.program, access.subject, touched, failure, *each.place.calls)
                for failure in (OF_THE_CLIENT if access.protocol in _DATABASES or access.subject in of_sqlite else ())
            }
            failures = [its for its in each.failures if keys.get(its[side]) not in tried]
            tried.update(keys[its[side]] for its in failures if its[side] in keys)
            yield evolve(each, failures=failures)

    def _planned(self, calls: Sequence[Place]) -> Iterator[Planned]:
        """An app's state differs most at the last step that makes the call, and at the end of a loop."""
        first = calls[0]
        by_test = {place.call.test: place for place in reversed(calls) if place.call.test != first.call.test}
        others = list(by_test.values())[::-1][:_MOST_OTHER_TESTS]
        yield Planned(first, failures := self._failures(first), is_first=True, in_other_tests=others)
        last_step = [place for place in calls[1:] if place.call.nth == 1][-1:]
        in_loop = [place for place in calls[1:2] if place.call.nth > 1 and place.access.on != "lock"]
        cuts = [*calls[1:-1][:_MOST_CUTS], *calls[1:][-1:]]
        later = {"cut": cuts, "answer": []}.get(first.access.on, [*last_step, *in_loop])
        for place in later:
            again = self._failures(place)
            # In a test that writes over its own file, only a later write can destroy anything.
            is_apart = bool(place.call.test) and place.access.writes and not place.distance
            more = [each for each in again[1:] if is_apart or KILL in each.values() or first.access.on == "cut"]
            yield Planned(place, [*again[:1], *more] if failures else [], is_first=False)

    def _paired(self, traces: Mapping[Side, Sequence[Call]]) -> Iterator[Place]:
        calls_of = {side: _one_write_for_each_statement(traces.get(side, ())) for side in SIDES}
        own = {side: [call for call in calls_of[side] if self._is_the_apps(side, call)] for side in SIDES}
        for both in _with_leftovers_paired(paired(own["base"], own["head"])):
            calls = {side: call for side, call in zip(SIDES, both, strict=True) if call}
            side: Side = "head" if "head" in calls else "base"
            frame = self._named_frame(calls[side], side)
            distances = [self._change.distance(each, its) for its, call in calls.items() for each in _stack(call)]
            yield Place(
                calls=calls,
                frame=frame,
                distance=min(distances, default=1),
                syncs=self._syncs,
                speaks=side == "head" and any(map(self._change.speaks, _stack(calls[side]))),
                changed_line=self._change.changed_line(frame.file, frame.line) or 0,
            )

    def _named_frame(self, call: Call, side: Side) -> Frame:
        """A function of the app's, at best one that the change touches; else the innermost of a changed dependency."""

        def unfitness(frame: Frame) -> tuple[bool, ...]:
            is_changed = self._change.is_in_changed_package(frame)
            is_touched = not (frame.in_library or self._change.distance(frame, side))
            return frame.in_library and not is_changed, frame.function.startswith("<"), frame.in_library, not is_touched

        return min((each for each in _stack(call) if not is_test_file(each.file)), key=unfitness, default=Frame(""))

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
            return call.program, _stack(call), access.on, *place.calls
        if access.kind == "client" and call.frames and not access.writes:  # only the code that answers can notice
            return access.subject, call.frames, access.on, *place.calls
        if not call.test:
            return call.program, _stack(call), access, *place.calls
        lines = [(side, its.frames[:1], file_in_test(its) in self._reopened[side]) for side, its in place.calls.items()]
        return place.frame, access.kind, access.on, access.request.partition(" /")[0], *lines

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
        if access.on == "cut" and not (self._syncs or "base" in self._traces):  # it could be no finding
            failures = []
        if call.phase == "start-up":  # to wait for a peer before starting is no hang
            failures = [each for each in failures if each != SILENCE]
        return [dict.fromkeys(place.calls, failure) for failure in failures]


def _stack(call: Call) -> tuple[Frame, ...]:
    return *call.library_frames, *call.frames


def _files_of_sqlite(trace: Iterable[Call]) -> set[str]:
    journals = (_JOURNAL.fullmatch(call.access.subject) for call in trace if call.access and call.access.kind == "file")
    return {found[1] + suffix for found in journals if found for suffix in ("", "-journal", "-wal", "-shm")}


def _one_write_for_each_statement(trace: Sequence[Call]) -> Iterator[Call]:
    """With a journal, SQLite undoes all of a statement whichever of its writes fails. So the first stands for them."""

    def statement(call: Call) -> object:
        return call.program, call.step, call.test, _stack(call)

    files = [(call, call.access) for call in trace if call.access and call.access.kind == "file"]
    its, firsts = _files_of_sqlite(trace), dict[object, Call]()
    for call, access in files:
        if (
            call.frames
            and access.subject in its
            and access.on in ("write", "overwrite")
            and "-shm" not in access.subject
        ):
            firsts.setdefault(statement(call), call)
    spared = {
        id(call)
        for call, access in files
        if firsts.get(statement(call), call) is not call
        if access.on == "sync" or (access.subject in its and access.on in ("create", "write", "overwrite"))
    }
    return (call for call in trace if id(call) not in spared)


def _with_leftovers_paired(pairs: Iterable[_Pair]) -> list[_Pair]:
    """Calls that reach the same in the same step or test are a pair, also where one side makes them in a loop."""
    pairs, alike = list(pairs), defaultdict[object, tuple[list[Call], list[Call]]](lambda: ([], []))

    def like(call: Call) -> tuple[list[Call], list[Call]]:
        return alike[call.program, call.step, call.test, call.access]

    for pair in pairs:
        for index, call in enumerate(pair):
            if call:
                like(call)[index].append(call)
    completed: dict[object, _Pair] = {}
    for base, head in pairs:
        if head and not base:
            base = _counterpart(head, *reversed(like(head)))
        elif base and not head:
            head = _counterpart(base, *like(base))
        completed.setdefault((id(base), id(head)), (base, head))
    return list(completed.values())


def _counterpart(call: Call, own: Sequence[Call], others: Sequence[Call]) -> Call | None:
    """The other side's call of that number. In a test, the nearest that the same function makes will do."""
    # Numbers run on through a whole suite, whose earlier tests need not make as many calls on each side.
    number = call.number + (_first(others) - _first(own) if call.test and others else 0)
    function = [(frame.file, frame.function) for frame in call.frames[:1]]
    fitting = (
        each
        for each in others
        if each.number == number
        or (call.test and function and [(frame.file, frame.function) for frame in each.frames[:1]] == function)
    )
    return min(fitting, key=lambda each: abs(each.number - number), default=None)


def _first(calls: Iterable[Call]) -> int:
    return min(call.number for call in calls)
