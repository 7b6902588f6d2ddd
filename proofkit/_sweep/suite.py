"""What a suite's runs with no failure say: which of its calls are places, and how little a trial has to run."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Access, Call, TestRun
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import BASELINE, Place
from proofkit._faults.system.names import matches
from proofkit._faults.trace import file_in_test, reopened_by
from proofkit._judge.sweep.trials import Trials, passing_tests
from proofkit._sweep.change import Change

_MOST_LATER_TESTS, _LATER_SECONDS = 200, 5


class Selection(NamedTuple):
    tests: tuple[str, ...] = ()  # all, if empty
    forked: bool = False


class Suite:
    """A happy path is one with no tests."""

    def __init__(self, judged: Trials, baselines: Mapping[Side, Cell], change: Change, *, may_fork: bool) -> None:
        self._change = change
        self._passing = {side: passing_tests(judged.cells(BASELINE, side)) for side in baselines}
        self._tests = {
            side: [test for test in cell.tests if test.name in self._passing[side]] for side, cell in baselines.items()
        }
        self._steps = {side: {s.name for s in cell.steps if s.kind == "tests"} for side, cell in baselines.items()}
        self._has_spans = {
            side: len({test.at for test in cell.tests}) > 1 or any(call.test for call in cell.trace)
            for side, cell in baselines.items()
        }
        self._reopened = {side: reopened_by(cell.trace) for side, cell in baselines.items()}
        self._last = {side: {(_site(c), c.access): c for c in cell.trace} for side, cell in baselines.items()}
        self._may_fork = may_fork and all(map(_may_fork, baselines.values()))
        self._at_start = {call.access for cell in baselines.values() for call in _outside_tests(cell)[0]}

    def counts(self, side: Side, call: Call) -> bool:
        """Only the app's own calls during a test that passes."""
        if call.step not in self._steps[side]:
            return True
        is_own = any(not frame.in_library or self._change.distance(frame, side) < 2 for frame in call.frames)
        in_test = not self._has_spans[side] or (call.test in self._passing[side] and call.test in self._passing["head"])
        return in_test and (is_own or not (call.has_hook or call.frames))

    def is_compared(self, call: Call) -> bool:
        return all(call.test in passing for passing in self._passing.values())

    def in_test(self, side: Side, control: Cell, like: Call) -> list[Call]:
        """The calls that count in the test that `like` is of, if it passes in that run."""
        trace = control.trace if like.test in passing_tests([control]) else ()
        return [call for call in trace if call.test == like.test and self.counts(side, call)]

    def selections(self, place: Place) -> Iterator[Selection]:
        """Those that may reach it, cheapest first: its own test, its file so far, and the suite so far."""
        so_far, _ = self._around(place)
        choices = so_far[-1:], [test for test in so_far if test.file == so_far[-1].file], so_far
        for forked in (True, False) if self._can_fork(place) else (False,):
            yield from (Selection(tuple(test.name for test in tests), forked) for tests in choices)

    def same_call(self, side: Side, call: Call, control: Cell) -> Call | None:
        """As a run of fewer tests makes it, if its test passes there and finds its file as it did."""
        same = [each for each in control.trace if _site(each) == _site(call)]
        if file_in_test(call) in self._reopened[side]:
            reopened = reopened_by(control.trace)
            same = [each for each in same if file_in_test(each) in reopened]
        same = [each for each in same if each.access == call.access] or [
            each for each in same if each.access and call.access and each.access.on == call.access.on
        ]
        if not (same and call.test in passing_tests([control])):
            return None
        # A trace has the first write to a new file, and also the first over its content.
        is_last = call == self._last[side].get((_site(call), call.access))
        return same[-1 if is_last and file_in_test(call) in self._reopened[side] else 0]

    def has_reached(self, place: Place, selection: Selection) -> None:
        """If only a fresh process did, this suite does otherwise in a fork."""
        self._may_fork &= selection.forked or not self._can_fork(place)

    def later(self, place: Place) -> list[str]:
        """Those that begin soon after its test has ended, or else each such trial would run most of a slow suite."""
        tests = self._around(place)[1][:_MOST_LATER_TESTS]
        return [test.name for test in tests if test.at <= tests[0].at + _LATER_SECONDS]

    def _around(self, place: Place) -> tuple[list[TestRun], list[TestRun]]:
        """The tests up to the one that reaches it, and the rest."""
        tests = self._tests[place.line[0]]
        end = [test.name for test in tests].index(place.call.test) + 1
        return tests[:end], tests[end:]

    def _can_fork(self, place: Place) -> bool:
        """A fork's hook can take no new fault, and its count would lack the calls that the imports made."""
        return self._may_fork and place.access.kind != "function" and place.access not in self._at_start


def by_pattern(call: Call, other: Call, control: Cell) -> Call:
    """A control's call, with a star for each part of its name that was not the same in another run."""
    assert call.access
    assert other.access
    subject, request = (_starred(*names) for names in zip(_names(call.access), _names(other.access), strict=True))
    counts = {
        each.access: each.number
        for each in control.trace
        if each.access and each.access.on == call.access.on and each.at <= call.at
        if all(map(matches, _names(each.access), (subject, request)))
    }
    return evolve(call, access=evolve(call.access, subject=subject, request=request), number=sum(counts.values()))


def _names(access: Access) -> tuple[str, str]:
    return access.subject, access.request


def _starred(name: str, other: str) -> str:
    return "/".join(part if part in other.split("/") else "*" for part in name.split("/"))


def keeps_to_itself(baseline: Cell) -> bool:
    """Whether it is a suite that shares nothing beyond its cell, so that its runs cannot meet."""
    is_seen = baseline.tests and baseline.aftermath and not (baseline.aftermath.shares_a_port or baseline.blindness)
    return bool(is_seen) and all(each.kind == "read" for each in baseline.spared)


def _site(call: Call) -> object:
    return call.test, call.library_frames, call.frames, call.nth > 1


def _may_fork(baseline: Cell) -> bool:
    """Whether it is a Python suite alone, whose start sets up nothing outside the cell for its end to take away."""
    is_python = len(baseline.steps) == 1 and any(test.file.endswith(".py") for test in baseline.tests)
    at_both_ends = all(
        any(call.access and call.access.kind in ("peer", "child") for call in calls)
        for calls in _outside_tests(baseline)
    )
    return is_python and not (at_both_ends or baseline.blindness)


def _outside_tests(cell: Cell) -> tuple[list[Call], list[Call]]:
    """The calls before the first test, and those after the last."""
    first, last = min((test.at for test in cell.tests), default=0), max((t.ended for t in cell.tests), default=0)
    calls = [call for call in cell.trace if not call.test]
    return [call for call in calls if call.at <= first], [call for call in calls if call.at >= last]
