"""Running a scenario file to get its proofs."""

import ast
import contextlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable, Iterator
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from proofkit._errors import ProofkitError, UsageError
from proofkit._scenario.proof import Proof

_MODULE = "proofkit_scenario"


def source(file: Path) -> str:
    """A Python file's text, as Python reads it."""
    try:
        return importlib.util.decode_source(file.read_bytes())
    except (SyntaxError, UnicodeError):
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def parse(file: Path) -> ast.Module:
    try:
        return ast.parse(source(file), str(file))
    except SyntaxError as error:
        raise UsageError(_at(file, error.lineno, f"{type(error).__name__}: {error.msg}")) from None
    except ValueError as error:
        raise UsageError(f"{file} is not Python source: {error}.") from None


@contextlib.contextmanager
def opened(file: Path) -> Iterator[list[Proof]]:
    """The proofs in `file`. For as long as this lasts, they can import the files beside it."""
    tree = parse(file)
    _require_distinct_definitions(file, tree)
    with _importable(file.parent):
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        module.__file__ = str(file)
        try:
            exec(compile(tree, str(file), "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise UsageError(_failure(file, error)) from None
        yield list({id(each): each for each in vars(module).values() if isinstance(each, Proof)}.values())


def own_frames(frames: Iterable[traceback.FrameSummary], file: Path) -> list[traceback.FrameSummary]:
    """Those that are the user's: in the scenario `file`, or in one imported from beside it."""
    return [each for each in frames if each.filename == str(file) or each.filename.startswith(_entry(file.parent))]


def last_own_line(frames: Iterable[traceback.FrameSummary], file: Path) -> tuple[Path, int | None]:
    own = own_frames(frames, file)
    return (Path(own[-1].filename), own[-1].lineno) if own else (file, None)


def line_of(file: Path, number: int | None) -> str:
    return "".join(source(file).split("\n")[number - 1 : number]).strip() if number and file.is_file() else ""


def described(error: BaseException) -> str:
    if isinstance(error, ProofkitError):
        return str(error)
    return "".join(traceback.format_exception_only(error)).strip()


def _failure(file: Path, error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        return _at(Path(error.filename), error.lineno, f"{type(error).__name__}: {error.msg}")
    return _at(*last_own_line(traceback.extract_tb(error.__traceback__), file), described(error))


def _at(file: Path, number: int | None, problem: str) -> str:
    shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
    return f"{shown}:{number}: {problem}\n    {line_of(file, number)}" if number else f"{shown}: {problem}"


def _require_distinct_definitions(file: Path, tree: ast.Module) -> None:
    """A second `def` of a name would silently replace the first proof."""
    proofs: dict[str, int] = {}
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
        if function.name in proofs:
            problem = f"the proof {function.name} of line {proofs[function.name]} is defined again. Rename one of them."
            raise UsageError(_at(file, function.lineno, problem))
        for decorator in function.decorator_list:
            if ast.unparse(getattr(decorator, "func", decorator)).rpartition(".")[2] != "proof":
                continue
            if not isinstance(decorator, ast.Call):
                raise UsageError(_at(file, decorator.lineno, "@proof needs its brackets: write @proof()."))
            proofs[function.name] = function.lineno


class _Uncached(SourceFileLoader):
    """Leaves no __pycache__ in the user's working tree."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(source(Path(self.path)), self.path, "exec", dont_inherit=True)


def _entry(folder: Path) -> str:
    """A spelling of the folder that nothing else uses, which tells its modules from those of a .venv inside it."""
    return f"{folder}/./"


@contextlib.contextmanager
def _importable(folder: Path) -> Iterator[None]:
    entry, before = _entry(folder), set(sys.modules)

    def finder(path: str) -> FileFinder:
        if not f"{path}/".startswith(entry):
            raise ImportError(path)
        return FileFinder(path, (_Uncached, [".py"]))

    sys.path_hooks.insert(0, finder)
    sys.path.append(entry)  # last, so that a file of the app's cannot stand in for a library of proofkit's
    try:
        yield
    finally:
        # The next scenario may have neighbours of the same names.
        specs = {name: getattr(sys.modules[name], "__spec__", None) for name in set(sys.modules) - before}
        for name in [name for name, spec in specs.items() if name == _MODULE or (spec and _is_from(spec, entry))]:
            del sys.modules[name]
        sys.path.remove(entry)
        sys.path_hooks.remove(finder)


def _is_from(spec: ModuleSpec, entry: str) -> bool:
    return any(place.startswith(entry) for place in (spec.origin or "", *(spec.submodule_search_locations or ())))
