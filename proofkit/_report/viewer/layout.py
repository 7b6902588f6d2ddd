"""What the templates need to know of a block, beyond what it says."""

from collections.abc import Sequence

from attrs import evolve, frozen

from proofkit._report.document import Block, Heading, Line, Span
from proofkit._report.pairs import MediaPair, Pane
from proofkit._report.phrases import Tone, clipped
from proofkit._report.timeline import Kind, Moment

_LANES: dict[Kind, str] = {
    "defect": "Defects",
    "agent": "Agents",
    "request": "Requests",
    "console": "Console errors",
    "server": "Servers",
    "check": "Checks",
}
_MOST_OF_A_KIND = 200
_CHARACTERS = 300


@frozen
class Section:
    heading: Heading
    blocks: list[Block]


def sections(blocks: Sequence[Block]) -> list[Section]:
    found: list[Section] = []
    for block in blocks:
        if isinstance(block, Heading) and block.level <= 2:
            found.append(Section(block, []))
        else:
            found[-1].blocks.append(block)
    return found


def kind(block: Block) -> str:
    return type(block).__name__.lower()


def words(line: Line) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in line)


def tone(line: Line) -> Tone:
    """That of its statuses, and "doubt" if they disagree."""
    tones = {part.tone for part in line if isinstance(part, Span) and part.style == "status"}
    return "doubt" if len(tones) > 1 else next(iter(tones), "neutral")


def lines(line: Line) -> list[Line]:
    split: list[Line] = [()]
    for part in line:
        first, *rest = part.split("\n") if isinstance(part, str) else [part]
        split[-1] += (first,)
        split += [(each,) for each in rest]
    return split


def events(pane: Pane) -> list[Moment]:
    """A flood of one kind is cut short, and does not crowd out the others."""
    kept = []
    for lane, title in _LANES.items():
        alike = [moment for moment in pane.moments if moment.kind == lane]
        kept += [evolve(moment, text=clipped(moment.text, _CHARACTERS)) for moment in alike[:_MOST_OF_A_KIND]]
        if rest := alike[_MOST_OF_A_KIND:]:
            kept.append(Moment(rest[0].seconds, lane, f"{title}: {len(rest)} more from here on are in cell.json"))
    return sorted(kept, key=lambda moment: moment.seconds)


def lanes(pair: MediaPair) -> list[tuple[str, list[list[Moment]]]]:
    """Each kind of event that happened while recording, with those of each side."""
    sides = [[moment for moment in events(pane) if 0 <= moment.seconds <= pair.seconds] for pane in pair.panes]
    found = [(title, [[m for m in side if m.kind == lane] for side in sides]) for lane, title in _LANES.items()]
    return [(title, tracks) for title, tracks in found if any(tracks)]


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole if whole else 0:.3f}%"
