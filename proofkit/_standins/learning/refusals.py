"""Which writes the service refuses. A cause is believed only if it holds for no write that was accepted."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from attrs import field, frozen

from proofkit._evidence.events import Json
from proofkit._standins.learning import values
from proofkit._standins.learning.history import Happening
from proofkit._standins.learning.layout import Segments
from proofkit._standins.learning.state import Reference, State
from proofkit._standins.learning.values import Gap, Member, Row, identical, kind, name, text

_LONG = 30  # characters; a shorter text is more likely refused for what it says


@frozen
class Attempt:
    operation: str
    item: Segments
    sent: Row
    state: State


@frozen
class Cause:
    words: str
    member: Member = field(eq=False)
    holds: Callable[[Attempt], bool | None] = field(eq=False)  # None where the recording does not settle it
    likely: bool = field(default=True, eq=False)  # an unlikely cause fits almost any refusal


class Accepted:
    """The values that a collection is known to take."""

    def __init__(self, sent: Iterable[Row], stored: Iterable[Row]) -> None:
        self.values: dict[Member, dict[str, Json]] = defaultdict(dict)
        for row in sent:
            for member, value in row.items():
                self.values[member][text(value)] = value
        for row in stored:
            for member in self.values.keys() & row.keys():
                if type(row[member]) in (type(next(iter(self.values[member].values()))), type(None)):
                    self.values[member][text(row[member])] = row[member]
        self.values = dict(self.values)
        self.kinds = {member: set(map(kind, seen.values())) for member, seen in self.values.items()}

    def doubt(self, member: Member, value: Json) -> str | None:
        """Why the service may not take this value, for all that the recording shows."""
        if member not in self.kinds:
            return f"no recorded write sets {name(member)}"
        if not values.includes(self.kinds[member], kind(value)):
            return f"in no recorded write is {name(member)} {kind(value)}"
        return None


def causes(
    event: Happening, attempt: Attempt, accepted: Accepted, required: Iterable[Member], references: Sequence[Reference]
) -> Iterator[Cause]:
    """What may have made the service refuse this write, the likeliest first for each member."""
    yield from (missing(member, attempt.operation) for member in required if member not in attempt.sent)
    for member, value in attempt.sent.items():
        if member not in accepted.kinds:
            yield _sent(member, "is sent", lambda _: True, likely=False)
        elif accepted.doubt(member, value):
            yield _of_kind(member, kind(value))
        else:
            dangling = (_dangling(each) for each in references if each.member == member)
            yield from (each for each in (*dangling, _duplicate(member)) if each.holds(attempt))
            if text(value) not in accepted.values[member]:
                yield _unusual(member, value, list(accepted.values[member].values()), event.sample.answer)
    if event.address.key is not None:
        if event.sample.method == "DELETE" and any(attempt.state.dependants(attempt.item)):
            yield Cause("other objects refer to it", (), _still_needed(attempt.operation))
        for member, value in (attempt.state.get(attempt.item) or {}).items():
            if isinstance(value, bool | str):
                yield _in_state(member, value, attempt.operation)


def chosen(event: Happening, candidates: Sequence[Cause]) -> list[Cause]:
    """The causes that remain once the answer's own words are heeded. One alone explains the refusal."""
    sent = event.sample.sent
    said = json.dumps(event.sample.answer, default=str).replace(json.dumps(sent, default=str) if sent else "\0", "")
    first = list({each.member: each for each in reversed(candidates)}.values())
    named = [each for each in first if each.member and re.search(rf"(?i)\b{re.escape(each.member[-1])}\b", said)]
    narrowed = ([each for each in named if each.likely], named, [each for each in first if each.likely], first)
    return next(filter(None, narrowed), [])


def _sent(member: Member, words: str, test: Callable[[Json], bool | None], *, likely: bool = True) -> Cause:
    return Cause(f"{name(member)} {words}", member, lambda a: member in a.sent and test(a.sent[member]), likely)


def missing(member: Member, operation: str) -> Cause:
    words = f"{name(member)} is left out of {operation}"
    return Cause(words, member, lambda attempt: attempt.operation == operation and member not in attempt.sent)


def _of_kind(member: Member, refused: str) -> Cause:
    return _sent(member, f"is {refused}", lambda value: kind(value) == refused)


def _dangling(reference: Reference) -> Cause:
    def holds(attempt: Attempt) -> bool | None:
        target = reference.follow(attempt.item, attempt.sent)
        exists = attempt.state.exists(target) if target else True
        return None if exists is None else not exists

    return Cause(f"{name(reference.member or ())} is none of {reference.target}", reference.member or (), holds)


def _duplicate(member: Member) -> Cause:
    def holds(attempt: Attempt) -> bool | None:
        if member not in attempt.sent:
            return False
        state, path, own = attempt.state, attempt.item[:-1], attempt.state.get(attempt.item)
        alike = state.timelines[path].now().having({member: text(attempt.sent[member])}, ())
        held = [row.get(member) for row in (state.lists[path].values() if alike is None else alike) if row is not own]
        if attempt.sent[member] in held:
            return True
        return None if Gap.UNKNOWN in held or path in state.doubts else False

    return Cause(f"{name(member)} is another object's", member, holds)


def _unusual(member: Member, refused: Json, taken: Sequence[Json], answer: Json) -> Cause:
    """Out of range, too long, or not one of the choices. What lies between the taken and the refused is unknown."""

    def size(value: Json) -> float:
        return len(value) if isinstance(value, str) else value if type(value) in (int, float) else 0

    sizes, limit = [size(each) for each in taken if each is not None], size(refused)
    if sizes and (type(refused) in (int, float) or limit > max(_LONG, *sizes)):
        for sign, edge, words in ((1, max(sizes), "or more"), (-1, min(sizes), "or less")):
            if sign * limit > sign * edge:
                return _sent(member, f"is {limit} {words}", _beyond(size, sign, edge, limit), likely=False)
    said, spellings = text(answer), {text([each]) for each in taken}
    choices = len(taken) > 1 and all(text(each) in said for each in taken)

    def test(value: Json) -> bool | None:
        if text([value]) in spellings:
            return False
        return identical(value, refused) or (choices and text(value) not in said) or None

    return _sent(member, "is none of the choices" if choices else f"is {text(refused)}", test, likely=choices)


def _beyond(size: Callable[[Json], float], sign: int, edge: float, limit: float) -> Callable[[Json], bool | None]:
    return lambda value: False if sign * size(value) <= sign * edge else sign * size(value) >= sign * limit or None


def _still_needed(operation: str) -> Callable[[Attempt], bool]:
    return lambda attempt: attempt.operation == operation and any(attempt.state.dependants(attempt.item))


def _in_state(member: Member, value: Json, operation: str) -> Cause:
    def holds(attempt: Attempt) -> bool:
        return attempt.operation == operation and identical((attempt.state.get(attempt.item) or {}).get(member), value)

    return Cause(f"{name(member)} is {text(value)} before {operation}", member, holds, likely=False)
