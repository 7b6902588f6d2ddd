"""The files that a scenario is made of: itself, and the modules and data beside it that its text names."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from proofkit._errors import UsageError
from proofkit._scenario.scenario import parse

MAX_FILES = 1000
_DATA_SUFFIXES = (".har", ".jsonl")
_PATH_MAKERS = {"Path", "join", "joinpath", "load", "open", "standin", "with_name"}
_RUN_FOLDERS = {"checkout", "home", "scratch"}


def companions(scenario: Path) -> list[Path]:
    """Found by reading, not by running, so that an import inside a function counts too."""
    found, unread = {scenario}, [scenario]
    while unread:
        file = unread.pop()
        try:
            tree = parse(file)
        except UsageError:
            continue  # if it is really imported, that will say so
        modules = set(_imported(tree, file, scenario.parent)) - found
        found |= {*modules, *(each for name in _paths(tree) for each in _data(file.parent, name))}
        unread += modules
    return sorted(found)


def _imported(tree: ast.Module, file: Path, folder: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each for alias in node.names for each in _module_files(folder, alias.name))
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            start = file.parents[node.level - 1] if node.level else folder
            yield from (
                each for alias in node.names for each in _module_files(start, f"{node.module or ''}.{alias.name}")
            )


def _module_files(folder: Path, dotted: str) -> Iterator[Path]:
    for part in filter(None, dotted.split(".")):
        yield from filter(os.path.isfile, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part


def _paths(node: ast.AST) -> Iterator[str]:
    """The strings that are used as paths. "app.py" in a command is not one: it names the app."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.endswith(_DATA_SUFFIXES):
        yield node.value
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        if not _is_in_cell(node):
            yield "/".join(_segments(node))
        return
    elif isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _PATH_MAKERS:
        yield from ("/".join(_segments(argument)) for argument in node.args[-1:] if not _is_in_cell(node))
    for child in ast.iter_child_nodes(node):
        yield from _paths(child)


def _segments(node: ast.AST) -> list[str]:
    if isinstance(node, ast.BinOp):
        return _segments(node.left) + _segments(node.right)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def _is_in_cell(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Attribute) and each.attr in _RUN_FOLDERS for each in ast.walk(node))


def _data(folder: Path, name: str) -> list[Path]:
    """The file or small folder of that name. Hidden files, such as .env, are never a scenario's."""
    parts = Path(name).parts
    if not parts or Path(name).is_absolute() or any(part.startswith(".") for part in parts):
        return []
    if os.path.isfile(folder / name):
        return [folder / name]
    files: list[Path] = []
    for parent, folders, names in os.walk(folder / name) if "\0" not in name else ():
        folders[:] = [each for each in folders if is_own_folder(each)]
        files += filter(os.path.isfile, (Path(parent, each) for each in names if not each.startswith(".")))
        if len(files) > MAX_FILES:
            return []
    return files


def is_own_folder(name: str) -> bool:
    return not name.startswith(".") and name not in ("__pycache__", "node_modules", "site-packages")
