"""The functions that a Python file defines, found without running it."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from attrs import frozen

from proofkit._faults.runtime import Definition

Def: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef


@frozen
class Defined:
    name: str
    node: Def
    block: int  # shared by definitions that follow one another, and not by those in the arms of an `if`

    @property
    def is_generator(self) -> bool:
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_nodes(self.node))

    def summary(self) -> Definition:
        callees = (node.func for node in _own_nodes(self.node) if isinstance(node, ast.Call))
        return Definition(
            name=self.name,
            first_line=min([self.node.lineno, *(decorator.lineno for decorator in self.node.decorator_list)]),
            last_line=self.node.end_lineno or self.node.lineno,
            calls=frozenset(filter(None, map(_last_name, callees))),
            decorators=frozenset(_last_name(getattr(each, "func", each)) for each in self.node.decorator_list),
        )


def parse(source: Path | bytes) -> ast.Module | None:
    """None if this Python cannot read it, though the app's may."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.read_bytes() if isinstance(source, Path) else source)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def defined(parent: ast.AST, prefix: str = "") -> Iterator[Defined]:
    for _, block in ast.iter_fields(parent):
        for node in block if isinstance(block, list) else ():
            if isinstance(node, Def):
                decorators = {getattr(decorator, "attr", "") for decorator in node.decorator_list}
                role = "".join(f".{each}" for each in decorators & {"setter", "deleter"})
                if "overload" not in map(_last_name, node.decorator_list):
                    yield Defined(prefix + node.name + role, node, id(block))
            if isinstance(node, Def | ast.ClassDef):
                yield from defined(node, f"{prefix}{node.name}.")
            elif isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
                yield from defined(node, prefix)


def statements(parent: ast.AST, *, everywhere: bool = False) -> Iterator[ast.AST]:
    """The statements that run in a scope, however deep in its blocks; or also those in its functions and classes."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield node
            if everywhere or not isinstance(node, Def | ast.ClassDef):
                yield from statements(node, everywhere=everywhere)


def imported_from(tree: ast.Module, name: str) -> str | None:
    """The module, as written, from which this one imports `name`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and any((alias.asname or alias.name) == name for alias in node.names):
            return "." * node.level + (node.module or "")
    return None


def _last_name(expression: ast.expr) -> str:
    return str(getattr(expression, "attr", "") or getattr(expression, "id", ""))


def _own_nodes(function: Def) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = list(function.body)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, Def | ast.Lambda):
            waiting += ast.iter_child_nodes(node)
