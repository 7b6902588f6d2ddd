"""What a proof needs that calls `run.tests`: head's test files on both sides, and the machine to itself."""

import re
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from proofkit._builds.build import built
from proofkit._builds.diff import changed_files
from proofkit._builds.sides import Sides
from proofkit._scenario.select import LoadedProof

_RUNS_TESTS = re.compile(rb"\.tests\b")
_OF_TESTS = re.compile(
    r"(?i)(^|[/._-])(tests?|testing|test-?utils|specs?|e2e|conftest|fixtures|mocks|snapshots)([/._-]|$)"
    r"|(^|/)(pytest\.(ini|toml)|(playwright|vitest|jest)\.[\w.]+)$"
)
_USES_A_RUNNER = re.compile(
    rb"(?m)^\s*(import|from) (pytest|unittest)\b|['\"](@playwright/test|vitest|@jest/globals|node:test)['\"]"
)


def with_suites(loaded: Sequence[LoadedProof], sides: Sides, scratch: Path) -> tuple[LoadedProof, ...]:
    """Suites often have a fixed port or database, and Playwright's would reuse the other side's server unasked."""
    if not (suites := [each for each in loaded if runs_tests(each)]):
        return tuple(loaded)
    files = _heads_tests(sides, scratch)
    return tuple(
        evolve(each, proof=evolve(each.proof, serial=True), heads_tests=files) if each in suites else each
        for each in loaded
    )


def runs_tests(loaded: LoadedProof) -> bool:
    sources = (file.read_bytes() for file in loaded.paths if file.suffix == ".py" and file.is_file())
    return any(_RUNS_TESTS.search(source.replace(b"\0", b"")) for source in sources)


def _heads_tests(sides: Sides, scratch: Path) -> dict[str, bytes | None]:
    """The test files that head changes, with None for those that it removes."""
    with built(sides.head, (), (), logs=scratch) as head:
        contents = {
            file: (head.path / file).read_bytes() if (head.path / file).is_file() else None
            for file, status in changed_files(sides).items()
            if status == "D" or not ((head.path / file).is_symlink() or (head.path / file).is_dir())
        }
    return {
        file: content
        for file, content in contents.items()
        if _OF_TESTS.search(file) or (file.endswith((".py", "js", "ts")) and _USES_A_RUNNER.search(content or b""))
    }
