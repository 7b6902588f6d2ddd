"""The functions that a Fault can name."""

import contextlib
import difflib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from attrs import evolve, frozen

from proofkit._builds.build import BuildFailed, built
from proofkit._builds.diff import changed_lines
from proofkit._builds.git import Git
from proofkit._builds.sides import Sides, resolve
from proofkit._builds.source import Source
from proofkit._errors import ProofkitError, UsageError
from proofkit._faults import dependencies
from proofkit._faults.dependencies import Files
from proofkit._faults.python import modules
from proofkit._faults.runtime import Definition
from proofkit._faults.runtimes import BY_SUFFIX, RUNTIMES
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.select import declares_proof
from proofkit._suites.test_files import is_test_file
from proofkit._words import listed

BuildSteps: TypeAlias = tuple[Sequence[Sequence[str]], Sequence[str]]  # a proof's `build` and `copy`

_PINS = re.compile(
    r"(requirements|constraints).*\.(txt|in)$|(pyproject\.toml|setup\.(py|cfg)|package\.json)$|[.-]lock\b"
)
_CONSTRUCTORS = ("__init__", "constructor")


@frozen(kw_only=True)
class Target:
    target: str  # as a Fault takes it
    file: str | None = None  # from the repository's root, or from where a dependency is installed; None if built in
    line: int | None = None
    relation: Literal["changed", "decorated", "called"] | None = None  # to the diff


@frozen
class TargetList:
    targets: tuple[Target, ...]
    warnings: tuple[str, ...]


def list_targets(
    repo: Path,
    paths: Sequence[Path] = (),
    *,
    changed: Sides | None = None,
    builds: Callable[[], Iterable[BuildSteps]] = tuple,
) -> TargetList:
    """The functions in the working tree, or those that a diff touches or calls and that both of its sides have.

    `paths` narrow the list. A relative one is taken from the working directory, else from the repository's root, else
    as the name of a module or package. `builds` is asked how the app is built only if a dependency must be installed.
    """
    root = changed.root if changed else Path(Git(repo).ask("rev-parse", "--show-toplevel") or repo).resolve()
    with contextlib.ExitStack() as stack:
        lister = _Lister(root, builds, stack)
        if changed:
            targets = lister.in_diff(changed, [_inside(root, path) for path in paths])
        else:
            targets = [target for path in paths or [root] for target in lister.at(path)]
    if lister.failures and not targets:
        raise lister.failures[0]
    unread = [f"Left out, since they do not parse: {listed(sorted(lister.unread))}."] if lister.unread else []
    distinct: dict[str, Target] = {}
    for target in targets:
        distinct.setdefault(target.target, target)
    return TargetList(tuple(distinct.values()), (*dict.fromkeys(map(str, lister.failures)), *unread))


