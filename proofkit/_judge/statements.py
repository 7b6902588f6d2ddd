"""What the diff shows of the statement in which base met its defect.

A fix puts that statement under a handler. A bypass guards another one, so base's is either gone or still unguarded.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from proofkit._evidence.code import Code, FileDiff, Hunk
from proofkit._evidence.events import Call, Frame
from proofkit._evidence.plan import Side

_HANDLER = re.compile(r"\b(except|catch|suppress)\b")
_TRY = re.compile(r"\btry\s*[:{]")
_NEXT_FUNCTION = re.compile(r"$|\S|\s*(async )?(def|function)\b")
_CALLEE = re.compile(r"([\w$]+)\(")
_DROPS_ITS_RESULT = re.compile(r"(^|\btry\s*[:{]\s*)((await|void) )?[\w$.]+\(")
_ASSIGNS = re.compile(r"(?:try\s*[:{]\s*)?(?:(?:const|let|var) )?(\w+) = ")
_ONLY_REPORTS = re.compile(
    r"(?i)(^|[._])(print|log|logger|logging|console|sleep|metrics|assert|validate|check)($|[._])"
)
_NOT_THE_APP = re.compile(r"(^|/)(tests?/|test_|proof)|[._](test|spec)\.|\.(md|rst|txt)$")


class Line(NamedTuple):
    file: str
    number: int
    code: str  # what of it runs while all is well: nothing of a handler or a comment
    is_changed: bool
    hunk: Hunk

    def is_among(self, frames: Iterable[Frame]) -> bool:
        return any((frame.file, frame.line) == (self.file, self.number) for frame in frames)


class Change:
    """The lines that the diff holds, around `on_base` and its counterparts `on_head`."""

    def __init__(
        self,
        code: Code | None,
        target: str,
        on_base: Call,
        on_head: Sequence[Call],
        seen: Mapping[Side, Sequence[Frame]],
    ) -> None:
        """`seen` are the frames of all the calls of `target` that each side made."""
        self._name, self._on_base, self._on_head, self._seen = re.split(r"[.:]", target)[-1], on_base, on_head, seen
        self._frames = [frame for call in on_head for frame in call.frames]
        files = {frame.file for frame in (*on_base.frames, *self._frames)}
        self._is_link = files == {""}
        self._diffs = [
            diff
            for diff in (code.files if code else ())
            if (not _NOT_THE_APP.search(diff.head) if self._is_link else {diff.base, diff.head} & files - {""})
        ]
        self._base = [line for diff in self._diffs for line in _lines(diff, "base")]
        self._head = [line for diff in self._diffs for line in _lines(diff, "head")]

    def only_wraps(self) -> bool:
        """Whether both sides call the same near the call, but for what leads to it. So head works nowhere else."""
        if self._is_link or not self._diffs or any(diff.omitted for diff in self._diffs):
            return self._is_link and self.keeps_its_callers()
        near = {
            line.hunk
            for line in (*self._stack(self._base, self._on_base.frames), *self._stack(self._head, self._frames))
        }

        def called(lines: Sequence[Line], seen: Sequence[Frame]) -> Counter[str]:
            codes = (line.code for line in lines if line.hunk in near)
            return Counter(name for code in codes for name in _CALLEE.findall(code) if name not in _functions(seen))

        before, after = called(self._base, self._seen["base"]), called(self._head, self._seen["head"])
        return bool(near) and before == after

    def keeps_its_callers(self) -> bool:
        return any(_functions(call.frames) == _functions(self._on_base.frames) for call in self._on_head)

    def drops_the_result(self) -> bool:
        """Whether head's call has lost what base's statement did with its result."""
        before, after = self._stack(self._base, self._on_base.frames), self._stack(self._head, self._frames)
        if not (before and after):
            return False
        if _DROPS_ITS_RESULT.search(after[0].code) and not _DROPS_ITS_RESULT.search(before[0].code):
            return True
        assigned = _ASSIGNS.match(after[0].code)
        uses = self._later_uses(assigned[1], after[0]) if assigned else []
        if assigned and not uses and assigned[1] not in _words(before):
            return True  # nothing reads it
        if assigned and uses and re.match(rf"{assigned[1]} = (?!.*\b{assigned[1]}\b)", uses[0].code):
            return True  # it is overwritten
        spared = {"return", "await", "const", "let", "var", *_functions(self._on_base.frames)}
        if (own := _ASSIGNS.match(before[0].code)) and any("return" in _words([line]) for line in (after[0], *uses)):
            spared.add(own[1])
        lost = _words(before) - _words([*after, *uses]) - spared
        return bool(lost) and (self._is_link or not self.only_wraps())

    def _later_uses(self, name: str, start: Line) -> list[Line]:
        later = (line for line in self._head if line.hunk == start.hunk and line.number > start.number)
        return [line for line in later if name in _words([line])]

    def second_copy(self) -> Line | None:
        """A statement that head has gained, which is base's but for the name called, and which no defect reached."""
        if self._is_link:
            return self._second_request()
        frames = self._on_base.frames
        for frame, callee in zip(frames, [self._name, *_functions(frames)], strict=False):
            for own in [line for line in self._base if line.is_among([frame])]:
                if frame is frames[0] or not re.fullmatch(r"(await )?[\w$.]+\(\);?", own.code):
                    before = self._copies(self._base, own, callee, self._seen["base"])
                    after = self._copies(self._head, own, callee, self._seen["head"])
                    if self._has_lost_a_caller(frame):  # base's own statement may be left over
                        after = [line for line in after if line.is_changed]
                    if len(after) > len(before):
                        return max(after, key=lambda line: line.is_changed)
        return None

    def _copies(self, lines: Sequence[Line], own: Line, callee: str, seen: Sequence[Frame]) -> list[Line]:
        """Those that call another name count only near the call, and not if they lead to it or only report."""
        near = {own.hunk, *(line.hunk for line in self._head if line.is_among(self._frames))}
        found = re.search(rf"[\w$.]*\b{re.escape(callee)}(\([^()]*)", own.code)
        start, end = (own.code[: found.start()], own.code[found.end() :]) if found else ("", "")
        alike = found and re.compile(rf"{re.escape(start)}([\w$.]+){re.escape(found[1])}(,.*)?{re.escape(end)}")

        leading = {*_functions(seen), *_callers_of(self._name, lines)} - {callee}

        def is_copy(line: Line) -> bool:
            if other := alike and line.hunk in near and alike.fullmatch(line.code):
                return other[1].rpartition(".")[2] not in leading and not _ONLY_REPORTS.search(other[1])
            return line.code == own.code

        return [line for line in lines if line.code and is_copy(line) and not line.is_among(seen)]

    def _has_lost_a_caller(self, frame: Frame) -> bool:
        before, after = (sum(frame.function in _words([line]) for line in lines) for lines in (self._base, self._head))
        return after < before

    def _second_request(self) -> Line | None:
        """A link sees no line of code, so its statements are known by the path that they name."""
        before, after = self._requests(self._base), self._requests(self._head)
        for line, asked in after.items():
            was = list(before.values()).count(asked)
            earlier = "".join(each.code for each in self._head if each[:2] == (line.file, line.number - 1))
            is_a_warm_up = _DROPS_ITS_RESULT.search(line.code) and (
                _TRY.search(line.code) or _TRY.fullmatch(earlier) or line.code.endswith(".")
            )
            is_added = is_a_warm_up and not any(each.is_changed for each in before)
            if line.is_changed and list(after.values()).count(asked) > was and (was or is_added):
                return line
        return None

    def _requests(self, lines: Sequence[Line]) -> dict[Line, str]:
        """The lines with a call that names the request's path, each with how its arguments begin."""
        words = re.findall(r"\w+", self._on_base.caller.partition("/")[2].partition("?")[0])
        if not (word := next((each for each in reversed(words) if not each.isdigit()), "".join(words[-1:]))):
            return {}
        quoted = rf"""[^()]*["'`][^()"'`]*\b{word}"""
        naming = re.compile(rf"([\w$.]+)\(({quoted}{f'|{word}' * word.isdigit()})\b")
        found = {line: naming.search(line.code) for line in lines}
        return {line: each[2] for line, each in found.items() if each and not _ONLY_REPORTS.search(each[1])}

    def _stack(self, lines: Sequence[Line], frames: Sequence[Frame]) -> list[Line]:
        if self._is_link:
            return [line for line in self._requests(lines) if line.is_changed]
        return [line for frame in frames for line in lines if line.is_among([frame])]


