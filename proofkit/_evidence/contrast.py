"""Showing where two long values differ."""

import json
import os

from proofkit._evidence.events import Json
from proofkit._evidence.values import brief

OPEN, CLOSE = "«", "»"


def contrasted(value: Json, other: Json, limit: int = 80) -> str:
    """Like `brief`, but a value that must be cut keeps the part that differs from `other`, between « and »."""
    ours, theirs = _spelt(value), _spelt(other)
    if max(len(ours), len(theirs)) <= limit or ours == theirs or (start := shared_start(ours, theirs)) < limit // 8:
        return brief(value, limit)
    end = len(ours) - shared_start(ours[start:][::-1], theirs[start:][::-1])
    before, differing, after, context = ours[:start], ours[start:end], ours[end:], limit // 4
    before = before if len(before) <= context else "…" + before[1 - context :]
    return f"{before}{OPEN}{_cut(differing, 2 * context - 2)}{CLOSE}{_cut(after, context)}"


def shared_start(one: str, other: str) -> int:
    """How many characters two texts begin with alike."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are no paths


def _spelt(value: Json) -> str:
    """Sorted, since the order of an object's members is no difference."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True).replace(OPEN, r"\u00ab").replace(CLOSE, r"\u00bb")


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
