"""Whether the diff shows that head has only put a handler around a call.

This is the last evidence for a call with no arguments whose result and failure nobody sees. To do its work elsewhere,
head would have to call something else.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from proofkit._evidence.code import Code, Hunk
from proofkit._evidence.events import Call

_HANDLER = re.compile(r"\b(except|catch|suppress)\b")
_CALLEE = re.compile(r"([\w$]+)\(")


def only_wraps(code: Code | None, on_base: Call, on_head: Call) -> bool:
    if [frame.function for frame in on_base.frames] != [frame.function for frame in on_head.frames]:
        return False
    files = {frame.file for frame in on_head.frames if frame.file}
    if not files:
        return bool(on_head.frames)  # a link's call, which has no code
    diffs = [diff for diff in code.files if diff.head in files] if code else []
    if not diffs or any(diff.omitted for diff in diffs):
        return False
    return all(
        Counter(_callees(_lines(hunk, "+"))) == Counter(_callees(_lines(hunk, "-")))
        for diff in diffs
        for hunk in diff.hunks
        if any(
            frame.file == diff.head and 0 <= frame.line - hunk.head < len(_lines(hunk, "+")) for frame in on_head.frames
        )
    )


def _lines(hunk: Hunk, sign: str) -> list[str]:
    """One side's text."""
    return [line[1:] for line in hunk.lines if line[:1] in (sign, " ")]


def _callees(lines: Iterable[str]) -> Iterator[str]:
    """The names that are called while all is well. A handler runs from its keyword to the end of what it indents."""
    handler = None
    for line in filter(str.strip, lines):
        indent = len(line) - len(line.lstrip())
        if handler is not None and indent > handler:
            continue
        found = _HANDLER.search(line)
        handler = indent if found and found[1] != "suppress" else None
        yield from _CALLEE.findall(line[: found.start()] if found else line)
