"""What a power cut would leave of the files that the app has written.

Creating, shortening and removing a file reach the disk at once. Bytes reach it when their file is synced. A rename
reaches it at once too or, as the worse of two outcomes that real file systems give, when its folder is synced.
"""

import itertools
import os
import shutil
import stat
from pathlib import Path

from attrs import frozen


@frozen
class _Rename:
    source: str
    target: str
    replaced: Path | None  # what the disk held under that name


class Disk:
    """It is told of each call before the kernel makes it. Paths are absolute, and inside the cell."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count()
        self._synced: dict[str, Path] = {}  # for each file with unsynced bytes, a copy of what the disk holds
        self._renames: list[_Rename] = []

    def writing(self, path: str, *, synced: bool) -> None:
        if not (synced or path in self._synced or path.endswith("-shm")):  # SQLite makes its shared memory again
            self._synced[path] = self._copy(path)

    def truncating(self, path: str, size: int) -> None:
        if (copy := self._synced.get(path)) and copy.stat().st_size > size:
            os.truncate(copy, size)

    def syncing(self, path: str) -> None:
        if copy := self._synced.pop(path, None):
            copy.unlink()
        self._renames = [each for each in self._renames if os.path.dirname(each.target) != path]

    def syncing_all(self) -> None:
        self._synced, self._renames = {}, []

    def removing(self, path: str) -> None:
        """Also for what leaves the cell, or is replaced from outside it."""
        for each in self._under(path):
            self._synced.pop(each).unlink()
        self._renames = [each for each in self._renames if each.target != path]

    def renaming(self, source: str, target: str) -> None:
        if source == target:
            return
        replaced = self._synced.pop(target, None)
        if _is_plain_file(source):
            replaced = replaced or (self._copy(target) if _is_plain_file(target) else None)
            self._renames.append(_Rename(source, target, replaced))
        for path in self._under(source):
            self._synced[target + path.removeprefix(source)] = self._synced.pop(path)

    def cut_power(self, *, undo_renames: bool) -> None:
        for path, copy in self._synced.items():
            if _is_plain_file(path):
                _overwrite(path, copy)
        for rename in reversed(self._renames) if undo_renames else ():
            folder = os.path.dirname(rename.source)
            if _is_plain_file(rename.target) and os.path.isdir(folder) and os.path.realpath(folder) == folder:
                mode = os.stat(rename.target).st_mode
                os.replace(rename.target, rename.source)
                if rename.replaced:
                    os.chmod(shutil.copyfile(rename.replaced, rename.target), mode)
        self.syncing_all()

    def _under(self, path: str) -> list[str]:
        return [each for each in self._synced if f"{each}/".startswith(f"{path}/")]

    def _copy(self, path: str) -> Path:
        self._folder.mkdir(exist_ok=True)
        return Path(shutil.copyfile(path, self._folder / str(next(self._numbers))))


def _is_plain_file(path: str) -> bool:
    """As against a link of either kind, through which we might change a file outside the cell."""
    return os.path.isfile(path) and os.path.realpath(path) == path and os.stat(path).st_nlink == 1


def _overwrite(path: str, copy: Path) -> None:
    """In place, since another program may have it open. The app may have made it read-only since."""
    mode = os.stat(path).st_mode
    os.chmod(path, mode | stat.S_IWUSR)
    shutil.copyfile(copy, path)
    os.chmod(path, mode)
