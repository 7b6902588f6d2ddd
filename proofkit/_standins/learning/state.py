"""The service's objects at one moment, and what is not known of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal
from urllib.parse import unquote

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._standins.learning.history import Happening, History
from proofkit._standins.learning.layout import Resource, Segments
from proofkit._standins.learning.snapshots import Timeline
from proofkit._standins.learning.values import Member, Row, text


@frozen
class Reference:
    """A member that holds the key of another collection's object, or its URL."""

    source: Resource
    member: Member | None  # None for the parent in the object's own path
    target: Resource
    on_delete: Literal["deleted too", "cleared", "kept", "unknown", "never deleted"] = "never deleted"

    def follow(self, item: Segments, row: Row) -> Segments | None:
        return item[:-2] if self.member is None else self.named(row.get(self.member))

    def named(self, value: Json) -> Segments | None:
        if type(value) not in (str, int):
            return None
        by_url = f"{self.target}/" in text(value)
        return (*self.target.pattern, unquote(value.rstrip("/").rpartition("/")[2]) if by_url else text(value))


class State:
    def __init__(self, history: History, references: Sequence[Reference]) -> None:
        self.lists: dict[Segments, dict[str, Row]] = defaultdict(dict)  # each in the order of creation
        self.timelines: dict[Segments, Timeline] = defaultdict(Timeline)
        self.born: dict[Segments, int] = {}  # rises with the order of creation
        self.made: Counter[Resource] = Counter()
        self.new: set[Segments] = set()  # objects that were not there at the start
        self.complete: set[Segments] = set()  # collections of which every object is known
        self.doubts: dict[Segments | Resource, str] = {}  # what may have changed, and why
        self._layout = history.layout
        self._gone = set(history.never_there)
        self._references = references
        self._referring: dict[tuple[Reference, Segments], dict[Segments, None]] = defaultdict(dict)
        for item, version in history.initial.items():
            self._store(item, version.row)
        for item in history.renamed:
            self.doubt(item, f"the HAR shows /{'/'.join(item)} only around a change of an object's key")

    def get(self, item: Segments) -> Row | None:
        return self.lists[item[:-1]].get(item[-1])

    def exists(self, item: Segments) -> bool | None:
        """None if it is not known."""
        if item in self.doubts or self._resource(item) in self.doubts:
            return None
        if self.get(item) is not None:
            return True
        known = item in self._gone or item[:-1] in self.complete or item[:-2] in self.new
        return False if known and item[:-1] not in self.doubts else None

    def referring(self, reference: Reference, item: Segments) -> Collection[Segments]:
        return self._referring.get((reference, item), ())

    def dependants(self, item: Segments) -> Iterator[tuple[Reference, Segments]]:
        return ((reference, each) for reference in self._references for each in self.referring(reference, item))

    def put(self, item: Segments, row: Row) -> None:
        if self.get(item) is None:
            self.made[self._resource(item)] += 1
            self.new.add(item)
        self._store(item, row)

    def delete(self, item: Segments) -> None:
        self._unlink(item)
        self.lists[item[:-1]].pop(item[-1], None)
        self.timelines[item[:-1]].changes.append((item[-1], None))
        self._gone.add(item)
        for reference, dependant in list(self.dependants(item)):
            if reference.on_delete == "deleted too":
                self.delete(dependant)
            elif reference.on_delete == "cleared" and reference.member:
                self._store(dependant, {**(self.get(dependant) or {}), reference.member: None})
            elif reference.on_delete != "kept":
                self.doubt(dependant, f"the HAR does not show what deleting /{'/'.join(item)} does to it")

    def doubt(self, item: Segments, why: str) -> None:
        """The object may have changed, come or gone, and so may the listings that it would be in."""
        self.doubts.setdefault(item, why)
        self.doubts.setdefault(item[:-1], why)

    def replay(self, event: Happening) -> None:
        if event.effect == "delete":
            self.delete(event.item)
        elif event.new:
            self.put(event.item, event.new.row)

    def _store(self, item: Segments, row: Row) -> None:
        self._unlink(item)
        changes = self.timelines[item[:-1]].changes
        if self.get(item) is None:
            self.born[item] = len(changes)
        changes.append((item[-1], row))
        self.lists[item[:-1]][item[-1]] = row
        for link in self._links(item, row):
            self._referring[link][item] = None

    def _unlink(self, item: Segments) -> None:
        for link in self._links(item, self.get(item) or {}):
            self._referring[link].pop(item, None)

    def _links(self, item: Segments, row: Row) -> Iterator[tuple[Reference, Segments]]:
        resource = self._resource(item)
        for reference in self._references:
            if reference.source is resource and (target := reference.follow(item, row)):
                yield reference, target

    def _resource(self, item: Segments) -> Resource:
        return self._layout.resources[self._layout.pattern(item[:-1])]


def replayed(history: History, state: State) -> Iterator[Happening]:
    """Each recorded exchange in turn, with `state` as it was just before."""
    for event in history.happenings:
        yield event
        state.replay(event)
