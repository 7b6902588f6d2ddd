"""Handing out builds from the cache.

Those who want the same build take turns to look for one, and to make it if there is none. Nobody waits for a build
that is merely in use, which two runs could do to each other for ever: who cannot share it gets another.
"""

import contextlib
import fcntl
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from attrs import frozen

from proofkit._builds import cache, locks
from proofkit._builds.copies import copied_secrets as copied_secrets
from proofkit._builds.manifest import Manifest
from proofkit._builds.recipe import BuildFailed as BuildFailed
from proofkit._builds.recipe import Recipe
from proofkit._builds.source import Revision, Source, Supplied
from proofkit._errors import ProofkitError
from proofkit._words import listed


@frozen
class Build:
    path: Path
    reused: bool
    changes: Callable[[], list[str]]  # the paths that appeared, changed or went since it was built
    restore: Callable[[], None]  # only for whoever asked for it to be `exclusive`


@contextlib.contextmanager
def built(
    source: Source,
    commands: Sequence[Sequence[str]],
    copy: Sequence[str],
    *,
    rebuild: bool = False,
    exclusive: bool = False,
    logs: Path,
    cancel: threading.Event | None = None,
) -> Iterator[Build]:
    """An unchanged build of `source`. Setting `cancel` ends the wait for it, which Ctrl-C cannot do on a thread."""
    if isinstance(source.origin, Supplied):
        yield _supplied(source.origin)
        return
    recipe = Recipe(source, commands, copy, logs, cancel or threading.Event())
    recipe.validate()
    key, limit = recipe.key(), cache.limit()
    with contextlib.ExitStack() as stack:
        with locks.turn(cache.folder("builds") / f"{key}.turn", recipe.cancel):
            entries = sorted(cache.folder("builds").glob(f"{key}-*"))
            found = None if rebuild else _reuse(entries, recipe, exclusive, stack)
            slot = found or _make(key, entries, recipe, exclusive, stack, retire=rebuild)
        if exclusive:
            slot.keep_spare()
        if not found:
            cache.prune(limit)
        yield Build(slot.checkout, found is not None, slot.changes, slot.restore)


class _Slot:
    """One cache entry. A build holds absolute paths, so it is made where it stays."""

    def __init__(self, entry: Path, recipe: Recipe) -> None:
        self._entry, self._recipe = entry, recipe
        self.checkout, self._spare, self.marker = entry / "checkout", entry / "spare", entry / "complete.json"
        self._manifest = Manifest(self.checkout, {})

    def claim(self, stack: contextlib.ExitStack, *, exclusive: bool) -> bool:
        """Take the finished build here if it is as it was built, or can be put back so without building."""
        if not (in_use := locks.try_lock(self._entry / cache.IN_USE, shared=True)):
            return False
        stack.enter_context(in_use)
        alone = locks.try_lock(self._entry / "users")
        if not (users := alone or (not exclusive and locks.try_lock(self._entry / "users", shared=True))):
            return False
        stack.enter_context(users)
        if not (manifest := Manifest.load(self.marker, self.checkout)):
            return False
        self._manifest = manifest
        if not (self._repair() if alone else not self.changes()):
            return False
        if manifest.restamped:
            manifest.save(self.marker)
        if alone and isinstance(origin := self._recipe.source.origin, Revision):
            origin.repository.reshare_with(self.checkout / ".git")
        if not exclusive:
            fcntl.flock(users, fcntl.LOCK_SH)
        cache.mark_used(self._entry)
        return True

    def make(self) -> None:
        for stale in (self.marker, self._spare, self.checkout):
            cache.remove(stale)
        self._recipe.make(self.checkout)
        self._manifest = Manifest.of(self.checkout)
        cache.note_size(self._entry)
        self._manifest.save(self.marker)

    def keep_spare(self) -> None:
        if not self._spare.exists():
            draft = self._spare.with_suffix(".draft")
            cache.remove(draft)
            shutil.copytree(self.checkout, draft, symlinks=True, copy_function=_copy_if_regular)
            draft.rename(self._spare)
            cache.note_size(self._entry)

    def changes(self) -> list[str]:
        return self._manifest.changes()

    def restore(self) -> None:
        if not self._repair():
            self.make()
            self.keep_spare()

    def _repair(self) -> bool:
        with contextlib.suppress(OSError):
            if self._manifest.restore(self._spare):
                return True
        self.marker.unlink(missing_ok=True)
        return False


def _reuse(entries: list[Path], recipe: Recipe, exclusive: bool, stack: contextlib.ExitStack) -> _Slot | None:
    for entry in entries:
        with contextlib.ExitStack() as attempt:
            slot = _Slot(entry, recipe)
            if slot.claim(attempt, exclusive=exclusive):
                stack.push(attempt.pop_all())
                return slot
    return None


def _make(
    key: str, others: list[Path], recipe: Recipe, exclusive: bool, stack: contextlib.ExitStack, *, retire: bool
) -> _Slot:
    for other in others:
        marker = _Slot(other, recipe).marker
        if retire:
            marker.unlink(missing_ok=True)
        if not marker.exists():
            cache.discard(other)
    # Always a new place: what a killed run started may still be writing to the old one.
    entry = cache.folder("builds") / f"{key}-{secrets.token_hex(3)}"
    slot = _Slot(entry, recipe)
    try:
        with contextlib.ExitStack() as attempt:
            attempt.enter_context(locks.lock(entry / cache.IN_USE, shared=True))
            attempt.enter_context(locks.lock(entry / "users", shared=not exclusive))
            slot.make()
            stack.push(attempt.pop_all())
    except BaseException:
        cache.discard(entry)
        raise
    return slot


def _supplied(origin: Supplied) -> Build:
    manifest = Manifest.of(origin.folder, read=False, ignored=origin.not_app)

    def restore() -> None:
        if changed := manifest.changes():
            raise ProofkitError(
                f"The app changed {listed(changed)} in {origin.folder}, and proofkit does not undo changes in a "
                "checkout of yours. Make it write under {scratch}, or let proofkit build this side."
            )

    return Build(origin.folder, True, manifest.changes, restore)


def _copy_if_regular(source: str, destination: str) -> None:
    if Path(source).is_file():  # a build may leave a socket or a pipe
        shutil.copy2(source, destination)
