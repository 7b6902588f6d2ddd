"""What head changes, as both builds have it: so a dependency whose version changed is part of it."""

import ast
import difflib
import filecmp
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from proofkit._errors import ProofkitError
from proofkit._evidence.events import Frame
from proofkit._evidence.plan import SIDES, Side
from proofkit._faults.runtime import Definition
from proofkit._faults.runtimes import RUNTIMES
from proofkit._scenario.effects import Raise
from proofkit._sweep.failures import Edge, Failure

_RUNTIMES = {suffix: runtime for runtime in RUNTIMES.values() for suffix in runtime.suffixes}
_LARGEST_SOURCE = 500_000  # bytes; anything larger was built
_MOST_FILES = 500
_MOST_NAMESAKES = 3  # a name that more functions have, such as `get`, says nothing
_ANY_ERROR = ("Exception", "BaseException")
# No outage raises these. They steer the program, or follow from its own text, and so would come every time.
_NO_FAILURE = re.compile(r"Cancel|Exit|Interrupt|Stop|(Memory|Import|ModuleNotFound|Name|Syntax|Unicode\w*)Error")
_TEST = re.compile(r"(^|/)(tests?/|__tests__/|test_[^/]*$|conftest\.py$)|[._](test|spec|min|d)\.\w+$")


class _Guarded(NamedTuple):
    """A call inside a `try`."""

    name: str
    errors: tuple[str, ...]
    handling: str = ""  # the code that deals with them


class Change:
    def __init__(self, roots: Mapping[Side, Path]) -> None:
        self._roots = roots
        self._sources = list(_sources(roots["head"]))
        differing = (file for file in self._sources if roots.get("base") and not _is_same(roots, file))
        self._files = sorted(differing, key=_is_dependency)[:_MOST_FILES]
        self._touched: dict[str, list[range]] = {}
        self._by_name = defaultdict(list)
        for file in self._files:
            self._by_name[os.path.basename(file)].append(file)

    def distance(self, frame: Frame) -> int:
        """On head: 0 in a function that the change touches, 1 elsewhere in a file that it does, else 2."""
        namesakes = self._by_name[os.path.basename(frame.file)]
        if not (file := next((each for each in namesakes if is_file_of(frame, each)), None)):
            return 2
        if file not in self._touched:
            self._touched[file] = self._touched_functions(file)
        return 0 if any(frame.line in lines for lines in self._touched[file]) else 1

    def edges(self) -> Iterator[Edge]:
        """The functions around whose calls the change handles errors differently. So it says that they can fail."""
        errors: dict[str, dict[str, None]] = defaultdict(dict)
        lines: dict[str, set[tuple[str, int]]] = defaultdict(set)
        for file in self._files:
            base, head = (Counter(_guarded(self._text(side, file), file)) for side in SIDES)
            for side, differing in (("head", head - base), ("base", base - head)):
                for call in differing:
                    for target in self._functions_named(call.name, file):
                        # That base caught everything does not say what can be raised.
                        errors[target] |= {
                            error: None for error in call.errors if side == "head" or error not in _ANY_ERROR
                        }
                        lines[target] |= {(file, line) for line in self._lines_with(call.name, file)}
        for target, names in errors.items():
            if failures := tuple(dict.fromkeys(map(_failure, names))):
                yield Edge(target, failures[:3], only_in=frozenset(lines[target]))

    def _text(self, side: Side, file: str) -> str:
        path = self._roots[side] / file
        return path.read_text(errors="replace") if path.is_file() else ""

    def _touched_functions(self, file: str) -> list[range]:
        base, head = (self._text(side, file).splitlines() for side in SIDES)
        changes = difflib.SequenceMatcher(None, base, head).get_opcodes()
        changed = {
            line
            for tag, _, _, start, end in changes
            if tag != "equal"
            for line in range(start + (start < end), end + 1)
        }
        spans = [range(each.first_line, each.last_line + 1) for each in _definitions(self._roots["head"], file)]
        innermost = (
            min((span for span in spans if line in span), key=len, default=range(line, line + 1)) for line in changed
        )
        return list(set(innermost))

    def _lines_with(self, name: str, file: str) -> Iterator[int]:
        """On either side. A call that spans lines may be placed on any of its first few."""
        for side in SIDES:
            for number, line in enumerate(self._text(side, file).splitlines(), 1):
                if name in line:
                    yield from range(number, number + 3)

    def _functions_named(self, name: str, caller: str) -> list[str]:
        """Those in the caller's own package, or in the app if the caller is the app's."""
        package = re.match(r".*(?:site-packages|node_modules)/[^/]+", caller)
        near = (
            file for file in self._sources if (file.startswith(package[0]) if package else not _is_dependency(file))
        )
        spelt = re.escape(name)
        defines = re.compile(rf"(?m)\b(def|function|const|let|var)\W+{spelt}\b|^\s*(async |static )*{spelt}\(.*{{$")
        files = [
            file
            for file in near
            if _RUNTIMES[Path(file).suffix] is _RUNTIMES[Path(caller).suffix]
            and defines.search(self._text("head", file))
        ]
        if files[_MOST_NAMESAKES:]:
            return []
        found = [(file, each.name) for file in files for each in _definitions(self._roots["head"], file)]
        return [
            f"{re.sub(r'.*(site-packages|node_modules)/', '', file)}:{each}"
            for file, each in found
            if each.rpartition(".")[2] == name
        ]


