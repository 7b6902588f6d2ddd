"""What happened in a cell, in order. Beside a recording, times count from its start; elsewhere `time_of` gives them."""

from collections.abc import Iterator
from itertools import count
from typing import Literal, TypeAlias

from attrs import evolve, frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.contrast import Marks, contrast
from proofkit._evidence.events import Check, Exchange, Recording
from proofkit._report.phrases import PAGE_EVENTS, Tone, clipped, command_end, more, server_change

Kind: TypeAlias = Literal["defect", "agent", "request", "console", "server", "step", "check"]

KINDS: dict[Kind, str] = {
    "defect": "Defects",
    "agent": "Agents",
    "request": "Requests",
    "console": "Console errors",
    "server": "Servers",
    "step": "Steps",
    "check": "Checks",
}
TIMES = "Times count from the start of a cell’s first recording, or from the start of a cell that has none."
_MOST_OF_A_KIND = 200
_CHARACTERS = 600


@frozen
class Moment:
    seconds: float  # into the recording that it is shown with, so negative before it
    kind: Kind
    text: str
    tone: Tone = "neutral"
    line: str = ""  # of the scenario
    marks: Marks = ()

    @property
    def time(self) -> str:
        return _time(self.seconds)


def time_of(cell: Cell, at: float) -> str:
    return _time(round(at - _origin(cell), 3))


def moments(cell: Cell, recording: Recording | None = None) -> tuple[Moment, ...]:
    """A flood of one kind is cut short, and does not crowd out the others."""
    start, kept = recording.at if recording else _origin(cell), []
    events = sorted(_events(cell), key=lambda event: event.seconds)
    for kind, title in KINDS.items():
        alike = [event for event in events if event.kind == kind]
        if rest := alike[_MOST_OF_A_KIND:]:
            alike[_MOST_OF_A_KIND:] = [Moment(rest[0].seconds, kind, f"{title}: {more(len(rest))} in cell.json")]
        kept += [evolve(e, seconds=round(e.seconds - start, 3), text=clipped(e.text, _CHARACTERS)) for e in alike]
    return tuple(sorted(kept, key=lambda moment: moment.seconds))


def ticks(seconds: float) -> list[float]:
    """A few round times, for an axis of that length."""
    steps = (step * 10.0**power for power in count(-1) for step in (1, 2, 5))
    step = next(step for step in steps if seconds / step < 7)
    return [round(number * step, 1) for number in range(int(seconds / step) + 1)]


def answer(exchange: Exchange) -> str:
    return " ".join(str(part) for part in (exchange.status, exchange.error) if part)


def _origin(cell: Cell) -> float:
    return min((recording.at for recording in cell.recordings), default=0)


def _time(seconds: float) -> str:
    return f"{seconds:z.2f}\N{NO-BREAK SPACE}s".replace("-", "\N{MINUS SIGN}")


def _events(cell: Cell) -> Iterator[Moment]:
    """In the cell's own seconds."""
    for tally in cell.faults:
        for number, call in enumerate((call for call in tally.log if call.fired), 1):
            caller = next((f", called by {frame}" for frame in (*call.frames, call.caller) if frame), "")
            yield Moment(call.at, "defect", f"Defect {number} in {tally.target}{caller}")
    for said in cell.messages:
        if said.kind != "unused":
            yield Moment(said.at, "agent", f"{said.agent}, {said.kind.replace('-', ' ')}: {said.text}")
    for sent in cell.exchanges:
        text = f"{sent.method} {sent.path} to {sent.to}: {answer(sent)}"
        yield Moment(sent.at, "request", text, "bad" if sent.error else "neutral", sent.line)
    for event in cell.page_events:
        kind: Kind = "console" if event.kind == "console-error" else "request"
        yield Moment(event.at, kind, f"{PAGE_EVENTS[event.kind].capitalize()}: {event.text}", "bad")
    yield from map(_checked, cell.checks)
    for change in cell.servers:
        text = f"{change.server} {server_change(change)}"
        yield Moment(change.at, "server", text, "bad" if change.kind == "exited" else "neutral", change.line)
    for end in cell.commands:
        text = f"{end.command} {command_end(end)}"
        yield Moment(end.at, "step", text, "bad" if end.returncode else "neutral", end.line)
    for window in cell.windows:
        yield Moment(window.at, "step", f"Window: the app is left to run for {window.seconds:g} s", line=window.line)
    yield from (Moment(each.at, "step", f"Recording: {each.name}", line=each.line) for each in cell.recordings)
    yield from (Moment(each.at, "step", f"Still: {each.name}", line=each.line) for each in cell.stills)
    yield from (Moment(each.at, "step", f"Note: {each.name}", line=each.line) for each in cell.notes)


def _checked(check: Check) -> Moment:
    text, marks = contrast(check.actual, check.equals).after(f"{check.name}: ")
    if not check.ok:
        wanted = contrast(check.equals, check.actual).after(f"{text}, expected ")
        text, marks = wanted.text, (*marks, *wanted.marks)
    return Moment(check.at, "check", text, "good" if check.ok else "bad", check.line, marks)
