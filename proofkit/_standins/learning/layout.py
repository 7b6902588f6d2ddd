"""Finding the collections in a recording: where each lives, and which member is its objects' key."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias
from urllib.parse import unquote, urlsplit

from attrs import define, field, frozen

from proofkit._evidence.events import Json
from proofkit._standins import matching
from proofkit._standins.entry import HarEntry, header
from proofkit._standins.learning import values
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Member, Row
from proofkit._standins.matching import Asked

Segments: TypeAlias = tuple[str, ...]  # of a path

ANY = "{id}"
_KEY_NAMES = (r"id", r"_id", r"uu?id|pk", r"key|slug|number", r".+(_id|Id|ID)")


@frozen(eq=False, slots=False)
class Question:
    """A request, as JSON and text."""

    asked: Asked

    @property
    def method(self) -> str:
        return self.asked.route[0]

    @cached_property
    def address(self) -> tuple[Segments, str]:
        return split(b"/".join(each.replace(b"/", b"%2F") for each in self.asked.route[1]).decode(errors="replace"))

    @cached_property
    def query(self) -> dict[str, str]:
        pairs = [(name.decode(errors="replace"), value.decode(errors="replace")) for name, value in self.asked.query]
        repeats = Counter(name for name, _ in pairs)
        return {name if repeats[name] == 1 else f"{name}={value}": value for name, value in pairs}

    @cached_property
    def sent(self) -> Json:
        """The body: {} if there is none, and UNKNOWN if it is neither a JSON object nor a form."""
        match self.asked.body:
            case b"":
                return {}
            case ("form", tuple(fields)) if len(dict(fields)) == len(fields):
                return {name.decode(errors="replace"): value.decode(errors="replace") for name, value in fields}
            case ("json", frozenset()):
                return json.loads(self.asked.content or "")
        return UNKNOWN


@frozen(eq=False, slots=False)
class Sample(Question):
    """A recorded request with its answer."""

    entry: HarEntry

    @property
    def succeeded(self) -> bool:
        return 200 <= self.entry.status < 300

    @cached_property
    def answer(self) -> Json:
        """JSON, text, or ABSENT if it is empty."""
        if self.entry.body is None or self.entry.cut_short or self.entry.encoding:
            return UNKNOWN
        try:
            return json.loads(self.entry.body) if self.entry.body else ABSENT
        except (ValueError, RecursionError):
            return self.entry.body.decode(errors="replace")

    @property
    def located(self) -> str | None:
        """The last segment of the Location header."""
        location = header(self.entry.headers, "location").partition("://")[2] or header(self.entry.headers, "location")
        return unquote(split(urlsplit(f"/x/{location}").path)[0][-1]) if location else None


@define(eq=False)
class Resource:
    """A collection of the service's objects. One under another's object stands for all such: /posts/{id}/comments."""

    pattern: Segments
    key: str
    parent: "Resource | None" = None
    numbered: bool = False  # its keys are integers
    listed_at: list[Member] = field(factory=list)  # where listings hold the objects
    sent_at: Member = ()  # where a request holds the object
    branches: set[Member] = field(factory=set)  # the nested objects that always have the same members
    members: dict[Member, None] = field(factory=dict)

    def __str__(self) -> str:
        return "/" + "/".join(self.pattern)

    def row(self, value: dict[str, Json]) -> Row:
        return values.flattened(value, self.branches)

    def sent(self, question: Question) -> Row | None:
        """None if the body is not of the recorded form."""
        inner = values.at(question.sent, self.sent_at) if question.sent else {}
        if not isinstance(inner, dict):
            return None
        beside = {("", name): value for name, value in question.sent.items() if self.sent_at not in ((), (name,))}
        return self.row(inner) | beside

    def find(self, answer: Json, key: str | None = None) -> Member | None:
        """Where an answer holds one of its objects."""
        for place, value in values.places(answer):
            if isinstance(value, dict) and _is_key(value.get(self.key)) and key in (None, str(value[self.key])):
                return place
        return None

    def objects(self, sample: Sample, key: str | None = None) -> list[dict[str, Json]]:
        """The objects that an answer shows."""
        if sample.method == "GET" and key is None:
            return listed[1] if (listed := self.listed(sample.answer)) else []
        place = None if sample.method == "DELETE" else self.find(sample.answer, key)
        return [] if place is None else [values.at(sample.answer, place)]

    def listed(self, answer: Json) -> tuple[Member, list[dict[str, Json]]] | None:
        """Where the answer to a listing holds the objects, and those."""
        for place in self.listed_at:
            found = values.at(answer, place)
            if isinstance(found, list) and all(isinstance(e, dict) and _is_key(e.get(self.key)) for e in found):
                return place, found
        return None


@frozen
class Address:
    """What a request addresses."""

    resource: Resource
    path: Segments  # of the collection
    key: str | None  # of the object in it
    action: str  # a word after the key, as in /orders/7/cancel
    operation: str  # such as "PATCH /orders/{id}"; requests with the same one follow the same rules
    address: Segments  # the collection's path in the request, which may be under another object
    within: Member | None = None  # in that case, the member that names the other object

    def among(self, rows: Iterable[Row]) -> list[Row]:
        """The collection's objects that are at this address."""
        if self.within is None:
            return list(rows)
        return [row for row in rows if values.text(row.get(self.within)) == self.address[-2]]

    @property
    def item(self) -> Segments:
        return (*self.path, self.key or "")


