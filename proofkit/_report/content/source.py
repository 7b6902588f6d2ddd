"""The code that a reviewer must read: the scenario, the change, and where the defect fired on each side."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from proofkit._evidence.cell import Cell
from proofkit._evidence.code import Code, FileDiff, Hunk, ScenarioFile
from proofkit._evidence.events import WAIT, Call, Frame
from proofkit._evidence.plan import SIDES, Plan, Side
from proofkit._report.document import (
    Block,
    CodeLine,
    CodeListing,
    Fold,
    Heading,
    Line,
    Only,
    Paragraph,
    Span,
    code,
    fold,
    joined,
    jump,
    status,
    strong,
    table,
    tick,
)
from proofkit._report.matrix import Repeats, Row
from proofkit._report.phrases import Tone, counted, more

_OPEN_LINES = 150  # longer code starts folded in the viewer too
_MOST_SITES = 4
_ON_HEAD: dict[str, tuple[str, Tone]] = {
    "same": ("head contains this very file", "good"),
    "different": ("head has another version of this file", "doubt"),
    "absent": ("head does not contain this file", "doubt"),
    "unknown": ("not compared with head", "neutral"),
}


def scenario_anchor(line: str) -> str:
    return f"scenario-{line}"


def firings(rows: Sequence[Row]) -> Iterator[Block]:
    """Rows in which it fired at the same places are told once."""
    alike: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in rows:
        if any(places := [tuple(_sites(side.shown)) for side in row.sides]):
            alike[(*places, row.sides[1].disregarded)].append(row)
    body = [
        [joined((strong(row.occasion),) for row in group), *map(_fired_at, group[0].sides)] for group in alike.values()
    ]
    if body:
        yield Heading(3, ("Where the defect fired",))
        yield from table(["Injected", "Base", "Head"], body, "sides")


def _sites(cell: Cell | None) -> dict[tuple[str, tuple[Frame, ...]], Call]:
    """The first firing from each place, by its target and its frames."""
    sites: dict[tuple[str, tuple[Frame, ...]], Call] = {}
    for tally in cell.faults if cell else ():
        for call in tally.log:
            if call.fired:
                sites.setdefault((tally.target, call.frames or (Frame(call.caller),) * bool(call.caller)), call)
    return sites


def _fired_at(side: Repeats) -> Line:
    sites, lines = _sites(side.shown), list[Line]()
    for (target, frames), call in list(sites.items())[:_MOST_SITES]:
        lines.append(("In ", code(target)))
        for frame in frames:
            anchor = diff_anchor(side.side, frame.file, frame.line)
            lines.append(("from ", jump(str(frame), anchor) if frame.file else code(str(frame))))
        lines.append(_circumstances(call))
    if len(sites) > _MOST_SITES:
        lines.append((more(len(sites) - _MOST_SITES, "place"),))
    if side.disregarded and sites:
        lines.append(("This is another call than base’s, so it does not count.",))
    return joined(lines) or ("It did not fire." if side.runs else "Not run.",)


def _circumstances(call: Call) -> Line:
    during: Line = ("during the scenario’s ", code(call.during)) if call.during else ()
    if call.phase == "start-up" or call.during == WAIT:
        during = ("during start-up" if call.phase == "start-up" else "while the scenario waited",)
    return joined([("in ", code(call.program)) if call.program else (), during], ", ")


def code_section(plan: Plan, rows: Sequence[Row], notes: Mapping[str, Line] | None = None) -> Iterator[Block]:
    """`notes`, by anchor, take the place of those on where the defect fired."""
    yield Heading(3, ("The scenario and the change",))
    if plan.code is None:
        yield Paragraph(("This evidence holds neither. Read ", code(plan.scenario), " and the diff in the repository."))
        return
    results = _check_results(rows)
    scenario = [block for file in plan.code.scenario for block in _scenario_file(file, results)]
    yield from _fold("The scenario: the script that ran on both sides", scenario, essential=True)
    yield from _change(plan.code, notes or _firing_lines(rows))


def _fold(title: str, blocks: list[Block], *, essential: bool = False, only: Only = "") -> list[Block]:
    length = sum(len(block.lines) for block in blocks if isinstance(block, CodeListing))
    return [Fold(title, tuple(blocks), essential, open=length <= _OPEN_LINES, only=only)] if blocks else []


def _scenario_file(file: ScenarioFile, results: Mapping[str, list[Line]]) -> Iterator[Block]:
    about: list[Line] = [(code(file.path),), (status(*_ON_HEAD[file.on_head]),), ("SHA-256 ", code(file.sha256))]
    if file.omitted:
        about.append((f"not shown{' in full' * bool(file.text)}: {file.omitted}",))
    yield Paragraph(joined(about, " · "), "file")
    if file.text:
        places = ((number, text, f"{file.path}:{number}") for number, text in enumerate(file.text.split("\n"), 1))
        lines = (CodeLine((n,), text, (scenario_anchor(at),), tuple(results.get(at, ()))) for n, text, at in places)
        yield CodeListing("python", tuple(lines))


def _check_results(rows: Sequence[Row]) -> dict[str, list[Line]]:
    """By scenario line, how often the checks made there held on each side."""
    held: dict[str, Counter[tuple[Side, bool]]] = defaultdict(Counter)
    for side in (side for row in rows for side in row.own_sides if not side.disregarded):
        for check in (check for run in side.runs for check in run.cell.checks):
            held[check.line][side.side, check.ok] += 1

    def told(side: Side, ok: int, failed: int) -> Line:
        words = f"failed {failed} of {counted(ok + failed, 'time')}" if failed else f"held {counted(ok, 'time')}"
        return (tick(not failed), f" {side}: {words}") if ok + failed else ()

    return {
        line: [joined((told(side, tally[side, True], tally[side, False]) for side in SIDES), "  ")]
        for line, tally in held.items()
    }


def _firing_lines(rows: Sequence[Row]) -> dict[str, Line]:
    """By anchor, what to say of each line from which a target was called when it fired."""
    said: dict[str, Line] = {}
    for side in sorted((side for row in rows for side in row.own_sides), key=lambda side: side.disregarded):
        for target, frames in (site for run in side.one_of_each_outcome for site in _sites(run.cell)):
            if frames and frames[0].file:
                aside = ", in a cell that does not count" * side.disregarded
                line = (strong(f"On {side.side}"), " the defect fired here, in the call of ", code(target), aside)
                said.setdefault(diff_anchor(side.side, frames[0].file, frames[0].line), line)
    return said


def _change(found: Code, fired: Mapping[str, Line]) -> Iterator[Block]:
    listings = {file: [_hunk(file, hunk, fired) for hunk in file.hunks] for file in found.files}
    whole = [block for file in found.files for block in _titled(file, listings[file])]
    whole += [Paragraph((found.omitted,))] if found.omitted else []
    changed = counted(sum(file.changed for file in found.files), "file")
    title = "The change" if found.omitted else f"The change: {changed}"
    yield from _fold(title, whole or [Paragraph(("Base and head have the same files.",))], only="viewer")
    # A pull request shows its own diff, so the comment has only what that lacks.
    marked = {file: [each for each in listings[file] if any(line.notes for line in each.lines)] for file in found.files}
    parts = [block for file, hunks in marked.items() if hunks for block in _titled(file, hunks)]
    yield from fold("The code where the defect fired", parts, only="comment")


def _titled(file: FileDiff, hunks: Sequence[CodeListing]) -> list[Block]:
    path: tuple[str | Span, ...] = (code(file.head or file.base),)
    if file.base and file.head and file.base != file.head:
        path = (code(file.base), " → ", code(file.head))
    state = "unchanged" if not file.changed else "new" if not file.base else "" if file.head else "deleted"
    omitted = file.omitted and f"not shown{' in full' * bool(file.hunks)}: {file.omitted}"
    return [Paragraph(joined([path, *((words,) for words in (state, omitted) if words)], " · "), "file"), *hunks]


def _hunk(file: FileDiff, hunk: Hunk, fired: Mapping[str, Line]) -> CodeListing:
    lines, base, head = [], hunk.base, hunk.head
    for line in hunk.lines:
        sign = line[:1]
        numbers = (None if sign == "+" else base, None if sign == "-" else head)
        places = zip(SIDES, (file.base, file.head), numbers, strict=True)
        anchors = tuple(diff_anchor(side, path, number) for side, path, number in places if number)
        lines.append(CodeLine(numbers, line[1:], anchors, tuple(fired[at] for at in anchors if at in fired), sign))
        base, head = base + (sign != "+"), head + (sign != "-")
    return CodeListing("diff", tuple(lines))


def diff_anchor(side: Side, path: str, number: int) -> str:
    return f"{side}-{path}:{number}"
