"""`run.together`: running actions in the cell's order. This only records; the judge says what it means."""

import operator
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

from attrs import evolve

from proofkit._errors import UsageError
from proofkit._evidence.events import CommandEnd, Exchange
from proofkit._evidence.overlap import Overlap, Point
from proofkit._processes.futures import fulfil
from proofkit._processes.standalone import table
from proofkit._requests.response import Response
from proofkit._scenario import require
from proofkit._scenario.marks import marked
from proofkit._scenario.schedule import Order

if TYPE_CHECKING:
    from proofkit._cell.parts import CellParts
    from proofkit._faults.system.system import System

T = TypeVar("T")

_MOST_ACTIONS = 10
_LOOK_EVERY = 0.008  # seconds
_SETTLING = 2  # seconds, for what an action set off and did not wait for
_RESTLESS = 20  # seconds for which an action may compute during a pause
_NOTICEABLE = 0.04  # seconds of rest, under which no timeout is taken to have run out


class Together:
    def __init__(self, parts: "CellParts") -> None:
        self._parts, self._calls, self.is_running = parts, 0, False
        self.twice = parts.job.order.twice if parts.job.order else ""  # the step that is to be a double click

    @marked("delegates")
    def run(self, actions: Sequence[Callable[[], T]]) -> list[T]:
        for action in actions:
            if not callable(action):
                require.refuse("each action of together", "a function, such as `lambda: shop.post(…)`", action)
        if not 2 <= len(actions) <= _MOST_ACTIONS:
            raise UsageError(f"run.together takes 2 to {_MOST_ACTIONS} actions, not {len(actions)}. Two are enough.")
        if self.is_running:
            raise UsageError("An action of run.together cannot call run.together. Pass all the actions to one call.")
        self._calls += 1
        return self._run(actions, self._calls)

    @marked("delegates")
    def deliver(self, send: Callable[[], Response]) -> Response:
        """Of a double click the scenario gets the first answer, unless only the second succeeded."""
        if self.is_running or not self.twice or self._parts.steps.current != self.twice:
            return send()
        self.twice = ""
        first, second = self._run([send, send], 0)
        return second if (first.status or 400) >= 400 > (second.status or 400) else first

    @marked("delegates")
    def _run(self, actions: Sequence[Callable[[], T]], number: int) -> list[T]:
        parts, order, system = self._parts, self._parts.job.order, self._parts.injector.system
        overlap, conductor = Overlap(number=number, actions=len(actions), at=parts.journal.now()), None
        if order and system and (order.overlap, len(order.sequence)) == (number, len(actions)):
            conductor = _Conductor(parts, system, order, overlap)
        self.is_running = True
        try:  # a comprehension would be a frame of proofkit's, which hides the actions' steps
            return conductor.together(actions) if conductor else list(map(operator.call, actions))
        finally:
            self._end(conductor.record() if conductor else overlap)

    def _end(self, overlap: Overlap) -> None:
        """It has no mark, so its call of a library does not count as the scenario's look at the app."""
        self.is_running = False
        self._parts.journal.add(evolve(overlap, ended=self._parts.journal.now()))


