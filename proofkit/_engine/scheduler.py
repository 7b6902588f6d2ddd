"""Deciding what runs when: order, budget, which attempts count, and which cells to add."""

import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Literal, TypeAlias

from attrs import evolve

from proofkit._cell.stalls import STARVED
from proofkit._engine.background import FrontEnd, in_background
from proofkit._engine.executor import Executor
from proofkit._engine.pairs import Pair
from proofkit._engine.request import AUTO_MORE, AUTO_REPEATS, Options
from proofkit._errors import ProofkitError
from proofkit._evidence.cell import SetAside
from proofkit._evidence.events import Breakage, Caution
from proofkit._evidence.plan import Side
from proofkit._evidence.seal import Unsealed, gather
from proofkit._evidence.verdict import Outcome
from proofkit._judge.outcome import outcome
from proofkit.progress import Notice

AddsPairs: TypeAlias = Callable[[Pair, Sequence[Unsealed]], Sequence[Pair]]  # told of the cells that have ended

MAX_RETRIES = 2
_TICK = 0.05  # between looks at the machine's load; the end of a pair is noticed at once


class Scheduler:
    def __init__(
        self,
        options: Options,
        pairs: Sequence[Pair],
        executor: Executor,
        further: AddsPairs,
        front_end: FrontEnd,
        deadline: float | None,
    ) -> None:
        self.cells: list[Unsealed] = []
        self.stopped: Literal["budget", "interrupt"] | None = None
        self.error: ProofkitError | OSError | None = None  # the first that kept a pair from running
        self.machinery_failed = False  # in a cell that had no try left
        self._options, self._executor, self._further, self._front_end = options, executor, further, front_end
        self._deadline = deadline
        self._waiting = deque(pairs)
        self._running: dict[Future[list[Unsealed]], tuple[Pair, float]] = {}
        self._longest: float | None = None  # of the pairs that have ended
        self._sides = {pair.proof: pair.sides for pair in reversed(pairs)}  # a guard may have only head
        self._outcomes: dict[tuple[str, str, int], list[tuple[Side, Outcome]]] = defaultdict(list)

    def run(self) -> None:
        """After an interrupt or an error this returns too, so that the cells which finished are not lost."""
        try:
            while (self._waiting or self._running) and not self._front_end.cancelled:
                with self._ending_on_error():
                    self._start_what_fits()
                self._take_in(_TICK)
            if self._waiting or self._running:
                self.stopped = "interrupt"
                self._say("Interrupted: stopping the cells that are running, and reporting the rest.")
        finally:
            if self._running:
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
                    self._say("The next trial would overrun --budget, so no more are started.")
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
        cells, again = _reviewed(pair, ended)
        counted = [cell for cell in cells if not cell.heading.set_aside]
        self.cells += cells
        self.machinery_failed |= any(map(_own_failure, counted))
        if self.stopped == "interrupt":
            return
        if again:
            ids = " and ".join(cell.heading.id for cell in cells if cell.heading.set_aside)
            starved = again.starved != pair.starved
            why = "starved, so the pair runs again alone" if starved else "proofkit failed; trying again"
            self._say(f"{pair.proof} {ids}: {why}")
            # One that must be alone goes last, so that it does not hold up the others while the machine drains.
            (self._waiting.append if again.alone else self._waiting.appendleft)(again)
        if self._options.repeat == "auto" and counted:
            self._extend_if_unsteady(pair, counted)
        if counted:
            added = self._further(pair, counted)
            self._sides |= {each.proof: each.sides for each in added if each.sides[1:]}
            self._waiting.extendleft(reversed([] if self.stopped else added))

    def _extend_if_unsteady(self, pair: Pair, cells: list[Unsealed]) -> None:
        """More repeats show the rate of a disagreement. They can never remove it."""
        sides = self._sides[pair.proof]
        seen = self._outcomes[pair.proof, cells[0].heading.variant, pair.defects]
        seen += [(cell.heading.side, outcome(gather(cell))) for cell in cells]
        if len(seen) == AUTO_REPEATS * len(sides) and len(set(seen)) > len(sides):
            self._say(f"The repeats of {pair.proof} at n={pair.defects} disagree, so {AUTO_MORE} more run.")
            fresh = evolve(pair, sides=sides, starved=False, retries=0)
            self._waiting.extend(evolve(fresh, repeat=AUTO_REPEATS + more) for more in range(1, AUTO_MORE + 1))

    def _say(self, news: str) -> None:
        self._front_end.tell(Notice(news))


def _reviewed(pair: Pair, cells: list[Unsealed]) -> tuple[list[Unsealed], Pair | None]:
    """The cells, with those that do not count marked so, and what must run in their place.

    This never looks at a check, so a cell is never run again because of its result.
    """
    starved = [cell for cell in cells if cell.heading.stall >= STARVED]
    if starved and not pair.starved:
        worst = max((cell.heading for cell in starved), key=lambda heading: heading.stall)
        aside = SetAside(cause="starved", message=f"{worst.id} waited {worst.stall:.1f} s for a processor")
        return [_set_aside(cell, aside) for cell in cells], evolve(pair, starved=True)
    for cell in starved:
        message = f"It waited {cell.heading.stall:.1f} s for a processor, even when its pair ran alone."
        cell.journal.add(Caution(message=f"{message} Something else is loading this machine."))
    failures = {cell.heading.side: failure for cell in cells if (failure := _own_failure(cell))}
    if not failures or pair.retries >= MAX_RETRIES:
        return cells, None
    marked = [
        _set_aside(cell, SetAside(cause="machinery", message=failures[side]))
        if (side := cell.heading.side) in failures
        else cell
        for cell in cells
    ]
    return marked, evolve(pair, sides=tuple(failures), retries=pair.retries + 1)


def _own_failure(cell: Unsealed) -> str | None:
    """The error, if proofkit's own machinery is what broke a cell. An app's death always counts."""
    breakages = list(cell.journal.read(Breakage))
    causes = [breakage.cause for breakage in breakages]
    return breakages[0].message if causes[:1] == ["machinery"] and "server" not in causes else None


def _set_aside(cell: Unsealed, aside: SetAside) -> Unsealed:
    return evolve(cell, heading=evolve(cell.heading, set_aside=aside))
