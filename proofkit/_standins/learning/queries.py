"""What the parameters of a listing may mean: a filter, an order or a page."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeAlias

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._standins.learning.layout import Resource
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Member, Row, name, text

Paging: TypeAlias = Literal["page size", "offset", "page", "page from 0", "end", "after"]

LOWER_BOUNDS, UPPER_BOUNDS = ("is at least", "is over"), ("is at most", "is under")


class Unsettled(Exception):
    """The recording does not show what the service would list."""


@frozen
class Filter:
    member: Member
    comparison: str

    def __str__(self) -> str:
        return f"{name(self.member)} {self.comparison}"

    def keep(self, rows: Sequence[Row], wanted: str) -> list[Row]:
        member, test = self.member, _TESTS[self.comparison](wanted)
        held = [row.get(member, ABSENT) for row in rows]
        if UNKNOWN in held:
            raise Unsettled(f"the HAR does not show every object's {name(member)}")
        try:
            return [row for row, value in zip(rows, held, strict=True) if value is not ABSENT and test(value)]
        except (TypeError, ValueError):
            raise Unsettled(f"{name(member)} cannot be compared with {wanted}") from None


@frozen
class Ignored:
    """A parameter that made no difference, with the values that it had."""

    seen: frozenset[str]

    def __str__(self) -> str:
        return "no effect"


Meaning: TypeAlias = Filter | Ignored | Paging


@frozen
class Order:
    member: Member | None  # None for the order of creation
    descending: bool
    blanks: Literal["first", "last", None] = None  # where objects go that lack the member, if that was seen

    def __str__(self) -> str:
        return (name(self.member) if self.member else "order of creation") + " (descending)" * self.descending

    def arrange(self, rows: Sequence[Row]) -> list[Row]:
        if (member := self.member) is None:
            return list(reversed(rows) if self.descending else rows)
        blank = [row for row in rows if row.get(member) is None] if self.blanks else []
        rows = [row for row in rows if row.get(member) is not None] if blank else rows
        try:
            rows = sorted(rows, key=operator.itemgetter(member), reverse=self.descending)
        except (TypeError, KeyError):
            raise Unsettled(f"not every object has a {name(member)} to be sorted by") from None
        return blank + rows if self.blanks == "first" else rows + blank


@frozen
class Selection:
    rows: list[Row]
    total: int
    offset: int
    size: int | None

    @property
    def more(self) -> bool:
        return self.offset + len(self.rows) < self.total


def _equal(wanted: str) -> Callable[[Json], bool]:
    return lambda value: value == wanted if type(value) is str else text(value) == wanted.lower()


def _compared(compare: Callable[[Json, Json], bool]) -> Callable[[str], Callable[[Json], bool]]:
    return lambda wanted: lambda value: compare(value, wanted if isinstance(value, str) else float(wanted))


_TESTS: dict[str, Callable[[str], Callable[[Json], bool]]] = {
    "equals": _equal,
    "is the URL of": lambda wanted: lambda value: str.rstrip(value, "/").endswith(f"/{wanted}"),
    "differs": lambda wanted: lambda value: text(value) != wanted,
    "contains": lambda wanted: lambda value: wanted in (value if isinstance(value, str) else list(map(text, value))),
    "contains, in any case": lambda wanted: lambda value: wanted.lower() in str.lower(value),
    "is at least": _compared(operator.ge),
    "is over": _compared(operator.gt),
    "is at most": _compared(operator.le),
    "is under": _compared(operator.lt),
}


def meanings(resource: Resource, parameter: str, seen: set[str]) -> Iterator[list[Meaning]]:
    """Groups of what a parameter may mean. A later group is tried only if nothing in the earlier ones fits."""
    named = [each for each in resource.members if _letters(each[-1]) and _letters(each[-1]) in _letters(parameter)]
    exact = [each for each in resource.members if _letters(parameter) in (_letters(name(each)), _letters(each[-1]))]
    yield [Filter(member, "equals") for member in exact]
    yield [Filter(member, comparison) for member in named for comparison in _TESTS]
    paging: list[Meaning] = ["page size", "offset", "page", "page from 0", "end"]
    if all(map(str.isdecimal, seen)):
        hinted = {"page size": "limit|size|per|take|top", "offset": "offset|skip|start", "page": "page$", "end": "end"}
        yield [each for each in paging if re.search(hinted.get(str(each), "page$"), parameter.lower())][:1]
    others = [Filter(member, comparison) for member in resource.members for comparison in _TESTS]
    yield [*(paging if all(map(str.isdecimal, seen)) else []), "after", Ignored(frozenset(seen)), *others]


def _letters(word: str) -> str:
    return re.sub(r"[\W_]", "", word.lower())


def is_about_order(resource: Resource, parameter: str, value: str) -> bool:
    names = {member[-1] for member in resource.members}
    spelt = re.search(r"(?i)sort|order(?![_-]?(id|n))|direction", parameter) or value.lower() in ("asc", "desc")
    return parameter not in names and bool(spelt)


def select(
    resource: Resource, rows: Sequence[Row], query: dict[str, Meaning], given: dict[str, str], size: int | None
) -> Selection:
    """`rows` are in order, and `size` is that of a page unless the query names one."""
    paging: dict[str, str] = {}
    for parameter, meaning in query.items():
        if isinstance(meaning, Filter):
            rows = meaning.keep(rows, given[parameter])
        elif isinstance(meaning, str):
            paging[meaning] = given[parameter]
        elif given[parameter] not in meaning.seen:
            raise Unsettled(f"the HAR does not show what {parameter}={given[parameter]} does")
    try:
        numbers = {meaning: int(value) for meaning, value in paging.items() if meaning != "after"}
        offset = numbers.get("offset", 0)
        if "after" in paging:
            offset += operator.indexOf((text(row.get((resource.key,))) for row in rows), paging["after"]) + 1
    except ValueError:
        raise Unsettled("its page is not one that the HAR explains") from None
    size = numbers["end"] - offset if "end" in numbers else numbers.get("page size", size)
    page = numbers.get("page from 0", numbers.get("page", 1) - 1)
    if min(offset, page, (1 if size is None else size) - 1) < 0 or (page and not size):
        raise Unsettled("its page is not one that the HAR explains")
    offset += page * (size or 0)
    return Selection(list(rows[offset : size and offset + size]), len(rows), offset, size)
