"""Spelling two values so that a reader sees where they differ."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from proofkit._evidence.events import Json

OPEN, CLOSE = "«", "»"
Marks: TypeAlias = tuple[tuple[int, int], ...]  # where each marked part of a text starts and ends
_Spell: TypeAlias = Callable[[str], str]

_APART = 6  # characters in common, without which two differences count as one
_MOST_COUNTED, _MOST_SHOWN = 99, 8
_PASS_FOR_ASCII = str.maketrans(
    "аеорсухіјѕАВЕКМНОРСТХ" + "ονΑΒΕΖΗΙΚΜΝΟΡΤΥΧ" + "‐‒–—−‘’×",  # noqa: RUF001
    "aeopcyxijsABEKMHOPCTX" + "ovABEZHIKMNOPTYX" + "-----''x",
)
_BLANKS = "\u034f\u115f\u1160\u2800\u3164\uffa0"  # Unicode calls them printable


class Contrast(NamedTuple):
    text: str
    marks: Marks = ()

    def after(self, words: str) -> "Contrast":
        return Contrast(words + self.text, tuple((start + len(words), end + len(words)) for start, end in self.marks))


def literal(value: Json) -> str:
    """A value as JSON, with escapes for the characters that cannot be seen."""
    return _escaped(json.dumps(value, ensure_ascii=False), "")


def contrasted(value: Json, other: Json, limit: int = 80) -> str:
    return contrast(value, other, limit).text


def contrast(value: Json, other: Json, limit: int = 80) -> Contrast:
    """A value on one short line. One that must be cut keeps the parts that differ from `other`, between « and »."""
    # Sorted, since the order of an object's members is no difference.
    texts = [json.dumps(each, ensure_ascii=False, sort_keys=True) for each in (value, other)]
    first, second = sorted(texts)  # so that both values are divided in the same places
    differences = list(islice(_differences(first, second, 0, 0), _MOST_COUNTED + 1))
    alike = "".join(_look_alikes(first[slice(*one)], second[slice(*two)]) for one, two in differences)
    is_long = any(len(_escaped(text[: limit + 1], alike)) > limit for text in texts)
    shared = len(first) - sum(end - start for (start, end), _ in differences)
    if not (is_long and differences) or (shared < limit // 8 and first[:shared].isascii()):
        whole = _escaped(json.dumps(value, ensure_ascii=False)[: limit + 1], alike)
        return Contrast(whole if len(whole) <= limit else whole[: limit - 1] + "…")
    for shown, context, longest in _layouts(len(differences), limit):
        both = [
            _marked(text, places, shown, context, longest, lambda part: _escaped(part, alike + OPEN + CLOSE))
            for text, places in zip((first, second), zip(*differences, strict=True), strict=True)
        ]
        if all(len(each.text) <= limit for each in both):
            break
    return both[texts[0] != first]


def shared_start(one: str, other: str) -> int:
    """How many characters two texts begin with alike."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are no paths


def _differences(one: str, two: str, at_one: int, at_two: int) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The places in each text that differ, in order. Not difflib, whose time grows with the square of the length."""
    start = shared_start(one, two)
    end = shared_start(one[start:][::-1], two[start:][::-1])
    one, two, at_one, at_two = one[start : len(one) - end], two[start : len(two) - end], at_one + start, at_two + start
    if common := _something_common(one, two):
        here, there = common
        yield from _differences(one[:here], two[:there], at_one, at_two)
        yield from _differences(one[here:], two[there:], at_one + here, at_two + there)
    elif one or two:
        yield (at_one, at_one + len(one)), (at_two, at_two + len(two))


def _something_common(one: str, two: str) -> tuple[int, int] | None:
    """Where a long stretch that both texts hold begins in each."""
    size = min(len(one), len(two))
    while size > _APART:
        size = max(size // 2, _APART)
        for here in range(0, len(one) - size + 1, max(size // 4, len(one) // 64)):
            stretch = one[here : here + size]
            if found := {two.find(stretch, here), two.rfind(stretch, 0, here + size)} - {-1}:
                return here, min(sorted(found), key=lambda there: abs(there - here))
    return None


def _look_alikes(one: str, two: str) -> str:
    """The characters that may make two different texts look the same, such as a Cyrillic letter among Latin ones."""
    forms = {unicodedata.normalize("NFKC", text).translate(_PASS_FOR_ASCII) for text in (one, two)}
    are_alike = len(forms) == 1 or all(unicodedata.category(letter) == "Mn" for letter in one + two)
    return "".join({letter for letter in one + two if not letter.isascii()}) if are_alike else ""


def _escaped(text: str, also: str) -> str:
    def is_plain(letter: str) -> bool:
        return letter.isprintable() and letter not in also and letter not in _BLANKS

    return text if text.isascii() else "".join(each if is_plain(each) else json.dumps(each)[1:-1] for each in text)


def _layouts(differences: int, limit: int) -> Iterator[tuple[int, int, int]]:
    """How many differences to show, with how much round each and how much of each. The best comes first."""
    for shown in range(min(differences, _MOST_SHOWN), 0, -1):
        for context in (limit // 4, limit // 6, limit // 8, limit // 16):
            if context >= _APART - 1 or shown == 1:
                yield shown, context, max(2 * context - 2, 1)
    yield 1, 0, 1


def _marked(
    text: str, places: Sequence[tuple[int, int]], shown: int, context: int, longest: int, spell: _Spell
) -> Contrast:
    marks: list[tuple[int, int]] = []
    line, done = "", 0
    for start, end in places[:shown]:
        same, lead = text[done:start], context * bool(marks)
        line += spell(same if len(same) <= lead + context + 1 else f"{same[:lead]}…{same[len(same) - context :]}")
        part = OPEN + spell(_cut(text[start:end], longest)) + CLOSE
        marks.append((len(line), len(line) + len(part)))
        line, done = line + part, end
    rest = places[shown:]
    same = text[done : rest[0][0]] if rest else text[done:]
    line += spell(f"{same[:context]}…" if rest else _cut(same, context))
    if rest and context:
        line += f" (and {'many' if len(places) > _MOST_COUNTED else len(rest)} more)"
    return Contrast(line, tuple(marks))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length + 1 else text[:length] + "…"
