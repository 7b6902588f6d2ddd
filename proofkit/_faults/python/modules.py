"""Where a checkout keeps its Python modules. Only the running app knows its import path, so these are candidates."""

import os
import pkgutil
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

_NOT_SOURCE = {".git", "__pycache__", "node_modules"}
_BESIDE_PROOFKIT = tuple(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))


@frozen
class Layout:
    checkout: Path
    sources: tuple[Path, ...]  # every Python file outside the environments
    libraries: tuple[Path, ...]  # the site-packages of the environments that the build made

    @classmethod
    def of(cls, checkout: Path) -> "Layout":
        sources: list[Path] = []
        libraries: list[Path] = []
        for parent, folders, files in os.walk(checkout):
            folder = Path(parent)
            folders[:] = sorted(set(folders) - _NOT_SOURCE)
            if is_environment(folder):
                libraries += sorted(folder.glob("lib/python*/site-packages"))
                folders[:] = set(folders) - {"lib", "lib64"} if folder == checkout else []
            sources += (folder / name for name in sorted(files) if name.endswith(".py"))
        return cls(checkout, tuple(sources), tuple(libraries))

    def in_usual_places(self, module: str) -> list[Path]:
        return _under((self.checkout, self.checkout / "src", *self.libraries), module)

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

    def names(self, package: str) -> dict[str, Path]:
        """The app's modules, and the installed ones in `package`."""
        installed = (file for library in self.libraries for file in sorted((library / package).rglob("*.py")))
        return {module_name(file): file for file in (*installed, *self.sources)}


def is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()


def beside_proofkit(module: str) -> list[Path]:
    """Where `{python}` has it."""
    return _under(_BESIDE_PROOFKIT, module)


def names_beside_proofkit() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(map(str, _BESIDE_PROOFKIT))]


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
