"""JSON values, as checks hold them."""

import json

from proofkit._evidence.events import Json


def same(one: Json, other: Json) -> bool:
    """Equality as JSON has it: 1 is 1.0, but True is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(member, other[key]) for key, member in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def brief(value: Json, limit: int = 80) -> str:
    """A value on one short line. Only for values that were already redacted."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= limit else text[: limit - 1] + "…"
