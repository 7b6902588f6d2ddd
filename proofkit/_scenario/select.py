"""From `PATH[::NAME]` on the command line to proofs."""

import hashlib
import inspect
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from attrs import fields, frozen

from proofkit._errors import UsageError
from proofkit._scenario import require, scenario
from proofkit._scenario.companions import companions, is_own_folder
from proofkit._scenario.proof import Proof, ProofOptions

_DECLARES = re.compile(rb"(?m)^@(\w+\.)?proof\b")


@frozen
class Former:
    """A guard that head edits or removes. It runs as base has it, from a copy of base's files."""

    change: Literal["edited", "removed"]
    name: str  # as it is declared
    file: str  # from the repository's root
    selected_by: str  # the PATH[::NAME] that covers it, from there too


@frozen
class LoadedProof:
    proof: ProofOptions
    description: str
    line: tuple[str, int]  # where its function is defined
    file: Path  # absolute
    files: dict[str, str]  # the scenario's files: SHA-256 by path from its folder
    guard: bool = False  # it claims only that head still passes
    compared: bool = False  # as a guard, it runs on base as well
    changed: tuple[str, ...] = ()  # for such a guard, the files of base that head changes or removes
    former: Former | None = None
    heads_tests: dict[str, bytes | None] | None = None  # for `run.tests`: the test files that head changes or removes

    @property
    def paths(self) -> list[Path]:
        return [self.file.parent / name for name in self.files]


def select(arguments: Iterable[str]) -> list[LoadedProof]:
    """By name, so that every machine has them in the same order."""
    loaded: dict[str, LoadedProof] = {}
    for each in (each for argument in arguments for each in _select(argument)):
        # A name becomes a folder, and macOS does not tell `Retry` from `retry`.
        first = loaded.setdefault(each.proof.name.casefold(), each)
        if (first.line, first.proof.name) != (each.line, each.proof.name):
            places = " and ".join(dict.fromkeys(os.path.relpath(one.file) for one in (first, each)))
            raise UsageError(f"Two proofs are named {each.proof.name}, in {places}. Rename one of them.")
    return [loaded[name] for name in sorted(loaded)]


def fingerprints(folder: Path, files: Iterable[Path]) -> dict[str, str]:
    return {os.path.relpath(file, folder): _digest(file) for file in files}


def _digest(file: Path) -> str:
    try:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    except FileNotFoundError:
        return ""


def _select(argument: str) -> list[LoadedProof]:
    given, _, name = argument.partition("::")
    path = Path(given)
    if not given or not path.exists():
        siblings = map(str, path.parent.glob("*.py"))
        raise UsageError(f"There is no scenario file {given or argument}.{require.near_matches(given, siblings)}")
    found = [each for file in (_scenarios_in(path) if path.is_dir() else [path]) for each in _load(file.resolve())]
    if not found:
        raise UsageError(f"There is no proof in {path}. Put @proofkit.proof() on a function, or try `proofkit init`.")
    names = [each.proof.name for each in found]
    if name and name not in names:
        raise UsageError(f"There is no proof {name} in {path}. It has: {', '.join(names)}.")
    return [each for each in found if name in ("", each.proof.name)]


def _scenarios_in(folder: Path) -> Iterator[Path]:
    """Only files that declare a proof are run: the others may be the app."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(filter(is_own_folder, folders))
        yield from filter(declares_proof, (Path(parent, name) for name in sorted(names)))


def declares_proof(file: Path) -> bool:
    return file.suffix == ".py" and file.is_file() and bool(_DECLARES.search(file.read_bytes().replace(b"\0", b"")))


def _load(file: Path) -> list[LoadedProof]:
    files = fingerprints(file.parent, companions(file))
    with scenario.opened(file) as proofs:
        names = [proof.name for proof in proofs]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"Two proofs in {os.path.relpath(file)} are named {repeated[0]}. Rename one of them.")
        return [_loaded(proof, file, files) for proof in proofs]


def _loaded(proof: Proof, file: Path, files: dict[str, str]) -> LoadedProof:
    options = ProofOptions(**{field.name: getattr(proof, field.name) for field in fields(ProofOptions)})
    code = getattr(proof.scenario, "__code__", None)
    line = (os.path.normpath(code.co_filename), code.co_firstlineno) if code else (str(file), 0)
    return LoadedProof(options, inspect.getdoc(proof.scenario) or "", line, file, files)
