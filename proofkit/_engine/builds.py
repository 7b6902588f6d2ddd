"""Both sides of each proof, built, with its targets looked up in them."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from contextlib import ExitStack
from pathlib import Path

from attrs import frozen

from proofkit._builds.build import Build, BuildFailed, built
from proofkit._engine.background import in_background
from proofkit._engine.progress import Progress
from proofkit._engine.request import Request
from proofkit._evidence.plan import Side
from proofkit._faults.locate import Located, locate
from proofkit._scenario.proof import Proof
from proofkit._scenario.select import Chosen


@frozen(kw_only=True)
class Ready:
    """One side of one proof, on which cells can run."""

    chosen: Chosen
    build: Build
    located: Located
    repositories: tuple[Path, ...]
    exempt: tuple[Path, ...]


_Builds = Mapping[Side, Build | BuildFailed]


class Builder:
    """Its builds stay in use until `stack` closes."""

    def __init__(self, request: Request, scratch: Path, stack: ExitStack, progress: Progress) -> None:
        self._request, self._scratch, self._stack, self._progress = request, scratch, stack, progress
        self._sources = {"base": request.sides.base, "head": request.sides.head}
        self._cancel = threading.Event()

    def ready(self, wanted: Iterable[Chosen]) -> dict[tuple[str, Side], Ready | BuildFailed]:
        by_recipe = defaultdict(list)
        for chosen in wanted:
            by_recipe[chosen.proof.build, chosen.proof.copy].append(chosen)
        ready: dict[tuple[str, Side], Ready | BuildFailed] = {}
        for group in by_recipe.values():
            builds = self._build_both([chosen.proof for chosen in group])
            ready |= {(each.proof.name, side): self._locate(each, side, builds) for each in group for side in builds}
        return ready

    def _build_both(self, proofs: list[Proof]) -> _Builds:
        building = {side: in_background(self._build, side, proofs) for side in self._request.wanted_sides}
        try:
            return {side: future.result() for side, future in building.items()}
        except BaseException:
            self._cancel.set()
            wait(building.values())
            raise

    def _build(self, side: Side, proofs: list[Proof]) -> Build | BuildFailed:
        task = f"build {self._label(side)}"
        (logs := self._scratch / secrets.token_hex(4)).mkdir()
        self._progress.began(task)
        building = built(
            self._sources[side],
            proofs[0].build,
            proofs[0].copy,
            rebuild=self._request.rebuild,
            exclusive=any(proof.serial for proof in proofs),
            logs=logs,
            cancel=self._cancel,
        )
        try:
            build = self._stack.enter_context(building)
        except BuildFailed as failure:
            self._progress.ended(task, "failed")
            return failure
        self._progress.ended(task, "reused" if build.reused else "built")
        return build

    def _locate(self, chosen: Chosen, side: Side, builds: _Builds) -> Ready | BuildFailed:
        build, root = builds[side], self._request.sides.root
        if isinstance(build, BuildFailed):
            return build
        checkouts = [each.path for each in builds.values() if isinstance(each, Build)]
        return Ready(
            chosen=chosen,
            build=build,
            located=locate(chosen.proof, build.path, self._label(side)),
            repositories=tuple(path for path in (root, *checkouts) if path != build.path),
            exempt=tuple(file for file in chosen.paths if file == chosen.file or not _differs(file, root, checkouts)),
        )

    def _label(self, side: Side) -> str:
        commit = self._sources[side].commit
        return f"{side} ({commit.sha[:7] or 'folder'}{' with changes' if commit.dirty else ''})"


def _differs(file: Path, root: Path, checkouts: list[Path]) -> bool:
    """A scenario may import the very module that the pull request changes. That does not make it the scenario's."""
    copies = [checkout / file.relative_to(root) for checkout in checkouts if file.is_relative_to(root)]
    return len({copy.read_bytes() for copy in copies if copy.is_file()}) > 1
