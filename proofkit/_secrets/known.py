"""Finding known secrets in a text, whole or cut short, in a time that does not grow with their number."""

import os
import re
from collections.abc import Iterable, Iterator

from proofkit._secrets.detect import Secret, SecretSpan
from proofkit._secrets.names import MIN_SECRET_LENGTH, looks_random, stands_out
from proofkit._secrets.spellings import readings, spellings

# Any secret covers a whole _GRAM that starts at a multiple of _STRIDE, so one pass with a table of those finds all.
_STRIDE = 4
_GRAM = MIN_SECRET_LENGTH - _STRIDE + 1
_BLOCK = 6  # the shortest end of a secret that is recognised beside a mark of omission
_PIECE = 12  # the shortest part that is recognised anywhere, if it looks random
_OMISSION = r"\.\.\.|…|\[\d+ chars\]|\*\*\*"
_OMITTED_AFTER = re.compile(rf"""["']? ?[\[(<]?(?:{_OMISSION}|truncated)""")
_OMITTED_BEFORE = re.compile(rf"""(?:{_OMISSION})[\])>]? ?["']?\Z""")
_WORD_START = re.compile(r"(?:(?<![^\W_])|(?<=\\[nt])|(?<=\dm)|(?<=%\w\w))\S")
_UNBROKEN = re.compile(rf"\S{{{_BLOCK},}}")
_ONE_TOKEN = re.compile(r"[\w+/=.~-]+")


class KnownSecrets:
    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self._names: dict[str, str] = {}  # by spelling
        # Where in a spelling the gram is, and the spelling's length. Tokens that start alike share these.
        self._grams: dict[str, tuple[tuple[int, int], ...]] = {}
        self._shared: dict[tuple[tuple[int, int], ...], tuple[tuple[int, int], ...]] = {}
        self._blocks: dict[str, tuple[str, int]] = {}  # a secret that holds the block, and where
        self._has_short = False
        self._folded: dict[str, str] = {}  # the names, by the letters and digits of the value
        for secret in secrets:
            self.add(secret)

    def __contains__(self, value: str) -> bool:
        return value in self._names

    def add(self, secret: Secret) -> None:
        value = secret.value.strip()
        if secret.value in self or not stands_out(value):
            return
        self._folded.setdefault(_folded(value), secret.name)
        self._has_short |= len(value) < MIN_SECRET_LENGTH
        for spelling in spellings(secret.value):
            if len(spelling) >= MIN_SECRET_LENGTH or spelling == value:
                self._names.setdefault(spelling, secret.name)
            for offset in range(_STRIDE if len(spelling) >= MIN_SECRET_LENGTH else 0):
                gram, place = spelling[offset : offset + _GRAM], (offset, len(spelling))
                if place not in (places := self._grams.get(gram, ())):
                    self._grams[gram] = self._shared.setdefault((*places, place), (*places, place))
        if len(value) >= MIN_SECRET_LENGTH:
            for offset in (0, len(value) - _BLOCK, *range(_BLOCK, len(value) - _BLOCK, _BLOCK)):
                self._blocks.setdefault(value[offset : offset + _BLOCK], (value, offset))

    def spans(self, text: str) -> Iterator[SecretSpan]:
        """The spans may overlap."""
        if self._grams and len(text) >= MIN_SECRET_LENGTH:
            for reading in readings(text):
                yield from (SecretSpan(*reading.original(*span[:2]), span.name) for span in self.whole(reading.text))
        if self._has_short:
            yield from self._short(text)
        if self._blocks:
            yield from self._parts(text)

    def whole(self, text: str) -> Iterator[SecretSpan]:
        grams, names = self._grams, self._names
        for position in range(0, len(text) if grams else 0, _STRIDE):
            for offset, length in grams.get(text[position : position + _GRAM], ()):
                start = position - offset
                if 0 <= start <= len(text) - length and (name := names.get(text[start : start + length])) is not None:
                    yield SecretSpan(start, start + length, name)

    def in_name(self, name: str) -> str | None:
        """The secret that a name was made from. Making a name changes case and punctuation, and may cut it short."""
        letters = _folded(name)
        for value, called in self._folded.items():
            if len(value) >= MIN_SECRET_LENGTH and (value[:_PIECE] in letters or value[-_PIECE:] in letters):
                return called
        return None

    def _short(self, text: str) -> Iterator[SecretSpan]:
        """Only as whole words, since they may happen to be in a longer one."""
        for word in _WORD_START.finditer(text):
            for end in range(word.end(), min(word.start() + MIN_SECRET_LENGTH, len(text) + 1)):
                if (name := self._names.get(text[word.start() : end])) and not text[end : end + 1].isalnum():
                    yield SecretSpan(word.start(), end, name)

    def _parts(self, text: str) -> Iterator[SecretSpan]:
        """What is left of a secret that a test runner or a logger cut short."""
        blocks, done = self._blocks, 0
        for run in _UNBROKEN.finditer(text):
            for position in range(run.start(), run.end() - _BLOCK + 1):
                if (block := blocks.get(text[position : position + _BLOCK])) and position + _BLOCK > done:
                    secret, offset = block
                    before = _common(text[max(0, position - 64) : position][::-1], secret[:offset][:-65:-1])
                    after = _common(text[position : position + len(secret) - offset], secret[offset:])
                    start, done = position - before, position + after
                    if _is_part(secret, text, start, done):
                        yield SecretSpan(start, done, self._names[secret])


def _folded(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _common(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _is_part(secret: str, text: str, start: int, end: int) -> bool:
    part = text[start:end]
    if secret.startswith(part) and _OMITTED_AFTER.match(text, end):
        return True
    if secret.endswith(part) and _OMITTED_BEFORE.search(text, max(0, start - 20), start):
        return True
    # A secret that is a URL or a JSON object also holds ordinary ids.
    return len(part) >= _PIECE and looks_random(part) and bool(_ONE_TOKEN.fullmatch(secret))
