"""Compiling a target's file with its faults in, by whichever way it is about to run. No .pyc is read or written."""

from __future__ import annotations

import _ast
import _frozen_importlib
import atexit
import builtins
import sys
from _frozen_importlib_external import SourceFileLoader

from .faults import LiveFault, LiveTap
from .patcher import Patcher
from .rewrite import REGISTRY
from .script import take_over
from .system import Original

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    from .reports import Reports
    from .watch import Watcher

_PYTEST = "_pytest.assertion.rewrite"
# These compile the app's files by themselves. `compile` is replaced for them alone, since another caller might store
# what it gets where a run without the hook would find it.
_COMPILERS = ("runpy", "cProfile", "profile", "coverage.execfile", "typeguard._decorators", _PYTEST)


def intercept(config: dict[str, Any], watcher: Watcher, reports: Reports) -> Callable[[CodeType, str], None]:
    """Returns what must be told of each file that runs."""
    registry: dict[str, Any] = {each["id"]: LiveFault(each, config, reports) for each in config["faults"]}
    registry.update((each["id"], LiveTap(each, reports)) for each in config["taps"])
    setattr(builtins, REGISTRY, registry)
    patcher = Patcher(config, registry, watcher, reports)
    atexit.register(patcher.outlast_builtins)
    Interception(patcher).install()
    script = getattr(sys, "argv", [""])[0]
    if patcher.aims_at(script):
        take_over(script, patcher.compile)
    return patcher.running


class Interception:
    def __init__(self, patcher: Patcher) -> None:
        self._patcher = patcher
        self._transforming: list[object] = []

    def install(self) -> None:
        patcher = self._patcher
        usual_get_code, usual_load = SourceFileLoader.get_code, vars(_frozen_importlib)["_load_unlocked"]

        # A warm .pyc would skip `source_to_code`, and a cold one would keep what it returned: hence `get_code`.
        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            path = str(loader.get_filename(fullname))
            if not patcher.aims_at(path, fullname):
                return usual_get_code(loader, fullname)
            if type(loader).source_to_code is SourceFileLoader.source_to_code:
                return patcher.compile(loader.get_data(path), path)
            return self._transform(loader, path)

        # Every import ends here, whichever finder and loader it has.
        def load(spec: Any) -> Any:
            patcher.expect(spec.name, spec.origin)
            module = usual_load(spec)
            self._adapt(spec.name)
            patcher.imported(spec.name)
            return module

        SourceFileLoader.get_code = _as_part_of_importlib(get_code)  # type: ignore[method-assign]
        vars(_frozen_importlib)["_load_unlocked"] = _as_part_of_importlib(load)
        for name in _COMPILERS:
            self._adapt(name)
        patcher.reach_those_loaded()

    def _compile(self, source: Any, filename: Any, mode: str, flags: int = 0, *rest: Any, **named: Any) -> Any:
        path = filename if isinstance(filename, str) else str(filename)
        if mode == "exec" and not flags & _ast.PyCF_ONLY_AST and self._patcher.aims_at(path):
            return self._patcher.compile(source, path)
        named = named if rest else {"dont_inherit": True, **named}
        return Original.compile(source, filename, mode, flags, *rest, **named)

    def _transform(self, loader: SourceFileLoader, path: str) -> CodeType:
        """An import hook such as typeguard's changes the tree first, and the faults go into what it then compiles."""
        self._transforming.append(loader)
        builtins.compile = self._compile
        try:
            return loader.source_to_code(loader.get_data(path), path)
        finally:
            self._transforming.pop()
            if not self._transforming:
                builtins.compile = Original.compile

    def _adapt(self, name: str) -> None:
        if name not in _COMPILERS or name not in sys.modules:
            return
        namespace = vars(sys.modules[name])
        namespace["compile"] = self._compile
        if name == _PYTEST:
            for cached in namespace.keys() & {"_read_pyc", "_write_pyc"}:
                namespace[cached] = self._unless_aimed_at(namespace[cached])

    def _unless_aimed_at(self, function: Callable[..., object]) -> Callable[..., object]:
        """pytest reads its cache with (source, …), and writes it with (state, code, …)."""

        def cached(first: object, second: object, *rest: object, **named: object) -> object:
            aimed = self._patcher.aims_at(getattr(second, "co_filename", None) or str(first))
            return None if aimed else function(first, second, *rest, **named)

        return cached


def _as_part_of_importlib(function: Any) -> Any:
    """By this name, tracebacks and warnings know the frames to leave out."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function
