"""Taking secrets and this machine's paths out of text and records."""

import copy
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self, TypeVar, get_origin
from urllib.parse import quote

import attrs

from proofkit._cache import cache_dir
from proofkit._secrets.names import MIN_SECRET_LENGTH, is_credential_name, url_passwords
from proofkit._secrets.secret import Secret
from proofkit._secrets.spellings import readings, spellings

T = TypeVar("T")

# Any secret covers a whole _GRAM that starts at a multiple of _STRIDE. So one pass with a table of those finds them
# all, and the time does not grow with the number of secrets.
_STRIDE = 4
_GRAM = MIN_SECRET_LENGTH - _STRIDE + 1


def environment_secrets() -> list[Secret]:
    """The credentials in proofkit's own environment, which builds, gates and scenarios can all see."""
    named = [Secret(name, value) for name, value in os.environ.items() if is_credential_name(name)]
    return named + [Secret(name, password) for name, value in os.environ.items() for password in url_passwords(value)]


class Redactor:
    def __init__(self, secrets: Iterable[Secret] = (), paths: Mapping[Path, str] = MappingProxyType({})) -> None:
        self._names: dict[str, str] = {}
        for secret in secrets:
            if len(secret.value.strip()) >= MIN_SECRET_LENGTH:
                for spelling in spellings(secret.value):
                    self._names.setdefault(spelling, secret.name)
        self._grams: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for spelling in self._names:
            for offset in range(_STRIDE if len(spelling) >= MIN_SECRET_LENGTH else 0):
                self._grams[spelling[offset : offset + _GRAM]].append((offset, spelling))
        self._paths: dict[str, str] = {}
        environment = {Path(sys.prefix): "{environment}"} if sys.prefix != sys.base_prefix else {}
        self._add_paths({**environment, Path.home(): "~", cache_dir(): "{cache}", **paths})

    def with_paths(self, paths: Mapping[Path, str]) -> Self:
        other = copy.copy(self)
        other._add_paths(paths)
        return other

    def finds(self, content: str | bytes) -> str | None:
        """The name of a secret that `content` holds."""
        spans = self._scan(content.decode(errors="replace")) if isinstance(content, bytes) else self.spans(content)
        return next((name for _, _, name in spans), None)

    def text(self, text: str) -> str:
        redacted = self._path_pattern.sub(lambda match: self._paths[match[0]], self.without_secrets(text))
        # What was put in can itself spell a secret, alone or with its neighbours.
        return "[hidden]" if redacted != text and self.finds(redacted) else redacted

    def without_secrets(self, text: str) -> str:
        """For the user's own terminal, where paths are of use."""
        pieces, done = [], 0
        for start, end, name in sorted(self.spans(text), key=lambda span: (span[0], -span[1])):
            if start >= done:
                pieces += [text[done:start], f"[secret:{name}]"]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def record(self, record: T) -> T:
        """A copy of a record with every free text redacted. Fields that hold one of a few fixed words are kept."""
        redacted: T = self._value(record)
        return redacted

    def _value(self, value: Any, *, free: bool = False) -> Any:
        """`free` marks the user's JSON, where a number too may be a secret."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return type(value)(self._value(each, free=free) for each in value)
        if isinstance(value, dict):
            return self._members(value, free)
        if attrs.has(type(value)):
            fields = [field for field in attrs.fields(type(value)) if get_origin(field.type) is not Literal]
            changes = {each.name: self._value(getattr(value, each.name), free=each.type is Any) for each in fields}
            return attrs.evolve(value, **changes)
        return self.text(json.dumps(value)) if free and self.finds(json.dumps(value)) else value

    def _members(self, members: dict[str, Any], free: bool) -> dict[str, Any]:
        redacted: dict[str, Any] = {}
        for key, member in members.items():
            name = self.text(key)
            redacted[f"{name} ({len(redacted) + 1})" if name in redacted else name] = self._value(member, free=free)
        return redacted

    def spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each secret starts and ends in `text`, and its name. They may overlap."""
        if self._grams and len(text) >= MIN_SECRET_LENGTH:
            for reading in readings(text):
                yield from ((*reading.original(start, end), name) for start, end, name in self._scan(reading.text))

    def _scan(self, text: str) -> Iterator[tuple[int, int, str]]:
        for position in range(0, len(text), _STRIDE):
            for offset, spelling in self._grams.get(text[position : position + _GRAM], ()):
                if position >= offset and text.startswith(spelling, position - offset):
                    yield position - offset, position - offset + len(spelling), self._names[spelling]

    def _add_paths(self, paths: Mapping[Path, str]) -> None:
        self._paths = self._paths | {
            spelt: label
            for path, label in paths.items()
            for form in {str(path.absolute()), str(path.resolve())} - {"/"}
            for spelt in _path_spellings(form)
        }
        longest_first = "|".join(map(re.escape, sorted(self._paths, key=len, reverse=True)))
        # /root is a home, but not in /api/root or /rooted. An escape such as \n or a colour code may come just before.
        self._path_pattern = re.compile(rf"(?:(?<![\w}}])|(?<=\\[nt])|(?<=\dm)|(?<=%\w\w))(?:{longest_first})(?![\w-])")


def _path_spellings(path: str) -> set[str]:
    raw = os.fsencode(path)
    return {path, quote(raw), quote(raw, safe=""), json.dumps(path)[1:-1], path.replace("/", "\\/")}
