"""The ways in which a secret can be spelt in text: encoded as a whole, or with characters escaped one by one."""

import base64
import codecs
import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from urllib.parse import quote, unquote

from attrs import frozen

from proofkit._secrets.names import looks_random

_NESTING = 3  # a URL inside JSON inside HTML


def spellings(secret: str) -> set[str]:
    """What to look for in each of a text's `readings`."""
    plain = {secret, secret.strip(), secret.strip().rstrip("="), secret.strip().replace(" ", "+")}
    # A log may put a prefix before each line of a key, or end in the middle of one.
    found = plain | {line for line in secret.split() if "\n" in secret and len(line) >= 16 and looks_random(line)}
    for value in plain:
        raw = value.encode(errors="replace")
        # A stray % or \ just before a secret would mislead unescaping, so the usual escapings are sought directly too.
        found |= {quote(raw), quote(raw, safe=""), json.dumps(value)[1:-1], html.escape(value), raw.hex()}
        for encoded in _base64_at_each_offset(raw):
            found |= {encoded, encoded.replace("+", "-").replace("/", "_")}
    return found


def _base64_at_each_offset(raw: bytes) -> Iterator[str]:
    yield base64.b64encode(raw).decode()
    for offset in range(3):
        # The characters at both ends also hold bits of the neighbouring bytes, so they are left out.
        yield base64.b64encode(bytes(offset) + raw).decode()[(0, 2, 3)[offset] : (offset + len(raw)) * 4 // 3]


@frozen
class Reading:
    """A text with some escapes undone, and the way back to the original's positions."""

    text: str
    outer: "Reading | None" = None
    starts: tuple[int, ...] = ()  # where each undone escape begins here
    escapes: tuple[tuple[int, int, int], ...] = ()  # its end here; its start and end in the outer reading

    def original(self, start: int, end: int) -> tuple[int, int]:
        if self.outer is None:
            return start, end
        return self.outer.original(self._outer_span(start)[0], self._outer_span(end - 1)[1])

    def _outer_span(self, position: int) -> tuple[int, int]:
        index = bisect_right(self.starts, position) - 1
        end, outer_start, outer_end = self.escapes[index] if index >= 0 else (0, 0, 0)
        if position < end:
            return outer_start, outer_end
        return outer_end + position - end, outer_end + position - end + 1


def _unbackslash(escape: str) -> str:
    if escape[1] in "/\\'\"":
        return escape[1]
    if escape[1] == "x":
        try:
            return bytes.fromhex(escape.replace("\\x", "")).decode()
        except UnicodeDecodeError:
            pass
    return codecs.decode(escape, "unicode_escape").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


_ESCAPES: dict[re.Pattern[str], Callable[[str], str]] = {
    re.compile(r"%(?i:[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}|[0-9a-f]{2})"): unquote,
    re.compile(
        r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\x[c-f]\w(?:\\x[89ab]\w){1,3}|\\x\w\w|\\[nrtbf/\\'\"]".replace(
            r"\w", "[0-9a-fA-F]"
        )
    ): _unbackslash,
    re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]\w{1,30});"): html.unescape,
}
_COLOUR = r"\x1b\[[0-9;]*m"
_ANY_ESCAPE = re.compile("|".join([*(pattern.pattern for pattern in _ESCAPES), _COLOUR]))
_ESCAPES[re.compile(rf"{_COLOUR}|[\r\n]+")] = lambda _: ""  # also lines that were wrapped
_BY_FIRST_CHARACTER = dict(zip("%\\&\x1b", _ESCAPES.values(), strict=True))
_MAY_ESCAPE = re.compile(r"[%\\&\x1b\r\n]")


def unescaped(text: str) -> Iterator[Reading]:
    """The text itself, then with one layer of escapes after another undone. Unlike `readings`, it keeps the lines."""
    reading = Reading(text)
    yield reading
    for _ in range(_NESTING):
        if not _ANY_ESCAPE.search(reading.text):
            return
        yield (reading := _undo(reading, _ANY_ESCAPE, lambda escape: _BY_FIRST_CHARACTER[escape[0]](escape)))


def readings(text: str) -> Iterator[Reading]:
    """The text itself, then each different text that undoing escapes makes of it."""
    seen = {text}
    level = [Reading(text)]
    yield from level
    for _ in range(_NESTING if _MAY_ESCAPE.search(text) else 0):
        inner = [_undo(each, *escape) for each in level for escape in _ESCAPES.items()]
        level = list({each.text: each for each in inner if each.text not in seen}.values())
        seen.update(each.text for each in level)
        yield from level


def _undo(outer: Reading, pattern: re.Pattern[str], unescape: Callable[[str], str]) -> Reading:
    starts: list[int] = []
    escapes: list[tuple[int, int, int]] = []

    def replace(match: re.Match[str]) -> str:
        plain = unescape(match[0])
        shift = escapes[-1][0] - escapes[-1][2] if escapes else 0
        starts.append(match.start() + shift)
        escapes.append((starts[-1] + len(plain), *match.span()))
        return plain

    return Reading(pattern.sub(replace, outer.text), outer, tuple(starts), tuple(escapes))
