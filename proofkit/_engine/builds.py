"""Both sides of each proof, built."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds.build import Build, BuildFailed, built_sides, copied_secrets
from proofkit._engine.background import FrontEnd, in_background
from proofkit._engine.request import Request
from proofkit._evidence.plan import Side
from proofkit._faults.locate import Located, locate
from proofkit._scenario.fault import Fault
from proofkit._scenario.proof import ProofOptions
from proofkit._scenario.select import LoadedProof
from proofkit._secrets import Secret
from proofkit.progress import BuildEnded, BuildStarted


@frozen(kw_only=True)
class BuiltSide:
    """One side of one proof, on which cells can run."""

    loaded: LoadedProof
    build: Build
    label: str  # "base (3f2a9c1)"
    repositories: tuple[Path, ...]
    exempt: tuple[Path, ...]
    secrets: tuple[Secret, ...]  # in its `copy` files

    def locate(self, faults: tuple[Fault, ...], checkout: Path) -> Located:
        return locate(evolve(self.loaded.proof, faults=faults), checkout, self.label)


_Builds = Mapping[Side, Build | BuildFailed]


class Builder:
    """Its builds stay in use until `stack` closes."""

    def __init__(self, request: Request, scratch: Path, stack: ExitStack, front_end: FrontEnd) -> None:
        self._request, self._scratch, self._stack, self._front_end = request, scratch, stack, front_end
        self._sources = {"base": request.sides.base, "head": request.sides.head}
        self._cancel = threading.Event()

    def ready(self, wanted: Iterable[LoadedProof]) -> dict[tuple[str, Side], BuiltSide | BuildFailed]:
        by_recipe, options = defaultdict(list), self._request.options
        for loaded in wanted:
            by_recipe[loaded.proof.build, loaded.proof.copy].append(loaded)
        ready: dict[tuple[str, Side], BuiltSide | BuildFailed] = {}
        for group in by_recipe.values():
            builds = self._build_both(group[0].proof, {side for each in group for side in options.sides_of(each)})
            ready |= {
                (each.proof.name, side): self._ready(each, side, builds)
                for each in group
                for side in options.sides_of(each)
            }
        return ready

    def _build_both(self, proof: ProofOptions, sides: set[Side]) -> _Builds:
        both = built_sides(
            self._request.sides,
            proof.build,
            proof.copy,
            only=sorted(sides),
            rebuild=self._request.options.rebuild,
            logs=self._scratch / "builds",
            cancel=self._cancel,
            began=lambda side: self._front_end.tell(BuildStarted(side, self._commit(side))),
            ended=self._ended,
        )
        building = in_background(self._stack.enter_context, both)
        try:
            self._front_end.wait(lambda timeout: not wait([building], timeout).not_done)
        except BaseException:
            self._cancel.set()
            wait([building])
            raise
        return building.result()

    def _ended(self, side: Side, build: Build | BuildFailed) -> None:
        commit = self._commit(side)
        if isinstance(build, BuildFailed):
            self._front_end.tell(BuildEnded(side, commit, "failed"))
        else:
            self._front_end.tell(BuildEnded(side, commit, "reused" if build.reused else "built"))

    def _ready(self, loaded: LoadedProof, side: Side, builds: _Builds) -> BuiltSide | BuildFailed:
        build, root = builds[side], self._request.sides.root
        if isinstance(build, BuildFailed):
            return build
        checkouts = [each.path for each in builds.values() if isinstance(each, Build)]
        return BuiltSide(
            loaded=loaded,
            build=build,
            secrets=tuple(copied_secrets(self._sources["head"].root, loaded.proof.copy)),
            label=f"{side} ({self._commit(side)})",
            repositories=(root, *checkouts),
            exempt=tuple(file for file in loaded.paths if file == loaded.file or not _differs(file, root, checkouts)),
        )

    def _commit(self, side: Side) -> str:
        commit = self._sources[side].commit
        return f"{commit.sha[:7] or 'folder'}{' with changes' if commit.dirty else ''}"


def _differs(file: Path, root: Path, checkouts: list[Path]) -> bool:
    """A scenario may import the very module that the pull request changes. That does not make it the scenario's."""
    copies = [checkout / file.relative_to(root) for checkout in checkouts if file.is_relative_to(root)]
    return len({copy.read_bytes() for copy in copies if copy.is_file()}) > 1
