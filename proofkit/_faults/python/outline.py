"""The outline of a Python file."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator

from attrs import evolve, frozen

from proofkit._faults.outline import Body, CallSite, Handler, Import, Outline
from proofkit._faults.python import definitions

_ANY_ERROR = ("Exception", "BaseException")
# No outage raises these. They steer the program, or follow from its own text, and so would come every time.
_NO_FAILURE = re.compile(
    r"Cancell?ed(Error)?|\w*(Exit|Interrupt)|Stop\w*Iteration|(Memory|Import|ModuleNotFound|Name|Syntax|Unicode\w*)Error"
)
_COMMON = {name for kind in (bytes, dict, list, set, str) for name in dir(kind)}


def outline(source: bytes) -> Outline | None:
    """None if this Python cannot read it."""
    try:
        return _Reader(tree).outline() if (tree := definitions.parse(source)) else None
    except RecursionError:
        return None


@frozen
class _Scope:
    function: str
    words: list[str]  # the function's code so far
    handlers: tuple[Handler, ...] = ()

    def under(self, handler: Handler | None) -> "_Scope":
        return evolve(self, handlers=(handler, *self.handlers)) if handler else self


class _Reader:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._functions = {each.node: each.name for each in definitions.defined(tree)}
        self._imports = dict(_imports(definitions.statements(tree, everywhere=True)))
        self._declared = dict(_declarations(definitions.statements(tree)))
        self._bodies: list[Body] = []
        self._calls: list[CallSite] = []

    def outline(self) -> Outline:
        self._visit(self._tree, _Scope("", []))
        return Outline(
            bodies=tuple(sorted(self._bodies, key=lambda body: body.first_line)),
            calls=tuple(self._calls),
            imports=self._imports,
            declared=frozenset(self._declared),
        )

    def _visit(self, node: object, scope: _Scope) -> None:
        if isinstance(node, list):
            for each in node:
                self._visit(each, scope)
            scope.words.append(";")
        elif not isinstance(node, ast.AST):
            scope.words.append(repr(node))
        elif isinstance(node, definitions.Def):
            self._visit_function(node)
        elif not _is_docstring(node):
            scope.words.append(type(node).__name__)
            if isinstance(node, ast.Call):
                self._note_call(node, scope)
            for field in node._fields:
                guarded = self._scope_of(field, node, scope) if isinstance(node, ast.stmt) else scope
                self._visit(getattr(node, field, None), guarded)

    def _visit_function(self, node: definitions.Def) -> None:
        scope = _Scope(name := self._functions.get(node, ""), [type(node).__name__])
        self._visit([node.decorator_list, node.args, node.body], scope)
        first = min(each.lineno for each in (node, *node.decorator_list))
        self._bodies.append(Body(name, first, node.end_lineno or first, " ".join(scope.words)))

    def _scope_of(self, field: str, node: ast.stmt, scope: _Scope) -> _Scope:
        """With the handlers that a statement puts around one of its parts."""
        if isinstance(node, ast.Try | ast.TryStar):
            if node.finalbody and field != "finalbody":
                scope = scope.under(Handler((), _code(node.finalbody)))
            for clause in reversed(node.handlers) if field == "body" else ():
                scope = scope.under(self._handler([clause.type or ast.Name("Exception")], _code(clause.body)))
        elif isinstance(node, ast.With | ast.AsyncWith) and field == "body":
            for opened in (item.context_expr for item in node.items):
                if isinstance(opened, ast.Call) and _dotted(opened.func)[-1] == "suppress":
                    scope = scope.under(self._handler(opened.args, _code([ast.Pass()])))
        return scope

    def _handler(self, kinds: Iterable[ast.expr], code: str) -> Handler | None:
        named = [_dotted(each) for kind in kinds for each in self._members(kind)]
        if not (failures := [parts for parts in named if not _NO_FAILURE.fullmatch(parts[-1])]):
            return None
        errors = (self._in_full(parts) for parts in failures if self._is_class(parts))
        return Handler(tuple(None if error in _ANY_ERROR else error for error in errors), code)

    def _members(self, kind: ast.expr) -> Iterator[ast.expr]:
        """Of a tuple of errors, which may be a constant of the file's."""
        value = self._declared.get(kind.id) if isinstance(kind, ast.Name) else kind
        if isinstance(value, ast.Tuple):
            yield from (member for each in value.elts for member in self._members(each))
        else:
            yield kind

    def _is_class(self, parts: list[str]) -> bool:
        """As against a variable or another file's constant, whose errors are not known."""
        is_global = parts[0] in self._imports or parts[0] in self._declared or hasattr(builtins, parts[0])
        return is_global and not parts[-1].isupper()

    def _in_full(self, parts: list[str]) -> str:
        if not (imported := self._imports.get(parts[0])):
            return ".".join(parts)
        return ".".join([imported.module.removesuffix("."), *filter(None, [imported.name]), *parts[1:]])

    def _note_call(self, node: ast.Call, scope: _Scope) -> None:
        first, *members = parts = _dotted(node.func)
        imported = self._imports.get(first)
        is_builtin = not imported and first not in self._declared and hasattr(builtins, first)
        if parts[-1] and not (is_builtin and not members):
            self._calls.append(
                CallSite(
                    within=scope.function,
                    name=imported.name if imported and not members else parts[-1],
                    is_member=bool(members),
                    origin=imported.module if imported else "",
                    is_common=bool(members) and parts[-1] in _COMMON,
                    first_line=node.lineno,
                    last_line=node.end_lineno or node.lineno,
                    handlers=scope.handlers,
                )
            )


def _imports(statements: Iterable[ast.AST]) -> Iterator[tuple[str, Import]]:
    for node in statements:
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((alias.asname or alias.name, Import(module, alias.name)) for alias in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.asname or alias.name, Import(alias.name)
                if not alias.asname:
                    yield (package := alias.name.partition(".")[0]), Import(package)


def _declarations(statements: Iterable[ast.AST]) -> Iterator[tuple[str, ast.expr | None]]:
    for node in statements:
        if isinstance(node, definitions.Def | ast.ClassDef):
            yield node.name, None
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((target.id, node.value) for target in targets if isinstance(target, ast.Name))


def _dotted(node: ast.expr) -> list[str]:
    """["os", "path", "join"]. Whatever is no name is an empty word."""
    if isinstance(node, ast.Attribute):
        return [*_dotted(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else ""]


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _code(statements: Iterable[ast.stmt]) -> str:
    return "".join(map(ast.dump, statements))
