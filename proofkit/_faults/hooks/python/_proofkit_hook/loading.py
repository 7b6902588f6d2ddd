"""Compiling a target's file with its faults in, by whichever way it is about to run. No .pyc is read or written."""

from __future__ import annotations

import _imp
import builtins
import os
import sys
from _frozen_importlib_external import SourceFileLoader

from .compiled import patched
from .faults import LiveFault, LiveTap
from .rewrite import REGISTRY
from .script import take_over

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    from .reports import Reports
    from .watch import Watcher

_OTHER_LOADER = (
    "{file} was compiled by something other than Python's own loader, such as an import hook or exec(), so it ran "
    "without the patch. Aim at a function in a file that is imported in the usual way."
)
_TOO_EARLY = (
    "{module} is built into Python or was imported before the hook, so it cannot be patched. "
    "Aim at the app's function that calls it."
)


def intercept(config: dict[str, Any], watcher: Watcher, reports: Reports) -> Callable[[CodeType, str], None]:
    """Returns what must be told of each file that runs."""
    registry: dict[str, object] = {each["id"]: LiveFault(each, config, reports) for each in config["faults"]}
    registry.update((each["id"], LiveTap(each, reports)) for each in config["taps"])
    setattr(builtins, REGISTRY, registry)
    patcher = Patcher(config, watcher, reports)
    patcher.report_those_out_of_reach()
    _intercept_imports(patcher)
    _intercept_run_path(patcher)
    script = getattr(sys, "argv", [""])[0]
    if patcher.aims_at(script):
        take_over(script, patcher.compile)
    return patcher.running


class Patcher:
    def __init__(self, config: dict[str, Any], watcher: Watcher, reports: Reports) -> None:
        self._aims: list[dict[str, Any]] = [*config["faults"], *config["taps"]]
        self._cache: str = config["cache"]
        self._watcher = watcher
        self._reports = reports
        self._compiled: dict[CodeType, list[dict[str, Any]]] = {}  # with the aims that each one carries
        self._elsewhere: dict[str, list[dict[str, Any]]] = {}  # files that turned out to be a target's module

    def aims_at(self, path: str, module: str | None = None) -> list[dict[str, Any]]:
        file = self._watcher.real(path)
        if named := [aim for aim in self._aims if module and aim["detail"]["module"] == module]:
            self._elsewhere[file] = named
        return [aim for aim in self._aims if aim["file"] == file or aim in self._elsewhere.get(file, ())]

    def compile(self, source: bytes, path: str) -> CodeType:
        """The app's own syntax errors are raised as usual."""
        aims = self.aims_at(path)
        try:
            code, names = patched(source, path, aims, self._cache)
        except Exception as error:
            failure = f"{path} does not compile with the patch in it: {error!r}"
        else:
            self._compiled[code] = [aim for aim in aims if aim["name"] in names]
            for aim in aims:
                if aim["name"] not in names:
                    self._reports.add("undefined", id=aim["id"], file=self._watcher.real(path), names=names)
            return code
        code = compile(source, path, "exec", dont_inherit=True)
        self._reports.error(None, failure)
        return code

    def running(self, code: CodeType, file: str) -> None:
        if file.endswith(("<frozen runpy>", "/runpy.py")):
            _intercept_run_path(self)
        for aim in self._aims:
            if aim["file"] == file or aim in self._elsewhere.get(file, ()) or self._is_running_as(aim, code):
                self._account_for(aim, code, file)
            elif aim["file"] and aim["file"].endswith(file[file.rfind("/") :]) and _defines(code, aim):
                message = f"The app loaded {file}; if that is an installed copy, name the target by its module."
                self._reports.add("hint", id=aim["id"], message=message)

    def report_those_out_of_reach(self) -> None:
        for aim in self._aims:
            module = aim["detail"]["module"]
            if module and (module in sys.modules or module in sys.builtin_module_names or _imp.is_frozen(module)):
                self._reports.add("unpatched", id=aim["id"], reason=_TOO_EARLY.format(module=module))

    def _is_running_as(self, aim: dict[str, Any], code: CodeType) -> bool:
        """Whether this is the target's module, from a loader that never asked us: a zip file's, say."""
        module = sys.modules.get(aim["detail"]["module"])
        return type(module) is type(sys) and vars(module).get("__file__") == code.co_filename

    def _account_for(self, aim: dict[str, Any], code: CodeType, file: str) -> None:
        if aim in self._compiled.get(code, ()):
            self._reports.add("patched", id=aim["id"], target=aim["target"])
            if aim["detail"]["own"] and not self._watcher.is_own(file):
                self._reports.add("loaded", file=file, instead_of=aim["file"])
        elif code not in self._compiled and _defines(code, aim):
            self._reports.add("unpatched", id=aim["id"], reason=_OTHER_LOADER.format(file=file))


def _defines(code: CodeType, aim: dict[str, Any]) -> bool:
    """Libraries also run scraps of generated code under a real file's name."""
    name = aim["name"].removesuffix(".setter").removesuffix(".deleter").rpartition(".")[2]
    inner = [constant for constant in code.co_consts if isinstance(constant, type(code))]
    return any(each.co_name == name or _defines(each, aim) for each in inner)


def _intercept_imports(patcher: Patcher) -> None:
    """A warm .pyc would skip `source_to_code`, and a cold one would keep what it returned: hence `get_code`."""
    usual = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        path = self.get_filename(fullname)
        transforms = type(self).source_to_code is not SourceFileLoader.source_to_code
        if patcher.aims_at(os.fspath(path), fullname) and not transforms:
            return patcher.compile(self.get_data(path), os.fspath(path))
        return usual(self, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _intercept_run_path(patcher: Patcher) -> None:
    """`runpy.run_path`, with which multiprocessing runs a script again, compiles by itself."""

    def compile_for_runpy(source: bytes, path: str, *options: Any, **named: Any) -> Any:
        if patcher.aims_at(os.fspath(path)):
            return patcher.compile(source, os.fspath(path))
        return compile(source, path, *options, **{"dont_inherit": True, **named})

    if "runpy" in sys.modules:
        vars(sys.modules["runpy"])["compile"] = compile_for_runpy
