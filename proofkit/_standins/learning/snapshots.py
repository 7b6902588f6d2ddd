"""A collection as it was at each recorded listing, without a copy, a search or a sort of the whole for each of them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cmp_to_key
from typing import NamedTuple, TypeAlias

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._standins.learning.queries import LOWER_BOUNDS, Filter, Order, Unsettled
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Member, Row, text

Change: TypeAlias = tuple[str, Row | None]  # an object's key, and what it became; None if it was deleted


class Timeline:
    """The changes to one collection."""

    def __init__(self) -> None:
        self.changes: list[Change] = []
        self._indexes: dict[Hashable, _Index] = {}

    def now(self) -> "Snapshot":
        return Snapshot(self, len(self.changes))

    def index(self, members: tuple[Member, ...], orders: tuple[Order, ...], moment: int) -> "_Index":
        """Moments are mostly asked for in order, so an index only ever moves forward."""
        index = self._indexes.get((members, orders))
        if not index or index.moment > moment:
            index = self._indexes[members, orders] = _Index(members, orders)
        index.advance(self.changes[index.moment : moment])
        return index


@frozen
class Snapshot:
    timeline: Timeline
    moment: int

    def rows(self) -> Sequence[Row]:
        """Every object, in the order of creation. Valid until the timeline is asked again."""
        return self.timeline.index((), (), self.moment).groups[()]

    def having(self, wanted: Mapping[Member, str], orders: tuple[Order, ...]) -> Sequence[Row] | None:
        """The objects with these values, arranged by each order in turn. None if that needs a look at each object."""
        index = self.timeline.index(tuple(wanted), orders, self.moment)
        return None if index.unsortable or index.unknown else index.groups[tuple(map(_spelt, wanted.values()))]

    def in_range(self, bound: Filter, wanted: str) -> Sequence[Row] | None:
        """The objects that a filter such as "is over" keeps, in the order of creation. None as for `having`."""
        kept_first = Order(bound.member, descending=bound.comparison in LOWER_BOUNDS)
        index = self.timeline.index((), (kept_first,), self.moment)
        if index.unsortable:
            return None
        end = bisect_left(index.groups[()], True, key=lambda row: not bound.keep([row], wanted))
        return [each.row for each in sorted(index.objects_in_groups[()][:end])]


class _Object(NamedTuple):
    born: int
    row: Row


class _Index:
    """The objects, grouped by their values of some members, with each group in order."""

    def __init__(self, members: tuple[Member, ...], orders: tuple[Order, ...]) -> None:
        self.moment = 0
        self.groups: dict[Hashable, list[Row]] = defaultdict(list)
        self.unknown = 0  # objects that could be in any group
        self.unsortable = False
        self._members, self._orders = members, orders
        self._objects: dict[str, _Object] = {}
        self.objects_in_groups: dict[Hashable, list[_Object]] = defaultdict(list)
        self._rank = cmp_to_key(self._compare)

    def advance(self, changes: Sequence[Change]) -> None:
        try:
            for moment, (key, row) in enumerate(() if self.unsortable else changes, self.moment):
                if old := self._objects.pop(key, None):
                    self._remove(old)
                if row is not None:
                    self._objects[key] = _Object(old.born if old else moment, row)
                    self._insert(self._objects[key])
        except Unsettled:
            self.unsortable = True
        self.moment += len(changes)

    def _insert(self, new: _Object) -> None:
        self._arranged([new.row])  # refuses an object that lacks the member, even if it is alone
        group, place = self._find(new)
        self.objects_in_groups[group].insert(place, new)
        self.groups[group].insert(place, new.row)
        self.unknown += UNKNOWN in group

    def _remove(self, old: _Object) -> None:
        group, place = self._find(old)
        del self.objects_in_groups[group][place], self.groups[group][place]
        self.unknown -= UNKNOWN in group

    def _find(self, one: _Object) -> tuple[tuple[Json, ...], int]:
        group = tuple(_spelt(one.row.get(member, ABSENT)) for member in self._members)
        others = self.objects_in_groups[group]
        if not others or self._compare(others[-1], one) < 0:  # a new object mostly belongs at one end
            return group, len(others)
        if self._compare(one, others[0]) <= 0:
            return group, 0
        return group, bisect_left(others, self._rank(one), key=self._rank)

    def _compare(self, one: _Object, other: _Object) -> int:
        if one is other:
            return 0
        older, newer = (one, other) if one.born < other.born else (other, one)
        return -1 if self._arranged([older.row, newer.row])[0] is one.row else 1

    def _arranged(self, rows: list[Row]) -> list[Row]:
        for order in self._orders:
            rows = order.arrange(rows)
        return rows


def _spelt(value: Json) -> Json:
    """As a query does. Python's clients send True for true."""
    if value is ABSENT or value is UNKNOWN:
        return value
    return lower if (lower := text(value).lower()) in ("true", "false", "null") else text(value)
