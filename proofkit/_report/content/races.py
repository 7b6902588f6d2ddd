"""The order that shows a race, drawn with one lane for each action and base beside head."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, zip_longest

from proofkit._evidence.cell import Cell
from proofkit._evidence.contrast import contrasted
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.overlap import Overlap, Point
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.sweep import Finding
from proofkit._judge import races
from proofkit._judge.guards import as_judged
from proofkit._judge.orders import described, overlap_in
from proofkit._judge.outcome import outcome
from proofkit._report.content.failures import broken_cells
from proofkit._report.document import Block, Heading, Line, Paragraph, code, fold, joined, status, strong, table, tick
from proofkit._report.phrases import Tone, counted
from proofkit._words import listed

_MOST_ROWS = 24
_TONES: dict[str, Tone] = {"pass": "good", "broken": "doubt"}


def orders_section(proof: ProofEvidence) -> Iterator[Block]:
    if not proof.orders:
        return
    found, shown = races.races(as_judged(proof)), _shown(proof)
    yield Heading(3, ("When the actions overlap",))
    yield from map(Paragraph, order_lines(proof))
    if shown:
        others = [cell for race in found for each in race.pauses for cell in each.telling if cell.side != shown.side]
        yield from _lanes(shown, others)
    yield from broken_cells([cell for cell in proof.orders if cell.side == "head"])
    in_order = sorted(proof.orders, key=lambda cell: (cell.side, cell.started))
    body = [(cell.id, described(cell.order), _result(cell)) for cell in in_order if cell.order]
    yield from fold("Every order", table(["Cell", "Order", "Outcome"], body))


def order_lines(proof: ProofEvidence) -> Iterator[Line]:
    """How many orders were tried, and the one that tells most."""
    tried = {side: races.tried(as_judged(proof), side) for side in SIDES}
    if counts := [f"{counted(count, 'order')} on {side}" for side, count in tried.items() if count]:
        yield (f"The actions ran in {listed(counts)}.",)
    if (cell := _shown(proof)) and cell.order:
        yield (f"With {described(cell.order)}, {cell.side} shows ", *joined(_failures(cell), ", "), ".")


def finding_lanes(finding: Finding, proof: ProofEvidence) -> list[Block]:
    """For a sweep's finding, if it is a race."""
    if not (shown := next((cell for cell in proof.orders if cell.id == finding.race), None)) or not shown.order:
        return []
    same = (shown.order.overlap, shown.order.twice)
    others = [c for c in proof.orders if c.side != shown.side and c.order and (c.order.overlap, c.order.twice) == same]
    return _lanes(shown, others, finding)


def _lanes(shown: Cell, others: Sequence[Cell], finding: Finding | None = None) -> list[Block]:
    """Beside `shown` stands whichever of the other side's cells had the pause that is most like its own."""
    alike = max(others, key=lambda cell: _likeness(shown, cell), default=None)
    cells: Mapping[Side, Cell] = {cell.side: cell for cell in filter(None, (shown, alike))}
    drawn = [
        (side, cells[side], its) for side in SIDES if side in cells and (its := overlap_in(cells[side])) and its.held
    ]
    header = [f"{side.title()}, action {number + 1}" for side, _, its in drawn for number in range(its.actions)]
    rows = [
        [entry for (*_, its), part in zip(drawn, parts, strict=True) for entry in part or [()] * its.actions]
        for parts in zip_longest(*(_rows(its) for *_, its in drawn))
    ]
    # A sweep's checks need not hold: a second click may rightly change what they find.
    result = (lambda cell: joined(_failures(cell)) or ("every check holds",)) if finding else _result
    ends = [entry for _, cell, its in drawn for entry in (result(cell), *[()] * (its.actions - 1))]
    return table(header, [*rows, ends])


def _shown(proof: ProofEvidence) -> Cell | None:
    """A failure of head's, or else base's bug."""
    found = sorted(races.races(as_judged(proof)), key=lambda race: race.side != "head")
    return next((cell for r in found if r.shown for cell in r.shown.telling if outcome(cell) != "pass"), None)


def _rows(overlap: Overlap) -> list[list[Line]]:
    if not (held := overlap.held):
        return []

    def of(stage: str) -> list[tuple[int | None, Line]]:
        points = (point for point in overlap.points if point.stage == stage and point.access.on != "answer")
        distinct = [next(same) for _, same in groupby(points, lambda point: (point.action, point.name))]
        if stage == "after" and distinct[:1] and distinct[0].name == held.name:  # SQLite's next try
            del distinct[0]
        kept = [(point.action, _point(point)) for point in distinct[: _MOST_ROWS // 3]]
        return kept + [(point.action, ("…",)) for point in distinct[_MOST_ROWS // 3 :][:1]]

    entries = [*of("before"), (held.action, (strong("is paused"),)), *of("during")]
    entries += [(number, (strong("waits"),)) for number in overlap.waited]
    entries += [(held.action, (strong("goes on:"), " ", *_point(held))), *of("after")]
    lanes = range(overlap.actions)
    return [[line if lane == (held.action if its is None else its) else () for lane in lanes] for its, line in entries]


def _point(point: Point) -> Line:
    access = point.access
    what = f"{access.subject}: {access.request}" if access.request else f"{access.on} {access.subject}"
    what = f"begin a statement on {access.subject}" if access.on == "begin" else what
    what = f"take the answer of {what}" if access.on == "answer" else what
    either = "either action: " * (point.action is None)
    return joined([(f"{either}{what}",), *((code(str(frame)),) for frame in point.frames[:1])])


def _likeness(shown: Cell, other: Cell) -> tuple[bool, ...]:
    ours, theirs = (overlap.held if (overlap := overlap_in(cell)) else None for cell in (shown, other))
    if not (ours and theirs):
        return ()
    return ours.action == theirs.action, ours.access == theirs.access, ours.nth == theirs.nth, theirs.access.writes


def _result(cell: Cell) -> Line:
    heading = (status(outcome(cell), _TONES.get(outcome(cell), "bad")),)
    return joined([heading, *((tick(False), " ", *line) for line in _failures(cell))])


def _failures(cell: Cell) -> list[Line]:
    failed = [check for check in cell.checks if not check.ok][:3]
    lines: list[Line] = [(f"{check.name} = ", code(contrasted(check.actual, check.equals, 60))) for check in failed]
    return lines or [("a broken scenario",)] * bool(cell.breakages)