class ServiceLayout:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self.resources: dict[Segments, Resource] = {}
        self._views: dict[Segments, tuple[Resource, Member]] = {}  # such as /posts/{id}/comments of /comments
        by_depth = defaultdict(list)
        for sample in samples:
            if sample.succeeded:
                by_depth[len(sample.address[0])].append(sample)
        for depth in sorted(by_depth):
            own, items = self._grouped(by_depth[depth], depth), self._grouped(by_depth.get(depth + 1, []), depth)
            for pattern, group in own.items():
                parent = self.resources.get(pattern[:-2]) if pattern[-2:-1] == (ANY,) else None
                if pattern[-1] != ANY and (resource := _resource(pattern, parent, group, items.get(pattern, []))):
                    self.resources[pattern] = resource
                    if parent and (view := self._view(resource, group)):
                        self._views[pattern] = view
                        view[0].members |= self.resources.pop(pattern).members

    def pattern(self, path: Segments) -> Segments:
        pattern: Segments = ()
        for segment in path:
            resource = self.resources.get(pattern)
            pattern += (ANY if resource and (segment.isdecimal() or not resource.numbered) else segment,)
        return pattern

    def address(self, question: Question) -> Address | None:
        path, ending = question.address
        pattern = self.pattern(path)
        operation = f"{question.method} /{'/'.join(pattern)}{ending}"
        listing = (pattern in self.resources or pattern in self._views) and question.method == "GET"
        if question.query and not listing:
            operation += "?" + "&".join(map("=".join, question.query.items()))
        if resource := self.resources.get(pattern):
            return Address(resource, path, None, "", operation, path)
        if pattern in self._views:
            resource, within = self._views[pattern]
            return Address(resource, resource.pattern, None, "", operation, path, within)
        for depth in (len(path) - 1, len(path) - 2):
            if depth > 0 and pattern[depth] == ANY and (resource := self.resources.get(pattern[:depth])):
                return Address(resource, path[:depth], path[depth], "".join(path[depth + 1 :]), operation, path[:depth])
        return None

    def about(self, asked: Asked) -> list[Resource]:
        """The collections whose name is in the request's path."""
        words = matching.subject(asked.route[1])
        return [each for each in self.resources.values() if words & matching.subject([each.pattern[-1].encode()])]

    def _view(self, nested: Resource, samples: Sequence[Sample]) -> tuple[Resource, Member] | None:
        """A collection under an object may be a part of one that stands alone: the objects that name it."""
        alike = (each for each in self.resources.values() if each.pattern[-1] == nested.pattern[-1])
        if not (whole := next((each for each in alike if not each.parent and each.key == nested.key), None)):
            return None
        naming = set(whole.members) - {(whole.key,)}
        for sample in samples:
            for each in nested.objects(sample):
                naming = {member for member in naming if values.text(values.at(each, member)) == sample.address[0][-2]}
        if len(naming) != 1:
            return None
        whole.listed_at += nested.listed_at
        return whole, naming.pop()

    def _grouped(self, samples: Iterable[Sample], depth: int) -> dict[Segments, list[Sample]]:
        groups = defaultdict(list)
        for sample in samples:
            groups[self.pattern(sample.address[0][:depth])].append(sample)
        return groups


