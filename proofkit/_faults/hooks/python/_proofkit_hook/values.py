"""A call's arguments as named strings and integers. None of the app's code runs for this.

`isinstance` would ask a proxy for its `__class__`, and `vars` for its `__dict__`, so only types are consulted.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    Arguments = Iterable[tuple[str, object]]

_MAX_PAIRS = 16
_MAX_TEXT = 500
_MAX_MEMBERS = 32  # looked at in each list, dict or object
_MAX_BITS = 128
_DEPTH = 2
_SHOWN_AS_TEXT = {("pathlib", "PosixPath"), ("pathlib", "PurePosixPath"), ("yarl", "URL"), ("httpx", "URL")}

_classes_of = vars(type)["__mro__"].__get__
_namespace_of = vars(type)["__dict__"].__get__
_name_of = vars(type)["__name__"].__get__
_FUNCTION = type(lambda: None)
_DICT_GETTER = type(vars(_FUNCTION)["__dict__"])
_SLOT = type(vars(_FUNCTION)["__globals__"])


def flatten(arguments: Arguments) -> list[tuple[str, str | int]]:
    pairs = (pair for name, value in arguments for pair in _pairs(name, value, _DEPTH))
    try:
        return _first(_MAX_PAIRS, pairs)
    except RuntimeError:  # another thread changed a dict meanwhile
        return []


def _pairs(name: str, value: Any, depth: int) -> Iterator[tuple[str, str | int]]:
    kind = type(value)
    if issubclass(kind, str):
        yield name, str.__getitem__(value, slice(_MAX_TEXT))
    elif kind is bytes or kind is bytearray:
        yield name, value[: 4 * _MAX_TEXT].decode(errors="replace")[:_MAX_TEXT]
    elif issubclass(kind, int):
        if kind is not bool and int.bit_length(value) <= _MAX_BITS:
            yield name, int.__int__(value)
    elif (str(_namespace_of(kind).get("__module__")).partition(".")[0], _name_of(kind)) in _SHOWN_AS_TEXT:
        yield name, str(value)[:_MAX_TEXT]
    elif depth:
        for key, member in _first(_MAX_MEMBERS, _members(value)):
            if type(key) is str or (type(key) is int and key.bit_length() <= _MAX_BITS):
                yield from _pairs(f"{name}.{key}"[:_MAX_TEXT], member, depth - 1)


def _members(value: Any) -> Iterator[tuple[object, object]]:
    kind = type(value)
    if issubclass(kind, dict):
        yield from dict.items(value)
    elif issubclass(kind, (list, tuple)):
        yield from enumerate(list.__iter__(value) if issubclass(kind, list) else tuple.__iter__(value))
    elif not issubclass(kind, (type, _FUNCTION, type(sys))):
        yield from ((name, member) for name, member in _attributes(value) if type(name) is str and name[:1] != "_")


def _attributes(value: object) -> Iterator[tuple[object, object]]:
    for kind in _classes_of(type(value)):
        namespace = _namespace_of(kind)
        if "__module__" not in namespace and _name_of(kind) != "SimpleNamespace":  # a C type may forward to anything
            continue
        if type(namespace.get("__dict__")) in (_DICT_GETTER, _SLOT):
            yield from dict.items(namespace["__dict__"].__get__(value))
        for name, slot in namespace.items() if "__slots__" in namespace else ():
            if type(slot) is _SLOT:
                try:
                    yield name, slot.__get__(value)
                except (AttributeError, TypeError):  # it is not set, or is another class's
                    continue


def _first(count: int, items: Iterable[Any]) -> list[Any]:
    return [item for _, item in zip(range(count), items)]
