"""Wording that messages and reports share."""

import re
from collections.abc import Sequence

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def listed(words: Sequence[str], at_most: int = 6) -> str:
    """Such as "1, 2 and 3", or "1, 2 and 7 more"."""
    if len(words) > at_most:
        words = [*words[: at_most - 1], f"{len(words) - at_most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def printable(text: str) -> str:
    """The text with its escape codes, direction overrides and other unprintable characters spelt out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
