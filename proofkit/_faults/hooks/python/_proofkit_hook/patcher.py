"""Putting each fault and tap where its target turns out to be, and telling the driver how that went."""

from __future__ import annotations

import sys

from . import members
from .compiled import patched
from .faults import LiveFault, LiveTap
from .rewrite import REGISTRY
from .stack import name_of
from .system import Original, read, real
from .wrappers import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

    from .reports import Reports
    from .watch import Watcher

    Aim = dict[str, Any]  # a fault or a tap, as the config has it

_OTHER_LOADER = (
    "{file} was compiled by an import hook that proofkit does not know, or by exec(), so it ran without the patch. "
    "Aim at a function that it calls in another file, or in the standard library."
)
_NO_SOURCE = "{target} has no source file to patch ({error}). Aim at a function that it calls, or that calls it."
_TOO_EARLY = "{module} was imported before the hook, which cannot reach {name} any more. Aim at the function around it."


class Patcher:
    """Each import costs a few lookups, however many targets there are."""

    def __init__(self, config: dict[str, Any], registry: dict[str, Any], watcher: Watcher, reports: Reports) -> None:
        self._cache: str = config["cache"]
        self._registry = registry
        self._watcher = watcher
        self._reports = reports
        self._by_file: dict[str, list[Aim]] = {}
        self._by_base_name: dict[str, list[Aim]] = {}
        self._by_module: dict[str, list[Aim]] = {}
        self._submodules: dict[str, set[str]] = {}
        for aim in (*config["faults"], *config["taps"]):
            if aim["file"]:
                self._by_file.setdefault(aim["file"], []).append(aim)
                self._by_base_name.setdefault(aim["file"].rpartition("/")[2], []).append(aim)
            if module := aim["detail"]["module"]:
                self._by_module.setdefault(module, []).append(aim)
                self._submodules.setdefault(module.rpartition(".")[0], set()).add(module)
        self._compiled: dict[CodeType, list[Aim]] = {}  # with the aims that each one carries
        self._ran: set[str] = set()  # the ids of those whose definition has run, with or without the patch
        self._swapped: dict[Any, list[Aim]] = {}  # functions that got new code after their module had run
        self._reached: set[str] = set()

    def aims_at(self, path: str, module: str = "") -> list[Aim]:
        file = real(path)
        for aim in self._by_module.get(module, ()):
            if aim not in self._by_file.setdefault(file, []):
                self._by_file[file].append(aim)
        return self._by_file.get(file, [])

    def expect(self, module: str, origin: object) -> None:
        """Some loaders never say which module a file is."""
        if module in self._by_module and isinstance(origin, str):
            self.aims_at(origin, module)

    def compile(self, source: Any, path: str) -> CodeType:
        """`source` is text or a syntax tree. The app's own syntax errors are raised as usual."""
        aims = self.aims_at(path)
        try:
            code, names = patched(source, path, aims, self._cache)
        except Exception as error:
            failure = f"{path} does not compile with the patch in it: {error!r}"
        else:
            self._compiled[code] = [aim for aim in aims if aim["name"] in names]
            for aim in aims:
                if aim["name"] not in names:
                    self._reports.add("undefined", id=aim["id"], file=real(path), names=names)
            return code
        usual: CodeType = Original.compile(source, path, "exec", dont_inherit=True)
        self._reports.error(None, failure)
        return usual

    def running(self, code: CodeType, file: str) -> None:
        aims = self._by_file.get(file, ())
        for aim in aims:
            if aim in self._compiled.get(code, ()):
                self._ran.add(aim["id"])
                self._report_patched(aim, file)
            elif code not in self._compiled and _defines(code, aim):
                self._ran.add(aim["id"])
                self._reports.add("unpatched", id=aim["id"], reason=_OTHER_LOADER.format(file=file))
        for aim in self._by_base_name.get(file.rpartition("/")[2], ()):
            if aim not in aims and not aim["detail"]["module"] and _defines(code, aim):
                message = f"The app loaded {file}; if that is an installed copy, name the target by its module."
                self._reports.add("hint", id=aim["id"], message=message)

    def reach_those_loaded(self) -> None:
        for name in self._by_module.keys() & sys.modules.keys():
            self._reach(name, self._by_module[name], early=True)

    def imported(self, name: str) -> None:
        """A package may put a submodule in place without importing it by that name, as `os` does with `os.path`."""
        for module in (name, *self._submodules.get(name, ())):
            if module in self._by_module and module in sys.modules and (module == name or module not in self._reached):
                self._reach(module, [aim for aim in self._by_module[module] if not aim["detail"]["own"]])

    def outlast_builtins(self) -> None:
        """Python drops added builtins before it frees the app's objects, whose `__del__` may call a target."""
        for module in list(sys.modules.values()):
            file = vars(module).get("__file__") if type(module) is type(sys) else None
            if isinstance(file, str) and real(file) in self._by_file:
                vars(module)[REGISTRY] = self._registry
        for function in self._swapped:
            function.__globals__[REGISTRY] = self._registry

    def _reach(self, name: str, aims: list[Aim], *, early: bool = False) -> None:
        """What compiling the module's own file did not reach: C, and what it imports or inherits."""
        self._reached.add(name)
        module = sys.modules[name]
        for member in dict.fromkeys(aim["name"] for aim in aims):
            alike = [aim for aim in aims if aim["name"] == member]
            try:
                self._reach_member(module, alike)
            except (members.Absent, members.Unreachable) as problem:
                for aim in (aim for aim in alike if aim["id"] not in self._ran):
                    if isinstance(problem, members.Unreachable):
                        self._reports.add("unpatched", id=aim["id"], reason=str(problem))
                    elif early and aim["file"]:
                        self._reports.add("unpatched", id=aim["id"], reason=_TOO_EARLY.format(module=name, name=member))
                    else:
                        file = vars(module).get("__file__", name)
                        self._reports.add("undefined", id=aim["id"], file=file, names=members.names(module))
            except Exception as error:
                self._reports.error(alike[0]["id"], f"it could not be put in place: {error!r}")

    def _reach_member(self, module: Any, aims: list[Aim]) -> None:
        # Modules often define a function in Python and then replace it with one in C.
        if aims[0]["id"] in self._ran and not members.is_in_c(module, aims[0]["name"]):
            return
        holder, name, found = members.find(module, aims[0]["name"])
        if function := members.python_function(found):
            self._swap_code(function, aims)
        else:
            live = [self._registry[aim["id"]] for aim in aims]
            faults = [each for each in live if isinstance(each, LiveFault)]
            wrap(module, holder, name, found, faults, [each for each in live if isinstance(each, LiveTap)])
        for aim in aims:
            self._report_patched(aim, real(vars(module).get("__file__") or "/"))

    def _swap_code(self, function: Any, aims: list[Aim]) -> None:
        old = function.__code__
        name = name_of(old)
        path = function.__globals__.get("__file__", "") if old.co_filename.startswith("<frozen") else old.co_filename
        earlier = self._swapped.get(function) or [aim for aim in self.aims_at(path) if aim["name"] == name]
        every = list({aim["id"]: {**aim, "name": name} for aim in (*earlier, *aims)}.values())
        try:
            module, _ = patched(read(path), path, every, self._cache)
            place = (old.co_name, old.co_firstlineno)
            function.__code__ = next(code for code in _inside(module) if (code.co_name, code.co_firstlineno) == place)
        except (OSError, ValueError, StopIteration) as error:
            raise members.Unreachable(_NO_SOURCE.format(target=aims[0]["target"], error=repr(error))) from None
        self._swapped[function] = every

    def _report_patched(self, aim: Aim, file: str) -> None:
        self._reports.add("patched", id=aim["id"], target=aim["target"])
        if aim["detail"]["own"] and not self._watcher.is_own(file):
            self._reports.add("loaded", file=file, instead_of=aim["file"])


def _inside(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield constant
            yield from _inside(constant)


def _defines(code: CodeType, aim: Aim) -> bool:
    """Libraries also run scraps of generated code under a real file's name."""
    name = aim["name"].removesuffix(".setter").removesuffix(".deleter").rpartition(".")[2]
    return any(each.co_name == name for each in _inside(code))
