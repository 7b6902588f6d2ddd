"""Why cells broke or failed, and attempts that were set aside."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Breakage, CommandEnd, LogTail, ScenarioFrame
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import Side
from proofkit._report.content.checks import failed_checks
from proofkit._report.content.reasons import without_ports
from proofkit._report.content.source import scenario_anchor
from proofkit._report.document import (
    Block,
    Bullets,
    Heading,
    Line,
    Listing,
    Paragraph,
    code,
    fold,
    joined,
    jump,
    status,
    strong,
    table,
)
from proofkit._report.matrix import Repeats, Row
from proofkit._report.phrases import command_end, counted, server_change
from proofkit._report.timeline import time_of
from proofkit._words import listed

_OPEN_BREAKAGES = 2
_MOST_TOLD = 20
_MOST_COMMANDS = 4


def broken_groups(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Cells that broke in the same way are told once."""
    alike = defaultdict(list)
    for cell in cells:
        if cell.breakages:
            alike[tuple((each.where, without_ports(each.message)) for each in cell.breakages)].append(cell)
    return list(alike.values())


def broken_cells(cells: Sequence[Cell]) -> Iterator[Block]:
    told = [
        [*what_broke(group), *fold(f"Logs of {group[0].id}", logs(group[0].logs))]
        for group in broken_groups(cells)[:_MOST_TOLD]
    ]
    if told:
        yield Heading(3, ("What broke",))
    yield from (block for blocks in told[:_OPEN_BREAKAGES] for block in blocks)
    yield from fold("More broken cells", (block for blocks in told[_OPEN_BREAKAGES:] for block in blocks))


def what_broke(cells: Sequence[Cell]) -> Iterator[Block]:
    for breakage in cells[0].breakages[:_MOST_TOLD]:
        yield Paragraph((strong(listed([cell.id for cell in cells])), f" broke ({breakage.cause}):"))
        if frames := tuple(map(_frame, _frames(breakage))):
            yield Bullets(frames)
        yield Listing(breakage.message)


def _frames(breakage: Breakage) -> Sequence[ScenarioFrame]:
    if breakage.frames or not breakage.where:
        return breakage.frames
    return [ScenarioFrame(where=breakage.where, function="", source=breakage.source)]


def _frame(frame: ScenarioFrame) -> Line:
    function = f" in {frame.function}" if frame.function else ""
    return (jump(frame.where, scenario_anchor(frame.where)), f"{function}: ", code(frame.source))


def failed_cells(rows: Sequence[Row], side: Side) -> list[tuple[Row, Cell]]:
    """Of each row, a cell that ran to its end and did not pass."""
    runs = ((row, t) for row in rows for each in row.own_sides if each.side == side for t in each.one_of_each_outcome)
    return [(row, t.cell) for row, t in runs if t.result.outcome in ("bug", "other") and not t.result.disregarded]


def why_they_failed(rows: Sequence[Row]) -> Iterator[Block]:
    sides: tuple[Side, ...] = ("head", "base")
    for side in sides:
        told = [blocks for row, cell in failed_cells(rows, side)[:_MOST_TOLD] if (blocks := why_it_failed(row, cell))]
        if told:
            yield from (Heading(3, (f"Why {side} failed",)), *told[0])
            yield from fold(f"The other rows in which {side} failed", (block for each in told[1:] for block in each))


def why_it_failed(row: Row, cell: Cell) -> list[Block]:
    """What became of its servers and commands, and what they logged."""
    kept = relevant_logs(cell)
    if not (cell.servers or cell.commands or kept):
        return []
    ends = [*_server_ends(cell), *(_command_end(cell, end) for end in _suspect_commands(cell))]
    opening = (strong(cell.id), f" ({cell.side}, {row.occasion}). ", *joined(ends, " "))
    return [Paragraph(opening), *logs(kept)]


