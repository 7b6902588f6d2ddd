"""What a run with no failure counts beside system calls: the functions that the change touches or guards, and links."""

import builtins
import re
from collections.abc import Iterable, Mapping, Sequence

from proofkit._engine.builds import BuiltSide
from proofkit._errors import UsageError
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Call
from proofkit._evidence.plan import Side
from proofkit._scenario.effects import Reset
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import Link
from proofkit._sweep.change import Change
from proofkit._sweep.handlers import GuardedCall, guarded_calls

_MOST_WATCHED, _MOST_ERRORS = 200, 3
# A real failure raises these, and an imitation would leave the connection or the file in good health.
_OF_AN_OUTAGE = re.compile(
    r"Connect|Time[do]|Operational|Interface|Database|Network|Socket|Transport|Protocol|HTTP|URL|Request|Redis|Client"
    r"|Incomplete|Disconnect|(^|\.)[eE]rror$"
)


class Probes:
    def __init__(self, change: Change, builds: Mapping[Side, BuiltSide], sides: Sequence[Side]) -> None:
        self._guarded: dict[Side, list[GuardedCall]] = {side: [] for side in sides}
        self._guarded |= {
            side: [each for each in guarded_calls(change, side) if _exists(each.target, built)]
            for side, built in builds.items()
        }
        touched = (each.target for each in change.touched_functions()[:_MOST_WATCHED])
        self._touched = tuple(target for target in dict.fromkeys(touched) if _exists(target, builds["head"]))

    def faults(self, side: Side) -> tuple[Fault, ...]:
        return tuple(map(Fault, dict.fromkeys(each.target for each in self._guarded[side])))

    def watched(self, side: Side) -> tuple[str, ...]:
        guarded = {each.target for each in self._guarded[side]}
        return tuple(target for target in self._touched if side == "head" and target not in guarded)

    def unreached(self, head: Cell) -> tuple[str, ...]:
        called = {tally.target for tally in head.faults if tally.calls}
        return tuple(target for target in self._touched if target not in called)

    def is_guarded(self, side: Side, call: Call) -> bool:
        """Whether it is made under a handler that the change touches."""
        return any(each.covers(call) for each in self._guarded[side])

    def errors(self, side: Side, call: Call, trace: Sequence[Call]) -> list[str | None]:
        """Those with which the change says that the call can fail, less those that a real failure below it raises."""
        guards = [each for each in self._guarded[side] if call.access and each.target == call.access.subject]
        guards = [each for each in guards if each.covers(call)]
        is_real = bool(guards) and any(
            each.access and each.access.kind in ("file", "peer", "child") and set(call.frames[:1]) <= set(each.frames)
            for each in trace
        )
        errors = (error for each in guards for error in (_without_outages(each) if is_real else each.errors))
        return list(dict.fromkeys(errors))[:_MOST_ERRORS]


def on_links(cell: Cell) -> tuple[Fault, ...]:
    """A link is a peer like any other, unless the kernel keeps its connections from us."""
    is_unseen = any(each.cause == "kernel" for each in cell.blindness)
    seen = {call.access.subject for call in cell.trace if call.access and call.access.kind == "peer"}
    links = cell.aftermath.links if cell.aftermath and is_unseen else {}
    return tuple(
        Fault(Link(name, path="/*" if http else None), Reset()) for name, http in links.items() if name not in seen
    )


def _without_outages(guarded: GuardedCall) -> Iterable[str]:
    return (
        name for name in guarded.newly_handled if name and not (hasattr(builtins, name) or _OF_AN_OUTAGE.search(name))
    )


def _exists(target: str, built: BuiltSide) -> bool:
    """Some functions, such as constructors and accessors, cannot take a fault."""
    try:
        built.locate((Fault(target),), built.build.path)
    except UsageError:
        return False
    return True
