"""What a folder holds, so that a change to it can be seen without reading any file."""

import functools
import os
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Self

from proofkit._builds.tool_caches import is_tool_cache

Stamp = list[int]  # mode, size and time of modification; a list, as it comes back from JSON


def stamp(status: os.stat_result) -> Stamp:
    """Without the time of the last status change, which every new hard link to a file moves."""
    return [status.st_mode, status.st_size, status.st_mtime_ns]


class Manifest:
    """Paths are from the folder, which itself is "."."""

    def __init__(self, folder: Path, entries: dict[str, Stamp], ignored: Collection[Path] = ()) -> None:
        self.folder, self.entries = folder, entries
        self._ignored = {str(path.relative_to(folder)) for path in ignored}

    @classmethod
    def of(cls, folder: Path, ignored: Collection[Path] = ()) -> Self:
        """Of the `ignored` paths, folders are left out, and files are listed but never count as changed."""
        manifest = cls(folder, {".": stamp(folder.stat())}, ignored)
        manifest.entries |= {path: stamp(status) for path, status in manifest._unlisted(".")}
        return manifest

    @functools.cached_property
    def children(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.entries:
            if path != ".":
                found[parent(path)].append(path)
        return found

    def changes(self) -> list[str]:
        """What has appeared, changed or gone. A new folder counts only by the files in it."""
        changed, top = [], f"{self.folder}/"
        for path, was in self.entries.items():
            try:
                now = stamp(os.lstat(top + path))
            except OSError:
                changed.append(path)
                continue
            if now == was:
                continue
            if stat.S_ISDIR(now[0]) and now[0] == was[0]:
                changed += (new for new, status in self._unlisted(path) if not stat.S_ISDIR(status.st_mode))
            else:
                changed.append(path)
        return sorted(filter(self.watches, changed))

    def watches(self, path: str) -> bool:
        return path not in self._ignored and not is_tool_cache(path)

    def _unlisted(self, start: str) -> Iterator[tuple[str, os.stat_result]]:
        folders = [start]
        while folders:
            folder = folders.pop()
            prefix = "" if folder == "." else f"{folder}/"
            try:
                children = list(os.scandir(f"{self.folder}/{folder}"))
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            for child in children:
                if (path := prefix + child.name) in self.entries:
                    continue
                try:
                    status = child.stat(follow_symlinks=False)
                except (FileNotFoundError, PermissionError):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    if path in self._ignored or child.name == ".proofkit":
                        continue
                    if child.name != ".git":
                        folders.append(path)
                yield path, status


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "."
