"""What `copy` names: the files, and the links that must stay links."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from proofkit._builds.git import Git
from proofkit._errors import UsageError


class CopyList:
    """Paths are from `root`.

    A link to something that a side has, since it is tracked or is copied too, leads to that side's own. Following it
    would give both sides the working tree's code. Any other link is followed.
    """

    def __init__(self, root: Path, copy: Sequence[str]) -> None:
        self._root = Path(os.path.realpath(root))
        self._copied: dict[Path, Path] = {}  # by where a folder really is, its path in a side
        self._files: set[str] = set()
        self.links: dict[str, str] = {}  # with what each leads to
        for name in copy:
            if not ((root / name).is_dir() or (root / name).is_file() or self._target(Path(name))):
                raise UsageError(
                    f"copy names {name}, but {root} has no such file or folder. Create it, or take it out."
                )
            if not (root / name).is_symlink():
                self._copied[self._real(Path(name))] = Path(name)
        for name in copy:
            self._add(Path(name))
        self.files = sorted(self._files)

    def _add(self, path: Path) -> None:
        place = self._root / path
        if target := self._target(path):
            self.links[str(path)] = str(target)
        elif place.is_file():
            self._files.add(str(path))
        elif place.is_dir():
            if place.is_symlink():
                self._follow(path)
            for name in sorted(os.listdir(place)):
                self._add(path / name)

    def _follow(self, link: Path) -> None:
        if self._root.is_relative_to(real := self._real(link)):
            raise UsageError(f"copy names {link}, a link to {real}, which holds the repository. Copy less.")
        self._copied[real] = link

    def _target(self, path: Path) -> Path | None:
        """Where the link at `path` leads in a side. None if it is no link, or a side would have nothing there."""
        if not (self._root / path).is_symlink():
            return None
        real = self._real(path)
        if copied := next((each for each in (real, *real.parents) if each in self._copied), None):
            target = self._copied[copied] / real.relative_to(copied)
            return None if target == path else target
        if not real.is_relative_to(self._root):
            return None
        # On a cluster's worker, the files come without the repository, and the links have been chosen already.
        target = real.relative_to(self._root)
        return target if self._tracked is None or target in self._tracked else None

    def _real(self, path: Path) -> Path:
        return Path(os.path.realpath(self._root / path))

    @cached_property
    def _tracked(self) -> set[Path] | None:
        """With the folders that hold them. None if `root` is no working tree."""
        if not (self._root / ".git").exists():
            return None
        files = map(Path, Git(self._root).records("ls-files", "-z", "--recurse-submodules"))
        return {each for file in files for each in (file, *file.parents)}
