"""Private copies of a build, so that an app may write into its own folder.

Nothing runs in the build itself. A cell borrows a copy, which is put back as it was built before the next cell gets it.
Symbolic links to the build would not do, because Node and Python follow them. So a copy has folders of its own, and
shares by hard links only what apps do not rewrite: the code of their dependencies, which is most of a build's files.
"""

import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from proofkit._builds import cache, locks
from proofkit._builds.manifest import Manifest, Stamp, parent, stamp
from proofkit._errors import ProofkitError
from proofkit._words import listed

MOST_COPIED = 10**9  # bytes for one copy; the largest files are shared until the rest fits
ORIGINAL = "made"  # as long as a copy's name, so that rewriting a path moves nothing that a source map points at
_LARGE = 2**20
_LARGEST_REWRITTEN = 32 * 2**20
_CHECKING_SHARE = 0.05  # of the time that cells take

# Package managers write a project's own path beside the packages, such as into node_modules/.bin, not into them.
_IN_A_PACKAGE = re.compile(r"(?:^|/)(?:node_modules/(?:\.pnpm|[^./][^/]*)|site-packages/[^/]+)/")
_CODE = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".map", ".node", ".wasm", ".py", ".pyi", ".so", ".h", ".mo")
_WITH_CODE = (".md", ".css", ".po", "/package.json", "/LICENSE")
_WRITTEN_BY_INSTALLERS = re.compile(r"(?:^|/)(?:\.?bin/[^/]+|site-packages/[^/]+|pyvenv\.cfg)$")


class NotPrivate(ProofkitError):
    """A cell did not have the build as it was made, or changed what other cells share."""


class PrivateCopies:
    """The copies of one build, which lie in `entry` under the name `inner`. Any thread may borrow one."""

    def __init__(self, original: Manifest, entry: Path, inner: Path, around: Path | None = None) -> None:
        """`around` is a folder that holds the build, and whose other files it may reach through `..`."""
        self.original, self._entry, self._inner, self._around = original, entry, inner, around
        self._idle: dict[bool, list[_Copy]] = {False: [], True: []}
        self._locks = contextlib.ExitStack()
        self._mutex = threading.Lock()
        self._spare_seconds = 0.0
        self._is_rewritten = False  # the dependencies' code, by any cell so far

    @contextlib.contextmanager
    def borrow(self, *, whole: bool = False, again: bool = False) -> Iterator[Path]:
        """A copy that is as the build was made. A `whole` one shares no file, and takes longer to make.

        `again` is for a part of what an earlier cell ran. If that left the dependencies' code alone, so will this.
        """
        copy = self._restored(whole)
        copy.trusted = self._shared if again and not self._is_rewritten else frozenset()
        began = time.monotonic()
        try:
            yield copy.folder
        finally:
            self._idle[whole].append(copy)
        self._require_unchanged(time.monotonic() - began)

    def close(self, *, keep: bool) -> None:
        """With `keep`, the copies are put back as they were built, for a later run."""
        with self._locks:
            for copy in itertools.chain(*self._idle.values()) if keep else ():
                with contextlib.suppress(OSError, NotPrivate):  # the next run will not trust it
                    copy.trusted = frozenset()
                    copy.restore()
                    copy.save()

    def _restored(self, whole: bool) -> "_Copy":
        while True:
            was_used = False
            try:
                with self._mutex:
                    copy = self._idle[whole].pop() if self._idle[whole] else self._claim(whole)
                was_used = copy.folder.exists()
                if not copy.stamps:
                    cache.remove(copy.home / self._inner.parts[0])
                    self._surround(copy.folder)
                self._is_rewritten |= not self._shared.isdisjoint(copy.restore())
            except OSError as error:
                if cache.disk_is_full():
                    raise NotPrivate(f"The disk is too full for a copy of the build. {cache.FREE_SPACE}") from None
                if not was_used:
                    raise NotPrivate(f"The build could not be copied for a cell: {error}.") from None
                continue  # to another copy: a container may have left files in this one as root
            return copy

    def _claim(self, whole: bool) -> "_Copy":
        homes = (self._entry / f"{'w' if whole else 'c'}{number:03}" for number in itertools.count(1))
        while True:
            (home := next(homes)).mkdir(exist_ok=True)
            if lock := locks.try_lock(home / "lock"):
                self._locks.enter_context(lock)
                return _Copy(self.original, frozenset() if whole else self._shared, home, home / self._inner)

    def _surround(self, folder: Path) -> None:
        folder.parent.mkdir(parents=True, exist_ok=True)
        original = self.original.folder
        while self._around and original != self._around:
            for neighbour in set(original.parent.iterdir()) - {original}:
                (folder.parent / neighbour.name).symlink_to(neighbour)
            original, folder = original.parent, folder.parent

    @functools.cached_property
    def _shared(self) -> frozenset[str]:
        files = {path: each for path, each in self.original.entries.items() if stat.S_ISREG(each[0])}
        shared = {path for path, (mode, size, _) in files.items() if self._is_never_rewritten(path, mode, size)}
        rest = sorted((size, path) for path, (_, size, _) in files.items() if path not in shared)
        totals = itertools.accumulate(size for size, _ in rest)
        return frozenset(shared | {path for (_, path), total in zip(rest, totals, strict=True) if total > MOST_COPIED})

    def _is_never_rewritten(self, path: str, mode: int, size: int) -> bool:
        if path.endswith(".pyc") or (size > _LARGE and not self.original.watches(path)):
            return True
        is_code = path.endswith(_CODE + _WITH_CODE) or (size > _LARGE and bool(mode & stat.S_IXUSR))
        return is_code and _IN_A_PACKAGE.search(path) is not None

    def _require_unchanged(self, cell_seconds: float) -> None:
        """Always after the first cell, and then as often as is cheap beside the cells themselves."""
        with self._mutex:
            self._spare_seconds += cell_seconds * _CHECKING_SHARE
            if self._spare_seconds < 0:
                return
            began = time.thread_time()
            if changed := self.original.changes():
                raise _changed(self.original, changed)
            self._spare_seconds -= time.thread_time() - began


