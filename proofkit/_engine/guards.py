"""Guards: proofs that were merged with their fix. Base no longer has the bug, so they only watch that head has not."""

import ast
from collections.abc import Sequence

from attrs import evolve

from proofkit._builds.diff import any_is_the_apps
from proofkit._builds.sides import Sides
from proofkit._scenario.fault import Fault, Tap, alternatives
from proofkit._scenario.scenario import parse
from proofkit._scenario.select import LoadedProof


def with_guards(loaded: Sequence[LoadedProof], sides: Sides, *, every: bool) -> tuple[LoadedProof, ...]:
    return tuple(
        evolve(each, proof=evolve(each.proof, claim="unchanged"), guard=True)
        if every or _is_on_base(each, sides)
        else each
        for each in loaded
    )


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
