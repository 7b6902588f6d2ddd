"""The folded record of what the cells saw: notes, conversations, calls, requests and the browser's complaints."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import TypeVar

from proofkit._evidence.cell import Cell
from proofkit._evidence.contrast import literal
from proofkit._evidence.events import Call, Exchange, Message, PageEvent, Tally
from proofkit._report.content.source import scenario_anchor
from proofkit._report.document import (
    Block,
    Line,
    Paragraph,
    Span,
    code,
    fold,
    joined,
    jump,
    prose,
    status,
    strong,
    table,
    tick,
    titled,
)
from proofkit._report.matrix import Row
from proofkit._report.phrases import PAGE_EVENTS, counted
from proofkit._report.timeline import TIMES, answer, moments, time_of
from proofkit._words import listed

T = TypeVar("T", bound=Hashable)

_STAND_IN_ANSWERS = {
    "withheld": "A withheld request got an error from the stand-in, which had no answer for it.",
    "inferred": "An inferred answer was worked out from the recording; the service never gave it.",
    "recorded": "A recorded answer is one that the service really gave.",
}
_REQUESTS = (*_STAND_IN_ANSWERS, "sent")


def steps(rows: Sequence[Row]) -> list[Block]:
    blocks: list[Block] = []
    for row in rows:
        sides = [joined(_steps(side.shown)) if side.shown else () for side in row.sides]
        blocks += titled((row.occasion,), table(["Base", "Head"], [sides] if any(sides) else [], "sides"))
    return fold("Step by step", _timed(blocks), only="viewer")


def _steps(cell: Cell) -> Iterator[Line]:
    for moment in moments(cell):
        if moment.line or moment.kind in ("defect", "server", "step", "check"):
            mark: Line = (tick(moment.tone == "good"), " ") if moment.kind == "check" else ()
            place: Line = (" ", jump(moment.line, scenario_anchor(moment.line))) if moment.line else ()
            text = Span(moment.text, "strong" if moment.kind == "defect" else "plain", marks=moment.marks)
            yield (f"{moment.time} ", *mark, text, *place)


def notes(rows: Sequence[Row]) -> list[Block]:
    body: list[list[Line]] = []
    for row in rows:
        cells = [side.shown for side in row.sides]
        names = dict.fromkeys(note.name for cell in cells if cell for note in cell.notes)
        body += [[(f"{name}, {row.occasion}",), *(_note(cell, name) for cell in cells)] for name in names]
    return fold("Notes", table(["Note", "Base", "Head"], body, "sides"))


def _note(cell: Cell | None, name: str) -> Line:
    lines: list[Line] = []
    for value in [note.value for note in cell.notes if note.name == name] if cell else []:
        if isinstance(value, dict) and value:
            lines += [(f"{key}: ", code(literal(member))) for key, member in value.items()]
        else:
            lines.append((code(literal(value)),))
    return joined(lines)


def conversations(rows: Sequence[Row]) -> list[Block]:
    blocks: list[Block] = []
    for row in rows:
        cells = [side.shown for side in row.sides]
        base, head = (cell.messages if cell else () for cell in cells)
        for agent in dict.fromkeys(message.agent for message in (*base, *head)):
            lines = _aligned(cells, [m for m in base if m.agent == agent], [m for m in head if m.agent == agent])
            blocks += titled(("Agent ", code(agent), f", {row.occasion}"), table(["Base", "Head"], lines, "sides"))
    return fold("Agent conversations", _timed(blocks))


def _aligned(cells: list[Cell | None], base: list[Message], head: list[Message]) -> Iterator[tuple[Line, Line]]:
    """Lines of the same kind stand level, so the eye finds where the two conversations part."""
    kinds = SequenceMatcher(None, [message.kind for message in base], [message.kind for message in head])
    for _, base_start, base_end, head_start, head_end in kinds.get_opcodes():
        for left, right in zip_longest(base[base_start:base_end], head[head_start:head_end]):
            yield _message(cells[0], left), _message(cells[1], right)


def _message(cell: Cell | None, message: Message | None) -> Line:
    if cell is None or message is None:
        return ()
    if message.kind == "unused":
        return (status("unused turn", "doubt"), " never prompted\n", code(message.text))
    text = code(message.text) if message.kind in ("tool-call", "tool-result") else message.text
    return (strong(message.kind.replace("-", " ")), f" at {time_of(cell, message.at)}\n", text)


def calls(rows: Sequence[Row]) -> list[Block]:
    cells = [run.cell for row in rows for side in row.own_sides for run in side.one_of_each_outcome]
    blocks = [block for cell in cells for tally in cell.faults for block in _calls(cell, tally)]
    return fold("Calls of each target", _timed(blocks))


def _calls(cell: Cell, tally: Tally) -> Iterator[Block]:
    listing = f", of which {len(tally.log)} are listed" if len(tally.log) < tally.calls else ""
    remarks = [prose(remark) for remark in (tally.hook_missing, tally.hint) if remark]
    summary = (strong(cell.id), f": {counted(tally.calls, 'call')} of ", code(tally.target), f"{listing}.")
    yield Paragraph(joined([summary, *remarks], " "))
    body = (_call_row(cell, streak) for streak in _streaks(tally.log))
    yield from table(["Call", "Fault", "Time", "Phase", "Process", "Caller"], body)


def _streaks(log: Sequence[Call]) -> Iterator[list[Call]]:
    """Every firing has a row of its own. Passing calls in a row from one place share one."""
    for _, alike in groupby(log, lambda call: (call.fired and call.number, call.phase, call.pid, _caller(call))):
        yield list(alike)


def _call_row(cell: Cell, streak: list[Call]) -> list[str | Span]:
    first, ends = streak[0], streak[:1] + streak[1:][-1:]
    numbers, times = "–".join(str(call.number) for call in ends), " to ".join(time_of(cell, call.at) for call in ends)
    fault = strong("fired") if first.fired else "passed"
    process = f"{first.program}, pid {first.pid}" if first.program else ""
    return [numbers, fault, times, first.phase, process, code(_caller(first))]


def _caller(call: Call) -> str:
    """Under a decorator of the app's own, the innermost frame alone is the same for every call."""
    return " ← ".join(map(str, call.frames[:3])) or call.caller


