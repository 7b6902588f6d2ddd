"""The secrets that a text, a JSON value, a record, a program's settings or a file gives away."""

import contextlib
import json
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_origin

import attrs

from proofkit._secrets import patterns
from proofkit._secrets.names import (
    MIN_SECRET_LENGTH,
    Holds,
    describes,
    holds,
    is_default,
    looks_random,
)
from proofkit._secrets.spellings import unescaped

_LARGEST_SETTINGS_FILE = 2**20


@attrs.frozen
class Secret:
    """A value that must not be stored or printed."""

    name: str
    value: str


class SecretSpan(NamedTuple):
    start: int
    end: int
    name: str
    values: tuple[str, ...] = ()  # to be hidden elsewhere too


# Text


def spans_in(text: str) -> Sequence[SecretSpan]:
    return _remembered_spans(text) if len(text) < 300 else _spans(text)


def _spans(text: str) -> Sequence[SecretSpan]:
    return tuple(
        SecretSpan(*reading.original(found.start, found.end), found.name, _values(found, reading.text))
        for reading in unescaped(text)
        for found in patterns.in_text(reading.text)
    )


_remembered_spans = lru_cache(maxsize=4096)(_spans)  # the cells of a run mostly say the same


def _values(found: patterns.Found, text: str) -> tuple[str, ...]:
    """The value, and what an app would make of it and may then show alone."""
    value = text[found.start : found.end]
    values = [*(reading.text for reading in unescaped(value)), patterns.decoded(value).partition(":")[2]]
    return tuple(each for each in values if each and found.sure and not is_default(each))


def _as_spans(finds: Iterable[patterns.Found], text: str, offset: int = 0) -> list[SecretSpan]:
    return [SecretSpan(each.start - offset, each.end - offset, each.name, _values(each, text)) for each in finds]


# JSON and records

Change = Callable[[str, Sequence[SecretSpan], str], str]


def rewritten(value: Any, change: Change, pointer: str = "", name: str = "", *, free: bool = True) -> Any:
    """`value` with each text put through `change`, which also gets the secrets in it and its JSON pointer.

    `free` marks JSON that is not ours: there a member's name tells what it holds, and a number may be a secret.
    """
    if isinstance(value, str):
        named = _as_spans(patterns.under_name(name, value, 0, len(value)), value) if name else []
        return change(value, [*named, *spans_in(value)], pointer)
    if isinstance(value, list | tuple):
        items = list(_items(value, change, pointer, name, free))
        return value if items == list(value) else type(value)(items)
    if isinstance(value, dict):
        return _members(value, change, pointer, name, free)
    if attrs.has(type(value)):
        return _fields(value, change, pointer)
    if free and type(value) in (int, float) and len(text := str(value)) > 3:
        changed = rewritten(text, change, pointer, name)
        return value if changed == text else changed
    return value


def _items(items: Sequence[Any], change: Change, pointer: str, name: str, free: bool) -> Iterator[Any]:
    words = items if all(isinstance(item, str) for item in items) else ()
    options = _in_options(words) if any(word.startswith("-") for word in words) else {}
    is_header = free and len(words) == 2 and patterns.is_pair(*words)
    for index, item in enumerate(items):
        if index in options:
            yield change(item, [*options[index], *spans_in(item)], f"{pointer}/{index}")
        else:
            yield rewritten(item, change, f"{pointer}/{index}", words[0] if is_header and index else name, free=free)


def _in_options(words: Sequence[str]) -> dict[int, list[SecretSpan]]:
    """The secrets among a command's words, by word."""
    line, starts = " ".join(words), [0, *accumulate(len(word) + 1 for word in words)]
    spans: dict[int, list[SecretSpan]] = defaultdict(list)
    # In this line each word stays one word, and keeps its length.
    for found in patterns.in_command(" ".join(re.sub(r"""[\s"'`\\]""", "_", word) for word in words)):
        index = bisect_right(starts, found.start) - 1
        spans[index] += _as_spans([found._replace(sure=True)], line, starts[index])
    return spans


def _members(members: dict[Any, Any], change: Change, pointer: str, outer: str, free: bool) -> dict[Any, Any]:
    changed: dict[Any, Any] = {}
    inherited = outer if holds(outer) >= Holds.TOKEN else ""
    for key, member in members.items():
        name = str(key) if holds(str(key)) > holds(inherited) or describes(str(key)) else inherited
        if key == "value" and isinstance(called := members.get("name", members.get("key")), str) and holds(called):
            name = called
        step = f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"
        new_key = rewritten(key, change, pointer, free=False)
        new_key = f"{new_key} ({len(changed) + 1})" if new_key in changed else new_key
        changed[new_key] = rewritten(member, change, step, name if free else "", free=free)
    return changed


