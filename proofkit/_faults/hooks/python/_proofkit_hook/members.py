"""What a target names in a module that has been imported. The driver asks this too, before any cell runs."""

from __future__ import annotations

import sys

from .rewrite import REGISTRY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FUNCTION = type(lambda: None)
CLASS_METHOD = type(vars(dict)["fromkeys"])

_IN_C = (type(len), type(str.join), CLASS_METHOD)
_SLOT = type(object.__init__)
_BUILTINS = ("open", "print", "input")  # the others look at their caller's frame, or the hook itself is made of them
_MAX_DECORATORS = 50


class Absent(Exception):
    """The module has nothing of that name."""


class Unreachable(Exception):
    """The module has that name, but no fault can be put there. The message gives the cause and the remedy."""


def find(module: Any, name: str) -> tuple[Any, str, Any]:
    """The module or class that has it, its name there, and the thing itself. A class stands for its `__init__`."""
    *outer, last = name.split(".")
    holder = module
    for part in outer:
        holder = _member(holder, part)
        if not isinstance(holder, (type, type(sys))):
            kind = f"{type(holder).__module__}:{type(holder).__qualname__}.{last}"
            if callable(holder) or not hasattr(type(holder), last):
                raise Absent
            raise Unreachable(f"{part} is an object, not a class. Name the method of its class: {kind}.")
    found = _member(holder, last)
    if isinstance(found, type):
        holder, last, found = found, "__init__", _member(found, "__init__")
        if not python_function(found):
            raise Unreachable(f"{name} has no __init__ in Python. Name one of its methods, or what makes it.")
    if isinstance(found, _SLOT):
        raise Unreachable(f"Python calls {name} directly in C. Name an ordinary method, or a function that uses it.")
    if not (python_function(found) or callable(getattr(found, "__func__", found))):
        raise Unreachable(f"{name} is not a function. Name one that the app calls.")
    if module.__name__ == "builtins" and name not in _BUILTINS:
        raise Unreachable("Of the builtins, only open, print and input take faults. Name a function that uses it.")
    return holder, last, found


def is_in_c(module: Any, name: str) -> bool:
    """Unlike `find`, this wakes no lazy object, such as a decorator may have left."""
    found = module
    for part in name.split("."):
        found = vars(found).get(part) if issubclass(type(found), (type, type(sys))) else None
    return type(found) in _IN_C


def python_function(found: Any) -> Any:
    """The one inside all the decorators, or None if there is none in Python."""
    function = None
    for _ in range(_MAX_DECORATORS):
        found = found.fget if isinstance(found, property) else getattr(found, "__func__", found)
        if found is None or hasattr(found, REGISTRY):  # the hook's own wrapper
            break
        function = found if type(found) is FUNCTION else function
        found = getattr(found, "__wrapped__", None)
    return function


def names(module: Any) -> list[str]:
    """The names that a target could use, for near matches."""
    found = []
    for name, value in list(vars(module).items()):
        if issubclass(type(value), type):
            methods = (each for kind in value.__mro__[:-1] for each in vars(kind) if not each.startswith("_"))
            found += [name, *(f"{name}.{method}" for method in methods)]
        elif callable(value):
            found.append(name)
    return found


def _member(holder: Any, name: str) -> Any:
    for kind in holder.__mro__ if isinstance(holder, type) else ():
        if name in vars(kind):
            return vars(kind)[name]
    try:
        return getattr(holder, name)  # a module may load it only now
    except AttributeError:
        raise Absent from None
