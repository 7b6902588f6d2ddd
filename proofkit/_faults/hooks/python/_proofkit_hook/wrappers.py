"""Faults on functions written in C, which have no body to rewrite. A wrapper takes their place; types stay."""

from __future__ import annotations

import gc
import sys

from .members import CLASS_METHOD
from .rewrite import REGISTRY
from .stack import without_hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .faults import LiveFault, LiveTap

_NAMING = ("__module__", "__name__", "__qualname__", "__doc__")


def wrap(module: Any, holder: Any, name: str, found: Any, faults: list[LiveFault], taps: list[LiveTap]) -> None:
    original = found.__func__ if isinstance(found, (staticmethod, classmethod)) else found
    ids = {each.id for each in (*faults, *taps)}  # type: ignore[attr-defined]
    earlier: set[str] = getattr(original, REGISTRY, set())
    if ids <= earlier:  # the module was imported a second time
        return
    in_class = isinstance(holder, type)
    binds = in_class and hasattr(type(found), "__get__") and not isinstance(found, staticmethod)
    call = _wrapper(original, Parameters(original, binds), {**vars(module)}, faults, taps)
    facts = {each: getattr(original, each, getattr(holder, each, None)) for each in _NAMING}
    facts |= {"__wrapped__": original, REGISTRY: ids | earlier}
    if binds:
        for fact, value in facts.items():
            setattr(call, fact, value)
        _set_on_class(holder, name, classmethod(call) if isinstance(found, (classmethod, CLASS_METHOD)) else call)
        return
    wrapper = type(type(original).__name__, (LikeBuiltin,), {"__call__": staticmethod(call)})()
    vars(wrapper).update(facts)
    if in_class:
        _set_on_class(holder, name, wrapper)
    else:
        _replace_everywhere(original, wrapper)
        setattr(holder, name, wrapper)


class LikeBuiltin:
    """Unlike a Python function, it does not become a method in a class, and it is found in `os.supports_fd`."""

    __wrapped__: Any

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self.__wrapped__.__class__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self.__wrapped__ == other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__wrapped__.__reduce_ex__(protocol)


class Parameters:
    """Names for the arguments, from a line such as "replace(src, dst, *, src_dir_fd=None)"."""

    def __init__(self, function: Any, binds: bool) -> None:
        self._binds = binds
        self._positional = ["self"] * binds
        self._defaults: dict[str, object] = dict.fromkeys(self._positional)
        # The docstring comes first: from Python 3.13, a lone argument with no name of its own is called "object".
        text = (function.__doc__ or "").lstrip().removeprefix(getattr(function, "__name__", ""))
        text = text if text.startswith("(") else getattr(function, "__text_signature__", None) or ""
        by_position = True
        for word in text[1:].partition(")")[0].replace("[", "").replace("]", "").split(","):
            name, _, default = (part.strip() for part in word.partition("="))
            name = name.partition(":")[0]
            by_position = by_position and not name.startswith("*")
            if name.isidentifier() and name not in self._defaults:
                self._defaults[name] = _literal(default)
                self._positional += [name] * by_position

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return {**self._defaults, **dict(zip(self._positional, args)), **kwargs}

    def pairs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[tuple[str, object]]:
        yield from ((name, value) for name, value in self.bind(args, kwargs).items() if name != "self")
        yield "args", args[len(self._positional) :]

    def condition(self, when: str, namespace: dict[str, Any]) -> Callable[..., object]:
        code = compile(when.strip(), "<when>", "eval", dont_inherit=True)
        # Not the module's other names: `os.path` would pass for an argument that is called something else.
        constants = {name: value for name, value in namespace.items() if name.isupper()}

        def holds(args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
            given = {"args": args[self._binds :], "kwargs": kwargs, **self.bind(args, kwargs)}
            try:
                return eval(code, {**constants, **given})
            except NameError as error:
                raise NameError(f"{error}. It can use {', '.join(given)}.") from None

        return holds


def _wrapper(
    original: Any, parameters: Parameters, namespace: dict[str, Any], faults: list[LiveFault], taps: list[LiveTap]
) -> Callable[..., Any]:
    """The wrapper uses none of this module's names, which are gone by the time that Python's last objects are freed."""
    trim = without_hook
    places: dict[str, list[tuple[LiveFault, Callable[..., object] | None]]] = {"entry": [], "exit": []}
    for fault in faults:
        fault.stand_at_edge(namespace)
        places[fault.at].append((fault, parameters.condition(fault.when, namespace) if fault.when else None))

    def apply_faults(at: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The value of a Return that fired, if one did."""
        for fault, holds in places[at]:
            if fault.fires(holds and (lambda holds=holds: holds(args, kwargs)), parameters.pairs(args, kwargs)):
                if fault.kind == "raise":
                    raise fault.error()
                if fault.kind == "return":
                    return [fault.value()]
                fault.act()
        return []

    def call_wrapped(*args: Any, **kwargs: Any) -> Any:
        try:
            if not (results := apply_faults("entry", args, kwargs)):
                results = [original(*args, **kwargs)]
                results += apply_faults("exit", args, kwargs)
            for tap in taps:
                tap.saw(results[-1])
            return results[-1]
        except BaseException as error:
            results = []
            error.__traceback__ = trim(error.__traceback__)
            raise

    return call_wrapped


def _literal(text: str) -> object:
    try:
        return eval(text, {"__builtins__": {}}) if text else None
    except Exception:
        return None


def _replace_everywhere(original: object, wrapper: object) -> None:
    """`os.replace` is also `posix.replace`, and some module may have taken it already."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), type(sys)):
            namespace = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module
            for name in [name for name, value in namespace.copy().items() if value is original]:
                namespace[name] = wrapper


def _set_on_class(kind: type, name: str, value: object) -> None:
    try:
        setattr(kind, name, value)
    except TypeError:  # a type written in C lets nobody write to it, but the collector hands out its dict
        gc.get_referents(vars(kind))[0][name] = value
        # This attribute alone may be set on any type, which makes Python forget the lookups that it has cached.
        flag = vars(type)["__abstractmethods__"]
        flag.__set__(kind, ())
        flag.__delete__(kind)
