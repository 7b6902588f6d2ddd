"""Which orders overlapping actions must be run in, and which of the cells that ran them are evidence."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from attrs import evolve

from proofkit._evidence import codec
from proofkit._evidence.cell import Cell
from proofkit._evidence.overlap import Overlap, Point
from proofkit._scenario.schedule import Order

MOST_PAUSES = 60  # for one call of `together`
_ENOUGH = 10  # pauses, under which those at what only one action touches are tried too
MOST_PERMUTED = 3  # actions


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


def pauses(controls: Sequence[Cell]) -> list[Order]:
    """One for each point that an action passes when it goes first. The earliest that can split an action come first."""
    runs = [(cell.order, overlap) for cell in controls if cell.order and (overlap := overlap_in(cell))]
    every = [point for _, overlap in runs for point in overlap.points]
    idle, length = max((overlap.idle for _, overlap in runs), default=0), max((each.nth for each in every), default=0)
    found: dict[tuple[int, str, int], tuple[tuple[bool, bool, int], Order]] = {}
    for order, overlap in runs:
        for index, point in enumerate(each for each in overlap.points if each.action == order.sequence[0]):
            paused = evolve(order, pause=point.name, nth=point.nth, idle=idle, length=length * len(overlap.points))
            paused = evolve(paused, is_optional=point.access.on == "end")
            rank = (not _is_contended(point, every), not index, index)
            found.setdefault((order.sequence[0], point.name, point.nth), (rank, paused))
    ranked = sorted(found.values(), key=lambda each: each[0])
    return [order for place, (rank, order) in enumerate(ranked) if not rank[0] or place < _ENOUGH]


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
    """The cells of one side that tried one order. One that tells nothing gets a second try."""

    def __init__(self, order: Order, cells: Iterable[Cell], is_excused: Callable[[Cell], bool]) -> None:
        """`is_excused` says whether a timeout that the pause ran out could account for what a cell shows."""
        self._is_excused = is_excused
        self.cells = [cell for cell in cells if cell.order and _identity(cell.order) == _identity(order)]
        self.order = evolve(order, is_hasty=any(map(self._timed_out, self.cells)))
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
        if len(self.cells) - len(self.telling) < (1 if any(cell.blindness for cell in self.cells) else 2):
            alike = [cell.repeat for cell in self.cells if cell.order and cell.order.is_hasty == self.order.is_hasty]
            last = max(alike, default=0)
            yield from ((self.order, last + more) for more in range(1, runs - len(self.telling) + 1))

    def _timed_out(self, cell: Cell) -> bool:
        return bool((overlap := overlap_in(cell)) and overlap.gave_up and (not overlap.held or self._is_excused(cell)))

    def _why_not(self, cell: Cell) -> str | None:
        if cell.breakages and not overlap_in(cell):
            return None  # that it broke is what it tells
        return "the pause ran out one of the app's timeouts" if self._timed_out(cell) else why_unforced(cell)


def described(order: Order) -> str:
    first, *others = (str(number + 1) for number in order.sequence)
    which = f" of together no. {order.overlap}" * (order.overlap > 1)
    if not order.pause:
        return f"actions {', '.join([first, *others])}{which} in turn"
    return f"action {first}{which} paused before {order.pause}{f', call {order.nth} there' * (order.nth > 1)}"