class _Conductor:
    """An action is taken to wait once the cell has been at rest for longer than that action ever was by itself.

    Time counts only while no thread of the cell could run, so a busy machine does not change the order.
    """

    def __init__(self, parts: "CellParts", system: "System", order: Order, overlap: Overlap) -> None:
        self._parts, self._monitor, self._points, self._order = parts, system.monitor, system.faults.points, order
        self._overlap = overlap
        self._rest, self._looked, self._quiet_looks = 0.0, time.monotonic(), 0

    @marked("action")
    def together(self, actions: Sequence[Callable[[], T]]) -> list[T]:
        points = self._points
        ends: list[Future[T]] = [Future() for _ in actions]
        self._settle()
        points.is_watching = True
        try:
            for number in self._order.sequence:
                points.action = None if self._overlap.waited else number
                threading.Thread(target=fulfil, args=(ends[number], actions[number]), daemon=True).start()
                if points.held and number != self._order.sequence[0]:
                    self._during_the_pause(number, ends[number], ends[self._order.sequence[0]])
                else:
                    self._alone(ends[number])
            points.release(None if self._overlap.waited else self._order.sequence[0])
            while not all(end.done() for end in ends):
                self._parts.sleep(_LOOK_EVERY)
            self._settle()
        finally:
            points.is_watching = False
            points.release(None)
        return [end.result() for end in ends]

    def _alone(self, end: Future[T]) -> None:
        rest = self._rest
        while not (end.done() or self._points.held):
            self._look()
        self._overlap = evolve(self._overlap, idle=round(max(self._overlap.idle, self._rest - rest), 3))
        self._settle()

    def _during_the_pause(self, number: int, end: Future[T], paused: Future[T]) -> None:
        order, rest, passed, began = self._order, self._rest, len(self._points.passed), time.monotonic()
        patience = order.idle + _NOTICEABLE / 2 if order.is_hasty else 2 * order.idle + 0.25
        gave_up, is_restless, has_ended = self._overlap.gave_up, False, paused.done()
        sleeps = self._points.busy_sleeps
        while not end.done() and self._rest - rest < patience:
            self._look()
            is_restless = time.monotonic() - began > _RESTLESS + patience
            polls = len(self._points.passed) - passed > (order.length if order.is_hasty else 2 * order.length + 100)
            if is_restless or polls or (order.is_hasty and self._points.busy_sleeps > sleeps + 1):
                break
        gave_up |= paused.done() and not has_ended  # the cell had come to rest, so a timer has ended it
        if end.done():
            gave_up |= self._rest - rest > 1.5 * order.idle + _NOTICEABLE or self._points.busy_sleeps > sleeps + 1
            self._settle()
        self._overlap = evolve(
            self._overlap,
            waited=(*self._overlap.waited, *[number] * (not end.done())),
            gave_up=gave_up,
            is_restless=self._overlap.is_restless or is_restless,
        )

    def _settle(self) -> None:
        deadline, self._quiet_looks = time.monotonic() + _SETTLING, 0
        while self._quiet_looks < 2 and time.monotonic() < deadline:
            self._look()

    def _look(self) -> None:
        self._parts.sleep(_LOOK_EVERY)
        is_quiet = self._monitor.is_idle() and not _is_anything_busy() and self._monitor.is_idle()
        self._quiet_looks = self._quiet_looks + 1 if is_quiet else 0
        earlier, self._looked = self._looked, time.monotonic()
        if self._quiet_looks > 1:  # a look that comes late may have missed work, which must not pass for waiting
            self._rest += min(self._looked - earlier, 3 * _LOOK_EVERY) if self._points.held else self._looked - earlier

    def record(self) -> Overlap:
        journal, began = self._parts.journal, self._overlap.at
        requests = [each for each in journal.read(Exchange) if each.kind == "request" and each.at >= began]
        commands = [each for each in journal.read(CommandEnd) if each.at >= began]
        return evolve(
            self._overlap,
            gave_up=self._overlap.gave_up or self._points.gave_up,
            points=_without_loops(self._points.passed),
            hung=any(each.error == "timeout" for each in requests) or any(each.timed_out for each in commands),
            statuses=tuple(sorted(each.status for each in requests if each.status)),
        )


def _is_anything_busy() -> bool:
    """The app, its databases, the browser, and this process's other threads."""
    # A program's supervisor may be a fork of the worker's own, and so its sibling.
    others = [each for each in table.family(os.getppid()) if each.pid != os.getpid()]
    if table.is_busy(os.getpid(), apart_from=threading.get_native_id()):
        return True
    return any(table.is_busy(each.pid) for each in others)


def _without_loops(points: Sequence[Point]) -> tuple[Point, ...]:
    last = Counter((point.action, point.name) for point in points)
    return tuple(each for each in points if each.nth in (1, 2, last[each.action, each.name]) or each.stage == "held")
