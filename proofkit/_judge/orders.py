"""Which orders overlapping actions must be run in, and which of the cells that ran them are evidence."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from attrs import evolve

from proofkit._evidence import codec
from proofkit._evidence.cell import Cell
from proofkit._evidence.overlap import Overlap, Point
from proofkit._scenario.schedule import Order

MOST_PAUSES = 60  # for one call of `together`
ENOUGH = 10  # pauses, up to which unlikely ones are added
MOST_PERMUTED = 3  # actions
_MOST_TIMED_OUT = 6  # cells of one order


def name_of(order: Order) -> str:
    """The variant of its cells."""
    digest = codec.digest([_identity(order), order.is_hasty])
    return f"{'pause' if order.pause else 'turns'}{digest[:6]}"


def _identity(order: Order) -> tuple[object, ...]:
    """Without what was measured, which differs from run to run."""
    return order.overlap, order.twice, order.sequence, order.pause, order.nth


def whole_orders(overlap: Overlap, twice: str = "") -> list[Order]:
    """One action after another. Of many actions, only so that each comes first once."""
    numbers = tuple(range(overlap.actions))
    turned = (numbers[first:] + numbers[:first] for first in numbers)
    sequences = itertools.permutations(numbers) if overlap.actions <= MOST_PERMUTED else turned
    return [Order(overlap=overlap.number, twice=twice, sequence=sequence) for sequence in sequences]


def overlap_in(cell: Cell) -> Overlap | None:
    """The one that the cell's order is for."""
    return next((each for each in cell.overlaps if cell.order and each.number == cell.order.overlap), None)


def pauses(controls: Sequence[Cell], enough: float) -> list[Order]:
    """One for each point that an action passes when it goes first. The earliest that can split an action come first.

    The unlikely ones, before an answer or at what only one action touches, are added until there are `enough`.
    """
    runs = [(cell.order, overlap) for cell in controls if cell.order and (overlap := overlap_in(cell))]
    every = [point for _, overlap in runs for point in overlap.points]
    idle, length = max((overlap.idle for _, overlap in runs), default=0), max((each.nth for each in every), default=0)
    found: dict[tuple[int, str, int], tuple[tuple[bool, bool, int], Order]] = {}
    for order, overlap in runs:
        for index, point in enumerate(each for each in overlap.points if each.action == order.sequence[0]):
            paused = evolve(order, pause=point.name, nth=point.nth, idle=idle, length=length * len(overlap.points))
            paused = evolve(paused, is_optional=point.access.on == "end")
            rank = (point.access.on == "answer" or not _is_contended(point, every), not index, index)
            found.setdefault((order.sequence[0], point.name, point.nth), (rank, paused))
    ranked = sorted(found.values(), key=lambda each: each[0])
    return [order for place, (rank, order) in enumerate(ranked) if not rank[0] or place < enough]


def is_unlikely(pause: "Attempts", controls: Sequence["Attempts"]) -> bool:
    """If a race shows only there, the other side must be tried at all such points too."""
    return _identity(pause.order) not in map(_identity, pauses([each.telling[0] for each in controls], 0))


def _is_contended(point: Point, every: Iterable[Point]) -> bool:
    """A peer may write whatever it is asked."""
    others = [each for each in every if each.action != point.action and each.access.subject == point.access.subject]
    return any(each.access.writes or each.access.kind == "peer" for each in (point, *others)) and bool(others)


def why_unforced(cell: Cell) -> str | None:
    """Why the cell did not run in its order, if so."""
    assert cell.order
    if blind := next((each.message for each in cell.blindness if each.cause == "kernel"), None):
        return blind
    if not (overlap := overlap_in(cell)) or overlap.actions != len(cell.order.sequence):
        return "the scenario did not make the same call of run.together"
    if cell.order.pause and not overlap.held:
        return "the action did not come to that point again"
    if overlap.is_restless:
        return "the other action neither ended nor came to rest"
    if cell.defects and not any(sum(tally.armings) for tally in cell.faults):
        return "no defect fired in it"
    return None


