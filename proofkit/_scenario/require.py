"""Checks on the arguments that users pass. Each names the argument, what it got and what it takes."""

import difflib
import json
import math
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, TypeVar

from proofkit._errors import UsageError

T = TypeVar("T")

MAX_JSON_DEPTH = 100
_NAME = re.compile(r"[^./\\\s\x00-\x1f\x7f-\x9f\ud800-\udfff][^/\\\x00-\x1f\x7f-\x9f\ud800-\udfff]*")


def refuse(what: str, expected: str, value: object) -> NoReturn:
    # Only the start of a long value is shown, and half a secret would slip past redaction: so none of it is.
    shown = reprlib.repr(value)
    got = f"this {type(value).__name__}" if "..." in shown else shown
    raise UsageError(f"{what} must be {expected}, not {got}.")


def text(what: str, value: object, *, empty: bool = False) -> str:
    if not isinstance(value, str) or not (empty or value):
        refuse(what, "a string" if empty else "a string that is not empty", value)
    return value


def name(what: str, value: object) -> str:
    """A name that may become a file's name, so it cannot lead out of its folder."""
    if not isinstance(value, str) or not _NAME.fullmatch(value) or len(value.encode()) > 120:
        refuse(what, "a short name with no slash or control character that does not start with a dot", value)
    return value


def flag(what: str, value: object) -> bool:
    if not isinstance(value, bool):
        refuse(what, "True or False", value)
    return value


def integer(what: str, value: object, *, least: int = 0, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least or (most is not None and value > most):
        refuse(what, f"a whole number from {least}" + (" up" if most is None else f" to {most}"), value)
    return value


def seconds(what: str, value: object, *, zero: bool = True) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        refuse(what, "a finite number of seconds, not negative", value)
    if not (value or zero):
        refuse(what, "more than 0 seconds", value)
    return value


def one_of(what: str, value: T, *choices: T) -> T:
    if value not in choices:
        refuse(what, " or ".join(map(repr, choices)), value)
    return value


def items(what: str, value: Iterable[T]) -> tuple[T, ...]:
    """A list's items. A lone string is refused, since it would be read letter by letter."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        refuse(what, "a list, even of one item", value)
    return tuple(value)


def json_value(what: str, value: object) -> Any:
    """A copy of `value` as JSON would give it back, so that later changes to the original do not show."""
    _require_json(what, value, "", 0)
    return json.loads(json.dumps(value))


def _require_json(what: str, value: object, pointer: str, depth: int) -> None:
    place = f" at {pointer}" if pointer else ""
    if depth > MAX_JSON_DEPTH:
        raise UsageError(f"{what} contains itself, or is nested more than {MAX_JSON_DEPTH} deep. Pass a part of it.")
    if isinstance(value, dict):
        for key, member in value.items():
            if not isinstance(key, str):
                raise UsageError(f"{what} is not JSON: it has a key of type {type(key).__name__}{place}. Use strings.")
            _require_json(what, member, f"{pointer}/{key}", depth + 1)
    elif isinstance(value, list | tuple):
        for index, member in enumerate(value):
            _require_json(what, member, f"{pointer}/{index}", depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{what} is not JSON: it holds {value}{place}. Use a finite number or a string.")
    elif not isinstance(value, str | int | float | None):
        raise UsageError(
            f"{what} is not JSON: it holds a value of type {type(value).__name__}{place}. "
            "Use strings, numbers, booleans, None, lists and dicts."
        )


def near_matches(wanted: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that suggests what `wanted` may have meant; or nothing."""
    matches = difflib.get_close_matches(wanted, list(dict.fromkeys(known)), n=3)
    return f" Did you mean {' or '.join(matches)}?" if matches else ""