def split(path: str) -> tuple[Segments, str]:
    """A path's segments, and its ending: "/", ".json" or nothing."""
    ending = next((each for each in ("/", ".json") if path.endswith(each)), "")
    return tuple(path.removesuffix(ending).removeprefix("/").split("/")), ending


def _resource(
    pattern: Segments, parent: Resource | None, own: Sequence[Sample], items: Sequence[Sample]
) -> Resource | None:
    listings, creates = ([each for each in own if each.method == method] for method in ("GET", "POST"))
    if parent and not listings and all(parent.find(each.answer, each.address[0][-2]) is not None for each in creates):
        return None  # an action on the parent
    if not (key := _key_in_paths(items, creates) or _key_by_name(listings, creates)):
        return None
    resource = Resource(pattern, key, parent)
    resource.listed_at = _listed_at(key, listings)
    objects = [each for sample in (*listings, *creates) for each in resource.objects(sample)]
    objects += [each for sample in items for each in resource.objects(sample, sample.address[0][-1])]
    resource.numbered = all(type(each[key]) is int for each in objects)
    resource.branches = set(_branches(objects))
    resource.members = dict.fromkeys(member for each in objects for member in resource.row(each))
    resource.sent_at = _sent_at(resource, [each.sent for each in (*creates, *items)])
    return resource if objects and (creates or resource.listed_at) else None


def _is_key(value: Json) -> bool:
    return type(value) in (str, int) and value != ""


def _likelihood(name: str) -> int:
    return next((rank for rank, form in enumerate(_KEY_NAMES) if re.fullmatch(form, name)), len(_KEY_NAMES))


def _key_in_paths(items: Sequence[Sample], creates: Sequence[Sample]) -> str | None:
    """The member whose value most often ends the object's own path."""
    votes: Counter[str] = Counter()
    for sample, key in [*((each, each.address[0][-1]) for each in items), *((each, each.located) for each in creates)]:
        found = values.places(sample.answer)
        votes.update({place[-1] for place, value in found if place and _is_key(value) and str(value) == key})
    return min(votes, key=lambda name: (-votes[name], _likelihood(name), name), default=None)


def _key_by_name(listings: Sequence[Sample], creates: Sequence[Sample]) -> str | None:
    objects = [
        each[0] for sample in listings for _, each in values.places(sample.answer) if each and type(each) is list
    ]
    objects += [each for sample in creates for _, each in values.places(sample.answer, 2)]
    names = [name for each in objects if isinstance(each, dict) for name in each if _is_key(each[name])]
    return min((name for name in names if _likelihood(name) < len(_KEY_NAMES)), key=_likelihood, default=None)


def _listed_at(key: str, listings: Sequence[Sample]) -> list[Member]:
    """Some servers use an envelope only for a page."""
    lists = [[found for found in values.places(sample.answer) if isinstance(found[1], list)] for sample in listings]
    filled = [[at for at, value in each if value and isinstance(value[0], dict) and key in value[0]] for each in lists]
    only = [each[0][0] for each in lists if len(each) == 1 and not each[0][1]]
    return list(dict.fromkeys([each[0] for each in filled if each] or only))


def _branches(objects: Sequence[dict[str, Json]], way: Member = ()) -> Iterator[Member]:
    for name in dict.fromkeys(name for each in objects for name, value in each.items() if isinstance(value, dict)):
        inner = [each[name] for each in objects if name in each]
        if len(way) < 4 and all(isinstance(each, dict) and each and each.keys() == inner[0].keys() for each in inner):
            yield (*way, name)
            yield from _branches(inner, (*way, name))


def _sent_at(resource: Resource, bodies: Iterable[Json]) -> Member:
    names = {member[0] for member in resource.members}
    votes: Counter[Member] = Counter({(): 0})
    for body in bodies:
        votes.update({at: len(names & each.keys()) for at, each in values.places(body, 2) if isinstance(each, dict)})
    return votes.most_common(1)[0][0]
