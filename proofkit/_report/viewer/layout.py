"""What the templates need to know of a block, beyond what it says."""

import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from urllib.parse import quote

from attrs import frozen

from proofkit._evidence.contrast import Marks, shared_start
from proofkit._report.document import Block, CodeListing, Fold, Heading, Line, Span, Table, without, words
from proofkit._report.pairs import MediaPair
from proofkit._report.phrases import Tone, clipped
from proofkit._report.timeline import KINDS, Moment

_LABEL = 30  # characters in the bar
_FINGER = 0.12  # of a phone's timeline
_MARK_ROWS = 5
_TOKEN = re.compile(
    r"(?P<comment>#[^\n]*)"
    r"|(?P<string>(?:\b[rbfRBF]{1,2})?(?:(?P<q>'''|\"\"\")(?s:\\.|.)*?(?P=q)|(?P<p>['\"])(?:\\.|[^\\\n])*?(?P=p)))"
    rf"|(?P<keyword>\b(?:{'|'.join(keyword.kwlist)})\b|^ *@[\w.]+)"
    r"|(?P<number>\b\d[\d_.]*)",
    re.MULTILINE,
)


@frozen
class Section:
    number: int
    heading: Heading
    blocks: list[Block]
    anchors: set[str]

    def id(self, anchor: str) -> str:
        return f"{self.number}-{quote(anchor, safe='/:', errors='replace')}"

    def address(self, anchor: str) -> str:
        """Empty if the report does not have that place."""
        if anchor.startswith("section-"):
            return f"#{anchor}"
        return f"#{self.id(anchor)}" if anchor in self.anchors else ""


def sections(blocks: Sequence[Block]) -> list[Section]:
    found: list[Section] = []
    for block in without(blocks, "comment"):
        if isinstance(block, Heading) and block.level <= 2:
            found.append(Section(len(found) + 1, block, [], set()))
        else:
            found[-1].blocks.append(block)
            found[-1].anchors.update(_anchors([block]))
    return found


def _anchors(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Fold):
            yield from _anchors(block.blocks)
        elif isinstance(block, CodeListing):
            yield from (anchor for line in block.lines for anchor in line.anchors)
        elif isinstance(block, Table):
            spans = (part for row in block.rows for entry in row for part in entry if isinstance(part, Span))
            yield from (span.place for span in spans if span.place)


def labels(every: Sequence[Section]) -> list[str]:
    """Short names for the bar. Of a long one, what tells it from the others is kept."""
    names = ["Overview" if each.heading.level == 1 else words(each.heading.line[-1:]) for each in every]
    ordered = ["", *sorted(set(names)), ""]
    shared = {
        name: max(shared_start(name, other) for other in (before, after))
        for before, name, after in zip(ordered, ordered[1:], ordered[2:], strict=False)
    }

    def label(name: str) -> str:
        if len(name) <= _LABEL or shared[name] < _LABEL - 4:
            return clipped(name, _LABEL)
        return clipped(f"{name[:10]}…{name[min(shared[name] - 6, len(name) - 19) :]}", _LABEL)

    return list(map(label, names))


def kind(block: Block) -> str:
    return type(block).__name__.lower()


def tone(line: Line) -> Tone:
    """That of its statuses, and "doubt" if they disagree."""
    tones = {part.tone for part in line if isinstance(part, Span) and part.style == "status"}
    return "doubt" if len(tones) > 1 else next(iter(tones), "neutral")


def contrasts(text: str, marks: Marks) -> list[str]:
    """Every second piece is a part in which a value differs from another."""
    return [text[start:end] for start, end in pairwise([0, *(edge for mark in marks for edge in mark), len(text)])]


def highlighted(listing: CodeListing) -> list[list[tuple[str, str]]]:
    """For each line, its pieces with their CSS classes. Not `tokenize`, which a line cut short would stop."""
    if listing.language != "python":
        return [[("", line.text)] for line in listing.lines]
    text, done, pieces = "\n".join(line.text for line in listing.lines), 0, []
    for token in _TOKEN.finditer(text):
        pieces += [("", text[done : token.start()]), (token.lastgroup or "", token[0])]
        done = token.end()
    split: list[list[tuple[str, str]]] = [[]]
    for name, piece in (*pieces, ("", text[done:])):
        first, *rest = piece.split("\n")
        split[-1].append((name, first))
        split += [[(name, each)] for each in rest]
    return split


def lanes(pair: MediaPair) -> list[tuple[str, list[list[tuple[Moment, float, int]]]]]:
    """For each kind of event and each side: the events, where their marks stand, and in which row on a phone."""
    found = []
    for lane, title in KINDS.items():
        sides = ([moment for moment in pane.moments if moment.kind == lane] for pane in pair.panes)
        if any(tracks := [list(_marks(side, pair.seconds)) for side in sides]):
            found.append((title, tracks))
    return found


def _marks(moments: Iterable[Moment], length: float) -> Iterator[tuple[Moment, float, int]]:
    """A defect outside the recording is marked at its nearer end. Defects that a finger would cover are set apart."""
    latest = [-length] * _MARK_ROWS
    for moment in moments:
        at = min(max(moment.seconds, 0), length)
        if moment.kind == "defect":
            free = (row for row, taken in enumerate(latest) if at - taken >= _FINGER * length)
            latest[row := next(free, latest.index(min(latest)))] = at
            yield moment, at, row
        elif at == moment.seconds:
            yield moment, at, 0


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole if whole else 0:.3f}%"
