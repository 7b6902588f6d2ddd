"""The modules and packages that an app has without their being its own files, for listing their functions."""

import contextlib
import filecmp
import importlib.metadata
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._faults.node.files import package_folder
from proofkit._faults.node.runtime import builtin_functions
from proofkit._faults.python import modules
from proofkit._faults.python.probe import probe
from proofkit._faults.runtime import NoSuchTarget
from proofkit._faults.runtimes import RUNTIMES

Files: TypeAlias = dict[str, Path]  # by the name that a target gives each

_SUFFIXES = {suffix for runtime in RUNTIMES.values() for suffix in runtime.suffixes}


@frozen
class Dependency:
    files: Files = field(factory=dict)
    others: tuple[str, ...] = ()  # targets that none of the files defines: in C, built in, or offered by a package


def find(name: str, checkouts: Iterable[Path]) -> Dependency | None:
    """In the first checkout that has it, or else where `{python}` has it."""
    if name.partition(":")[0] == "node":
        try:
            return Dependency(others=tuple(f"{name}:{function}" for function in builtin_functions(name)))
        except NoSuchTarget as absent:
            raise UsageError(f"There is {absent.problem}. {absent.advice}".strip()) from None
    for checkout in checkouts:
        if found := _in_python(name, modules.Layout(checkout)) or _in_node(name, checkout):
            return found
    return _in_interpreter(name, Path(sys.executable), modules.beside_proofkit(name))


def differing(base: Path, head: Path) -> tuple[Files, Files]:
    """On each side, the files of the packages that both builds installed, and in which some file differs."""
    before, after = (dict(_installed(checkout)) for checkout in (base, head))
    changed: tuple[Files, Files] = ({}, {})
    for name in sorted(before.keys() & after.keys()):
        old, new = before[name], after[name]
        if any(not filecmp.cmp(old[file], new[file], shallow=False) for file in old.keys() & new.keys()):
            changed[0].update(old)
            changed[1].update(new)
    return changed


def is_source(file: Path) -> bool:
    return file.suffix in _SUFFIXES and ".min." not in file.name and file.is_file()


def walk(top: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        skipped = (name for name in folders if name == "node_modules" or name.startswith("."))
        folders[:] = [name for name in set(folders) - set(skipped) if not modules.is_environment(Path(parent, name))]
        yield from (Path(parent, name) for name in files)


def _in_python(name: str, layout: modules.Layout) -> Dependency | None:
    if not modules.is_name(name):
        return None
    files, python = layout.in_usual_places(name), layout.interpreter_with(name)
    if files and files[0] in layout.sources:
        return Dependency(_module_files(files[0], layout.checkout))
    if python or modules.is_standard(name):
        return _in_interpreter(name, python or Path(sys.executable), files)
    return None


def _in_interpreter(name: str, python: Path, files: list[Path]) -> Dependency | None:
    probed = probe(python, name) if modules.is_name(name) else None
    others = tuple(f"{name}:{each}" for each in probed.names) if probed else ()
    if files:
        root = files[0].parents[name.count(".") + (files[0].stem == "__init__")]
        return Dependency(_module_files(files[0], root), others)
    return Dependency(others=others) if probed and probed.has_module else None


def _module_files(file: Path, root: Path) -> Files:
    files = walk(file.parent) if file.stem == "__init__" else [file]
    return {str(each.relative_to(root)): each for each in sorted(files) if each.suffix == ".py"}


def _in_node(name: str, checkout: Path) -> Dependency | None:
    """`name` is a package, perhaps with a path inside it."""
    parts = name.split("/")
    package = "/".join(parts[: 1 + name.startswith("@")])
    files = _package_files(package, checkout)
    wanted = {file: path for file, path in files.items() if Path(file).is_relative_to(name)}
    return Dependency(wanted) if wanted else None


def _package_files(package: str, checkout: Path) -> Files:
    if not (folder := package_folder(package, checkout)):
        return {}
    return {f"{package}/{file.relative_to(folder)}": file for file in sorted(walk(folder)) if is_source(file)}


def _installed(checkout: Path) -> Iterator[tuple[str, Files]]:
    libraries = modules.Layout(checkout).libraries
    for distribution in importlib.metadata.distributions(path=list(map(str, libraries))):
        paths = {str(file): Path(file.locate()) for file in distribution.files or () if ".." not in file.parts}
        own = {file: path for file, path in paths.items() if path.suffix == ".py" and path.is_file()}
        yield f"python {distribution.name}".lower(), own
    for package in _node_packages(checkout):
        yield f"node {package}", _package_files(package, checkout)


def _node_packages(checkout: Path) -> set[str]:
    """Yarn PnP has no node_modules, so those that the app itself names count too."""
    modules_folder = checkout / "node_modules"
    manifests = (*modules_folder.glob("*/package.json"), *modules_folder.glob("@*/*/package.json"))
    packages = {str(manifest.parent.relative_to(modules_folder)) for manifest in manifests}
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        packages.update(json.loads((checkout / "package.json").read_bytes())["dependencies"])
    return packages
