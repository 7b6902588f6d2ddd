"""Following each object through the recording: what it was at the start, and what each write made of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, TypeAlias

from attrs import define, field

from proofkit._evidence.events import Json
from proofkit._standins.learning import values
from proofkit._standins.learning.layout import Address, Question, Resource, Sample, Segments, ServiceLayout
from proofkit._standins.learning.values import ABSENT, CONTENT, UNKNOWN, Member, Row

Effect: TypeAlias = Literal["list", "read", "create", "repeat", "update", "delete", "missing", "refused", "other"]

_PASSING = (401, 408, 429, 502, 503, 504)  # these say nothing about the request or the service's objects


@define(eq=False)
class Version:
    """An object between two writes. Each answer that shows it adds to what is known."""

    row: Row = field(factory=dict)
    views: set[str] = field(factory=set)  # the operations that showed it


@define(eq=False)
class Happening:
    """A recorded exchange with a collection."""

    sample: Sample
    address: Address
    effect: Effect = "other"
    item: Segments = ()  # the object's path
    old: Version | None = None
    new: Version | None = None
    envelope: Json = ABSENT  # the answer, with CONTENT in the place of its object or list
    shown: list[tuple[Segments, Row]] = field(factory=list)

    @property
    def changes(self) -> bool:
        return self.sample.asked.writes and self.sample.succeeded and self.effect not in ("repeat", "missing")


class History:
    def __init__(self, layout: ServiceLayout, samples: Sequence[Sample]) -> None:
        self.layout = layout
        self.happenings: list[Happening] = []
        self.initial: dict[Segments, Version] = {}
        self.never_there: set[Segments] = set()  # objects that were missing from the start
        self.drifting: dict[Resource, set[Member]] = defaultdict(set)  # members that changed with no write
        self.cleared: set[tuple[Resource, Member]] = set()  # members that became null when what they named was deleted
        self.hidden: dict[str, set[Member]] = {}  # by operation, the members that its answers leave out
        self.repeat_marks: dict[Resource, Member] = {}  # what makes a create the repeat of an earlier one
        self.versions: dict[Resource, list[Version]] = defaultdict(list)
        self.renaming: set[str] = set()  # the operations that gave an object another key
        self.renamed: set[Segments] = set()  # objects that, for that reason, may or may not have been there at first
        self._new_keys: set[str] = set()
        self._current: dict[Segments, Version | None] = {}
        self._deleted_keys: set[str] = set()
        self._created: dict[Segments, Happening] = {}
        for sample in samples:
            status = sample.entry.status
            if (sample.succeeded or (status >= 400 and status not in _PASSING)) and (address := layout.address(sample)):
                self.happenings.append(
                    self._follow(Happening(sample, address, item=address.item, envelope=sample.answer))
                )
        for resource in layout.resources.values():
            self._fill_gaps(resource)

    def repeat_mark(self, resource: Resource, question: Question) -> tuple[Resource, str] | None:
        """The idempotency key of a create. None unless the recording shows a repeat."""
        value = marks(resource, question).get(self.repeat_marks.get(resource, ()))
        return (resource, values.text(value)) if value else None

    def _follow(self, event: Happening) -> Happening:
        sample, address = event.sample, event.address
        if not sample.succeeded:
            missing = (
                address.key is not None and sample.entry.status in (404, 410) and not self._current.get(address.item)
            )
            event.effect = "missing" if missing and not address.action else "refused"
            if event.effect == "missing" and address.item not in self._current:
                self.never_there.add(address.item)
                self._current[address.item] = None
        elif address.key is not None:
            self._follow_item(event)
        elif sample.method == "POST":
            self._follow_create(event)
        elif sample.method == "GET" and (listed := address.resource.listed(sample.answer)) is not None:
            event.effect = "list"
            event.envelope = values.replaced(sample.answer, listed[0], CONTENT)
            for each in listed[1]:
                self._see(event, (*address.path, str(each[address.resource.key])), each)
        return event

    def _follow_create(self, event: Happening) -> None:
        sample, resource = event.sample, event.address.resource
        place = resource.find(sample.answer)
        key = sample.located if place is None else values.at(sample.answer, place)[resource.key]
        if key is None:
            return
        event.item = (*event.address.path, str(key))
        if not self._current.get(event.item):
            event.effect, event.new = "create", self._begin(event)
            self._created[event.item] = event
        elif (first := self._created.get(event.item)) and (mark := self._shared_mark(first, event)):
            event.effect, event.old, self.repeat_marks[resource] = "repeat", first.new, mark
        else:
            return
        self._see_answer(event, place)

    def _shared_mark(self, first: Happening, again: Happening) -> Member | None:
        """What two requests for one object had in common, and no request for another."""
        resource = first.address.resource
        if resource in self.repeat_marks:
            same = self.repeat_mark(resource, first.sample) == self.repeat_mark(resource, again.sample)
            return self.repeat_marks[resource] if same else None
        shared = marks(resource, first.sample).items() & marks(resource, again.sample).items()
        others = [each for each in self._created.values() if each.address.resource is resource and each is not first]
        own = [mark for mark, _ in shared.difference(*(marks(resource, each.sample).items() for each in others))]
        named = [mark for mark in own if "idempoten" in mark[-1].lower()]
        chosen = named or (own if others else [])
        return chosen[0] if len(chosen) == 1 else None

    def _follow_item(self, event: Happening) -> None:
        sample, address = event.sample, event.address
        place = address.resource.find(sample.answer, address.key)
        gone = address.item in self._current and not self._current[address.item]
        if sample.method == "GET" and place is not None and not address.action:
            event.effect = "read"
        elif not sample.asked.writes or (
            sample.method == "POST" and place is None and address.item not in self._current
        ):
            return
        elif sample.method == "DELETE" and not address.action:
            event.effect, event.old = ("missing", None) if gone else ("delete", self._version(event, address.item))
            self._current[address.item] = None
            self._deleted_keys.add(address.item[-1])
            if event.old and (place is None or not _is_all_of(event.old, values.at(sample.answer, place), address)):
                return
            event.envelope = sample.answer if place is None else values.replaced(sample.answer, place, CONTENT)
            return
        elif new_key := _new_key(event, place):
            self.renaming.add(address.operation)
            self._new_keys.add(new_key)
            self.renamed |= {address.item} - self._current.keys()
            return
        elif not address.action and (gone or (sample.entry.status == 201 and address.item not in self._current)):
            event.effect, event.new = "create", self._begin(event)
        else:
            event.effect, event.old = "update", self._version(event, address.item)
            event.new = self._begin(event)
        self._see_answer(event, place)

    def _begin(self, event: Happening) -> Version:
        self._current[event.item] = version = Version()
        self.versions[event.address.resource].append(version)
        return version

    def _version(self, event: Happening, item: Segments) -> Version:
        """An object that no write made was there from the start."""
        if not (version := self._current.get(item)):
            version = self._current[item] = Version()
            self.initial.setdefault(item, version)
            if item[-1] in self._new_keys:
                self.renamed.add(item)
            self.versions[event.address.resource].append(version)
        return version

    def _see_answer(self, event: Happening, place: Member | None) -> None:
        if place is not None:
            event.envelope = values.replaced(event.sample.answer, place, CONTENT)
            if event.effect != "repeat":
                self._see(event, event.item, values.at(event.sample.answer, place))

    def _see(self, event: Happening, item: Segments, shown: dict[str, Json]) -> None:
        version, row = self._version(event, item), event.address.resource.row(shown)
        event.shown.append((item, row))
        if row != version.row:
            changed = {member for member, value in row.items() if version.row.setdefault(member, value) != value}
            cleared = {m for m in changed if row[m] is None and values.text(version.row[m]) in self._deleted_keys}
            self.drifting[event.address.resource] |= changed - cleared
            self.cleared |= {(event.address.resource, member) for member in cleared}
        version.views.add(event.address.operation)

    def _fill_gaps(self, resource: Resource) -> None:
        """A member is absent from an object if a view that shows such members did not show it. Else it is unknown."""
        shown: dict[str, Counter[Member]] = defaultdict(Counter)
        sent: set[Member] = set()
        for event in (each for each in self.happenings if each.address.resource is resource):
            sent.update(resource.sent(event.sample) or ())
            for _, row in event.shown:
                shown[event.address.operation].update([(), *row])
        standard = {member for seen in shown.values() for member in seen if seen[member] == seen[()]} - sent
        for view, seen in shown.items():
            had = {member for each in self.versions[resource] if view in each.views for member in each.row}
            self.hidden[view] = (had | standard) - seen.keys()
        for version in self.versions[resource]:
            for member in resource.members.keys() - version.row.keys():
                if all(member in self.hidden[view] for view in version.views):
                    version.row[member] = UNKNOWN


def _new_key(event: Happening, place: Member | None) -> str | None:
    """The other key that a write to an object's own path sent, or got back. `place` is where the answer has the old."""
    sample, address, resource = event.sample, event.address, event.address.resource
    if place is not None or address.action:
        return None
    other = resource.find(sample.answer)
    key = (resource.sent(sample) or {}).get((resource.key,))
    key = key if other is None else values.at(sample.answer, other)[resource.key]
    return None if key is None or values.text(key) == address.key else values.text(key)


def _is_all_of(version: Version, shown: dict[str, Json], address: Address) -> bool:
    """Whether the answer to a delete is the object itself."""
    return address.resource.row(shown) == version.row or (
        not version.row and len(shown) >= len(address.resource.members)
    )


def marks(resource: Resource, question: Question) -> dict[Member, str]:
    """The texts in a request by which a service could know it again."""
    headers = {("header", name): value for name, value in question.asked.headers.items() if name != "content-length"}
    sent = resource.sent(question) or {}
    return headers | {("sent", *member): value for member, value in sent.items() if isinstance(value, str)}
