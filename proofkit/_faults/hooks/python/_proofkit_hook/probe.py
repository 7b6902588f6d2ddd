"""Tells the driver, before any cell runs, what a target names in this interpreter."""

from __future__ import annotations

import os
import sys

from . import members
from .reports import append_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main() -> None:
    output, module, name = sys.argv[1:]
    append_line(output, {"version": sys.version.split()[0], **_answer(module, name)})
    os._exit(0)  # the module may have started a thread


def _answer(module: str, name: str) -> dict[str, object]:
    try:
        __import__(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        return {"has_module": False}
    loaded = sys.modules[module]
    try:
        return {"found": members.find(loaded, name)[1]}
    except members.Absent:
        return {"names": [each for each in members.names(loaded) if _is_offered(loaded, each)], "in_c": _in_c(module)}
    except members.Unreachable as problem:
        return {"refusal": str(problem)}


def _in_c(package: str) -> list[str]:
    """Each once, under the shortest public module that offers it."""
    loaded = [name for name in list(sys.modules) if f"{name}.".startswith(f"{package}.") and sys.modules[name]]
    targets: dict[int, str] = {}
    for name in sorted(loaded, key=lambda name: ("._" in name, len(name))):
        module = sys.modules[name]
        for each in members.names(module):
            if members.is_in_c(module, each) and _is_offered(module, each):
                targets.setdefault(id(members.find(module, each)[2]), f"{name}:{each}")
    return list(targets.values())


def _is_offered(module: Any, name: str) -> bool:
    """Not what the module keeps private, or merely imported from another package."""
    first = name.partition(".")[0]
    try:
        members.find(module, name)
        origin = getattr(vars(module)[first], "__module__", None) or module.__name__
    except Exception:
        return False
    is_own = origin.lstrip("_").partition(".")[0] == module.__name__.lstrip("_").partition(".")[0]
    is_public = first in vars(module).get("__all__", ()) or module.__name__ == "builtins"
    return is_public or (is_own and not first.startswith("_"))
