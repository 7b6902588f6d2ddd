"""What a power cut would leave of the files that the app has written.

Creating, shortening and removing a file reach the disk at once. Bytes reach it when their file is synced. A rename
reaches it at once too or, as the worse of two outcomes that real file systems give, when its folder is synced.
"""

import contextlib
import itertools
import os
import shutil
from pathlib import Path

from attrs import frozen


@frozen
class _Rename:
    target: str
    replaced: Path | None  # what the disk held under that name


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count()
        self._synced: dict[str, Path] = {}  # for each file with unsynced bytes, a copy of what the disk holds
        self._renames: list[_Rename] = []
        self.has_synced = False

    def writing(self, path: str, *, synced: bool) -> None:
        if not (synced or path in self._synced or path.endswith("-shm")):  # SQLite makes its shared memory again
            self._synced[path] = self._copy(path)

    def truncating(self, path: str, size: int) -> None:
        if (copy := self._synced.get(path)) and copy.stat().st_size > size:
            os.truncate(copy, size)

    def syncing(self, path: str) -> None:
        self.has_synced = True
        self.removing(path)
        self._renames = [each for each in self._renames if os.path.dirname(each.target) != path]

    def removing(self, path: str) -> None:
        if copy := self._synced.pop(path, None):
            copy.unlink()

    def renaming(self, source: str, target: str) -> None:
        if os.path.isfile(source):
            replaced = self._synced.pop(target, None) or (self._copy(target) if os.path.isfile(target) else None)
            self._renames.append(_Rename(target, replaced))
        for path in [path for path in self._synced if f"{path}/".startswith(f"{source}/")]:
            self._synced[target + path.removeprefix(source)] = self._synced.pop(path)

    def cut_power(self, *, undo_renames: bool) -> None:
        for path, copy in self._synced.items():
            if os.path.isfile(path):
                shutil.copyfile(copy, path)
        for rename in reversed(self._renames) if undo_renames else ():
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(rename.replaced, rename.target) if rename.replaced else os.unlink(rename.target)
        self._synced, self._renames = {}, []

    def _copy(self, path: str) -> Path:
        self._folder.mkdir(exist_ok=True)
        return Path(shutil.copyfile(path, self._folder / str(next(self._numbers))))
