"""Handing out builds from the cache.

Those who want the same build take turns to look for one, and to make it if there is none. Nothing runs in a build
(see private.py), so any number of runs can share it.
"""

import contextlib
import itertools
import json
import secrets
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import attrs
from attrs import frozen

from proofkit._builds import cache, conditions, copies, locks
from proofkit._builds.conditions import Commands, Conditions
from proofkit._builds.copies import copied_secrets as copied_secrets
from proofkit._builds.manifest import Manifest
from proofkit._builds.private import ORIGINAL, PrivateCopies
from proofkit._builds.private import NotPrivate as NotPrivate
from proofkit._builds.recipe import BuildFailed as BuildFailed
from proofkit._builds.recipe import Recipe
from proofkit._builds.sides import Sides
from proofkit._builds.source import Revision, Source, Supplied
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.stored import write_atomically

_CHECKOUT = Path("checkout")


@frozen
class Build:
    path: Path  # to read; whatever runs gets a private copy
    reused: bool
    _copies: PrivateCopies

    def private_copy(self, *, whole: bool = False, again: bool = False) -> AbstractContextManager[Path]:
        """The build as it was made, in a folder that nobody else uses meanwhile. Either end may raise NotPrivate."""
        return self._copies.borrow(whole=whole, again=again)


@contextlib.contextmanager
def built_sides(
    sides: Sides,
    commands: Commands,
    copy: Sequence[str],
    *,
    only: Collection[Side] = SIDES,
    rebuild: bool = False,
    logs: Path,
    cancel: threading.Event | None = None,
    began: Callable[[Side], None] = lambda _: None,
    ended: Callable[[Side, Build | BuildFailed], None] = lambda *_: None,
) -> Iterator[dict[Side, Build | BuildFailed]]:
    """Builds of the sides that were made with the same variables and tools. `began` and `ended` run on other threads.

    Setting `cancel` ends the builds and the wait for them. It is also set here if one side raises.
    """
    cancel = cancel or threading.Event()
    recipes = {side: Recipe(getattr(sides, side), commands, copy, logs, cancel) for side in only}
    copies.require_in_supplied(sides.base, sides.head, copy)
    with ExitStack() as stack:
        earlier = {} if rebuild else _built_together(recipes, stack)

        def obtain(side: Side) -> Build | BuildFailed:
            began(side)
            try:
                build: Build | BuildFailed = earlier.get(side) or _obtain(recipes[side], stack, rebuild)
            except BuildFailed as failure:
                build = failure
            ended(side, build)
            return build

        with ThreadPoolExecutor(thread_name_prefix="proofkit-build") as threads:
            try:
                builds = dict(zip(recipes, threads.map(obtain, recipes), strict=True))
            except BaseException:
                cancel.set()
                raise
        if isinstance(base := builds.get("base"), Build) and isinstance(head := builds.get("head"), Build):
            copies.require_same_untracked_files(sides.base, base.path, sides.head, head.path, has_build=bool(commands))
        yield builds


@contextlib.contextmanager
def built(
    source: Source,
    commands: Commands,
    copy: Sequence[str],
    *,
    rebuild: bool = False,
    logs: Path,
    cancel: threading.Event | None = None,
) -> Iterator[Build]:
    """One side alone, for reading."""
    with ExitStack() as stack:
        yield _obtain(Recipe(source, commands, copy, logs, cancel or threading.Event()), stack, rebuild)


