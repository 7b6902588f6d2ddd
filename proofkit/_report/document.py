"""A report before it has a format. Content is built from these once; Markdown and HTML each escape it in one place."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from attrs import evolve, frozen

from proofkit._evidence.contrast import Marks
from proofkit._report.pairs import MP4_LIMIT, MediaPair
from proofkit._report.phrases import Tone
from proofkit._words import listed


@frozen
class Span:
    """A run of text with a style. "status" is a verdict or an outcome, and the last three are files of the evidence."""

    text: str
    style: Literal["plain", "code", "strong", "status", "tick", "link", "picture", "video"]
    tone: Tone = "neutral"
    path: str = ""
    anchor: str = ""  # a line of code, a section or a `place`, which the viewer links to if the report has it
    url: str = ""  # on the code host; the viewer prefers the anchor
    place: str = ""  # the anchor that leads to this span, in a table
    marks: Marks = ()  # the parts in which a value differs from another


Line: TypeAlias = tuple[str | Span, ...]  # a line break in its text is kept
Only: TypeAlias = Literal["", "viewer", "comment", "request"]  # "request": the viewer, and a comment that asks for it


@frozen
class Heading:
    level: int
    line: Line


@frozen
class Paragraph:
    line: Line
    role: Literal["plain", "claim", "caption", "file"] = "plain"


@frozen
class Bullets:
    items: tuple[Line, ...]


@frozen
class Table:
    header: tuple[Line, ...]
    rows: tuple[tuple[Line, ...], ...]
    role: Literal["plain", "map", "matrix", "sides"] = "plain"  # in the last two, base and head are the last columns


@frozen
class Listing:
    text: str


@frozen
class CodeLine:
    numbers: tuple[int | None, ...]  # in a diff, on base and on head
    text: str
    anchors: tuple[str, ...] = ()
    notes: tuple[Line, ...] = ()  # shown under it
    sign: str = ""  # in a diff: "-", "+" or a space


@frozen
class CodeListing:
    language: Literal["python", "diff"]
    lines: tuple[CodeLine, ...]


@frozen
class Fold:
    title: str  # proofkit's own words, since Markdown has no way to keep a mention in a summary from being one
    blocks: tuple["Block", ...]
    essential: bool = False  # it stays in a comment that has no space for the other folds
    open: bool = False  # in the viewer
    only: Only = ""


Block: TypeAlias = Heading | Paragraph | Bullets | Table | Listing | CodeListing | Fold | MediaPair


def code(text: str) -> Span:
    return Span(text, "code")


def strong(text: str) -> Span:
    return Span(text, "strong")


def status(text: str, tone: Tone) -> Span:
    return Span(text, "status", tone)


def tick(ok: bool) -> Span:
    return Span("✓", "tick", "good") if ok else Span("✗", "tick", "bad")


def link(text: str, path: str) -> Span:
    return Span(text, "link", path=path)


def jump(text: str, anchor: str, *, code: bool = True) -> Span:
    return Span(text, "code" if code else "plain", anchor=anchor)


def words(line: Line) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in line)


def lines_of(line: Line) -> list[Line]:
    split: list[list[str | Span]] = [[]]
    for part in line:
        first, *rest = part.split("\n") if isinstance(part, str) else [part]
        split[-1].append(first)
        split += [[each] for each in rest]
    return list(map(tuple, split))


def prose(text: str) -> Line:
    """A docstring or one of proofkit's messages, where `backticks` mean code."""
    parts = re.split(r"(?<![`\w])`([^`\n]+)`(?![`\w])", text)
    return tuple(code(part) if index % 2 else part for index, part in enumerate(parts) if part)


def joined(lines: Iterable[Line], separator: str = "\n") -> Line:
    return tuple(part for line in lines if line for part in (separator, *line))[1:]


def table(
    header: Iterable[str], rows: Iterable[Iterable[Line | Span | str]], role: Literal["plain", "sides"] = "plain"
) -> list[Block]:
    """The table, or nothing if it has no rows."""
    body = tuple(tuple(entry if isinstance(entry, tuple) else (entry,) for entry in row) for row in rows)
    return [Table(tuple((title,) for title in header), body, role)] if body else []


def fold(title: str, blocks: Iterable[Block], *, essential: bool = False, only: Only = "") -> list[Block]:
    """The fold, or nothing if it would be empty."""
    inside = tuple(blocks)
    return [Fold(title, inside, essential, only=only)] if inside else []


def titled(title: Line, blocks: list[Block]) -> list[Block]:
    return [Heading(4, title), *blocks] if blocks else []


def without(blocks: Iterable[Block], *only: Only) -> list[Block]:
    """Less the folds that are meant only for those. A fold with no title gives way to its contents."""
    kept: list[Block] = []
    for block in blocks:
        if not isinstance(block, Fold):
            kept.append(block)
        elif block.only not in only:
            inside = without(block.blocks, *only)
            kept += [evolve(block, blocks=tuple(inside))] if block.title else inside
    return kept


def pairs_in(blocks: Iterable[Block]) -> Iterator[MediaPair]:
    for block in blocks:
        if isinstance(block, Fold):
            yield from pairs_in(block.blocks)
        elif isinstance(block, MediaPair):
            yield block


def remarks(pair: MediaPair, folder: Path) -> Iterator[Line]:
    """What a reviewer should know about a pair of pictures."""
    if pair.kind == "still" and pair.identical:
        yield ("byte-identical on both sides",)
    if repeats := [f"{pane.label}’s repeat {pane.repeat}" for pane in pair.panes if pane.repeat]:
        yield (listed(repeats),)
    if masks := dict.fromkeys(mask for pane in pair.panes for mask in pane.masked):
        yield ("masked: ", *joined(((code(mask),) for mask in masks), ", "))
    if not pair.compared(folder):
        if pair.complete:
            yield ("no side-by-side file could be made",)
    elif pair.kind == "recording" and (size := (folder / pair.comparison).stat().st_size) >= MP4_LIMIT:
        why = f"{pair.seconds:.0f} s with this much movement would be illegible in less"
        yield (f"the MP4 has {size / 1e6:.1f} MB, over GitHub’s {MP4_LIMIT / 1e6:g} MB: {why}",)
