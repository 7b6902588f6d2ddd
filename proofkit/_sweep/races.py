"""The sweep's strategy for races: the happy path's overlaps, and a double click on each request near the change."""

from collections.abc import Callable, Collection, Iterable, Sequence

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._judge import orders
from proofkit._judge.sweep.races import races
from proofkit._scenario.schedule import Schedule
from proofkit._sweep.change import Change
from proofkit._sweep.tasks import Needed, Task

_MOST_DOUBLED = 5


def touched_frames(cells: Iterable[Cell], change: Change) -> tuple[str, ...]:
    """Those of the pauses that lie in a function which the change touches."""
    held = [(each.held, cell.side) for cell in cells for each in cell.overlaps if each.held]
    return tuple(sorted({str(f) for point, side in held for f in point.frames if not change.distance(f, side)}))


def to_double(baselines: Sequence[Cell], change: Change) -> tuple[str, ...]:
    """The first of each kind of request that succeeds, writes, passes changed code, and is in no `together`."""
    by_label: dict[str, str] = {}
    for cell in baselines:
        calls = [call for call in cell.trace if call.access and call.access.kind in ("file", "peer")]
        near = {call.step for call in calls if any(not change.distance(each, cell.side) for each in call.frames)}
        writing = {call.step for call in calls if call.access and call.access.writes}
        for step in cell.steps:
            is_asked = any(each.at <= step.at < each.ended for each in cell.overlaps)
            is_sent = step.kind == "request" and step.result == "ok" and not step.label.startswith(("GET ", "HEAD "))
            if is_sent and step.name in near & writing and not is_asked:
                by_label.setdefault(step.label, step.name)
    return tuple(by_label.values())[:_MOST_DOUBLED]


def search(
    cells: Callable[[], Collection[Cell]], doubled: Sequence[str], common: Schedule, *, head_only: bool, serial: bool
) -> Task:
    """Until the judge wants no more orders."""
    while wanted := [each for race in races(list(cells()), doubled, head_only=head_only) for each in race.wanted()]:
        yield [
            Needed(orders.name_of(order), side, repeat, evolve(common, order=order), 0, serial)
            for side, order, repeat in wanted
        ]
