"""What happened in a cell, on the clock of one of its recordings."""

from collections.abc import Iterator
from itertools import count
from typing import Literal, TypeAlias

from attrs import evolve, frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Exchange, Recording
from proofkit._report.phrases import PAGE_EVENTS, Tone, literal

Kind: TypeAlias = Literal["defect", "agent", "request", "console", "check", "server"]


@frozen
class Moment:
    seconds: float  # from the recording's start, so negative before it
    kind: Kind
    text: str
    tone: Tone = "neutral"
    number: int = 0

    @property
    def time(self) -> str:
        return f"{self.seconds:.2f} s"


def moments(cell: Cell, recording: Recording) -> tuple[Moment, ...]:
    found = (evolve(moment, seconds=round(moment.seconds - recording.at, 3)) for moment in _events(cell))
    return tuple(sorted(found, key=lambda moment: moment.seconds))


def ticks(seconds: float) -> list[float]:
    """A few round times, for an axis of that length."""
    steps = (step * 10.0**power for power in count(-1) for step in (1, 2, 5))
    step = next(step for step in steps if seconds / step < 7)
    return [round(number * step, 1) for number in range(int(seconds / step) + 1)]


def answer(exchange: Exchange) -> str:
    return " ".join(str(part) for part in (exchange.status, exchange.error) if part)


def _events(cell: Cell) -> Iterator[Moment]:
    """On the cell's clock."""
    for tally in cell.faults:
        for number, call in enumerate((call for call in tally.log if call.fired), 1):
            yield Moment(call.at, "defect", f"Defect {number} in {tally.target}", number=number)
    for message in cell.messages:
        if message.kind != "unused":
            yield Moment(message.at, "agent", f"{message.agent}, {message.kind.replace('-', ' ')}: {message.text}")
    for sent in cell.exchanges:
        text = f"{sent.method} {sent.path} to {sent.to}: {answer(sent)}"
        yield Moment(sent.at, "request", text, "bad" if sent.error else "neutral")
    for event in cell.page_events:
        kind: Kind = "console" if event.kind == "console-error" else "request"
        yield Moment(event.at, kind, f"{PAGE_EVENTS[event.kind].capitalize()}: {event.text}", "bad")
    for check in cell.checks:
        wanted = "" if check.ok else f", expected {literal(check.equals)}"
        yield Moment(check.at, "check", f"{check.name}: {literal(check.actual)}{wanted}", "good" if check.ok else "bad")
    for change in cell.servers:
        code = f" with {change.returncode}" if change.kind == "exited" and change.returncode is not None else ""
        yield Moment(change.at, "server", f"{change.server} {change.kind}{code}")
