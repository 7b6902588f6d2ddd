"""Tells the driver, before any cell runs, what a target names in this interpreter."""

from __future__ import annotations

import os
import sys

from . import members
from .reports import append_line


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
        return {"has_module": False, "names": []}
    answer: dict[str, object] = {"names": members.names(sys.modules[module])}
    try:
        return {**answer, "found": members.find(sys.modules[module], name)[1]}
    except members.Absent:
        return answer
    except members.Unreachable as problem:
        return {**answer, "refusal": str(problem)}
