"""Where a checkout keeps its Python modules. Only the running app knows its import path, so these are candidates."""

import functools
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

_NOT_SOURCE = {".git", "__pycache__", "node_modules"}
_BESIDE_PROOFKIT = tuple(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))


@frozen
class Layout:
    """The checkout is walked only when needed, which it is not for most of the app's own functions."""

    checkout: Path

    @property
    def sources(self) -> tuple[Path, ...]:
        """Every Python file outside the environments."""
        return self._walked[0]

    @property
    def libraries(self) -> tuple[Path, ...]:
        """The site-packages of the environments that the build made."""
        return self._walked[1]

    @functools.cached_property
    def _walked(self) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
        checkout = self.checkout
        sources: list[Path] = []
        libraries: list[Path] = []
        for parent, folders, files in os.walk(checkout):
            folder = Path(parent)
            folders[:] = sorted(set(folders) - _NOT_SOURCE)
            if is_environment(folder):
                libraries += sorted(folder.glob("lib/python*/site-packages"))
                folders[:] = set(folders) - {"lib", "lib64"} if folder == checkout else []
            sources += (folder / name for name in sorted(files) if name.endswith(".py"))
        return tuple(sources), tuple(libraries)

    def is_own(self, file: Path) -> bool:
        """Whether it is among the `sources`."""
        folders = [folder for folder in file.parents if self.checkout in folder.parents]
        if "site-packages" in file.relative_to(self.checkout).parts:
            return file in self.sources
        return not any(each.name in _NOT_SOURCE or each.is_symlink() or is_environment(each) for each in folders)

    def at_top(self, module: str) -> list[Path]:
        return _under((self.checkout, self.checkout / "src"), module)

    def in_usual_places(self, module: str) -> list[Path]:
        return [*self.at_top(module), *_under(self.libraries, module)]

    def interpreter_with(self, module: str) -> Path | None:
        """The Python of the build's first environment that has the module. Each has the standard library."""
        pythons = (library.parents[2] / "bin/python" for library in self.libraries if _has(library, module))
        return next((python for python in pythons if python.exists()), None)

    def elsewhere(self, module: str) -> list[Path]:
        """In a subproject, say, or beside a script."""
        endings = (f"/{module.replace('.', '/')}.py", f"/{module.replace('.', '/')}/__init__.py")
        return [
            file
            for file in self.sources
            for ending in endings
            if str(file).endswith(ending)
            and (root := Path(str(file).removesuffix(ending))).is_relative_to(self.checkout)
            and not (root / "__init__.py").exists()
            and root.parts[-2:] != ("build", "lib")
        ]

    def names(self, module: str) -> dict[str, Path]:
        """The app's modules, and the installed ones of the same package as `module`."""
        package = module.partition(".")[0]
        installed = (file for library in self.libraries for file in sorted((library / package).rglob("*.py")))
        return {module_name(file): file for file in (*installed, *self.sources)}


def is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()


def beside_proofkit(module: str) -> list[Path]:
    """Where `{python}` has it."""
    return _under(_BESIDE_PROOFKIT, module)


def is_beside_proofkit(module: str) -> bool:
    """In any form, C included."""
    return any(_has(folder, module) for folder in _BESIDE_PROOFKIT)


def is_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def _has(folder: Path, module: str) -> bool:
    top = module.partition(".")[0]
    return is_standard(top) or (folder / top).is_dir() or any(folder.glob(f"{top}.*"))


def names_beside_proofkit() -> list[str]:
    return [*sys.stdlib_module_names, *(module.name for module in pkgutil.iter_modules(map(str, _BESIDE_PROOFKIT[1:])))]


def module_name(file: Path) -> str:
    return ".".join(reversed(list(_name_parts(file))))


def _name_parts(file: Path) -> Iterator[str]:
    if file.stem != "__init__":
        yield file.stem
    for folder in file.parents:
        if not (folder / "__init__.py").exists():
            return
        yield folder.name


def _under(roots: tuple[Path, ...], module: str) -> list[Path]:
    path = module.replace(".", "/")
    return [file for root in roots for file in (root / path / "__init__.py", root / f"{path}.py") if file.is_file()]
