"""Choosing the lines of a log that are worth keeping. A line of its own marks every cut."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from attrs import frozen

EARLIER, LATER, BETWEEN = "… earlier lines left out …", "… later lines left out …", "… lines left out …"

_BEFORE_STACK, _AFTER_STACK = 3, 4  # lines that belong with a stack trace, since one of them names the error
_FIRST_FRAMES, _LAST_FRAMES = 15, 15
_MOST_LINES = 400
_FRAME = re.compile(
    r"""
      File\ "[^"]+",\ line\ \d+                               # Python
    | (?<=\s\s)at\ .*(:\d+\)?|\))(\ \{)?\s*$ | (?<=\t)at\ \S  # Node, the JVM, .NET
    | (?<=\t)(from\ )?\S+\.(go|rb):\d+                        # Go, Ruby
    | …\ .{1,40}\ frames\ left\ out\ …$                       # what a worker on another machine has cut
    """,
    re.VERBOSE,
)
_LIBRARY = re.compile(
    r"(site|dist)-packages/|/lib(64)?/python\d|<frozen |node_modules/|\bnode:|/pkg/mod/|/go[\d.-]*/src/|/gems/"
    r"|proofkit/_faults/hooks/|\tat (java|jdk|jakarta)\."
)


@frozen
class _Entry:
    """One line of a log, or a whole stack trace."""

    lines: tuple[str, ...]
    frames: tuple[tuple[str, ...], ...] = ()


def first_stack(lines: Sequence[str]) -> int | None:
    """The index of the first line that is a frame of a stack trace."""
    return next((index for index, line in enumerate(lines) if _FRAME.search(line[:1000])), None)


def opening(lines: Sequence[str], count: int) -> int:
    """How many lines the first `count` take up, where a stack trace counts as one and is not parted from its error."""
    entries = _entries(lines)
    last_stack = max((index for index, entry in enumerate(entries[:count]) if entry.frames), default=-count)
    return sum(len(entry.lines) for entry in entries[: max(count, last_stack + 1 + _AFTER_STACK)])


def ending(lines: Sequence[str], count: int, *, with_last_stack: bool) -> list[str]:
    """The last `count` lines, where a stack trace counts as one. A long trace keeps the app's own frames."""
    entries = _entries(lines)
    kept = set(range(max(0, len(entries) - count), len(entries)))
    stacks = [index for index, entry in enumerate(entries) if entry.frames]
    for index in kept.intersection(stacks).union(stacks[-1:] if with_last_stack else ()):
        kept.update(range(index - _BEFORE_STACK, index + 1 + _AFTER_STACK))
    shown: list[str] = []
    seen: set[_Entry] = set()
    for is_kept, run in groupby(enumerate(entries), lambda each: each[0] in kept):
        if not is_kept:
            shown.append(BETWEEN if shown else EARLIER)
            continue
        for _, entry in run:
            repeats = len(entry.frames) > 3 and entry in seen
            shown += ["  … the same frames left out …"] if repeats else _condensed(entry.frames) or entry.lines
            seen.add(entry)
    if len(shown) > _MOST_LINES + 1:
        shown[_MOST_LINES // 2 : -_MOST_LINES // 2] = [BETWEEN]
    return shown


def _entries(lines: Sequence[str]) -> list[_Entry]:
    entries: list[_Entry] = []
    for is_frame, run in groupby(_frames_and_lines(lines), lambda each: each[0]):
        parts = tuple(part for _, part in run)
        stack = _Entry(tuple(line for part in parts for line in part), parts)
        entries += [stack] if is_frame else map(_Entry, parts)
    return entries


def _frames_and_lines(lines: Sequence[str]) -> Iterator[tuple[bool, tuple[str, ...]]]:
    """A frame comes with its source, which Python indents under it, or with its function, which Go puts above."""
    start = 0
    while start < len(lines):
        end, frame = start + 1, _FRAME.search(lines[start][:1000])
        if frame and frame[0].startswith("File"):
            deeper = lines[start][: frame.start()] + " "
            while end < min(len(lines), start + 12) and lines[end].startswith(deeper):
                end += 1
        elif not frame and end < len(lines) and (frame := re.match(r"\t\S+\.go:\d+", lines[end])):
            end += 1
        yield bool(frame), tuple(lines[start:end])
        start = end


def _condensed(frames: Sequence[tuple[str, ...]]) -> list[str]:
    """Both ends stay, since runtimes differ in which of them raised the error."""
    own = [index for index, frame in enumerate(frames) if not _LIBRARY.search("\n".join(frame))]
    if len(own) > 2 * (_FIRST_FRAMES + _LAST_FRAMES):
        del own[_FIRST_FRAMES:-_LAST_FRAMES]
    kept, lines = {0, *own, len(frames) - 1}, []
    for is_kept, indices in groupby(range(len(frames)), kept.__contains__):
        run = [frames[index] for index in indices]
        if is_kept or len(run) < 3:
            lines += [line for frame in run for line in frame]
        else:
            whose = " library" * all(_LIBRARY.search("\n".join(frame)) for frame in run)
            lines.append(f"  … {len(run):,}{whose} frames left out …")
    return lines
