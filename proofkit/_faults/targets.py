"""The functions that a Fault can name."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen

from proofkit._builds.build import built
from proofkit._builds.diff import changed_lines
from proofkit._builds.git import Git
from proofkit._builds.sides import Sides
from proofkit._errors import ProofkitError, UsageError
from proofkit._faults.python import modules
from proofkit._faults.runtime import Definition
from proofkit._faults.runtimes import RUNTIMES
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.select import declares_proof
from proofkit._words import listed

_SUFFIXES = {suffix: runtime for runtime in RUNTIMES.values() for suffix in runtime.suffixes}
_TEST = re.compile(r"(^|/)(tests?/|__tests__/|test_[^/]*$|conftest\.py$)|[._](test|spec)\.\w+$")
_CONSTRUCTORS = ("__init__", "constructor")


@frozen(kw_only=True)
class Target:
    target: str  # as a Fault takes it
    file: str  # from the repository's root
    line: int
    relation: Literal["changed", "called"] | None = None  # to the diff


@frozen
class TargetList:
    targets: tuple[Target, ...]
    warnings: tuple[str, ...]


def list_targets(repo: Path, paths: Sequence[Path] = (), *, changed: Sides | None = None) -> TargetList:
    """Those in the working tree, or those that a diff touches or calls and that both of its sides have.

    `paths` narrow the list. A relative one is taken from the working directory, else from the repository's root.
    """
    root = changed.root if changed else Path(Git(repo).ask("rev-parse", "--show-toplevel") or repo).resolve()
    places = [_inside(root, path, must_exist=not changed) for path in paths]
    reader = _Reader()
    if changed:
        targets = _in_diff(changed, places, reader)
    else:
        files = [file for place in places or [Path()] for file in _files(root, place)]
        targets = [target for target, _ in reader.read(root, files)]
    if reader.failures and not targets:
        raise reader.failures[0]
    unread = [f"Left out, since they do not parse: {listed(sorted(reader.unread))}."] if reader.unread else []
    distinct: dict[str, Target] = {}
    for target in targets:
        distinct.setdefault(target.target, target)
    return TargetList(tuple(distinct.values()), (*dict.fromkeys(map(str, reader.failures)), *unread))


class _Reader:
    """One language's trouble, such as a Python app's scripts with no Node to parse them, does not hide the other."""

    def __init__(self) -> None:
        self.unread: set[str] = set()
        self.failures: list[ProofkitError] = []

    def read(self, root: Path, files: Iterable[str]) -> list[tuple[Target, Definition]]:
        paths = {root / file: file for file in files if not declares_proof(root / file)}
        defined: dict[Path, list[Definition]] = {}
        for runtime in RUNTIMES.values():
            own = [path for path in paths if path.suffix in runtime.suffixes and path.is_file()]
            try:
                defined |= runtime.functions(own)
            except ProofkitError as failure:
                self.failures.append(ProofkitError(f"{runtime.title} functions cannot be listed. {failure}"))
            else:
                self.unread.update(paths[path] for path in own if path not in defined)
        return [
            (Target(target=f"{place}:{each.name}", file=file, line=each.first_line), each)
            for path, file in paths.items()
            for place in [_place(root, path)]
            for each in defined.get(path, ())
        ]


def _in_diff(sides: Sides, places: list[Path], reader: _Reader) -> list[Target]:
    def is_wanted(file: str) -> bool:
        return any(Path(file).is_relative_to(place) for place in places) if places else not _TEST.search(file)

    lines = {file: lines for file, lines in changed_lines(sides).items() if is_wanted(file) or not _TEST.search(file)}
    with (
        owned_scratch() as scratch,
        built(sides.base, (), (), logs=scratch) as base,
        built(sides.head, (), (), logs=scratch) as head,
    ):
        touched = [
            (target, definition)
            for target, definition in reader.read(head.path, lines)
            if any(definition.first_line <= line <= definition.last_line for line in lines[target.file])
        ]
        calls = {(_language(target.file), name) for target, definition in touched for name in definition.calls}
        callees = reader.read(head.path, _mentioning(calls, head.path, filter(is_wanted, _files(head.path, Path()))))
        targets = [evolve(target, relation="changed") for target, _ in touched if is_wanted(target.file)]
        targets += [
            evolve(target, relation="called")
            for target, definition in callees
            if (_language(target.file), _called_as(definition.name)) in calls
        ]
        at_base = {target.target for target, _ in reader.read(base.path, {target.file for target in targets})}
    return [target for target in targets if target.target in at_base]


def _mentioning(calls: set[tuple[str, str]], root: Path, files: Iterable[str]) -> Iterator[str]:
    """Reading a file is much cheaper than parsing it."""
    for file in files:
        names = [name.encode() for language, name in calls if language == _language(file)]
        if names and any(map((root / file).read_bytes().__contains__, names)):
            yield file


def _called_as(name: str) -> str:
    *outer, last = name.split(".")
    return outer[-1] if outer and last in _CONSTRUCTORS else last


def _language(file: str) -> str:
    return _SUFFIXES[Path(file).suffix].name


def _place(root: Path, path: Path) -> str:
    """A package's module goes by its name, which also finds a copy that the build installed."""
    if path.suffix == ".py" and (path.parent / "__init__.py").exists():
        name = modules.module_name(path)
        top = path.parents[name.count(".") + (path.stem == "__init__")]
        is_on_path = top in (root, root / "src") or top.name == "site-packages"
        if is_on_path and all(part.isidentifier() for part in name.split(".")) and not name.endswith(tuple(_SUFFIXES)):
            return name
    return str(path.relative_to(root))


def _inside(root: Path, given: Path, *, must_exist: bool) -> Path:
    from_here = given.absolute().parent.resolve() / given.name
    path = Path(os.path.normpath(from_here if given.exists() and from_here.is_relative_to(root) else root / given))
    if not path.is_relative_to(root) and not (path := path.resolve()).is_relative_to(root):
        raise UsageError(f"{given} is outside {root}. Name a path in it, or another repository with --repo.")
    if must_exist and not path.exists():
        raise UsageError(f"{given} does not exist. Name a source file or a folder.")
    if path.is_file() and path.suffix not in _SUFFIXES:
        raise UsageError(f"{given} is not Python, JavaScript or TypeScript. Name one of those, or a folder.")
    return path.relative_to(root)


def _files(root: Path, place: Path) -> list[str]:
    """Git's idea of the sources there, unless it has none: the folder may be a dependency's, or in no repository."""
    if (root / place).is_file():
        return [str(place)]
    known = Git(root / place).ask("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = known.split("\0") if known else (str(file.relative_to(root / place)) for file in _walk(root / place))
    files = (place / name for name in names if "node_modules" not in Path(name).parts and ".min." not in name)
    return sorted({str(file) for file in files if file.suffix in _SUFFIXES and (root / file).is_file()})


def _walk(top: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        skipped = (name for name in folders if name == "node_modules" or name.startswith("."))
        folders[:] = [name for name in set(folders) - set(skipped) if not modules.is_environment(Path(parent, name))]
        yield from (Path(parent, name) for name in files)
