"""The report as GitHub's Markdown."""

import html
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from attrs import evolve, frozen

from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import Verdict
from proofkit._report import escape, shorten
from proofkit._report.content import compose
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
    joined,
    link,
    remarks,
    strong,
    without,
    words,
)
from proofkit._report.pairs import MediaPair
from proofkit._report.phrases import Tone
from proofkit._words import printable

COMMENT_LIMIT = 65_536  # GitHub's, in characters

_LINK_ALLOWANCE = 200
_SIGNS: dict[Tone, str] = {"good": "✅", "bad": "❌", "doubt": "⚠️", "neutral": "⚪"}


def never(path: str) -> bool:
    return False


def markdown(
    evidence: Evidence,
    verdict: Verdict,
    *,
    folder: Path,
    url: Callable[[str], str],
    plays: Callable[[str], bool] = never,
    limit: int | None = None,
    runner_media: bool = False,
) -> str:
    """The report, with details dropped until it fits `limit` characters.

    `url` gives the link to a path in the folder, and `plays` says whether that MP4's link plays inline.
    """
    return comment(compose(evidence, verdict, folder), folder, url, plays, limit, runner_media=runner_media)


def comment(
    whole: Sequence[Block],
    folder: Path,
    url: Callable[[str], str],
    plays: Callable[[str], bool],
    limit: int | None,
    *,
    runner_media: bool = False,
) -> str:
    # Asking for a link may upload its file, so the length is first tried with stand-ins for the links.
    final = _Writer(folder, cache(url), plays)
    writers = (_Writer(folder, lambda path: "x" * _LINK_ALLOWANCE + path, plays), final)
    for blocks in shorten.versions(without(whole, "viewer", *(() if runner_media else ("request",)))):
        if limit is None or (shorten.may_fit(blocks, limit) and all(len(w.document(blocks)) <= limit for w in writers)):
            break
    return final.document(blocks)[:limit]


def _diff_lines(listing: CodeListing) -> Iterator[str]:
    for line in listing.lines:
        yield f"{line.sign}{line.numbers[-1] or line.numbers[0] or '':>4}  {line.text}"
        yield from (f"@@ ↑ {words(note)} @@" for note in line.notes)


@frozen
class _Writer:
    folder: Path
    url: Callable[[str], str]
    plays: Callable[[str], bool]

    def document(self, blocks: Sequence[Block]) -> str:
        return "\n\n".join(map(self._block, blocks)) + "\n"

    def _block(self, block: Block) -> str:
        match block:
            case Heading(level, line):
                return f"{'#' * level} {self._line(line, bold=False)}"
            case Paragraph(line, role):
                return {"claim": "> {}", "caption": "<sub>{}</sub>"}.get(role, "{}").format(self._opening(line))
            case Bullets(items):
                return "\n".join(f"- {self._opening(item)}" for item in items)
            case Table(header, rows):
                return "\n".join([self._row(header), "|" + " --- |" * len(header), *map(self._row, rows)])
            case Listing(text):
                return escape.listing(text)
            case CodeListing("python", lines):
                return escape.listing("\n".join(line.text for line in lines), "python")
            case CodeListing():
                return escape.listing("\n".join(_diff_lines(block)), "diff")
            case Fold(title, blocks):
                return f"<details>\n<summary>{html.escape(title)}</summary>\n\n{self.document(blocks)}\n</details>"
            case MediaPair():
                return "\n\n".join(self._pair(block))

    def _pair(self, pair: MediaPair) -> Iterator[str]:
        compared = pair.compared(self.folder)
        description = f"{pair.title}: {' and '.join(pane.label for pane in pair.panes)}"
        present = [pane for pane in pair.panes if pane.path]
        caption: list[Line] = [(strong(pair.kind.title()), f" {pair.title}")]
        if pair.kind == "recording":
            alone = [(link(f"{pane.label} MP4", pane.path),) for pane in present]
            caption += [(link("side-by-side MP4", pair.comparison),)] if compared else alone
        caption += remarks(pair, self.folder)
        caption += [(f"not shown for {pane.label} ({pane.absent})",) for pane in pair.panes if pane.absent]
        yield self._opening(joined(caption, " · "))
        if pair.kind == "still" and compared:
            yield self._image(description, pair.comparison)
        elif pair.kind == "still":
            for pane in present:
                yield f"{pane.label.title()}:<br>" + self._image(f"{pair.title}: {pane.label}", pane.path)
        elif compared and self.plays(pair.comparison):
            yield self._address(pair.comparison)
        elif compared and (self.folder / (gif := pair.files[1])).is_file():
            yield f"[{self._image(description, gif)}]({self._address(pair.comparison)})"

    def _image(self, description: str, path: str) -> str:
        return f"![{escape.literally(' '.join(printable(description).split()))}]({self._address(path)})"

    def _address(self, path: str) -> str:
        return escape.address(self.url(path))

    def _row(self, entries: Sequence[Line]) -> str:
        return "| " + " | ".join(escape.cell(self._line(entry)) for entry in entries) + " |"

    def _opening(self, line: Line) -> str:
        return escape.block(self._line(line))

    def _line(self, line: Line, *, bold: bool = True) -> str:
        return "".join(escape.text(part) if isinstance(part, str) else self._span(part, bold) for part in line)

    def _span(self, span: Span, bold: bool) -> str:
        if span.url:
            return f"[{self._span(evolve(span, url=''), bold)}]({escape.address(span.url)})"
        if span.style == "code":
            return escape.code(span.text)
        text = escape.text(span.text)
        if span.style == "picture":
            return self._image(span.text, span.path)
        if span.style in ("link", "video"):
            return f"[{text}]({self._address(span.path)})"
        if bold and span.style in ("strong", "status"):
            text = f"**{text}**"
        return f"{_SIGNS[span.tone]} {text}" if span.style == "status" else text