class _Lister:
    """One language's trouble, such as a Python app's scripts with no Node to parse them, does not hide the other."""

    def __init__(self, root: Path, builds: Callable[[], Iterable[BuildSteps]], stack: contextlib.ExitStack) -> None:
        self._root = root
        self._builds = builds
        self._stack = stack
        self.unread: set[str] = set()
        self.failures: list[ProofkitError] = []

    def at(self, given: Path) -> list[Target]:
        if (self._root / (place := _inside(self._root, given))).exists():
            return [target for target, _ in self._read(_files(self._root, place))]
        name = str(given)
        if not (found := dependencies.find(name, self._checkouts())):
            raise (
                self.failures[0]
                if self.failures
                else UsageError(
                    f"{given} does not exist, and is no module or package of the app. Name a source file, a folder, "
                    "a module such as sqlite3, or a package that the build installs."
                )
            )
        return [*(target for target, _ in self._read(found.files)), *(Target(target=each) for each in found.others)]

    def in_diff(self, sides: Sides, places: list[Path]) -> list[Target]:
        def is_wanted(file: str) -> bool:
            names = (Path(file), Path(file).with_suffix(""))
            asked = [*places, *(Path(str(place).replace(".", "/")) for place in places)]  # a module, by its name
            return any(name.is_relative_to(place) for name in names for place in asked) or not (
                places or is_test_file(file)
            )

        lines = changed_lines(sides)
        checkouts = [self._built(side, ((), ())) for side in (sides.base, sides.head)]
        base, head = (_files(checkout, Path()) for checkout in checkouts)
        targets = self._around(lines, base, head, is_wanted)
        for steps in self._steps() if any(map(_PINS.search, lines)) else ():
            with self._noting_failure():
                base, head = dependencies.differing(*(self._built(side, steps) for side in (sides.base, sides.head)))
                lines = {file: _changed_lines(base[file], head[file]) for file in head if file in base}
                targets += self._around(lines, base, head, is_wanted)
        order = ("changed", "decorated", "called")
        return sorted(targets, key=lambda target: order.index(target.relation or "called"))

    def _around(
        self, lines: Mapping[str, set[int]], base: Files, head: Files, is_wanted: Callable[[str], bool]
    ) -> list[Target]:
        edited = [file for file in head if lines.get(file) and (is_wanted(file) or not is_test_file(file))]
        touched = [
            (target, file, definition)
            for target, definition in self._read({file: head[file] for file in edited})
            for file in [target.file or ""]
            if any(definition.first_line <= line <= definition.last_line for line in lines[file])
        ]
        calls = {(_language(file), name) for _, file, definition in touched for name in definition.calls}
        names = {(_language(file), name) for _, file, definition in touched for name in definition.name.split(".")}
        targets = [evolve(target, relation="changed") for target, file, _ in touched if is_wanted(file)]
        wanted = {file: path for file, path in head.items() if is_wanted(file)}
        for target, definition in self._read(_mentioning(calls | names, wanted)):
            language = _language(target.file or "")
            if any((language, name) in names for name in definition.decorators):
                targets.append(evolve(target, relation="decorated"))
            elif (language, _called_as(definition.name)) in calls:
                targets.append(evolve(target, relation="called"))
        files = {target.file for target in targets}
        at_base = {target.target for target, _ in self._read({file: base[file] for file in base if file in files})}
        return [target for target in targets if target.target in at_base]

    def _checkouts(self) -> Iterator[Path]:
        """The working tree, and then head's builds, which may take minutes."""
        yield self._root
        for steps in self._steps():
            with self._noting_failure():
                yield self._built(resolve(self._root, base="HEAD").head, steps)

    def _steps(self) -> list[BuildSteps]:
        with self._noting_failure():
            return list(self._builds())
        return []

    def _built(self, source: Source, steps: BuildSteps) -> Path:
        logs = self._stack.enter_context(owned_scratch())
        return self._stack.enter_context(built(source, *steps, logs=logs)).path

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (BuildFailed, UsageError) as failure:
            self.failures.append(UsageError(f"Dependencies cannot be listed. {failure}"))

    def _read(self, files: Files) -> list[tuple[Target, Definition]]:
        paths = {path: file for file, path in files.items() if not declares_proof(path)}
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
            for place in [place_of(file, path)]
            for each in defined.get(path, ())
        ]


def _changed_lines(before: Path, after: Path) -> set[int]:
    old, new = before.read_bytes().splitlines(), after.read_bytes().splitlines()
    edits = difflib.SequenceMatcher(None, old, new).get_opcodes() if old != new else ()
    return {line for kind, _, _, start, end in edits if kind != "equal" for line in range(min(start + 1, end), end + 1)}


def _mentioning(names: set[tuple[str, str]], files: Files) -> Files:
    """Reading a file is much cheaper than parsing it."""
    words = {language: {name.encode() for its, name in names if its == language} for language, _ in names}
    return {
        file: path
        for file, path in files.items()
        if _language(file) in words and any(map(path.read_bytes().__contains__, words[_language(file)]))
    }


def _called_as(name: str) -> str:
    *outer, last = name.split(".")
    return outer[-1] if outer and last in _CONSTRUCTORS else last


def _language(file: str) -> str:
    return BY_SUFFIX[Path(file).suffix].name


def place_of(file: str, path: Path) -> str:
    """A package's module goes by its name, which also finds a copy that the build installed."""
    root = path.parents[file.count("/")]
    if path.suffix == ".py" and ((path.parent / "__init__.py").exists() or path.parent.name == "site-packages"):
        name = modules.module_name(path)
        top = path.parents[name.count(".") + (path.stem == "__init__")]
        is_on_path = top in (root, root / "src") or top.name == "site-packages"
        if is_on_path and all(part.isidentifier() for part in name.split(".")) and not name.endswith(tuple(BY_SUFFIX)):
            return name
    return file


def _inside(root: Path, given: Path) -> Path:
    from_here = given.absolute().parent.resolve() / given.name
    path = Path(os.path.normpath(from_here if given.exists() and from_here.is_relative_to(root) else root / given))
    if not path.is_relative_to(root) and not (path := path.resolve()).is_relative_to(root):
        raise UsageError(f"{given} is outside {root}. Name a path in it, or another repository with --repo.")
    if path.is_file() and path.suffix not in BY_SUFFIX:
        raise UsageError(f"{given} is not Python, JavaScript or TypeScript. Name one of those, or a folder.")
    return path.relative_to(root)


def _files(root: Path, place: Path) -> Files:
    """Git's idea of the sources there, unless it has none: the folder may be a dependency's, or in no repository."""
    if (root / place).is_file():
        return {str(place): root / place}
    known = Git(root / place).ask("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = (
        known.split("\0")
        if known
        else (str(file.relative_to(root / place)) for file in dependencies.walk(root / place))
    )
    files = (str(place / name) for name in names if "node_modules" not in Path(name).parts)
    return {file: root / file for file in sorted(files) if dependencies.is_source(root / file)}
