"""The monitor's trace as evidence: a few accesses from each place, with the step or the test that each fell in."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from attrs import evolve

from proofkit._evidence.events import Access, Call
from proofkit._evidence.journal import Journal
from proofkit._faults.calls import Spans, phase_of
from proofkit._faults.records import InjectedFault, Launched, TracedAccess, own_frames

_MOST_STEPS, _MOST_TESTS = 50, 6  # for one place: the first ones and the last


def trace_of(journal: Journal, probed: Iterable[Call]) -> list[Call]:
    """Of each place's calls in one step or test, the first and the last."""
    places: dict[object, dict[tuple[str, str], list[Call]]] = defaultdict(dict)
    reopened = set[object]()
    for call in itertools.chain(_accesses(journal), probed):
        reopened |= reopened_by([call])
        steps = places[call.program, call.access, call.library_frames, call.frames, file_in_test(call) in reopened]
        if (key := (call.step, call.test)) not in steps and len(steps) >= (_MOST_TESTS if call.test else _MOST_STEPS):
            steps.popitem()
        calls = steps.setdefault(key, [])
        calls[1:] = [evolve(call, nth=calls[-1].nth + 1)] if calls else []
        calls[:1] = calls[:1] or [evolve(call, nth=1)]
    kept = (call for steps in places.values() for calls in steps.values() for call in calls)
    return sorted(kept, key=lambda call: call.at)


def reopened_by(calls: Iterable[Call]) -> set[object]:
    """The files that a test writes to when they exist already. Few tests do, and only those can show a loss."""
    return {file_in_test(call) for call in calls if call.test and call.access and call.access.on == "open"}


def file_in_test(call: Call) -> object:
    return call.test, call.access and call.access.subject


def as_traced(fault: InjectedFault, calls: Iterable[Call]) -> Iterator[Call]:
    """The calls that a probe on a function or a link has counted."""
    numbers: Counter[str] = Counter()
    for call in calls:
        numbers[call.step] += 1
        if fault.runtime:
            access = Access("function", "call", fault.target, fault.name.rpartition(".")[2])
        else:
            method = call.caller.partition(" ")[0]
            on, writes = "request" if method.isupper() else "connect", method not in ("GET", "HEAD")
            access = Access("link", on, fault.place, call.frames[0].function, writes=writes)
        yield evolve(
            call, access=access, number=numbers[call.step], values={}, frames=call.frames * bool(fault.runtime)
        )


def _accesses(journal: Journal) -> Iterator[Call]:
    launches, spans = {each.folder: each for each in journal.read(Launched)}, Spans(journal)
    for traced in journal.read(TracedAccess):
        launched, span = launches.get(traced.launch) if traced.launch else None, spans.at(traced.time)
        yield Call(
            number=traced.number,
            fired=False,
            at=journal.at(traced.time),
            phase=phase_of(launched, starting=traced.starting),
            program=launched.label if launched else "",
            server=launched.server if launched else None,
            pid=traced.pid,
            has_hook=traced.has_hook,
            frames=(own := own_frames(traced.frames)),
            library_frames=traced.frames[: len(traced.frames) - len(own)],
            test=span.test if span else "",
            step=traced.step,
            access=traced.access,
        )
