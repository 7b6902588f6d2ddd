"""The functions that a call may mean, going by its name, and the names by which they can raise an error."""

import builtins
import functools
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from attrs import field, frozen

from proofkit._faults.node.files import source_map
from proofkit._faults.outline import Body, CallSite, Import
from proofkit._faults.python import modules
from proofkit._faults.python.probe import probe
from proofkit._sweep.sources import Outlines, SourceFile, Sources, files_under

_MOST_NAMESAKES = 20  # files of one package, besides the caller's own and those that it imports
# The rest of the standard library is pure, or fails only when a system call does.
_STORES = ("sqlite3",)
_CONSTRUCTORS = ("__init__", "constructor")
_UNNAMED_EXPORTS = ("default", "module.exports")
# Searching a file is much cheaper than parsing it. These may find too much.
_DEFINES = {
    "python": re.compile(rb"(?:def|class)[ \t]+(\w+)"),
    "node": re.compile(
        rb"(?m)(?:function|class)[\s*]+([\w$]+)|^[ \t]*(?:\w+ )*\*?([\w$#]+) ?[(<]|\b([\w$]+) ?[=:][^=]"
    ),
}
_ERROR_CODE = re.compile(r"E[A-Z]{2,}")
_JAVASCRIPT_ERRORS = re.compile(r"(Aggregate|Range|Syntax|Type|URI)Error")


@frozen
class Site:
    file: SourceFile
    call: CallSite


def _package_and_class(error: str) -> tuple[str, str]:
    """The same for redis.WatchError and redis.exceptions.WatchError."""
    return error.partition(".")[0], error.rpartition(".")[2]


@frozen
class NamedError:
    name: str = field(eq=_package_and_class)  # in Python, with the module that it was imported from
    home: str = ""  # the file that names it, if that has defined it
    by: SourceFile | None = field(default=None, eq=False)

    @classmethod
    def at(cls, site: Site, name: str) -> "NamedError":
        if site.file.runtime.name != "python" or hasattr(builtins, name):
            return cls(name, by=site.file)
        return cls(_absolute(name, site.file), "" if "." in name else site.file.name, site.file)


@frozen
class Callee:
    target: str
    file: SourceFile | None  # None if it is written in C
    failures: tuple[str, ...] = ()  # as its Body has them


