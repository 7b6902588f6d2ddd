"""Telling the driver, through files."""

from __future__ import annotations

from _json import encode_basestring_ascii

from .system import Original, append

_MAX_DEPTH = 50


class Reports:
    def __init__(self, path: str) -> None:
        self._path = path
        self._said: set[object] = set()

    def add(self, kind: str, **members: object) -> None:
        try:  # noqa: SIM105
            append_line(self._path, {"kind": kind, "runtime": "python", "pid": Original.getpid(), **members})
        except (OSError, RecursionError):  # there is nobody left to tell, and the app must not notice
            pass

    def is_news(self, *topic: object) -> bool:
        """True the first time that this process asks about a topic."""
        news = topic not in self._said
        self._said.add(topic)
        return news

    def error(self, about: str | None, message: str) -> None:
        if self.is_news("error", about):
            self.add("error", id=about, message=message)


def append_line(path: str, record: dict[str, object]) -> None:
    append(path, b"\n" + _json(record, _MAX_DEPTH).encode())


def _json(value: object, depth: int) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float) and value - value == 0:
        return float.__repr__(value)
    if isinstance(value, (list, tuple)) and depth:
        return "[" + ",".join(_json(member, depth - 1) for member in value) + "]"
    if isinstance(value, dict) and depth:
        return "{" + ",".join(f"{_string(key)}:{_json(member, depth - 1)}" for key, member in value.items()) + "}"
    return _string(value)


def _string(value: object) -> str:
    if isinstance(value, (bytes, bytearray)):
        value = value.decode(errors="backslashreplace")
    return encode_basestring_ascii(value if isinstance(value, str) else str(value))
