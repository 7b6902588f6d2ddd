"""The places at which the app can fail, from a traced run of each side, and the faults that aim at them."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from proofkit._engine.request import Shard
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Call, Frame
from proofkit._evidence.plan import Side
from proofkit._judge.likeness import paired
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import Link, describe
from proofkit._suites.test_files import is_test_file
from proofkit._sweep.change import Change
from proofkit._sweep.failures import Edge

_WRITING_STEP = re.compile(r"(?i)(request )?(post|put|patch|delete)\b")
_WRITING_REQUEST = re.compile(r"(POST|PUT|PATCH|DELETE) ")


@frozen
class Reach:
    """How a fault reaches a place's first call on one side."""

    frames: tuple[Frame, ...]
    fault: Fault
    calls: int  # that the fault counts in a run where nothing fails
    test: str  # of a suite, the one that makes the call
    skip_alone: int  # the fault's skip when only that test runs


@frozen(kw_only=True)
class Place:
    edge: Edge
    server: str  # empty in a command or on a link
    reaches: Mapping[Side, Reach]  # always has head; base too, unless the place is new
    frame: Frame  # the one that a finding names: the innermost that the change touches, or else the innermost
    distance: int  # from the change
    action: str
    writes: bool
    serves_a_write: bool  # it is called on the way to one

    @property
    def frames(self) -> tuple[Frame, ...]:
        return self.reaches["head"].frames

    @property
    def name(self) -> str:
        target = self.reaches["head"].fault.target
        return describe(target) if isinstance(target, Link) else f"{self.frame.file}:{self.frame.function}".lstrip(":")

    def is_in(self, shard: Shard | None) -> bool:
        """Places that may share a cause stay together, so that no two shards report one finding."""
        return not shard or zlib.crc32(self.name.encode()) % shard.of == shard.number - 1


def places_of(edges: Sequence[Edge], traces: Mapping[Side, Cell], change: Change) -> list[Place]:
    """Nearest to the change first."""
    places = []
    for index, edge in enumerate(edges):
        logs = {side: _Log(edge, cell.faults[index].log) for side, cell in traces.items()}
        for base, head in paired(logs["base"].firsts if "base" in logs else [], logs["head"].firsts):
            if head:  # a call that head no longer makes can neither fail there nor be proved fixed
                calls: dict[Side, Call] = {"base": base, "head": head} if base else {"head": head}
                places.append(_place(edge, calls, logs, change))
    # What leads up to a write, such as opening its database, is part of it.
    writing = {_function_of(place) for place in places if place.edge.writes}
    places = [evolve(place, serves_a_write=True) if _function_of(place) in writing else place for place in places]
    return sorted(places, key=lambda place: place.distance)


class _Log:
    """One edge's calls on one side. Calls with the same frames are one place, and only the first is tried."""

    def __init__(self, edge: Edge, calls: Sequence[Call]) -> None:
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._before: dict[int, dict[str, int]] = {}
        self._alone: dict[int, dict[str, int]] = {}
        self.firsts: list[Call] = []
        seen: set[tuple[object, ...]] = set()
        for call in calls:
            server, names, test = _server(call), _names(edge, call), _test(call)
            own = tuple(frame for frame in call.frames if not is_test_file(frame.file))
            alike: set[tuple[object, ...]] = {(server, *own)}
            if edge.only_in is not None:  # the change is to the handler around this line: once a step is enough
                alike.add((server, *own[:1], call.action))
            if alike.isdisjoint(seen) and _is_wanted(edge, call):
                seen |= alike
                self.firsts.append(call)
                self._before[call.number] = {name: self._counts[server, name] for name in names}
                self._alone[call.number] = {
                    name: sum(self._counts[server, name, each] for each in {"", test}) for name in names
                }
            # A fault that names no server counts the calls of all of them.
            keys = {(each, name) for each in (server, "") for name in names}
            self._counts.update([*keys, *((*key, test) for key in keys)])

    def before(self, call: Call) -> dict[str, int]:
        """For each function that it was made under, how many calls came before it under that function."""
        return self._before[call.number]

    def reach(self, call: Call, fault: Fault, name: str) -> Reach:
        server, test = _server(call), _test(call)
        calls = sum(self._counts[server, name, each] for each in {"", test}) if test else self._counts[server, name]
        return Reach(
            call.frames, evolve(fault, skip=self.before(call)[name]), calls, test, self._alone[call.number][name]
        )


def _place(edge: Edge, calls: Mapping[Side, Call], logs: Mapping[Side, _Log], change: Change) -> Place:
    head, before = calls["head"], {side: logs[side].before(call) for side, call in calls.items()}
    # The caller that both sides have and that leaves the fewest calls to skip; "" stands for any.
    common = [name for name in before["head"] if all(name in each for each in before.values())]
    name = min(common, key=before["head"].__getitem__)
    if isinstance(edge.target, Link):
        method, _, path = name.partition(" ")
        fault = evolve(edge.probe, target=evolve(edge.target, method=method, path=path) if path else edge.target)
    else:
        fault = evolve(edge.probe, server=_server(head) or None, caller=name or None)
    frames = list(head.frames) or [Frame("", "", 0)]
    frame = min(frames, key=lambda each: change.distance(each, "head") > 0)
    return Place(
        edge=edge,
        server=_server(head),
        reaches={side: logs[side].reach(call, fault, name) for side, call in calls.items()},
        frame=frame,
        distance=min(change.distance(each, "head") for each in frames),
        action=head.action,
        writes=edge.writes or bool(_WRITING_REQUEST.match(frame.function)),
        serves_a_write=bool(_WRITING_STEP.match(head.during)),
    )


def _names(edge: Edge, call: Call) -> list[str]:
    """What can narrow a fault to this call: its callers' names, or on a link its request."""
    if isinstance(edge.target, Link):
        return [*(map(str, call.frames) if edge.target.path else ()), ""]
    names = (frame.function for frame in call.frames)
    return [*dict.fromkeys(name for name in names if re.fullmatch(r"[\w$.]+", name)), ""]


def _is_wanted(edge: Edge, call: Call) -> bool:
    if not call.frames or is_test_file(call.frames[0].file):
        return False
    if edge.only_in is None:
        return True
    return any((frame.file, frame.line) in edge.only_in for frame in (*call.library_frames, call.frames[0]))


def _test(call: Call) -> str:
    return call.test


def _server(call: Call) -> str:
    label = call.program
    return "" if call.phase == "command" or label == "the page" else label


def _function_of(place: Place) -> tuple[object, ...]:
    return place.server, place.frames[0].function, *place.frames[1:]
