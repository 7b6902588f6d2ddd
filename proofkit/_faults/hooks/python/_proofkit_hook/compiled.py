"""Patched code, kept between starts as a .pyc keeps plain code, in a folder that only the hook reads."""

from __future__ import annotations

import _imp
import marshal
import os
import sys

from . import definitions, rewrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


def patched(source: bytes, path: str, aims: list[dict[str, Any]], cache: str) -> tuple[CodeType, list[str]]:
    """The code, and the names of all the functions in the file."""
    makers = [os.stat(module.__file__ or "").st_mtime_ns for module in (definitions, rewrite)]
    recipe = repr([sys.version, sys.flags.optimize, makers, path, [rewrite.recipe(aim) for aim in aims]])
    key = recipe.encode() + source
    # One byte names the entry, so the folder cannot grow past 256 files. The whole key is inside.
    entry = os.path.join(cache, _imp.source_hash(0, key)[:1].hex())
    try:
        with open(entry, "rb") as file:
            kept, result = marshal.loads(file.read())
        if kept == key:
            return marshal.loads(result)  # type: ignore[no-any-return]
    except (OSError, EOFError, ValueError, TypeError):
        pass
    made = _compile(source, path, aims)
    _keep(entry, marshal.dumps((key, marshal.dumps(made))))
    return made


def _compile(source: bytes, path: str, aims: list[dict[str, Any]]) -> tuple[CodeType, list[str]]:
    tree = definitions.parse(source, path)
    found = list(definitions.definitions(tree))
    for name, function in found:
        if own := [aim for aim in aims if aim["name"] == name]:
            rewrite.rewrite(function, [aim for aim in own if "effect" in aim], [aim for aim in own if "values" in aim])
    return compile(tree, path, "exec", dont_inherit=True), [name for name, _ in found]


def _keep(entry: str, content: bytes) -> None:
    draft = f"{entry}.{os.urandom(4).hex()}"
    try:
        os.makedirs(os.path.dirname(entry), 0o700, exist_ok=True)
        with open(draft, "wb") as file:
            file.write(content)
        os.replace(draft, entry)
    except OSError:  # the next start is only slower
        pass
