"""What happened in a cell, in order. An event has one time wherever it is shown: the one that `time_of` gives."""

from collections.abc import Iterator
from itertools import count
from typing import Literal, TypeAlias

from attrs import frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.contrast import contrasted
from proofkit._evidence.events import Exchange, Recording
from proofkit._report.phrases import PAGE_EVENTS, Tone, clipped, more, server_change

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
    time: str
    kind: Kind
    text: str
    tone: Tone = "neutral"
    line: str = ""  # of the scenario


def time_of(cell: Cell, at: float) -> str:
    return f"{at - _origin(cell):z.2f}\N{NO-BREAK SPACE}s".replace("-", "\N{MINUS SIGN}")


def moments(cell: Cell, recording: Recording | None = None) -> tuple[Moment, ...]:
    """A flood of one kind is cut short, and does not crowd out the others."""
    start, events, kept = recording.at if recording else _origin(cell), sorted(_events(cell), key=lambda e: e[0]), []
    for kind, title in KINDS.items():
        alike = [event for event in events if event[1] == kind]
        if rest := alike[_MOST_OF_A_KIND:]:
            alike[_MOST_OF_A_KIND:] = [(rest[0][0], kind, f"{title}: {more(len(rest))} in cell.json", "neutral", "")]
        for at, _, text, tone, line in alike:
            kept.append(Moment(round(at - start, 3), time_of(cell, at), kind, clipped(text, _CHARACTERS), tone, line))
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


def _events(cell: Cell) -> Iterator[tuple[float, Kind, str, Tone, str]]:
    for tally in cell.faults:
        for number, call in enumerate((call for call in tally.log if call.fired), 1):
            caller = next((f", called by {frame}" for frame in (*call.frames, call.caller) if frame), "")
            yield call.at, "defect", f"Defect {number} in {tally.target}{caller}", "neutral", ""
    for said in cell.messages:
        if said.kind != "unused":
            yield said.at, "agent", f"{said.agent}, {said.kind.replace('-', ' ')}: {said.text}", "neutral", ""
    for sent in cell.exchanges:
        text = f"{sent.method} {sent.path} to {sent.to}: {answer(sent)}"
        yield sent.at, "request", text, "bad" if sent.error else "neutral", sent.line
    for event in cell.page_events:
        kind: Kind = "console" if event.kind == "console-error" else "request"
        yield event.at, kind, f"{PAGE_EVENTS[event.kind].capitalize()}: {event.text}", "bad", ""
    for check in cell.checks:
        wanted = "" if check.ok else f", expected {contrasted(check.equals, check.actual)}"
        text = f"{check.name}: {contrasted(check.actual, check.equals)}{wanted}"
        yield check.at, "check", text, "good" if check.ok else "bad", check.line
    for change in cell.servers:
        text = f"{change.server} {server_change(change)}"
        yield change.at, "server", text, "bad" if change.kind == "exited" else "neutral", change.line
    for window in cell.windows:
        yield window.at, "step", f"Window: the app is left to run for {window.seconds:g} s", "neutral", window.line
    yield from ((each.at, "step", f"Recording: {each.name}", "neutral", each.line) for each in cell.recordings)
    yield from ((each.at, "step", f"Still: {each.name}", "neutral", each.line) for each in cell.stills)
    yield from ((each.at, "step", f"Note: {each.name}", "neutral", each.line) for each in cell.notes)
