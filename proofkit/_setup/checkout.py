"""The committed files of a repository, from which `init` guesses."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, Self, TypeAlias

from attrs import frozen

from proofkit._builds.git import Git
from proofkit._errors import UsageError
from proofkit._suites.test_files import is_test_file

Words: TypeAlias = tuple[str, ...]

_ASIDE = re.compile(r"(^|/)(docs?|examples?|proofs?|benchmarks?|(__)?fixtures(__)?|vendor|node_modules|\.[^/]*)/")


@frozen
class Checkout:
    """A repository, or one project's folder in it. Names are paths from that folder."""

    root: Path
    files: Collection[str]  # that git tracks: no other is in a side's checkout
    folder: str = ""  # from the repository's top

    @classmethod
    def at(cls, root: Path) -> Self:
        return cls(root, frozenset(Git(root).records("ls-files", "-z")))

    def within(self, folder: str) -> "Checkout":
        if not folder:
            return self
        inside = frozenset(name.removeprefix(f"{folder}/") for name in self.files if name.startswith(f"{folder}/"))
        return Checkout(self.root / folder, inside, str(PurePosixPath(self.folder, folder)))

    def here(self, command: Words) -> Words:
        """The command, made to run in this folder."""
        if not self.folder:
            return command
        return ("env", "-C", self.folder, *(command[1:] if command[0] == "env" else command))

    def text(self, name: str) -> str:
        path = self.root / name
        return path.read_text("utf-8-sig", "replace") if name in self.files and path.is_file() else ""

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """The table under `keys` in a JSON or TOML file; an empty one if the file has none there."""
        try:
            data = (json.loads if name.endswith(".json") else tomllib.loads)(text) if (text := self.text(name)) else {}
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.root / name} cannot be read: {error}. Mend it, then run this again.") from None
        for key in keys:
            data = data.get(key) if isinstance(data, dict) else None
        return data if isinstance(data, dict) else {}

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        """The project's own files that match, the nearest to the top first. Examples and the like are left out."""
        found = (name for name in self.files if pattern.search(name) and not _ASIDE.search(name))
        return sorted(found, key=lambda name: (name.count("/"), name))

    def python_sources(self) -> Iterator[tuple[str, str]]:
        return ((name, self.text(name)) for name in self.matching(re.compile(r"\.py$")) if not is_test_file(name))


def folders_by_tests(manifests: Iterable[str], tests: Iterable[str]) -> list[str]:
    """The folders of those manifests that have tests beneath them, and no nearer manifest. The fullest comes first."""
    folders = {name.rpartition("/")[0] for name in manifests}
    nearest = (next((up for up in map(str, PurePosixPath(test).parents) if up in folders), "") for test in tests)
    return [folder for folder, _ in Counter(nearest).most_common() if folder in folders]
