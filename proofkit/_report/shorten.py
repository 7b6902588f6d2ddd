"""Shorter and shorter versions of a report, for a place with a limit on its length."""

from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from proofkit._report.document import Block, Bullets, Fold, Heading, Line, Listing, Paragraph, Span, Table
from proofkit._report.pairs import MediaPair
from proofkit._report.phrases import clipped

_NOTICE = Paragraph(("Shortened to fit. The evidence folder’s report.html has everything.",), "caption")


@frozen
class _Room:
    characters: int  # of one text
    folded: int  # rows, items or blocks in a fold; with 0, only the essential folds stay
    open: int  # rows or items outside the folds
    pictures: bool = True


_ROOMS = (
    _Room(2000, 200, 1000),
    _Room(600, 60, 400),
    _Room(300, 24, 200),
    _Room(200, 8, 120),
    _Room(200, 0, 120),
    _Room(200, 0, 40),
    _Room(120, 0, 10),
    _Room(120, 0, 5, pictures=False),
)
_ESSENTIAL_ROWS = 20


def versions(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """The whole report first, and last its first heading alone."""
    yield list(blocks)
    for room in _ROOMS:
        shed = list(_shed(blocks, room, room.open))
        yield [*shed, _NOTICE]
    while len(shed) > 1:
        shed = shed[: len(shed) * 3 // 4]
        yield [*shed, _NOTICE]
    yield shed


def _shed(blocks: Sequence[Block], room: _Room, rows: int) -> Iterator[Block]:
    for block in blocks:
        match block:
            case Heading() | Paragraph():
                yield evolve(block, line=_line(block.line, room))
            case Bullets(items):
                yield Bullets((*(_line(item, room) for item in items[:rows]), *_rest(items, rows)))
            case Table():
                kept = [tuple(_line(entry, room) for entry in row) for row in block.rows[:rows]]
                blank = ((),) * (len(block.header) - 1)
                yield evolve(block, rows=(*kept, *((rest, *blank) for rest in _rest(block.rows, rows))))
            case Listing(text):
                half = 2 * room.characters
                yield Listing(text if len(text) <= 2 * half else f"{text[:half]}\n…\n{text[-half:]}")
            case Fold() if room.folded or block.essential:
                most = max(room.folded, _ESSENTIAL_ROWS * block.essential)
                rest = map(Paragraph, _rest(block.blocks, most))
                yield evolve(block, blocks=(*_shed(block.blocks[:most], room, most), *rest))
            case MediaPair() if room.pictures:
                yield block


def _rest(things: Sequence[object], kept: int) -> list[Line]:
    return [(f"… and {len(things) - kept} more",)] if len(things) > kept else []


def _line(line: Line, room: _Room) -> Line:
    parts = room.characters // 3
    kept = (
        evolve(part, text=clipped(part.text, room.characters))
        if isinstance(part, Span)
        else clipped(part, room.characters)
        for part in line[:parts]
    )
    return (*kept, " …") if len(line) > parts else tuple(kept)
