"""Who called the target."""

from __future__ import annotations

import os
import sys

from .definitions import definitions, parse
from .watch import LIBRARIES, STANDARD_LIBRARY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType

_MAX_FRAMES = 8
_places: dict[str, tuple[str, str]] = {}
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


def describe_callers(checkout: str) -> list[str]:
    """The nearest callers in the app's own files, since a retry decorator's frame says little; else in libraries."""
    found: dict[str, list[str]] = {"app": [], "library": [], "python": []}
    for frame in callers():
        code = frame.f_code
        if code.co_filename not in _places:
            _places[code.co_filename] = _place(code.co_filename, checkout)
        whose, file = _places[code.co_filename]
        if code.co_name != "<module>" or file.endswith(".py"):  # not a console script
            found[whose].append(f"{code.co_name} ({file}:{frame.f_lineno})")
    return (found["app"] or found["library"])[:_MAX_FRAMES]


def _place(path: str, checkout: str) -> tuple[str, str]:
    """Whose file it is, and a name for it that is the same in every cell."""
    if path.startswith("<"):
        return "python", path
    file = os.path.realpath(path)
    for marker in LIBRARIES:
        if marker in file.removeprefix(checkout):
            return "library", file.rpartition(marker)[2]
    if file.startswith(STANDARD_LIBRARY):
        return "python", path
    if file.startswith(f"{checkout}/"):
        return "app", file.removeprefix(f"{checkout}/")
    return "library", os.path.basename(file)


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
