"""Text that stays text in GitHub's Markdown."""

import re
from urllib.parse import quote

from proofkit._words import printable

# GitHub finds these after it has parsed the Markdown, so a backslash does not stop them. A code span does.
_LIVE = re.compile(r"@[\w.-]|#\d|(?<![a-z\d])(?:gh-\d|www\.)|://|:[\w+-]+:(?!\d)|\$", re.IGNORECASE)
_SPECIAL = re.compile(r"[\\`*\[\]~#<>]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_OPENS_A_BLOCK = re.compile(r"^(\d*)((?<!\d)[-+=]|(?<=\d)[.)](?=\s|$))")


def text(words: str) -> str:
    words = printable(words)
    pieces = re.split(r"(\s+)", words) if _LIVE.search(words) else [words]
    return "".join(_live(piece) if _LIVE.search(piece) else literally(piece) for piece in pieces).replace("\n", "<br>")


def literally(words: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], "\\" + match[0]), words)


def code(words: str) -> str:
    return "<br>".join(_span(line) if line.strip() else "" for line in printable(words).split("\n"))


def block(line: str) -> str:
    """An escaped line that starts a paragraph or a list item, and must not turn it into something else."""
    return _OPENS_A_BLOCK.sub(r"\1\\\2", re.sub(r"^(\s|<br>)+", "", line))


def cell(line: str) -> str:
    """In a table, a pipe ends the cell even inside a code span."""
    return line.replace("|", r"\|")


def listing(words: str, language: str = "text") -> str:
    fence = _fence(words, 3)
    return f"{fence}{language}\n{printable(words).strip(chr(10))}\n{fence}"


def address(url: str) -> str:
    return quote(url, safe="%/:?#&=+,;@!$'*~", errors="backslashreplace")


def _live(word: str) -> str:
    """The sentence's own punctuation stays outside the span."""
    core = word.rstrip(".,;)").lstrip("(")
    before, _, after = word.partition(core)
    return before + _span(core) + after


def _span(line: str) -> str:
    fence = _fence(line, 1)
    pad = " " if line[0] in "` " or line[-1] in "` " else ""
    return f"{fence}{pad}{line}{pad}{fence}"


def _fence(words: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall(r"`+", words))])
