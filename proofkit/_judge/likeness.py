"""How alike two calls are. Proofs and sweeps both match base's calls with head's by this one measure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofkit._evidence.events import Call, Frame

_ALIKE = {"overwrite": "write", "open": "create"}


class CallSite(NamedTuple):
    """What the calls that one side cannot tell apart have in common."""

    server: str
    frames: tuple[Frame, ...]
    values: frozenset[str]

    @property
    def functions(self) -> frozenset[str]:
        """Without their files and lines, which a change moves."""
        return frozenset(frame.function for frame in self.frames)


def site_of(call: Call, shared: frozenset[str]) -> CallSite:
    return CallSite(call.program, call.frames, values_of(call) & shared)


def values_of(*calls: Call) -> frozenset[str]:
    """What they ask for: their arguments' digests, or what they reach."""
    reached = (text for call in calls if call.access for text in (call.access.subject, call.access.request) if text)
    return frozenset([*reached, *(value for call in calls for value in call.values.values())])


def likeness(one: CallSite, other: CallSite) -> tuple[int, ...]:
    def overlap(ours: frozenset[str], theirs: frozenset[str]) -> int:
        return len(ours & theirs) - len(ours ^ theirs)

    return one.server == other.server, overlap(one.values, other.values), overlap(one.functions, other.functions)


def paired(base: Sequence[Call], head: Sequence[Call]) -> Iterator[tuple[Call | None, Call | None]]:
    """Each of head's traced calls with the one on base that is most like it, in order; then those that only base has.

    Two calls can be a pair if they make the same kind of access in the same step, whatever API each uses.
    """
    shared = values_of(*base) & values_of(*head)
    rivals: dict[object, tuple[list[Call], list[Call]]] = defaultdict(lambda: ([], []))
    for index, calls in enumerate((base, head)):
        for call in calls:
            kind = call.access and (call.access.kind, _ALIKE.get(call.access.on, call.access.on))
            rivals[call.step, call.test, kind, call.nth > 1][index].append(call)
    partners: dict[int, Call] = {}
    for ours, theirs in rivals.values():
        partners |= _partners(ours, theirs, shared)
    yield from ((partners.get(id(call)), call) for call in head)
    taken = set(map(id, partners.values()))
    yield from ((call, None) for call in base if id(call) not in taken)


def _partners(base: Sequence[Call], head: Sequence[Call], shared: frozenset[str]) -> dict[int, Call]:
    """Base's calls by the id of head's. Those that are just alike go first, so that the rest are few."""
    partners: dict[int, Call] = {}
    alike: dict[object, list[Call]] = defaultdict(list)
    for call in base:
        alike[call.program, call.access, site_of(call, shared).functions].append(call)
    for call in head:
        if same := alike[call.program, call.access, site_of(call, shared).functions]:
            partners[id(call)] = same.pop(0)
    left = [(site_of(call, shared), call) for calls in alike.values() for call in calls]
    moved = [(site_of(call, shared), call) for call in head if id(call) not in partners]
    couples = [
        (likeness(ours, theirs), one, other)
        for ours, one in left
        for theirs, other in moved
        if ours.server == theirs.server
        if ours.values & theirs.values
        or {f.function for f in ours.frames[:1]} == {f.function for f in theirs.frames[:1]}
    ]
    taken: set[int] = set()
    for _, one, other in sorted(couples, key=lambda couple: couple[0], reverse=True):
        if id(one) not in taken and id(other) not in partners:
            taken.add(id(one))
            partners[id(other)] = one
    return partners
