"""Which file a target means, its source map, and the files that were built from it."""

import base64
import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from attrs import frozen

from proofkit._errors import UsageError
from proofkit._faults.runtime import NoSuchTarget
from proofkit._scenario.target import NODE_SUFFIXES

_MAP_COMMENT = re.compile(rb"//[#@] sourceMappingURL=(\S+)\s*\Z")
_LOADABLE = (".js", ".mjs", ".cjs")


@frozen
class SourceMap:
    path: Path  # what its sources are relative to: the built file itself, for an inline map
    text: str


def target_file(place: str, checkout: Path) -> Path:
    """`place` is relative to the checkout, or to a node_modules in it."""
    for root in (checkout, checkout / "node_modules"):
        if (root / place).is_file():
            return (root / place).resolve()
    folders = list(_walk(checkout, skip={".git"}))
    installed = [folder / place for folder, _ in folders if folder.name == "node_modules"]
    copies = sorted({file.resolve() for file in installed if file.is_file()})
    if len(copies) > 1:
        choices = ", ".join(shown(file, checkout) for file in copies)
        raise UsageError(f"{place} is installed more than once. Name the copy that the app loads: {choices}.")
    if copies:
        return copies[0]
    stem = Path(place).stem
    known = [
        shown(folder / name, checkout).rpartition("node_modules/")[2]
        for folder, names in folders
        for name in names
        if name.endswith(NODE_SUFFIXES) and ("node_modules" not in folder.parts or Path(name).stem == stem)
    ]
    near = difflib.get_close_matches(place, set(known), cutoff=0.7) or [
        path for path in sorted(known) if Path(path).stem == stem
    ]
    advice = "Give its path from the repository's root or from node_modules, as it is after the build."
    raise NoSuchTarget(f"no file {place}", f"Did you mean {' or '.join(near[:3])}? {advice}" if near else advice)


def source_map(file: Path) -> SourceMap | None:
    try:
        text = file.read_bytes()
        comment = _MAP_COMMENT.match(text, max(text.rfind(b"sourceMappingURL=") - 4, 0))
        address = comment[1].decode() if comment else ""
        if address.startswith("data:"):
            header, _, payload = address.partition(",")
            return SourceMap(file, base64.b64decode(payload).decode() if "base64" in header else unquote(payload))
        # Bundlers can leave the comment out and still write the map.
        path = file.parent / (unquote(address) or f"{file.name}.map")
        return SourceMap(path, path.read_text(encoding="utf-8")) if path.is_file() else None  # a pipe never ends
    except (OSError, ValueError):
        return None


def builds_of(source: Path, checkout: Path) -> dict[Path, SourceMap]:
    """The checkout's own files whose source map may name `source`."""
    candidates = (
        (folder / name).resolve()
        for folder, names in _walk(checkout, skip={".git", "node_modules", "site-packages"})
        for name in names
        if name.endswith(_LOADABLE)
    )
    maps = ((file, source_map(file)) for file in candidates if file != source)
    return {file: found for file, found in maps if found and f'{source.name}"' in found.text}


def shown(file: Path, checkout: Path) -> str:
    return os.path.relpath(file, checkout)


def _walk(checkout: Path, *, skip: set[str]) -> Iterator[tuple[Path, list[str]]]:
    for folder, subfolders, names in os.walk(checkout):
        subfolders[:] = sorted(set(subfolders) - skip)
        yield Path(folder), sorted(names)