def _functions(frames: Iterable[Frame]) -> list[str]:
    return [frame.function.rpartition(".")[2] for frame in frames]


def _callers_of(name: str, lines: Sequence[Line]) -> Iterator[str]:
    """The functions and wrappers that mention `name`. A thread or a queue may keep them off its stack."""
    for _, of_one_hunk in itertools.groupby(lines, lambda line: line.hunk):
        within = ""
        for line in of_one_hunk:
            defined, assigned = re.search(r"\b(?:def|function) ([\w$]+)", line.code), _ASSIGNS.match(line.code)
            within = defined[1] if defined else assigned[1] if assigned and "=>" in line.code else within
            if name in _words([line]):
                yield from (within, assigned[1]) if assigned else (within,)


def _words(lines: Iterable[Line]) -> set[str]:
    return {word for line in lines for word in re.findall(r"[\w$]+", line.code)}


def _lines(diff: FileDiff, side: Side) -> Iterator[Line]:
    for hunk in diff.hunks:
        own = [line for line in hunk.lines if line[:1] in ("-" if side == "base" else "+", " ")]
        codes = zip(own, _while_all_is_well(line[1:] for line in own), strict=True)
        for number, (line, code) in enumerate(codes, getattr(hunk, side)):
            yield Line(getattr(diff, side), number, code.strip(), line[0] != " ", hunk)


def _while_all_is_well(lines: Iterable[str]) -> Iterator[str]:
    """A handler runs from its keyword to the end of what it indents, and so does an `if` on what its `try` assigned.

    After a `try` that returns, the rest of the function is a handler too.
    """
    handler, tried, has_returned = None, "", False
    for text in lines:
        line = re.sub(r"(^|\s)(#|//)\s.*", "", text).rstrip()
        indent = len(line) - len(line.lstrip())
        if _NEXT_FUNCTION.match(text):
            tried, has_returned = "", False
        if not line or has_returned or (handler is not None and indent > handler):
            yield ""
            continue
        found = _HANDLER.search(line)
        if handler is not None and not found and (assigned := "|".join(re.findall(r"(\w+) = ", tried))):
            found = re.search(rf"\b(if) .*\b({assigned})\b", line)
        code = line[: found.start()] if found else line
        if handler is None or not line.strip(" }"):
            tried = code if _TRY.search(code) else tried and f"{tried}\n{code}"
        if line.strip(" }") or handler is None:
            handler = indent if found and found[1] != "suppress" else None
        has_returned = handler is not None and bool(re.search(r"\breturn\b", tried))
        yield code
