"""Guards: proofs that were merged with their fix. Head is held to them as base has them, whatever it does to them."""

import ast
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from attrs import evolve

from proofkit._builds.build import built
from proofkit._builds.diff import any_is_the_apps, changed_files
from proofkit._builds.sides import Sides
from proofkit._errors import UsageError
from proofkit._scenario.companions import companions, is_own_folder
from proofkit._scenario.fault import Fault, Tap, alternatives
from proofkit._scenario.scenario import parse
from proofkit._scenario.select import Former, LoadedProof, declares_proof


def with_guards(loaded: Sequence[LoadedProof], sides: Sides, *, every: bool) -> tuple[LoadedProof, ...]:
    """`every` makes a guard even of a proof that base lacks. That one has nothing on base to be compared with."""
    changes = changed_files(sides)
    changed = tuple(file for file, status in changes.items() if status != "A")

    def as_guard(each: LoadedProof) -> LoadedProof:
        is_on_base = bool(each.former) or _is_on_base(each, sides)
        if not (is_on_base or every):
            return each
        guard = evolve(each, proof=evolve(each.proof, claim="unchanged"), guard=True)
        if not (is_on_base and changes):
            return guard
        # A suite's tests are part of the guard, so both sides run base's.
        tests = each.heads_tests and {file: sides.base.read(file) for file in each.heads_tests}
        return evolve(guard, compared=True, changed=changed, heads_tests=tests)

    return tuple(sorted(map(as_guard, loaded), key=lambda each: each.proof.name.casefold()))


def is_gone(argument: str) -> bool:
    """Whether head has no proof for a PATH[::NAME], which may still select guards that head has removed."""
    given, _, name = argument.partition("::")
    files = filter(declares_proof, Path(given).rglob("*.py") if Path(given).is_dir() else [Path(given)])
    return not any(re.search(rf"\b{re.escape(name)}\b", file.read_text(errors="replace")) for file in files)


def former_guards(
    arguments: Sequence[str],
    loaded: Sequence[LoadedProof],
    sides: Sides,
    scratch: Path,
    load: Callable[[Sequence[str]], Sequence[LoadedProof]],
) -> tuple[list[LoadedProof], list[str]]:
    """Base's version of each selected proof that head edits or removes, and a warning for each file that won't load."""
    kept = {each.proof.name for each in loaded if _is_on_base(each, sides)}
    edited = [each.file for each in loaded if each.proof.name not in kept and each.file.is_relative_to(sides.root)]
    suspects = {file for file, status in changed_files(sides).items() if status != "A" and file.endswith(".py")}
    suspects |= {str(file.relative_to(sides.root)) for file in edited}
    if not (selected := list(_selected(arguments, suspects, sides.root))):
        return [], []
    on_head = {each.proof.name.casefold() for each in loaded}
    found: dict[str, LoadedProof] = {}
    warnings = []
    with built(sides.base, (), (), logs=scratch) as base:
        for file, only, argument in [each for each in selected if declares_proof(base.path / each[0])]:
            try:
                proofs = load([str(_copied(file, base.path, scratch))])
            except UsageError as error:
                warnings.append(f"Head changes the guards in {file}, and base's version of them does not load: {error}")
                continue
            for each in proofs:
                if (name := each.proof.name) not in kept and only in ("", name):
                    former = Former("edited" if name.casefold() in on_head else "removed", name, file, argument)
                    shown = f"{name}-on-base" if former.change == "edited" else name
                    found.setdefault(name.casefold(), evolve(each, proof=evolve(each.proof, name=shown), former=former))
    return list(found.values()), warnings


def unmatched(arguments: Iterable[str], former: Sequence[LoadedProof], root: Path) -> list[str]:
    """Those that select no guard of base's either."""
    used = {each.former.selected_by for each in former if each.former}
    files = [each.former.file for each in former if each.former]
    return [each for each in arguments if not any(found in used for *_, found in _selected([each], files, root))]


def _selected(arguments: Sequence[str], files: Collection[str], root: Path) -> Iterator[tuple[str, str, str]]:
    """Each of `files` that a PATH[::NAME] covers, with that NAME, and that argument as it reads from the root."""
    for argument in arguments:
        given, separator, name = argument.partition("::")
        path = Path(given).resolve()
        for file in sorted(files) if path.is_relative_to(root) else ():
            if (root / file).is_relative_to(path) and all(map(is_own_folder, (root / file).relative_to(path).parts)):
                yield file, name, f"{path.relative_to(root)}{separator}{name}"


def _copied(file: str, checkout: Path, scratch: Path) -> Path:
    """The scenario's files alone are copied, so that it cannot start base's app by a path from its own."""
    folder = Path(tempfile.mkdtemp(dir=scratch, prefix="guard-"))
    for each in [each for each in companions(checkout / file) if each.is_relative_to(checkout)]:
        copy = folder / each.relative_to(checkout)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(each, copy)
    return folder / file


def _is_on_base(loaded: LoadedProof, sides: Sides) -> bool:
    """Whether base holds this proof as it is now. Its file may have gained other proofs since."""
    inside = [file for file in loaded.paths if file.is_relative_to(sides.root) and file.is_file()]
    on_base = {file: sides.base.read(str(file.relative_to(sides.root))) for file in inside}
    if not (earlier := on_base.get(loaded.file)):
        return False
    if earlier != loaded.file.read_bytes():
        try:
            was = _statements_of(loaded.proof.name, ast.parse(earlier))
        except (SyntaxError, ValueError):
            return False
        if not was or was != _statements_of(loaded.proof.name, parse(loaded.file)):
            return False
    aimed: list[Fault | Tap] = [*loaded.proof.faults, *loaded.proof.taps]
    targets = [target for each in aimed for target in alternatives(each)]
    edited = [
        file for file, content in on_base.items() if file != loaded.file and content not in (None, file.read_bytes())
    ]
    return all(any_is_the_apps(sides, [file], loaded.paths, targets) for file in edited)


def _statements_of(proof: str, module: ast.Module) -> list[str]:
    """The top-level statements that the proof depends on, without their layout or comments."""
    statements = [each for statement in module.body for each in _single(statement)]
    if not any(proof in _changes(each) for each in statements):
        return []
    needed, kept = {proof}, set[int]()
    # A statement that sets no name, such as a call, may bear on anything.
    while new := {n for n, each in enumerate(statements) if needed & _changes(each) or not _changes(each)} - kept:
        kept |= new
        needed |= {node.id for n in new for node in ast.walk(statements[n]) if isinstance(node, ast.Name)}
    return [ast.dump(statements[n]) for n in sorted(kept)]


def _single(statement: ast.stmt) -> list[ast.stmt]:
    """An import of several names, as one import of each; and nothing for a docstring."""
    if isinstance(statement, ast.ImportFrom):
        return [ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names]
    return [] if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant) else [statement]


def _changes(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Import() | ast.ImportFrom():
            return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names} - {"*"}
        case ast.Assign(targets=targets) if all(isinstance(each, ast.Name) for each in targets):
            return {ast.unparse(each) for each in targets}
        case ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
    return set()
