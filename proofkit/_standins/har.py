"""Reading a HAR file, or the zip that Playwright can make of one."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from proofkit._errors import UsageError
from proofkit._evidence.events import Json
from proofkit._scenario import saved
from proofkit._standins.entry import BadEntry, HarEntry, recording
from proofkit._standins.garbage import collector_paused

_NOT_A_HAR = 'this is JSON, but not a HAR: it has no list at "log", "entries". Export it again from the network panel.'


@collector_paused()
def read(path: Path) -> list[HarEntry]:
    """The HTTP exchanges in a HAR, in the order in which they began."""
    zipped = _zipped(path) if zipfile.is_zipfile(path) else None
    text = saved.decode(path, saved.read_bytes(path) if zipped is None else _main_file(path, zipped))
    entries = _entries(path, text)

    attachment = partial(_beside, path) if zipped is None else zipped.get
    recordings = []
    for index, entry in enumerate(entries):
        try:
            if made := recording(entry, attachment):
                recordings.append(made)
        except BadEntry as error:
            raise saved.problem(path, _line_of(text, entries, index), f"entry {index + 1} {error}") from None
    # Browsers may list entries as they ended, or as the panel was sorted.
    return sorted(recordings, key=lambda each: each.began) if all(each.began for each in recordings) else recordings


def of_host(path: Path, recordings: list[HarEntry], host: str | None) -> list[HarEntry]:
    chosen = [each for each in recordings if host is None or each.host == host.lower()]
    if recordings and not chosen:
        hosts = ", ".join(sorted({each.host for each in recordings}))
        raise UsageError(f"{path} has no request to the host {host!r}. Choose one of {hosts}.")
    return chosen


def _entries(path: Path, text: str) -> list[Json]:
    if not text.strip():
        raise saved.problem(path, 1, "the file is empty. Export the HAR again.")
    match saved.parse_json(path, text.rstrip("\x1a")):
        case {"log": {"entries": list(entries)}}:
            return entries
    raise saved.problem(path, 1, _NOT_A_HAR)


def _beside(path: Path, name: str) -> bytes | None:
    """A body that Playwright saved as a file of its own."""
    file = path.parent / name
    inside = os.path.isfile(file) and file.resolve().is_relative_to(path.parent.resolve())
    return saved.read_bytes(file) if inside else None


def _zipped(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            saved.require_size(path, sum(member.file_size for member in archive.infolist()))
            return {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise UsageError(f"{path} is a zip that cannot be read ({error}). Record it again.") from None


def _main_file(path: Path, zipped: dict[str, bytes]) -> bytes:
    names = [name for name in zipped if name.endswith(".har") and not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise UsageError(f"{path} is a zip with {len(names)} .har files in it. Unpack it and name one.")
    return zipped[names[0]]


def _line_of(text: str, entries: list[Json], index: int) -> int:
    """The parser keeps no positions, so a bad entry is found by reading up to it again."""
    for opening in re.finditer(r'"entries"\s*:\s*(?=\[)', text):
        starts = list(_item_starts(text, opening.end()))
        if len(starts) == len(entries):
            return text.count("\n", 0, starts[index]) + 1
    return 1


def _item_starts(text: str, position: int) -> Iterator[int]:
    decoder, separator = json.JSONDecoder(), re.compile(r"\s*[\[,]\s*(?![\s\]])")
    while before := separator.match(text, position):
        yield before.end()
        position = decoder.raw_decode(text, before.end())[1]
