"""JSON values with gaps in them."""

import json
import re
from collections.abc import Container, Iterator
from enum import Enum
from typing import TypeAlias

from proofkit._evidence.events import Json

Member: TypeAlias = tuple[str, ...]  # the way to a value inside nested objects
Row: TypeAlias = dict[Member, Json]  # one of the service's objects, flattened


class Gap(Enum):
    ABSENT = "absent"  # there is no such member
    UNKNOWN = "unknown"  # the recording does not show it
    CONTENT = "content"  # in an envelope, the place of the object or the list


ABSENT, UNKNOWN, CONTENT = Gap


def identical(one: Json, other: Json) -> bool:
    """1, 1.0 and True all differ, since they are written differently."""
    return type(one) is type(other) and bool(one == other)


def is_plain(value: Json) -> bool:
    """So common a value that meeting it twice says nothing."""
    return value is ABSENT or not value or value == 1


def may_be_worked_out(value: Json) -> bool:
    """A fee that was always 30 may be constant, or a share of an amount that was always the same."""
    return not is_plain(value) and any(map(str.isdigit, text(value)))


def text(value: Json) -> str:
    """As a path or a query spells it."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) is int else json.dumps(value, default=str)


def name(member: Member) -> str:
    return ".".join(member)


def at(value: Json, member: Member) -> Json:
    for step in member:
        value = value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
    return value


def replaced(value: Json, member: Member, new: Json) -> Json:
    return {**value, member[0]: replaced(value[member[0]], member[1:], new)} if member else new


def places(value: Json, depth: int = 4) -> Iterator[tuple[Member, Json]]:
    """The value and all that its objects hold, the shallowest first."""
    level: list[tuple[Member, Json]] = [((), value)]
    for _ in range(depth):
        yield from level
        level = [((*way, key), each[key]) for way, each in level if isinstance(each, dict) for key in each]


def flattened(value: dict[str, Json], branches: Container[Member], way: Member = ()) -> Row:
    row: Row = {}
    for key, each in value.items():
        member = (*way, key)
        row |= flattened(each, branches, member) if member in branches and isinstance(each, dict) else {member: each}
    return row


def nested(row: Row) -> dict[str, Json]:
    whole: dict[str, Json] = {}
    for member, value in row.items():
        holder = whole
        for step in member[:-1]:
            holder = holder.setdefault(step, {})
        holder[member[-1]] = value
    return whole


_TEXTS = {
    "blank": r"\s*",
    "digits": r"-?\d+(\.\d+)?",
    "a date": r"\d{4}-\d\d-\d\d",
    "a time": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*",
    "an address": r"[^@\s]+@[^@\s]+\.\w+",
    "a URL": r"https?://\S+",
}


def kind(value: Json) -> str:
    """A class of values that services tend to accept or refuse together."""
    match value:
        case str():
            return next((name for name, form in _TEXTS.items() if re.fullmatch(form, value)), "text")
        case bool():
            return "a boolean"
        case int() | float() if value <= 0:
            return "negative" if value else "zero"
        case int():
            return "an integer"
        case float():
            return "a fraction"
        case list():
            return "a list"
    return "null" if value is None else "an object"


def includes(kinds: Container[str], wanted: str) -> bool:
    wider = "a fraction" if wanted == "an integer" else "text" if wanted in _TEXTS and wanted != "blank" else wanted
    return wanted in kinds or wider in kinds