@frozen
class _Entry:
    """One build in the cache. A build holds absolute paths, so it is made where it stays."""

    folder: Path

    @property
    def checkout(self) -> Path:
        return self.folder / ORIGINAL / _CHECKOUT

    @property
    def marker(self) -> Path:
        """A file that is there only while the build can be trusted."""
        return self.folder / "conditions.json"

    def conditions(self) -> Conditions | None:
        try:
            return Conditions(**json.loads(self.marker.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def claim(self, recipe: Recipe, made_under: Conditions, stack: ExitStack) -> Build | None:
        """The build, if it is as it was made and the tools are the same."""
        if not (in_use := locks.try_lock(self.folder / cache.IN_USE, shared=True)):
            return None
        with ExitStack() as attempt:
            attempt.enter_context(in_use)
            if not (manifest := self._unchanged()):
                self.marker.unlink(missing_ok=True)
                return None
            if not made_under.has_same_tools(self.checkout):
                return None
            stack.push(attempt.pop_all())
        if isinstance(origin := recipe.source.origin, Revision):
            origin.repository.reshare_with(self.checkout / ".git")
        cache.mark_used(self.folder)
        return self._in_use(manifest, stack, reused=True)

    def make(self, recipe: Recipe, stack: ExitStack) -> Build:
        try:
            with ExitStack() as attempt:
                attempt.enter_context(locks.lock(self.folder / cache.IN_USE, shared=True))
                recipe.make(self.checkout)
                made_under = Conditions.now(recipe.source, recipe.commands, recipe.copy, self.checkout)
                manifest = Manifest.of(self.checkout)
                cache.note_size(self.checkout.parent, sum(size for _, size, _ in manifest.entries.values()))
                write_atomically(self.folder / "files.json", json.dumps(manifest.entries).encode())
                write_atomically(self.marker, json.dumps(attrs.asdict(made_under)).encode())
                stack.push(attempt.pop_all())
        except BaseException:
            cache.discard(self.folder)
            raise
        return self._in_use(manifest, stack, reused=False)

    def _unchanged(self) -> Manifest | None:
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError):
            manifest = Manifest(self.checkout, json.loads((self.folder / "files.json").read_bytes()))
            if manifest.entries["."] and not manifest.changes():
                return manifest
        return None

    def _in_use(self, manifest: Manifest, stack: ExitStack, *, reused: bool) -> Build:
        private = PrivateCopies(manifest, self.folder, _CHECKOUT)
        stack.callback(private.close, keep=True)
        return Build(self.checkout, reused, private)


def _obtain(recipe: Recipe, stack: ExitStack, rebuild: bool) -> Build:
    if isinstance(recipe.source.origin, Supplied):
        return _supplied(recipe.source.origin, stack)
    recipe.validate()
    key, limit = recipe.key, cache.limit()
    with locks.turn(cache.folder("builds") / f"{key}.turn", recipe.cancel):
        for entry, made_under in () if rebuild else _cached(recipe, conditions.may_be_read):
            if build := entry.claim(recipe, made_under, stack):
                return build
        for entry in _entries(recipe):
            if rebuild:
                entry.marker.unlink(missing_ok=True)
            if not entry.conditions():
                cache.discard(entry.folder)
        # Always a new place: what a killed run started may still be writing to the old one.
        build = _Entry(cache.folder("builds") / f"{key}-{secrets.token_hex(3)}").make(recipe, stack)
    cache.prune(limit)
    return build


def _built_together(recipes: dict[Side, Recipe], stack: ExitStack) -> dict[Side, Build]:
    """Two builds that were made with the same variables, though not quite with today's.

    So a variable that nothing is known to read costs no build while both sides stay as they are.
    """
    if len(recipes) < 2 or not all(
        isinstance(each.source.origin, Revision) and each.commands for each in recipes.values()
    ):
        return {}
    now = conditions.variables_now()
    for pair in itertools.product(*(_cached(each, conditions.is_known_to_be_read) for each in recipes.values())):
        (_, one), (_, other) = pair
        between = conditions.differing(one.variables, other.variables)
        if one.variables == now or any(conditions.may_be_read(name, one.named + other.named) for name in between):
            continue
        with ExitStack() as attempt:
            claimed = {
                side: build
                for (side, recipe), (entry, made_under) in zip(recipes.items(), pair, strict=True)
                if (build := entry.claim(recipe, made_under, attempt))
            }
            if len(claimed) == len(recipes):
                stack.push(attempt.pop_all())
                return claimed
    return {}


def _cached(recipe: Recipe, counts: Callable[[str, Collection[str]], bool]) -> Iterator[tuple[_Entry, Conditions]]:
    """The finished builds that were made with the present value of every variable that `counts`."""
    now = conditions.variables_now() if recipe.commands else {}
    for entry in _entries(recipe):
        if made_under := entry.conditions():
            named = {*made_under.named, *(recipe.named if now.keys() - made_under.variables.keys() else ())}
            if not any(counts(name, named) for name in conditions.differing(made_under.variables, now)):
                yield entry, made_under


def _entries(recipe: Recipe) -> list[_Entry]:
    return [_Entry(folder) for folder in sorted(cache.folder("builds").glob(f"{recipe.key}-*"))]


def _supplied(origin: Supplied, stack: ExitStack) -> Build:
    for left_by_a_killed_run in cache.folder("supplied").glob("*"):
        cache.discard(left_by_a_killed_run)
    entry, top = cache.folder("supplied") / secrets.token_hex(8), origin.revision.repository.work
    stack.callback(cache.discard, entry)
    stack.enter_context(locks.lock(entry / cache.IN_USE, shared=True))
    inner = Path(top.name or _CHECKOUT, origin.folder.relative_to(top))
    private = PrivateCopies(Manifest.of(origin.folder, origin.not_app), entry, inner, top)
    stack.callback(private.close, keep=False)
    return Build(origin.folder, True, private)
