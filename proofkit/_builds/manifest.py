"""What a folder holds, so that a change to it can be seen quickly and undone."""

import contextlib
import json
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from proofkit._builds.cache import remove
from proofkit._builds.tool_caches import is_tool_cache
from proofkit._evidence.codec import file_digest
from proofkit._evidence.stored import write_atomically


class FileState(NamedTuple):
    mode: int
    stamp: str  # while this stays the same, the file need not be read again
    content: str | None  # a file's digest or a link's target; None if it was not read


class Manifest:
    def __init__(self, folder: Path, entries: dict[str, FileState], ignored: Collection[Path] = ()) -> None:
        self._folder, self._entries, self._ignored = folder, entries, ignored
        self.restamped = False  # files were touched but not changed, so saving again spares reading them

    @classmethod
    def of(cls, folder: Path, *, read: bool = True, ignored: Collection[Path] = ()) -> Self:
        """Without `read` it is quicker, but a file that is only touched will count as changed."""
        entries = {
            path: FileState(status.st_mode, _stamp(status), _content(folder / path, status) if read else None)
            for path, status in _walk(folder, ignored)
        }
        return cls(folder, entries, ignored)

    @classmethod
    def load(cls, file: Path, folder: Path) -> Self | None:
        try:
            return cls(folder, {path: FileState(*entry) for path, entry in json.loads(file.read_bytes()).items()})
        except (OSError, ValueError, TypeError, AttributeError):
            return None

    def save(self, file: Path) -> None:
        write_atomically(file, json.dumps(self._entries).encode())
        self.restamped = False

    def changes(self) -> list[str]:
        """What has appeared, changed or gone. A new folder counts only by the files in it."""
        added, altered = self._differences()
        return sorted([*(path for path, mode in added.items() if not stat.S_ISDIR(mode)), *altered])

    def restore(self, spare: Path) -> bool:
        """Remove what was added and take the rest from `spare`, if there is one. Returns whether all is as it was."""
        added, altered = self._differences()
        for path in sorted(altered):
            self._put_back(path, spare)
        for path in sorted(added):
            with contextlib.suppress(NotADirectoryError):  # its folder had taken the place of a file
                self._remove(path)
        return all(
            os.path.lexists(place := self._folder / path) and self._same(path, place.lstat()) for path in altered
        )

    def _put_back(self, path: str, spare: Path) -> None:
        mode, place = self._entries[path].mode, self._folder / path
        if stat.S_ISDIR(mode):
            if place.is_symlink() or not place.is_dir():
                remove(place)
                place.mkdir()
            place.chmod(stat.S_IMODE(mode))
        elif os.path.lexists(spare / path):
            self._remove(path)
            shutil.copy2(spare / path, place, follow_symlinks=False)

    def _remove(self, path: str) -> None:
        remove(self._folder / path)
        if path.endswith(".py"):  # bytecode is trusted by size and whole seconds, which two versions can share
            remove((self._folder / path).with_name("__pycache__"))

    def _differences(self) -> tuple[dict[str, int], list[str]]:
        found = dict(_walk(self._folder, self._ignored))
        added = {path: status.st_mode for path, status in found.items() if path not in self._entries}
        return added, [path for path in self._entries if path not in found or not self._same(path, found[path])]

    def _same(self, path: str, status: os.stat_result) -> bool:
        entry, stamp = self._entries[path], _stamp(status)
        if status.st_mode != entry.mode:
            return False
        if stamp == entry.stamp:
            return True
        if entry.content is None or entry.content != _content(self._folder / path, status):
            return False
        self._entries[path], self.restamped = entry._replace(stamp=stamp), True
        return True


def _walk(folder: Path, ignored: Collection[Path]) -> Iterator[tuple[str, os.stat_result]]:
    skipped = {str(path.relative_to(folder)) for path in ignored}
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        try:
            children = list(os.scandir(f"{folder}/{prefix}"))
        except (FileNotFoundError, NotADirectoryError, PermissionError):  # cells run while we look
            continue
        for child in children:
            path = prefix + child.name
            if path in skipped or is_tool_cache(path):
                continue
            try:
                status = child.stat(follow_symlinks=False)
            except (FileNotFoundError, PermissionError):
                continue
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                prefixes.append(f"{path}/")


def _stamp(status: os.stat_result) -> str:
    return "" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _content(path: Path, status: os.stat_result) -> str | None:
    try:
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(path)
        return file_digest(path) if stat.S_ISREG(status.st_mode) else None
    except (FileNotFoundError, PermissionError):
        return None