class _Copy:
    def __init__(self, original: Manifest, shared: frozenset[str], home: Path, folder: Path) -> None:
        self._original, self._shared, self.home, self.folder = original, shared, home, folder
        self._from, self._to = f"{original.folder}/", f"{folder}/"
        self._old_path = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(os.fsencode(original.folder)))
        self.stamps: dict[str, Stamp] = {}  # of its folders and its own files, each folder before what it holds
        self.trusted: frozenset[str] = frozenset()  # the files that its last cell cannot have rewritten
        with contextlib.suppress(OSError, ValueError, TypeError):
            self.stamps = dict(json.loads((home / "stamps.json").read_bytes()))
        (home / "stamps.json").unlink(missing_ok=True)  # so a copy whose run was killed is made again

    def save(self) -> None:
        cache.note_size(self.home, sum(size for _, size, *_ in self.stamps.values()))
        (self.home / "stamps.json").write_text(json.dumps(self.stamps))

    def restore(self) -> list[str]:
        """Returns what had changed. A shared file can be removed or replaced only by changing its folder."""
        paths = sorted(self.stamps.keys() - self.trusted - {"."})
        changed = [path for path in (".", *paths) if not self._is_intact(path)]
        for path in changed:
            if not self._is_intact(path):
                self._restore(parent(path))
        return [path for path in changed if not path.endswith(".pyc")]

    def _is_intact(self, path: str) -> bool:
        try:
            status = os.lstat(self._to + path)
        except OSError:
            return False
        if path in self.stamps:
            return self.stamps[path] == [*stamp(status), status.st_ctime_ns]
        return path in self._shared and stamp(status) == self._original.entries[path]

    def _restore(self, path: str, *, absent: bool = False) -> None:
        (mode, _, modified), place = self._original.entries[path], self._to + path
        if stat.S_ISDIR(mode) and not path.endswith("/.git") and path != ".git":
            self._restore_folder(path, absent)
            os.chmod(place, stat.S_IMODE(mode))
            os.utime(place, ns=(modified, modified))  # a time in the past, from which any change will differ
        else:
            if not absent:
                cache.remove(Path(place))
            try:
                if not self._put(path, mode):
                    return
            except FileNotFoundError:
                if self._original.watches(path):
                    raise _changed(self._original, [path]) from None
                return
        status = os.lstat(place)
        self.stamps[path] = [*stamp(status), status.st_ctime_ns]

    def _restore_folder(self, path: str, absent: bool) -> None:
        folder, children = self.folder / path, self._original.children.get(path, [])
        if absent or folder.is_symlink() or not folder.is_dir():
            cache.remove(folder)
            folder.mkdir()
            for child in children:
                self._restore(child, absent=True)
            return
        folder.chmod(stat.S_IRWXU)
        added = set(os.listdir(folder)) - {child.rpartition("/")[2] for child in children}
        altered = [child for child in children if not self._is_intact(child)]
        # Bytecode stays, unless its source changed: it is trusted by size and whole seconds, which versions can share.
        if not any(name.endswith(".py") for name in (*added, *altered)):
            added.discard("__pycache__")
        for name in added:
            cache.remove(folder / name)
        for child in altered:
            self._restore(child)

    def _put(self, path: str, mode: int) -> bool:
        """Returns whether there is now something of the copy's own in that place."""
        source, place = self._from + path, self._to + path
        if path in self._shared:
            with contextlib.suppress(OSError):  # another file system, or one without hard links
                os.link(source, place)
                self.stamps.pop(path, None)
                return False
        if stat.S_ISDIR(mode):
            os.symlink(source, place)
        elif stat.S_ISLNK(mode):
            os.symlink(self._link_target(source), place)
        elif stat.S_ISREG(mode) and os.access(source, os.R_OK):
            self._copy_file(path, source, place)
        else:  # a socket, a pipe, or another user's file
            if not os.path.lexists(source):
                raise FileNotFoundError(source)
            return False
        return True

    def _link_target(self, link: str) -> str:
        target = os.readlink(link)
        whole = Path(os.path.normpath(os.path.join(os.path.dirname(link), target)))
        if not whole.is_relative_to(self._original.folder):
            return target if os.path.isabs(target) else os.path.join(os.path.dirname(link), target)
        return str(self.folder / whole.relative_to(self._original.folder)) if os.path.isabs(target) else target

    def _copy_file(self, path: str, source: str, place: str) -> None:
        """Text that names the build's folder, as a virtualenv's scripts do, is rewritten to name the copy."""
        mode, size, modified = was = self._original.entries[path]
        # A folder such as /app may as well be a URL's path in the source.
        may_name_folder = len(self._original.folder.parts) > 3 or _WRITTEN_BY_INSTALLERS.search(path)
        if may_name_folder and size <= _LARGEST_REWRITTEN:
            with open(source, "rb", buffering=0) as file:
                content = file.readall()
            if os.fsencode(self._original.folder) in content and b"\0" not in content:
                content = self._old_path.sub(lambda _: os.fsencode(self.folder), content)
                modified += 10**9  # or its bytecode would pass for current
            with open(place, "wb") as file:
                file.write(content)
        else:
            shutil.copyfile(source, place)
        if stamp(os.lstat(source)) != was and self._original.watches(path):
            raise _changed(self._original, [path])
        os.chmod(place, stat.S_IMODE(mode))
        os.utime(place, ns=(modified, modified))


def _changed(original: Manifest, paths: list[str]) -> NotPrivate:
    return NotPrivate(
        f"{listed(paths)} in {original.folder} changed during the run, and every cell depends on that folder. "
        "If the app rewrites a dependency's code or a very large file, set serial=True in @proof, which copies those "
        "too. If it writes there by an absolute path, make it write under {scratch} or its working directory."
    )
