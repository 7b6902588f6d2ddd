"""Patched code, kept between starts as a .pyc keeps plain code, in a folder that only the hook reads."""

from __future__ import annotations

import _imp
import marshal
import os
import sys

from . import definitions, rewrite
from .system import Original, append, exists, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


_MAKERS = [
    sys.version,
    sys.flags.optimize,
    *(os.stat(each.__file__ or "").st_mtime_ns for each in (definitions, rewrite)),
]


def patched(source: Any, path: str, aims: list[dict[str, Any]], cache: str) -> tuple[CodeType, list[str]]:
    """The code, and the names of all the functions in the file. `source` is text or a syntax tree."""
    if not isinstance(source, bytes):
        return _compile(source, path, aims)
    key = repr([_MAKERS, [rewrite.recipe(aim) for aim in aims]]).encode() + source
    # One byte names an entry, so the folder cannot grow past 256 files. The whole key is inside. Each key has two
    # entries to choose from, or two files of one app could take each other's place at every start.
    entries = [f"{cache}/{byte:02x}" for byte in _imp.source_hash(0, key)[:2]]
    for entry in entries:
        try:
            kept, result = marshal.loads(read(entry))
            if kept == key:
                code, names = marshal.loads(result)
                vars(_imp)["_fix_co_filename"](code, path)  # each cell may have the file in another folder
                return code, names
        except (OSError, EOFError, ValueError, TypeError):
            continue
    made = _compile(source, path, aims)
    free = [entry for entry in entries if not exists(entry)]
    _keep(free[0] if free else entries[Original.urandom(1)[0] % 2], marshal.dumps((key, marshal.dumps(made))))
    return made


def _compile(source: Any, path: str, aims: list[dict[str, Any]]) -> tuple[CodeType, list[str]]:
    tree = definitions.parse(source, path)
    found = list(definitions.definitions(tree))
    for name, function in found:
        if own := [aim for aim in aims if aim["name"] == name]:
            rewrite.rewrite(function, [aim for aim in own if "effect" in aim], [aim for aim in own if "values" in aim])
    return Original.compile(tree, path, "exec", dont_inherit=True), [name for name, _ in found]


def _keep(entry: str, content: bytes) -> None:
    draft = f"{entry}.{Original.urandom(4).hex()}"
    try:
        append(draft, content)
        Original.replace(draft, entry)
    except OSError:  # the next start is only slower
        pass