def _fields(record: Any, change: Change, pointer: str) -> Any:
    changes = {}
    kind: type = type(record)
    for field, free in _text_fields(kind):
        if not (old := getattr(record, field)):
            continue
        if field == "name" and isinstance(old, str):
            # Things are matched by their names, so "password: weak" and "password: strong" must stay apart.
            new = change(old, [span for span in spans_in(old) if span.values], f"{pointer}/name")
        else:
            name = getattr(record, "name", "") if field == "value" else ""
            new = rewritten(old, change, f"{pointer}/{field}", name, free=free)
        if new != old:
            changes[field] = new
    return attrs.evolve(record, **changes) if changes else record


@cache
def _text_fields(kind: type) -> list[tuple[str, bool]]:
    """The fields that may hold any text, and whether they hold JSON."""
    fields = [field for field in attrs.fields(kind) if get_origin(field.type) is not Literal]
    return [(field.name, field.type is Any) for field in fields if field.type not in (int, float, bool)]


def secrets_in(value: object) -> list[Secret]:
    """In a text, a JSON value, the words of a command, or a record."""
    return list(dict.fromkeys(secret for _, secret in secrets_by_pointer(value)))


def secrets_by_pointer(value: object) -> list[tuple[str, Secret]]:
    found: list[tuple[str, Secret]] = []

    def collect(text: str, spans: Sequence[SecretSpan], pointer: str) -> str:
        found.extend((pointer, Secret(span.name, each)) for span in spans for each in span.values)
        return text

    rewritten(value, collect)
    return found


# Settings


def secrets_in_settings(settings: Iterable[tuple[str, str]]) -> list[Secret]:
    """In variables or headers, as (name, value). Here a name such as X-Key is enough, whatever the value looks like."""
    found: dict[Secret, None] = {}
    for name, value in settings:
        named = _as_spans(patterns.under_name(name, value, 0, len(value), handed_over=True), value)
        values = [each for span in (*named, *spans_in(value)) for each in span.values]
        if holds(name) and "://" in value:  # a webhook's address is its password
            parts = re.split("[/?&=#]", value)[3:]
            values += [part for part in parts if len(part) >= 16 and looks_random(part)]
        found.update((Secret(name, each), None) for each in values)
    return list(found)


def environment_secrets() -> list[Secret]:
    """The credentials in proofkit's own environment, which builds, gates and scenarios can all see."""
    return secrets_in_settings(os.environ.items())


# NAME=value or name: value, as in .env, .npmrc, INI, TOML and YAML. In such a file a value may have spaces or lines.
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,100}+)["']?[ \t]*+[=:][ \t]*+"""
    r"""(?=(?:"(?P<double>(?:[^"\\]|\\.)*+)"|(['`])(?P<single>.{0,16384}?)\3|(?P<bare>[^\r\n]{0,8192}+)))""",
    re.DOTALL,
)


def secrets_in_files(files: Iterable[Path]) -> list[Secret]:
    """In settings files, such as .env, and in files that are one credential."""
    small = (file for file in files if file.stat().st_size <= _LARGEST_SETTINGS_FILE)
    return list(dict.fromkeys(secret for file in small for secret in secrets_in_file(file, settings_text(file))))


def settings_text(file: Path) -> str:
    """PowerShell writes a .env as UTF-16. Refusing that file would leave its secrets unknown."""
    content = file.read_bytes()
    return content.decode(json.detect_encoding(content), errors="backslashreplace")


def secrets_in_file(file: Path, text: str) -> Iterator[Secret]:
    is_env = bool(re.search(r"^\.env|\.env$|\.vars$", file.name))
    for setting in _SETTING.finditer(text):
        name = setting["name"]
        if holds(name) or (is_env and text[setting.start() - 1 : setting.start()] in "\r\n\t "):
            readings = set(_readings(setting))
            yield from secrets_in_settings((name, value) for value in sorted(readings))
            if is_env and not describes(name):  # people keep nothing else there that looks random
                yield from (Secret(name, value) for value in readings if _is_one_token(value))
    yield from secrets_in(text)
    named = max(holds(file.name), holds(file.stem), holds(file.parent.name.removesuffix("s"))) >= Holds.KEY
    if named and len(text.split()) == 1 and len(text.strip()) >= MIN_SECRET_LENGTH:
        yield Secret(file.name, text.strip())


def _is_one_token(value: str) -> bool:
    return bool(re.fullmatch(r"[\w+=~-][\w+/=~-]{19,}", value)) and looks_random(value)


def _readings(setting: re.Match[str]) -> Iterator[str]:
    """Parsers differ on comments and escapes, so each value that one of them would read."""
    if (bare := setting["bare"]) is not None:
        yield from (each.strip() for each in (re.split(r"\s#", bare)[0], bare.partition("#")[0], bare))
    elif setting["single"] is not None:
        yield setting["single"]
    else:
        yield setting["double"]
        with contextlib.suppress(ValueError):
            yield json.loads(f'"{setting["double"]}"', strict=False)
