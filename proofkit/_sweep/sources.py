"""The source files of a build, its dependencies' included, and their outlines."""

import functools
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._faults.outline import Outline
from proofkit._faults.python.modules import is_environment
from proofkit._faults.runtime import Runtime
from proofkit._faults.runtimes import BY_SUFFIX
from proofkit._faults.targets import place_of
from proofkit._suites.test_files import is_test_file

_INSTALLED = {"site-packages": "python", "node_modules": "node"}  # the runtime whose packages each folder holds
_IN_PACKAGE = re.compile(r"(?:.*/)?(site-packages|node_modules)/(.+)")
_PACKAGE = re.compile(r"(?:@[^/]+/)?[^/]*")
_NOT_SOURCE = (".git", "__pycache__", ".next")
_NOT_WRITTEN = re.compile(r"\.(min|d)\.\w+$")
_SETTINGS = re.compile(r"(^|/)(\.[^/]*|[^/]*\.conf(ig)?\.\w+|(scripts|tools|docs?|examples?|bench\w*)/.*)$")
_IMPORTED = re.compile(rb"""\b(?:from|import|require)\s*\(?\s*['"]((?:@[\w.-]+/)?[\w.-]+)""")
_LARGEST = 2_000_000  # bytes


@frozen(eq=False)
class SourceFile:
    name: str  # as a frame has it: from the checkout, or in a dependency from its package on
    path: Path
    package: str = ""  # empty for the app's own

    @property
    def runtime(self) -> Runtime:
        return BY_SUFFIX[os.path.splitext(self.name)[1]]

    @functools.cached_property
    def content(self) -> bytes:
        return self.path.read_bytes()

    @functools.cached_property
    def place(self) -> str:
        """What stands before the colon in a target. A module's name also finds a package outside the build."""
        return place_of(self.name, self.path)


class Sources:
    """One side's files, but for tests. Of a package that is installed twice, the outermost copy."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.packages: dict[str, dict[str, SourceFile]] = defaultdict(dict)  # by name; the app is the package ""
        for file in sorted(files_under(root), key=lambda file: len(file.path.parts) * bool(file.package)):
            self.packages[file.package].setdefault(file.name, file)

    def get(self, name: str, package: str) -> SourceFile | None:
        return self.packages.get(package, {}).get(name)

    def tools(self) -> set[str]:
        """The Node packages that only build, lint or test the app: it neither imports them nor depends on them."""
        firsts = {package: next(iter(files.values())) for package, files in self.packages.items() if package and files}
        unused = {package: file for package, file in firsts.items() if file.runtime.name == "node"}
        own = (file for file in self.packages[""].values() if unused and not _SETTINGS.search(file.name))
        used = [*_dependencies(self.root), *{name.decode() for file in own for name in _IMPORTED.findall(file.content)}]
        for package in used:  # it grows
            if file := unused.pop(package, None):
                used += _dependencies(Path(str(file.path).removesuffix(file.name), package))
        return set(unused)


class Outlines:
    """Each text is parsed once, whichever side has it. Node runs only if there is JavaScript to parse."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, bytes], Outline | None] = {}

    def read(self, files: Iterable[SourceFile]) -> None:
        """Many at once, which starts Node once."""
        wanted: dict[Runtime, dict[tuple[str, bytes], None]] = defaultdict(dict)
        for file in files:
            if (source := (file.name, file.content)) not in self._known:
                self._known[source] = None
                if len(file.content) <= _LARGEST:
                    wanted[file.runtime][source] = None
        for runtime, sources in wanted.items():
            try:
                self._known.update(zip(sources, runtime.outlines(list(sources)), strict=True))
            except ProofkitError:  # a Python app's scripts, with no Node to parse them
                continue

    def of(self, file: SourceFile | None) -> Outline | None:
        """None if it is too large or cannot be parsed."""
        if not file:
            return None
        self.read([file])
        return self._known[file.name, file.content]


def _dependencies(folder: Path) -> list[str]:
    try:
        manifest = json.loads((folder / "package.json").read_bytes())
        return [name for kind in ("d", "optionalD", "peerD") for name in manifest.get(f"{kind}ependencies", ())]
    except (OSError, ValueError, AttributeError, TypeError):
        return []


def files_under(root: Path) -> Iterator[SourceFile]:
    for parent, folders, names in os.walk(root):
        folder = Path(parent)
        folders[:] = sorted(set(folders).difference(_NOT_SOURCE))
        if folder != root and not _IN_PACKAGE.match(parent) and is_environment(folder):
            folders[:], names = [name for name in folders if name == "lib"], []
        for name in sorted(names):
            if (runtime := BY_SUFFIX.get(os.path.splitext(name)[1])) and not _NOT_WRITTEN.search(name):
                file = _named(f"{parent}/{name}".removeprefix(f"{root}/"), folder / name, runtime)
                if file and not is_test_file(file.name) and file.path.is_file():
                    yield file


def _named(name: str, path: Path, runtime: Runtime) -> SourceFile | None:
    """None for what a package holds in another language, such as the scripts of Django's admin pages."""
    if not (installed := _IN_PACKAGE.fullmatch(name)):
        return SourceFile(name, path)
    folder, name = installed.groups()
    return SourceFile(name, path, package_of(name)) if _INSTALLED[folder] == runtime.name else None


def package_of(file: str) -> str:
    """Of a dependency's file, as frames name it."""
    return str(_PACKAGE.findall(file)[0]).removesuffix(".py")
