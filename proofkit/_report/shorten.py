"""Shorter and shorter versions of a report, for a place with a limit on its length."""

from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from proofkit._report.document import (
    Block,
    Bullets,
    CodeListing,
    Fold,
    Heading,
    Line,
    Listing,
    Paragraph,
    Span,
    Table,
)
from proofkit._report.pairs import MediaPair
from proofkit._report.phrases import clipped, more

_NOTICE = Paragraph(("Shortened to fit. The evidence folder’s report.html has everything.",), "caption")


@frozen
class _Limits:
    characters: int  # of one text
    folded: int  # rows, items or blocks in a fold; with 0, only the essential folds stay
    open: int  # rows or items outside the folds
    code: int  # lines of one file
    pictures: bool = True


_TIGHTER = (
    _Limits(2000, 200, 1000, 1000),
    _Limits(600, 60, 400, 1000),
    _Limits(300, 24, 200, 600),
    _Limits(200, 8, 120, 400),
    _Limits(200, 0, 120, 300),
    _Limits(200, 0, 40, 150),
    _Limits(120, 0, 10, 60),
    _Limits(120, 0, 5, 20, pictures=False),
)
_ESSENTIAL_ROWS = 20


def versions(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """The whole report first, and last its first heading alone."""
    yield list(blocks)
    for limits in _TIGHTER:
        kept = list(_within(blocks, limits, limits.open))
        yield [*kept, _NOTICE]
    while len(kept) > 1:
        kept = kept[: len(kept) * 3 // 4]
        yield [*kept, _NOTICE]
    yield kept


def may_fit(blocks: Sequence[Block], limit: int) -> bool:
    """False if there are so many rows that writing them out to measure them would be a waste."""

    def entries(block: Block) -> int:
        if isinstance(block, Fold):
            return sum(map(entries, block.blocks))
        return len(block.rows) * len(block.header) if isinstance(block, Table) else 1

    return 3 * sum(map(entries, blocks)) <= limit


def _within(blocks: Sequence[Block], limits: _Limits, rows: int) -> Iterator[Block]:
    for block in blocks:
        match block:
            case Heading() | Paragraph():
                yield evolve(block, line=_line(block.line, limits))
            case Bullets(items):
                yield Bullets((*(_line(item, limits) for item in items[:rows]), *_rest(items, rows)))
            case Table():
                kept = [tuple(_line(entry, limits) for entry in row) for row in block.rows[:rows]]
                blank = ((),) * (len(block.header) - 1)
                yield evolve(block, rows=(*kept, *((rest, *blank) for rest in _rest(block.rows, rows))))
            case Listing(text):
                half = 2 * limits.characters
                yield Listing(text if len(text) <= 2 * half else f"{text[:half]}\n…\n{text[-half:]}")
            case CodeListing(_, lines):
                shown = [evolve(line, text=clipped(line.text, limits.characters)) for line in lines[: limits.code]]
                yield evolve(block, lines=tuple(shown))
                if len(lines) > limits.code:
                    yield Paragraph((f"… {more(len(lines) - limits.code, 'line')}",))
            case Fold() if limits.folded or block.essential:
                most = max(limits.folded, _ESSENTIAL_ROWS * block.essential)
                rest = map(Paragraph, _rest(block.blocks, most))
                yield evolve(block, blocks=(*_within(block.blocks[:most], limits, most), *rest))
            case MediaPair() if limits.pictures:
                yield block


def _rest(things: Sequence[object], kept: int) -> list[Line]:
    return [(f"… {more(len(things) - kept)}",)] if len(things) > kept else []


def _line(line: Line, limits: _Limits) -> Line:
    parts = limits.characters // 3
    kept = (
        evolve(part, text=clipped(part.text, limits.characters))
        if isinstance(part, Span)
        else clipped(part, limits.characters)
        for part in line[:parts]
    )
    return (*kept, " …") if len(line) > parts else tuple(kept)
