"""The functions in a syntax tree, by the names that targets use."""

from __future__ import annotations

import _ast

from .system import Original

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

FUNCTIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, _ast.ClassDef)


def parse(source: Any, path: str, mode: str = "exec") -> Any:
    return Original.compile(source, path, mode, _ast.PyCF_ONLY_AST, dont_inherit=True)


def statements(scope: Any) -> Iterator[Any]:
    """The statements that run in this scope, however deep in its blocks."""
    for block in ("body", "handlers", "cases", "orelse", "finalbody"):
        for statement in getattr(scope, block, ()):
            yield statement
            if not isinstance(statement, SCOPES):
                yield from statements(statement)


def definitions(scope: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for node in statements(scope):
        if isinstance(node, SCOPES):
            roles = {getattr(each, "attr", "") for each in node.decorator_list} & {"setter", "deleter"}
            if isinstance(node, FUNCTIONS):
                yield ".".join([prefix + node.name, *roles]), node
            yield from definitions(node, f"{prefix}{node.name}.")


def walk(root: Any, *, skip: tuple[type, ...] = ()) -> Iterator[Any]:
    """Every node under `root`, but not the bodies of those of the kinds in `skip`."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, _ast.AST):
            yield node
            fields = (name for name in node._fields if name != "body" or not isinstance(node, skip))
            waiting += (getattr(node, name, None) for name in fields)
