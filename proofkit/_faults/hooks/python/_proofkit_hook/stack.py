"""Who called the target."""

from __future__ import annotations

import os
import sys

from .definitions import definitions, parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType

_qualified: dict[tuple[str, int, str], str] = {}


def frames() -> Iterator[FrameType]:
    """The target's frame, then those of its callers."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__package__") != __package__:
            yield frame
        frame = frame.f_back


def callers() -> list[FrameType]:
    return list(frames())[1:]


def has_caller(name: str) -> bool:
    last = name.rpartition(".")[2]
    codes = (frame.f_code for frame in callers())
    return any(code.co_name == last and (last == name or f".{_name(code)}".endswith(f".{name}")) for code in codes)


def describe_caller(checkout: str) -> str:
    """The nearest caller in the app's own files, since a retry decorator's frame says little; else the nearest."""
    root = os.path.join(checkout, "")
    places = [(frame, os.path.abspath(frame.f_code.co_filename)) for frame in callers()]
    own = [(frame, file) for frame, file in places if file.startswith(root) and _is_source(frame, file)]
    for frame, file in own or places:
        shown = file.removeprefix(root).rpartition("/site-packages/")[2] if os.path.exists(file) else None
        return f"{frame.f_code.co_name} ({shown or frame.f_code.co_filename}:{frame.f_lineno})"
    return ""


def _is_source(frame: FrameType, file: str) -> bool:
    is_console_script = frame.f_code.co_name == "<module>" and not file.endswith(".py")
    return not (frame.f_code.co_filename.startswith("<") or "/site-packages/" in file or is_console_script)


def _name(code: CodeType) -> str:
    if hasattr(code, "co_qualname"):
        return code.co_qualname.replace(".<locals>", "")
    key = (code.co_filename, code.co_firstlineno, code.co_name)
    if key not in _qualified:
        _qualified[key] = _name_from_source(code)
    return _qualified[key]


def _name_from_source(code: CodeType) -> str:
    """Before Python 3.11, code does not know its class."""
    try:
        with open(code.co_filename, "rb") as file:
            tree = parse(file.read(), code.co_filename)
    except (OSError, SyntaxError):
        return code.co_name
    names = {[*node.decorator_list, node][0].lineno: name for name, node in definitions(tree)}
    return names.get(code.co_firstlineno, code.co_name)