def _server_ends(cell: Cell) -> Iterator[Line]:
    lasted = []
    for server in dict.fromkeys(change.server for change in cell.servers):
        if exits := [change for change in cell.servers if change.server == server and change.kind == "exited"]:
            ends = listed([f"{server_change(change)} at {time_of(cell, change.at)}" for change in exits], 3)
            yield ("The server ", code(server), " ", strong(ends), ".")
        else:
            lasted.append((code(server),))
    if lasted:
        names = joined(lasted, ", ")
        yield (f"The server{'s' * (len(lasted) > 1)} ", *names, " kept running.")


def _suspect_commands(cell: Cell) -> list[CommandEnd]:
    """Those in which a defect fired or that did not succeed. Failing those, the last."""
    firings = [call.at for tally in cell.faults for call in tally.log if call.fired and call.phase == "command"]
    hit = [next((end for end in cell.commands if end.at >= at), None) for at in firings]
    suspects = [end for end in cell.commands if end in hit]
    suspects += [end for end in cell.commands if end.returncode and end not in hit]
    return sorted(suspects[:_MOST_COMMANDS], key=lambda end: end.at) or list(cell.commands[-1:])


def _command_end(cell: Cell, end: CommandEnd) -> Line:
    how = f"{command_end(end)} at {time_of(cell, end.at)}"
    return (jump(end.command, scenario_anchor(end.line)), " ", strong(how) if end.returncode else how, ".")


def relevant_logs(cell: Cell) -> list[LogTail]:
    """The lines around each firing, and the last words of what died or failed. Failing those, every log's end."""
    ends = [log for log in cell.logs if log.around == "end"]
    suspects = _suspect_commands(cell)
    around = {log.name: log.text for log in cell.logs if log.around == "firing"}
    if around and not cell.breakages:
        died = {change.server for change in cell.servers if change.kind == "exited"}
        last = [log for log in ends if log.name in died and log.text[-200:] not in around.get(log.name, "")]
        last += [log for log in ends if any(end.returncode and end.command == log.command for end in suspects)]
        return [*(log for log in cell.logs if log.around == "firing"), *last]
    # A command that breaks the cell ends the scenario, and so is the last.
    told = {"", *(end.command for end in suspects), *[log.command for log in ends if log.command][-1:]}
    return [log for log in ends if log.command in told]


def logs(kept: Sequence[LogTail]) -> Iterator[Block]:
    for log in kept:
        if log.around == "firing":
            yield Paragraph(("The log of ", code(log.name), " around the first firing:"))
        else:
            yield Paragraph(("The end of the log of ", code(log.name), ":"))
        yield Listing(log.text if log.text.strip() else "(empty)")


def passing_logs(rows: Sequence[Row]) -> list[Block]:
    blocks: list[Block] = []
    for row in rows:
        for cell in (side.shown for side in row.own_sides if side.passed and side.shown):
            if kept := [log for log in cell.logs if log.around == "firing"]:
                blocks += [Heading(4, (f"{cell.id} ({cell.side}, {row.occasion})",)), *logs(kept)]
    return fold("Logs of the cells that withstood the defect", blocks, only="viewer")


def attempts(proof: ProofEvidence, rows: list[Row]) -> list[Block]:
    if not proof.attempts:
        return []
    counting = {run.cell.id: Repeats(side.side, (run,)) for row in rows for side in row.sides for run in side.runs}
    body = [(cell.id, _set_aside(cell), _counted(counting.get(cell.id))) for cell in proof.attempts]
    why = Paragraph(("An attempt is set aside without a look at its checks, and has no part in the verdict.",))
    beside = table(["Cell", "Set aside", "The attempt that counts"], body, "sides")
    return fold(f"{counted(len(body), 'attempt')} set aside", [why, *beside], essential=True)


def _set_aside(cell: Cell) -> Line:
    assert cell.set_aside
    errors = [(breakage.message,) for breakage in cell.breakages if breakage.message not in cell.set_aside.message]
    return joined([(strong(cell.set_aside.cause), f": {cell.set_aside.message}"), *errors, failed_checks(cell.checks)])


def _counted(one: Repeats | None) -> Line:
    if one is None or one.shown is None:
        return ("none",)
    return joined([(status(*one.statuses[0]),), failed_checks(one.shown.checks)])
