"""Putting faults and taps into a function's own body, so that every reference to the function has them.

The function keeps its kind, signature, docstring and line numbers, and `locals()` shows nothing new while it runs.
"""

from __future__ import annotations

import _ast

from .definitions import SCOPES, parse, statements, walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REGISTRY = "__proofkit__"  # a builtin: each fault and tap by its id
_RESULT = "__proofkit_result__"

_EXIT = """
try:
    with {fault}.leaving({call}): pass
except {fault}.Fired:
    pass
else:
    return
if True:
    {action}
"""
_TAP = """
try:
    pass
    return
except:
    {result} = {tap}
    raise
finally:
    {tap}.saw({result})
"""


def rewrite(function: Any, faults: list[dict[str, Any]], taps: list[dict[str, Any]]) -> None:
    first = function.body[0]
    documented = isinstance(first, _ast.Expr) and isinstance(getattr(first.value, "value", None), str)
    documented = documented and isinstance(first.value, _ast.Constant)
    docstring, body = function.body[:documented], function.body[documented:]
    place = (body or docstring)[0]
    body = body or _code("pass", place)
    for fault in faults:
        if fault["at"] == "exit":
            body = _around(_on_exit(fault, function), body, place)
    entries = [_on_entry(fault, function) for fault in faults if fault["at"] == "entry"]
    function.body = _code("\n".join(entries), place) + body
    for tap in taps:
        function.body = _around(_TAP.format(tap=_reference(tap), result=_RESULT), function.body, place)
    if taps:
        _keep_results(function)
    function.body[:0] = docstring


def recipe(aim: dict[str, Any]) -> list[object]:
    """All that the rewritten code takes from a fault or a tap."""
    return [aim["id"], aim["name"], *([aim["at"], aim["when"], aim["effect"]["kind"]] if "effect" in aim else [])]


def _on_entry(fault: dict[str, Any], function: Any) -> str:
    return f"if {_reference(fault)}.fires({_call(fault, function)}):\n    {_action(fault, function)}"


def _on_exit(fault: dict[str, Any], function: Any) -> str:
    """A `with` around the body acts after the body's own `finally`, and out of reach of its `except`."""
    call = _call(fault, function)
    if fault["effect"]["kind"] in ("raise", "return"):
        return _EXIT.format(fault=_reference(fault), call=call, action=_action(fault, function))
    return f"{'async ' * _awaits(fault, function)}with {_reference(fault)}.leaving({call}): pass"


def _action(fault: dict[str, Any], function: Any) -> str:
    if fault["effect"]["kind"] == "raise":
        return f"raise {_reference(fault)}.error()"
    if fault["effect"]["kind"] == "return":
        return _give(fault, function)
    return f"await {_reference(fault)}.wait()" if _awaits(fault, function) else f"{_reference(fault)}.act()"


def _give(fault: dict[str, Any], function: Any) -> str:
    nodes = walk(function.body, skip=(*SCOPES, _ast.Lambda))
    if any(isinstance(node, (_ast.Yield, _ast.YieldFrom)) for node in nodes):
        return f"for {_RESULT} in {_reference(fault)}.items(): yield {_RESULT}\n    return"
    return f"return {_reference(fault)}.value()"


def _awaits(fault: dict[str, Any], function: Any) -> bool:
    return fault["effect"]["kind"] in ("delay", "hold") and isinstance(function, _ast.AsyncFunctionDef)


def _call(fault: dict[str, Any], function: Any) -> str:
    """What the hook is told of each call. Reading the frame's locals would keep the arguments alive."""
    given = function.args
    parameters = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    pairs = (f"({each.arg!r}, {each.arg}), " for each in parameters if each and each.arg not in ("self", "cls"))
    return f"{_when(fault, function)}, ({''.join(pairs)})"


def _when(fault: dict[str, Any], function: Any) -> str:
    """A lambda sees what the body sees. Its defaults keep the arguments as they were passed."""
    if fault["when"] is None:
        return "None"
    expression = fault["when"].strip()
    used = {node.id for node in walk(parse(expression, "<when>", "eval")) if isinstance(node, _ast.Name)}
    parameters = {node.arg for node in walk(function.args, skip=(_ast.Lambda,)) if isinstance(node, _ast.arg)}
    return f"lambda {', '.join(f'{name}={name}' for name in sorted(used & parameters))}: (\n{expression}\n)"


def _keep_results(function: Any) -> None:
    for statement in statements(function):
        if isinstance(statement, _ast.Return):
            kept = _code(f"({_RESULT} := None)", statement)[0].value
            kept.value = statement.value or kept.value
            statement.value = kept


def _around(template: str, body: list[Any], place: Any) -> list[Any]:
    """The template, with `body` in place of its `pass`."""
    code = _code(template, place)
    holder = code[0]
    while not isinstance(holder.body[0], _ast.Pass):
        holder = holder.body[0]
    holder.body[:1] = body
    return code


def _code(source: str, place: Any) -> list[Any]:
    body: list[Any] = parse(source, "<proofkit>").body
    for node in walk(body):
        if "lineno" in node._attributes:
            node.lineno = node.end_lineno = place.lineno
            node.col_offset = node.end_col_offset = place.col_offset
    return body


def _reference(aim: dict[str, Any]) -> str:
    return f"{REGISTRY}[{aim['id']!r}]"
