"""Deciding what runs when: order, budget, and which attempts count."""

import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Literal

from attrs import evolve

from proofkit._engine.attempts import reviewed
from proofkit._engine.background import in_background
from proofkit._engine.executor import Executor
from proofkit._engine.pairs import Pair
from proofkit._engine.progress import Progress
from proofkit._engine.request import AUTO_MORE, AUTO_REPEATS
from proofkit._errors import ProofkitError
from proofkit._evidence.plan import Side
from proofkit._evidence.seal import Unsealed, gather
from proofkit._evidence.verdict import Outcome
from proofkit._judge.outcome import outcome

_TICK = 0.05


class Schedule:
    def __init__(
        self, pairs: Sequence[Pair], executor: Executor, progress: Progress, *, auto: bool, deadline: float | None
    ) -> None:
        self.cells: list[Unsealed] = []
        self.stopped: Literal["budget", "interrupt"] | None = None
        self.error: ProofkitError | OSError | None = None  # the first that kept a pair from running
        self._executor, self._progress, self._auto, self._deadline = executor, progress, auto, deadline
        self._waiting = deque(pairs)
        self._running: dict[Future[list[Unsealed]], tuple[Pair, float]] = {}
        self._longest: float | None = None  # of the pairs that have ended
        self._sides = pairs[0].sides if pairs else ()
        self._outcomes: dict[tuple[str, int], list[tuple[Side, Outcome]]] = defaultdict(list)

    def run(self) -> None:
        """After an interrupt or an error this returns too, so that the cells which finished are not lost."""
        try:
            while self._waiting or self._running:
                with self._ending_on_error():
                    self._start_what_fits()
                self._take_in(_TICK)
        except KeyboardInterrupt:
            self.stopped = "interrupt"
            self._progress.say("Interrupted: stopping the cells that are running, and reporting the rest.")
        finally:
            self._executor.abandon()
            wait(self._running)
        self._take_in(0)

    @contextlib.contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except (ProofkitError, OSError) as error:
            self.error = self.error or error
        if self.error:
            self._waiting.clear()

    def _start_what_fits(self) -> None:
        while self._waiting:
            pair = self._waiting[0]
            if self._deadline is not None:
                if time.monotonic() + self._longest_so_far() > self._deadline:
                    self.stopped = "budget"
                    self._progress.say("The next trial would overrun --budget, so no more are started.")
                    self._waiting.clear()
                    return
                if pair.repeat > 1 and self._longest is None and self._running:
                    return  # until a trial has ended, nothing says how long one takes
            if (place := self._executor.place(pair)) is None:
                return
            self._running[in_background(self._executor.run, self._waiting.popleft(), place)] = pair, time.monotonic()

    def _longest_so_far(self) -> float:
        return max([self._longest or 0, *(time.monotonic() - began for _, began in self._running.values())])

    def _take_in(self, timeout: float) -> None:
        if not self._running:
            time.sleep(timeout)
        for future in wait(self._running, timeout, FIRST_COMPLETED).done:
            pair, began = self._running.pop(future)
            self._longest = max(self._longest or 0, time.monotonic() - began)
            with self._ending_on_error():
                self._follow_up(pair, future.result())

    def _follow_up(self, pair: Pair, ended: list[Unsealed]) -> None:
        cells, again = reviewed(pair, ended)
        self.cells += cells
        if self.stopped == "interrupt":
            return
        if again:
            ids = " and ".join(cell.heading.id for cell in cells if cell.heading.set_aside)
            why = (
                "starved, so the pair runs again alone"
                if again.starved != pair.starved
                else "proofkit failed; trying again"
            )
            self._progress.say(f"{pair.proof} {ids}: {why}")
            # One that must be alone goes last, so that it does not hold up the others while the machine drains.
            (self._waiting.append if again.alone else self._waiting.appendleft)(again)
        if self._auto:
            self._extend_if_unsteady(pair, cells)

    def _extend_if_unsteady(self, pair: Pair, cells: list[Unsealed]) -> None:
        """More repeats show the rate of a disagreement. They can never remove it."""
        counted = [(cell.heading.side, outcome(gather(cell))) for cell in cells if not cell.heading.set_aside]
        seen = self._outcomes[pair.proof, pair.defects]
        seen += counted
        if counted and len(seen) == AUTO_REPEATS * len(self._sides) and len(set(seen)) > len(self._sides):
            self._progress.say(f"The repeats of {pair.proof} at n={pair.defects} disagree, so {AUTO_MORE} more run.")
            fresh = evolve(pair, sides=self._sides, starved=False, retries=0)
            self._waiting.extend(evolve(fresh, repeat=AUTO_REPEATS + more) for more in range(1, AUTO_MORE + 1))