class Callees:
    """For one side."""

    def __init__(self, sources: Sources, outlines: Outlines) -> None:
        self._sources = sources
        self._outlines = outlines
        self._package = functools.cache(self._package_files)
        self._definers = functools.cache(self._index)
        self._imported = functools.cache(self._imported_files)
        self._in_c = functools.cache(self._probe)
        self._functions = functools.cache(self._functions_by_name)

    def prepare(self, calls: Iterable[tuple[Site, Sequence[NamedError | None]]]) -> None:
        """Parse at once the files that the calls will need."""
        asked = list(calls)
        self._outlines.read(each for file in {site.file for site, _ in asked} for each in self._imported(file))
        self._outlines.read(file for site, errors in asked for file in self._files(site, errors))

    def of(self, site: Site, errors: Sequence[NamedError | None]) -> Iterator[Callee]:
        call = site.call
        for file in dict.fromkeys(self._files(site, errors)):
            bodies = self._functions(file).get(call.name, [])
            if call.origin and not call.is_member:  # what is imported by name is no method
                is_python = file.runtime.name == "python"
                bodies = [body for body in bodies if not is_python or body.name.startswith(call.name)]
                if not bodies and file is self._module(call.origin, site.file):
                    bodies = [body for name in _UNNAMED_EXPORTS for body in self._functions(file).get(name, [])]
            yield from (Callee(f"{self._place(file)}:{body.name}", file, body.failures) for body in bodies)
        for package in self._erring(site, errors):
            if _package_of(call.origin, site.file) in ("", package) and (call.is_member or call.origin):
                yield from (Callee(target, None) for target in self._in_c(package) if target.endswith(_ends(call.name)))

    def spelling(self, error: NamedError, callee: Callee, site: Site) -> str | None:
        """As Raise takes it at the callee. None if this side lacks it, or has it out of the callee's reach."""
        if site.file.runtime.name != "python":
            is_global = _ERROR_CODE.fullmatch(error.name) or _JAVASCRIPT_ERRORS.fullmatch(error.name)
            return error.name if is_global or self._has(callee.file, error.name) else None
        if hasattr(builtins, error.name):
            return error.name
        module, _, name = error.name.rpartition(".")
        file = self._sources.get(error.home, site.file.package) if error.home else self._module(module, site.file)
        if not file:  # in C or the standard library, inside a class, or in an environment that is not the build's
            is_known = error.by is site.file or modules.is_standard(module) or self._package(module.partition(".")[0])
            return error.name if module and is_known else None
        if not (self._has(file, name) or self._has(file, "*") or self._has(file, "__getattr__")):
            return None
        if file is callee.file:
            return name
        if not error.home:
            return error.name
        # To import a script would run it again.
        is_module = not file.place.endswith((".py", "__main__"))
        return f"{file.place}.{name}" if is_module else None

    def _files(self, site: Site, errors: Sequence[NamedError | None]) -> Iterator[SourceFile]:
        """The files that may define what is called, the likeliest first."""
        file, call = site.file, site.call
        origin = self._module(call.origin, file)
        if not call.is_member and not call.origin and call.name in self._functions(file):
            yield file
            return
        if origin and origin.package == file.package:
            yield origin
        elif call.origin and (library := _package_of(call.origin, file)):
            yield from [origin] if origin else []
            yield from self._namesakes(library, site)
            return
        yield from (file, *self._imported(file))
        yield from self._namesakes(file.package, site)
        if call.is_member:
            erring = self._erring(site, errors)
            libraries = [*erring, *(() if call.is_common else self._libraries(file))]
            yield from (each for library in dict.fromkeys(libraries) for each in self._namesakes(library, site))

    def _namesakes(self, package: str, site: Site) -> list[SourceFile]:
        return self._definers(package, site.file.runtime.name).get(site.call.name.encode(), [])[:_MOST_NAMESAKES]

    def _erring(self, site: Site, errors: Sequence[NamedError | None]) -> list[str]:
        """The Python packages whose own errors are named."""
        packages = (error.name.partition(".")[0] for error in errors if error and "." in error.name)
        named = dict.fromkeys(packages) if site.file.runtime.name == "python" else ()
        return [package for package in named if package in _STORES or self._package(package)]

    def _libraries(self, file: SourceFile) -> Iterator[str]:
        """The packages that the file imports, or that its imports do: a model's base class is one step away."""
        for each in (file, *self._imported(file)):
            yield from filter(None, (_package_of(imported.module, each) for imported in self._imports(each)))

    def _imported_files(self, file: SourceFile) -> list[SourceFile]:
        """The files of its own package that a file imports."""
        names = [(each.module, f"{each.module.removesuffix('.')}.{each.name}") for each in self._imports(file)]
        found = (self._module(name, file) for both in names for name in both)
        return list(dict.fromkeys(each for each in found if each and each.package == file.package))

    def _imports(self, file: SourceFile) -> Iterable[Import]:
        return outline.imports.values() if (outline := self._outlines.of(file)) else ()

    def _has(self, file: SourceFile | None, name: str) -> bool:
        outline = self._outlines.of(file)
        return outline is not None and (name in outline.declared or name in outline.imports)

    def _module(self, module: str, importer: SourceFile) -> SourceFile | None:
        """The file that an import means. JavaScript's are followed only where they are relative."""
        folder = posixpath.dirname(importer.name)
        if importer.runtime.name == "python":
            path = _absolute(module, importer).replace(".", "/")
            # The import path may begin in any folder above the importer.
            roots = ["", "src", *map(str, Path(folder, "_").parents)]
            names = [posixpath.join(root, path) + ending for root in roots for ending in (".py", "/__init__.py")]
        else:
            path = re.sub(r"\.[cm]?jsx?$", "", posixpath.join(folder, module))
            names = [f"{stem}{suffix}" for stem in (path, f"{path}/index") for suffix in importer.runtime.suffixes]
            names *= module.startswith(".")
        packages = [self._package(importer.package), self._package(_package_of(module, importer) or importer.package)]
        found = (files.get(posixpath.normpath(name)) for files in packages for name in names if module)
        return next(filter(None, found), None)

    def _place(self, file: SourceFile) -> str:
        """A path is found without starting Python, but only in the build, and the app's own file comes first."""
        is_plain = self._sources.get(file.name, file.package) and not self._sources.get(file.name, "")
        return file.name if is_plain else file.place

    def _functions_by_name(self, file: SourceFile) -> dict[str, list[Body]]:
        """By the name that a call of each has."""
        found = defaultdict(list)
        for body in outline.bodies if (outline := self._outlines.of(file)) else ():
            for name in {body.name if body.name in _UNNAMED_EXPORTS else _called_as(body.name), body.alias} - {""}:
                found[name].append(body)
        return found

    def _package_files(self, package: str) -> dict[str, SourceFile]:
        """In the build, or else where `{python}` has it."""
        if (files := self._sources.packages.get(package)) or not package.isidentifier() or modules.is_standard(package):
            return files or {}
        for first in modules.beside_proofkit(package)[:1]:
            if first.stem != "__init__":
                return {first.name: SourceFile(first.name, first, package)}
            inside = (each for each in files_under(first.parent) if each.name.endswith(".py"))
            return {(name := f"{package}/{each.name}"): SourceFile(name, each.path, package) for each in inside}
        return {}

    def _index(self, package: str, runtime: str) -> dict[bytes, list[SourceFile]]:
        """For each name, the files that seem to define it, the least deep first. Not the app's bundles."""
        found = defaultdict(list)
        for file in sorted(self._package(package).values(), key=lambda file: file.name.count("/")):
            if file.runtime.name == runtime and (package or runtime == "python" or not source_map(file.path)):
                for name in {match[match.lastindex or 0] for match in _DEFINES[runtime].finditer(file.content)}:
                    found[name].append(file)
        return found

    def _probe(self, package: str) -> Sequence[str]:
        """The package's functions in C, as targets."""
        python = modules.Layout(self._sources.root).interpreter_with(package) or Path(sys.executable)
        probed = probe(python, package)
        return probed.in_c if probed else ()


def _absolute(name: str, file: SourceFile) -> str:
    """A Python name that may begin with dots."""
    if not (level := len(name) - len(name.lstrip("."))):
        return name
    package = modules.module_name(file.path.with_name("_.py")).split(".")[:-level]
    return ".".join([*package, *filter(None, [name[level:]])])


def _package_of(module: str, importer: SourceFile) -> str:
    """Empty for a relative import."""
    if importer.runtime.name == "python" or module.startswith("."):
        return module.partition(".")[0]
    return "/".join(module.split("/")[: 1 + module.startswith("@")])


def _called_as(name: str) -> str:
    *outer, last = re.sub(r"@\d+$", "", name).split(".")
    return outer[-1] if outer and last in _CONSTRUCTORS else last


def _ends(name: str) -> tuple[str, str]:
    return f":{name}", f".{name}"
