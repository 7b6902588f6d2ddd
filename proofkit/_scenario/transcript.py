"""Transcripts: turns as JSON Lines. A "turn" line begins a turn, and each line after it is one of its steps."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import attrs

from proofkit._errors import UsageError
from proofkit._scenario import require, saved, turns
from proofkit._scenario.turns import Match, Step, Turn

Line: TypeAlias = dict[str, Any]

SCHEMA = 1

_STEPS: dict[str, type[Step]] = {
    "say": turns.Say,
    "think": turns.Think,
    "quote": turns.Quote,
    "pause": turns.Pause,
    "gate": turns.Gate,
    "call_tool": turns.CallTool,
    "show_tool": turns.ShowTool,
    "ask_permission": turns.AskPermission,
    "fail": turns.Fail,
    "crash": turns.Crash,
}
_TURN_MEMBERS = ("match", "system", "repeat", "schema", "prompt", "recorded")


def load(path: str | os.PathLike[str]) -> list[Turn]:
    """The turns of a transcript, with its delays."""
    file = saved.find("transcript", path)
    if loaded := parse(file, read_lines(file)):
        return loaded
    raise saved.problem(file, 1, "the transcript has no turns. Record some with `proofkit record-agent`.")


def read_lines(file: Path) -> dict[int, Line]:
    """The lines that are not blank, by number."""
    # Not splitlines(): a JSON string may hold U+2028. Files joined with `cat` have a byte order mark in the middle.
    texts = re.split(r"\r\n?|\n", saved.decode(file, saved.read_bytes(file)))
    if next(filter(None, map(str.strip, texts)), "") in ("{", "["):
        raise saved.problem(file, 1, "this is indented JSON, but a transcript has one object a line. Try `jq -c`.")
    return {
        number: saved.parse_json(file, stripped, number)
        for number, text in enumerate(texts, 1)
        if (stripped := text.lstrip("\ufeff").rstrip(" \t\xa0\x1a"))
    }


def parse(file: Path, lines: dict[int, Line]) -> list[Turn]:
    parsed: list[tuple[dict[str, Any], list[Step]]] = []
    for number, line in lines.items():
        try:
            if _type(line) == "turn":
                parsed.append((_options(line), []))
            elif parsed:
                steps = parsed[-1][1]
                added = list(_steps(line))
                Turn(*steps[-1:], *added)  # refuses a step after the turn's end while its line is still known
                steps += added
            else:
                raise UsageError('this step belongs to no turn. Put the line {"type": "turn"} before it.')
        except UsageError as error:
            raise saved.problem(file, number, str(error)) from None
    return [Turn(*steps, **options) for options, steps in parsed]


def step_line(step: Step, delay: float) -> Line:
    kind = next(name for name, known in _STEPS.items() if known is type(step))
    members = attrs.asdict(step, filter=lambda member, value: value != member.default)
    return {"type": kind, **({"delay": delay} if delay else {}), **members}


def _type(line: object) -> str:
    if not isinstance(line, dict) or not isinstance(kind := line.get("type"), str):
        raise UsageError('each line must be an object with a "type", such as {"type": "say", "text": "Done."}.')
    if isinstance(schema := line.get("schema"), int) and schema > SCHEMA:
        raise UsageError(f"a newer proofkit wrote this (schema {schema}). Upgrade proofkit.")
    if kind not in (known := ("turn", *_STEPS)):
        advice = require.near_matches(kind.lower(), known) or f" Use one of {', '.join(known)}."
        raise UsageError(f"there is no type {kind!r}.{advice}")
    return kind


def _options(line: Line) -> dict[str, Any]:
    members = _members(line, _TURN_MEMBERS)
    options = {name: _match(name, members.get(name)) for name in ("match", "system")}
    return attrs.asdict(Turn(**options, repeat=members.get("repeat", False)), filter=attrs.filters.exclude("steps"))


def _match(name: str, value: Any) -> Match | None:
    if not isinstance(value, dict):
        return None if value is None else require.text(f'"{name}"', value)
    if value.keys() != {"regex"}:
        require.refuse(f'"{name}"', 'a string or {"regex": "…"}', value)
    return turns.regex(f'"{name}"', require.text('"regex"', value["regex"]))


def _steps(line: Line) -> Iterator[Step]:
    kind = _STEPS[line["type"]]
    fields = attrs.fields_dict(kind)
    members = _members(line, ("delay", *fields))
    if delay := require.seconds('"delay"', members.pop("delay", 0)):
        yield turns.Pause(delay)
    for name, field in fields.items():
        if field.default is attrs.NOTHING and name not in members:
            raise UsageError(f'a "{line["type"]}" line needs "{name}".')
    yield kind(**members)


def _members(line: Line, known: Collection[str]) -> dict[str, Any]:
    """A misspelt member would otherwise change the script without a word. A null one counts as left out."""
    for name in line:
        if name != "type" and name not in known:
            advice = require.near_matches(name.lower(), known) or f" It takes {', '.join(known)}."
            raise UsageError(f'a "{line["type"]}" line has no member {name!r}.{advice}')
    return {name: value for name, value in line.items() if name != "type" and value is not None}