def requests(cells: Sequence[Cell]) -> list[Block]:
    seen = _sightings(
        (cell.id, [(_request_kind(e), e.to, f"{e.method} {e.path}", answer(e)) for e in cell.exchanges])
        for cell in cells
    )
    body = [
        (kind if kind in ("sent", "recorded") else strong(kind), to, code(request), result, where)
        for (kind, to, request, result), where in sorted(seen.items(), key=lambda each: _REQUESTS.index(each[0][0]))
    ]
    kinds = Counter(kind for kind, *_ in seen)
    answers = [f"{kinds[kind]} {kind}" for kind in _REQUESTS[:-1] if kinds[kind]]
    meanings = [_STAND_IN_ANSWERS[kind] for kind in _REQUESTS[:-1] if kinds[kind]]
    caption = [Paragraph((" ".join(meanings),), "caption")] if meanings else []
    title = f"Requests (a stand-in’s answers: {listed(answers)})" if answers else "Requests"
    return fold(title, [*caption, *table(["Kind", "To", "Request", "Answer", "In"], body)])


def _request_kind(exchange: Exchange) -> str:
    served = "inferred" if exchange.inferred else "recorded"
    return {"request": "sent", "served": served}.get(exchange.kind, exchange.kind)


def page_events(sources: Iterable[tuple[str, Sequence[PageEvent]]]) -> list[Block]:
    seen = _sightings((name, [(event.kind, event.text) for event in events]) for name, events in sources)
    kinds = Counter(PAGE_EVENTS[kind] for kind, _ in seen)
    body = [(PAGE_EVENTS[kind], code(text), where) for (kind, text), where in seen.items()]
    title = listed([counted(number, kind) for kind, number in kinds.items()])
    return fold(f"In the browser: {title}", table(["Kind", "What", "In"], body))


def _sightings(sources: Iterable[tuple[str, Iterable[T]]]) -> dict[T, str]:
    """Each distinct thing, with where it was seen and how often."""
    places: dict[T, Counter[str]] = defaultdict(Counter)
    names = set()
    for name, things in sources:
        names.add(name)
        for thing in things:
            places[thing][name] += 1
    return {thing: _where(seen, len(names)) for thing, seen in places.items()}


def _where(seen: Counter[str], of: int) -> str:
    if len(seen) == of > 2:
        return f"all {of}" + (f", {seen.total()} times in all" if seen.total() > of else "")
    return listed([name if times == 1 else f"{name} ×{times}" for name, times in seen.items()])


def _timed(blocks: list[Block]) -> list[Block]:
    return blocks and [Paragraph((TIMES,), "caption"), *blocks]
