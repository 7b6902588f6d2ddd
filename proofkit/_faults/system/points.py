"""The points that overlapping actions pass, and holding one action at one of them.

Until the pause ends only one action runs at a time, so each access is that action's, whichever thread makes it.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable

from attrs import evolve

from proofkit._evidence.events import Access, Frame
from proofkit._evidence.overlap import Point
from proofkit._faults.records import own_frames
from proofkit._scenario.schedule import Order


class Points:
    def __init__(self, order: Order | None, publish: Callable[[Access], Access]) -> None:
        self.order, self.is_watching = order, False
        self.action: int | None = None  # the one that runs now
        self.passed: list[Point] = []
        self.held: Point | None = None
        self.gave_up = False  # the action would not wait where it was asked to
        self.busy_sleeps = 0  # of SQLite's during the pause, which no load on the machine can hide
        self._publish = publish
        self._numbers: Counter[tuple[int | None, str]] = Counter()
        self._resume: Callable[[], object] | None = None
        self._in_turn = threading.Lock()

    @property
    def is_released(self) -> bool:
        return bool(self.held and not self._resume)

    @property
    def is_holding(self) -> bool:
        return bool(self._resume)

    def reach(self, access: Access, frames: tuple[Frame, ...]) -> Point | None:
        """Note the access. Returns its point if that is the one to `hold`."""
        with self._in_turn:
            point = Point(action=self.action, access=self._publish(access), frames=own_frames(frames))
            self._numbers[point.action, point.name] += 1
            point, order = evolve(point, nth=self._numbers[point.action, point.name]), self.order
            if order and (point.action, point.name, point.nth) == (order.sequence[0], order.pause, order.nth):
                return evolve(point, stage="held")
            self.passed.append(evolve(point, stage="during" if self._resume else "after" if self.held else "before"))
            return None

    def hold(self, point: Point, resume: Callable[[], object]) -> None:
        with self._in_turn:
            if self.is_watching and self.action == point.action:
                self.held, self._resume = point, resume
            else:  # its action has ended meanwhile
                resume()

    async def passing(self, access: Access, frames: tuple[Frame, ...]) -> None:
        if self.is_watching and (point := self.reach(access, frames)):
            loop, resumed = asyncio.get_running_loop(), asyncio.Event()
            self.hold(point, lambda: loop.call_soon_threadsafe(resumed.set))
            await resumed.wait()

    def release(self, action: int | None) -> None:
        """`action` is the one that runs from now on."""
        with self._in_turn:
            self.action, resume, self._resume = action, self._resume, None
            if resume and self.held:
                self.passed.append(self.held)
                resume()