class Attempts:
    """The cells of one side that tried one order. One that tells nothing gets another try.

    A busy machine can hide that an action ran out a timeout. So a failure that one could explain is run again, and if
    the action was still waiting, then with a pause that outlasts that whole run: a timeout would end it meanwhile.
    """

    def __init__(self, order: Order, cells: Sequence[Cell], is_excused: Callable[[Cell], bool]) -> None:
        """`is_excused` says whether a timeout that the pause ran out could account for what a cell shows."""
        self.order, self._others = order, cells
        self.cells = [cell for cell in cells if cell.order and _identity(cell.order) == _identity(order)]
        runs = [(cell, overlap) for cell in self.cells if order.pause and (overlap := overlap_in(cell))]
        self._doubtful = [(cell, run) for cell, run in runs if is_excused(cell) or (run.gave_up and not run.held)]
        self._timed_out = [cell for cell, run in self._doubtful if self._gave_up(cell, run)]
        if self._timed_out:
            lengths = (self._until_it_polls(run) for _, run in self._doubtful)
            self.order = evolve(order, is_hasty=True, length=next(filter(None, lengths), order.length))
            self._timed_out += [cell for cell, run in self._doubtful if run.waited or not _is_hasty(cell)]
        elif self._doubtful and (first := self._doubtful[0][1]).waited and not first.hung:
            self.order = evolve(order, idle=round(first.ended - first.at, 3))
        self.telling = [cell for cell in self.cells if not self._why_not(cell)]

    @property
    def problem(self) -> str | None:
        """Why there are cells but none that tells."""
        is_unreached = all((overlap := overlap_in(cell)) and not overlap.held for cell in self.cells)
        return (
            None
            if self.telling or not self.cells or (self.order.is_optional and is_unreached)
            else self._why_not(self.cells[0])
        )

    def wanted(self, runs: int) -> Iterator[tuple[Order, int]]:
        """Each with its repeat."""
        runs = max(runs, 2) if self._doubtful and not self._timed_out else runs
        tries = 1 if any(cell.blindness for cell in self.cells) else _MOST_TIMED_OUT if self._timed_out else 2
        if len(self.cells) - len(self.telling) < tries:
            last = max((cell.repeat for cell in self.cells if _is_hasty(cell) == self.order.is_hasty), default=0)
            yield from ((self.order, last + more) for more in range(1, runs - len(self.telling) + 1))

    def _gave_up(self, cell: Cell, run: Overlap) -> bool:
        """Whether an action waited and then ended, all during the pause."""
        has_waited = not _is_hasty(cell) and any(each.waited for its, each in self._doubtful if not _is_hasty(its))
        return run.gave_up or (not run.waited and (has_waited or bool(self._until_it_polls(run))))

    def _until_it_polls(self, run: Overlap) -> int:
        """The points that the others passed before they began to try one again and again; 0 if they did not."""
        alone = (overlap_in(cell) for cell in self._others if cell.order and not cell.order.pause)
        usual = Counter[str]()
        for point in (point for each in alone if each for point in each.points):
            usual[point.name] = max(usual[point.name], point.nth)
        during = {point.name: point for point in run.points if point.stage == "during"}
        # A sleep alone may be that of a ticker in the background.
        polls = any(point.nth > (usual[name] or 1) + 1 and point.access.on != "end" for name, point in during.items())
        return sum(min(point.nth, usual[name] or 1) for name, point in during.items()) * polls

    def _why_not(self, cell: Cell) -> str | None:
        if cell.breakages and not overlap_in(cell):
            return None  # that it broke is what it tells
        if any(cell is each for each in self._timed_out):
            return "even the shortest pause ran out one of the app's timeouts"
        return why_unforced(cell)


def _is_hasty(cell: Cell) -> bool:
    return bool(cell.order and cell.order.is_hasty)


def described(order: Order) -> str:
    first, *others = (str(number + 1) for number in order.sequence)
    which = f" of together no. {order.overlap}" * (order.overlap > 1)
    if not order.pause:
        return f"actions {', '.join([first, *others])}{which} in turn"
    return f"action {first}{which} paused before {order.pause}{f', call {order.nth} there' * (order.nth > 1)}"
