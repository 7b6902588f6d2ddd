"""How alike two calls are. Proofs and sweeps both match base's calls with head's by this one measure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofkit._evidence.events import Call, Frame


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
    return frozenset(value for call in calls for value in call.values.values())


def likeness(one: CallSite, other: CallSite) -> tuple[int, ...]:
    def overlap(ours: frozenset[str], theirs: frozenset[str]) -> int:
        return len(ours & theirs) - len(ours ^ theirs)

    return one.server == other.server, overlap(one.values, other.values), overlap(one.functions, other.functions)


def paired(base: Sequence[Call], head: Sequence[Call]) -> Iterator[tuple[Call | None, Call | None]]:
    """Each of base's calls with the one on head that is most like it. One that is like none stands alone."""
    shared = values_of(*base) & values_of(*head)
    unpaired = defaultdict(list)
    for call in base:
        site = site_of(call, shared)
        unpaired[site.server, site.functions, site.values].append(call)
    moved = []
    for call in head:
        site = site_of(call, shared)
        if same := unpaired[site.server, site.functions, site.values]:
            yield same.pop(0), call
        else:
            moved.append((site, call))
    left = [(site_of(call, shared), call) for calls in unpaired.values() for call in calls]
    couples = [
        ((*likeness(ours, theirs), one.action == other.action), one, other)
        for ours, one in left
        for theirs, other in moved
        if ours.server == theirs.server and (ours.values & theirs.values or ours.values == theirs.values)
        if ours.values or ours.functions & theirs.functions or one.action == other.action != ""
    ]
    taken: set[int] = set()
    for _, one, other in sorted(couples, key=lambda couple: couple[0], reverse=True):
        if not taken & {id(one), id(other)}:
            taken |= {id(one), id(other)}
            yield one, other
    yield from ((call, None) for _, call in left if id(call) not in taken)
    yield from ((None, call) for _, call in moved if id(call) not in taken)
