"""Which file a target means, its source map, and the files that were built from it."""

import base64
import difflib
import functools
import hashlib
import os
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from attrs import frozen

from proofkit._cache import cache_dir
from proofkit._errors import UsageError
from proofkit._faults.runtime import NoSuchTarget
from proofkit._scenario.target import NODE_SUFFIXES

_MAP_COMMENT = re.compile(rb"//[#@] sourceMappingURL=(\S+)\s*\Z")
_ZIPPED = re.compile(r'"packageLocation": "((?!\S*__virtual__)[^"]+\.zip)/node_modules/([^"]+)/"')
_LOADABLE = (".js", ".mjs", ".cjs")


@frozen
class SourceMap:
    path: Path  # what its sources are relative to: the built file itself, for an inline map
    text: str


def target_file(place: str, checkout: Path) -> Path:
    """`place` is relative to the checkout, or to a node_modules in it."""
    if (checkout / place).is_file():
        return (checkout / place).resolve()
    if found := _installed(place, checkout, Path.is_file):
        return found
    folders = list(_walk(checkout, skip={".git"}))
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


def package_folder(name: str, checkout: Path) -> Path | None:
    """Where the build has installed a package, with npm, pnpm or Yarn."""
    return _installed(name, checkout, Path.is_dir)


def in_archive(file: Path) -> str | None:
    """How the path ends by which Yarn loads a file of a zipped package, if `file` was unpacked from one."""
    unpacked = _unpacked_packages().resolve()
    return f"/{file.relative_to(unpacked).as_posix().partition('/')[2]}" if file.is_relative_to(unpacked) else None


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
    named = re.compile(rf'(?:{re.escape(source.name)}|{re.escape(quote(source.name))})["?]')
    return {file: found for file, found in source_maps(checkout) if file != source and named.search(found.text)}


@functools.lru_cache(maxsize=4)
def source_maps(checkout: Path) -> list[tuple[Path, SourceMap]]:
    candidates = (
        (folder / name).resolve()
        for folder, names in _walk(checkout, skip={".git", "node_modules", "site-packages"})
        for name in names
        if name.endswith(_LOADABLE)
    )
    return [(file, found) for file in candidates if (found := source_map(file))]


def shown(file: Path, checkout: Path) -> str:
    return os.path.relpath(file, checkout)


def _installed(place: str, checkout: Path, exists: Callable[[Path], bool]) -> Path | None:
    if exists(checkout / "node_modules" / place):
        return (checkout / "node_modules" / place).resolve()
    roots = []
    for folder, names in _walk(checkout, skip={".git"}):
        if folder.name == "node_modules":
            roots.append(folder)
        for name in {".pnp.cjs", ".pnp.data.json"}.intersection(names):
            zipped = _ZIPPED.findall((folder / name).read_text(encoding="utf-8"))
            for path, package in zipped:
                # One of several versions is named with its archive first, as the refusal below spells it.
                if f"{place}/".startswith(f"{package}/"):
                    roots.append(_unpacked(folder / path))
                elif place.startswith(f"{Path(path).name}/"):
                    roots.append(_unpacked(folder / path).parents[1])
    copies = sorted({(root / place).resolve() for root in roots if exists(root / place)})
    if len(copies) > 1:
        choices = ", ".join((in_archive(each) or "")[1:] or shown(each, checkout) for each in copies)
        raise UsageError(f"{place} is installed more than once. Name the copy that the app loads: {choices}.")
    return copies[0] if copies else None


def _unpacked_packages() -> Path:
    return cache_dir() / "node" / "unpacked"


def _unpacked(archive: Path) -> Path:
    """The node_modules of a package that Yarn Plug'n'Play keeps zipped."""
    try:
        folder = _unpacked_packages() / hashlib.sha256(archive.read_bytes()).hexdigest()[:24]
        if not (folder / archive.name).is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as staged, zipfile.ZipFile(archive) as opened:
                opened.extractall(Path(staged, archive.name))
                with suppress(OSError):  # another run was first
                    Path(staged, archive.name).rename(folder / archive.name)
    except (OSError, zipfile.BadZipFile) as error:
        raise UsageError(f"Yarn's {archive.name} cannot be read: {error}. Run `yarn install` in the build.") from None
    return folder / archive.name / "node_modules"


def _walk(checkout: Path, *, skip: set[str]) -> Iterator[tuple[Path, list[str]]]:
    for folder, subfolders, names in os.walk(checkout):
        subfolders[:] = sorted(set(subfolders) - skip)
        yield Path(folder), sorted(names)
