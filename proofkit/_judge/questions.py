"""Whether two cells had the same windows, and were asked the same questions."""

import re

from proofkit._evidence.cell import Cell
from proofkit._evidence.contrast import contrasted
from proofkit._evidence.events import Json
from proofkit._evidence.values import brief, same


def difference(one: Cell, other: Cell) -> str | None:
    """The first way in which what `other` was asked differs from what `one` was."""
    windows = [[window.seconds for window in cell.windows] for cell in (one, other)]
    if windows[0] != windows[1]:
        return f"it had windows of {brief(windows[1])} s, but {one.id} had {brief(windows[0])} s"
    if same(_questions(one), _questions(other)):
        return None
    ours, theirs = (_without_ports(_questions(cell), cell.ports) for cell in (one, other))
    for name in sorted(ours.keys() | theirs.keys()):
        if name not in ours or name not in theirs:
            return f"only {(one if name in ours else other).id} made the check {name!r}"
        if not same(ours[name], theirs[name]):
            here, there = contrasted(theirs[name], ours[name]), contrasted(ours[name], theirs[name])
            return f"its check {name!r} has {here}, but in {one.id} it has {there}"
    return None


def _questions(cell: Cell) -> dict[str, Json]:
    return {
        check.name: {"equals": check.equals, "bug": check.bug} if check.names_bug else {"equals": check.equals}
        for check in cell.checks
    }


def _without_ports(value: Json, ports: tuple[int, ...]) -> Json:
    """Each cell has ports of its own. So it has paths, but sealing gave those the same names on both sides."""
    if isinstance(value, dict):
        return {_without_ports(key, ports): _without_ports(member, ports) for key, member in value.items()}
    if isinstance(value, list):
        return [_without_ports(member, ports) for member in value]
    if isinstance(value, str):
        return re.sub(r"(?<![0-9])[0-9]{1,5}(?![0-9])", lambda n: "{port}" if int(n[0]) in ports else n[0], value)
    return "{port}" if type(value) is int and value in ports else value