def is_test(file: str) -> bool:
    return bool(_TEST.search(file))


def is_file_of(frame: Frame, file: str) -> bool:
    """A frame names a dependency's file from its package on."""
    return bool(frame.file) and f"/{file}".endswith(f"/{frame.file}")


def _failure(error: str) -> Failure:
    return Failure("an error", Raise()) if error in _ANY_ERROR else Failure(f"the error {error}", Raise(error))


def _sources(root: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in (".git", "__pycache__", ".next"))
        for path in (Path(parent, name) for name in sorted(names) if os.path.splitext(name)[1] in _RUNTIMES):
            file = str(path.relative_to(root))
            if not is_test(file) and path.is_file() and path.stat().st_size < _LARGEST_SOURCE:
                yield file


def _is_same(roots: Mapping[Side, Path], file: str) -> bool:
    return (roots["base"] / file).is_file() and filecmp.cmp(roots["base"] / file, roots["head"] / file, shallow=False)


def _is_dependency(file: str) -> bool:
    return "site-packages/" in file or "node_modules/" in file


def _definitions(root: Path, file: str) -> list[Definition]:
    try:
        return _RUNTIMES[Path(file).suffix].functions([root / file]).get(root / file, [])
    except ProofkitError:  # a Python app's scripts, with no Node to parse them
        return []


def _guarded(source: str, file: str) -> Iterator[_Guarded]:
    return _guarded_in_python(source) if file.endswith(".py") else _guarded_in_javascript(source)


def _guarded_in_python(source: str) -> Iterator[_Guarded]:
    try:
        blocks = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Try)]
    except (SyntaxError, ValueError, RecursionError):
        return
    for block in blocks:
        kinds = [handler.type or ast.Name("Exception") for handler in block.handlers]
        errors = tuple(ast.unparse(each) for kind in kinds for each in getattr(kind, "elts", [kind]))
        errors = tuple(error for error in errors if re.fullmatch(r"[\w.]+", error) and not _NO_FAILURE.search(error))
        handling = "".join(ast.unparse(statement) for handler in block.handlers for statement in handler.body)
        for call in (node for statement in block.body for node in ast.walk(statement) if isinstance(node, ast.Call)):
            yield _Guarded(ast.unparse(call.func).rpartition(".")[2], errors, handling)


def _guarded_in_javascript(source: str) -> Iterator[_Guarded]:
    """Going by braces alone is enough, since a wrong guess names a call that the traced run never makes."""
    for block in re.finditer(r"\btry\s*\{", source):
        depth = 1
        for token in re.compile(r"[{}]|([\w$]+)\s*\(").finditer(source, block.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                break
            if token[1]:
                yield _Guarded(token[1], ("Exception",))
    yield from (_Guarded(name, ("Exception",)) for name in re.findall(r"([\w$]+)\([^()]*\)\s*\.catch\(", source))
