"""What a proof needs that calls `run.tests`: head's test files on both sides, and the machine to itself."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from attrs import evolve

from proofkit._builds.build import built
from proofkit._builds.diff import changed_files
from proofkit._builds.sides import Sides
from proofkit._scenario.fault import alternatives
from proofkit._scenario.select import LoadedProof
from proofkit._suites.ownership import of_the_tests

_RUNS_TESTS = re.compile(rb"\.tests\b")


def with_suites(loaded: Sequence[LoadedProof], sides: Sides, scratch: Path) -> tuple[LoadedProof, ...]:
    """Suites often have a fixed port or database, and Playwright's would reuse the other side's server unasked."""
    if not (suites := [each for each in loaded if runs_tests(each)]):
        return tuple(loaded)
    targets = [target for each in suites for fault in each.proof.faults for target in alternatives(fault)]
    files = _heads_tests(sides, [target.rpartition(":")[0] for target in targets], scratch)
    return tuple(
        evolve(each, proof=evolve(each.proof, serial=True), heads_tests=files) if each in suites else each
        for each in loaded
    )


def runs_tests(loaded: LoadedProof) -> bool:
    sources = (file.read_bytes() for file in loaded.paths if file.suffix == ".py" and file.is_file())
    return any(_RUNS_TESTS.search(source) for source in sources)


def _heads_tests(sides: Sides, targets: Collection[str], scratch: Path) -> dict[str, bytes | None]:
    """The test files that head changes, with None for those that it removes."""
    with built(sides.base, (), (), logs=scratch) as base, built(sides.head, (), (), logs=scratch) as head:

        def text(file: str) -> str:
            versions = (side.path / file for side in (base, head))
            return "\n".join(dict.fromkeys(each.read_text(errors="replace") for each in versions if each.is_file()))

        changed = changed_files(sides)
        return {
            file: None if changed[file] == "D" else (head.path / file).read_bytes()
            for file in sorted(of_the_tests(changed, {*sides.head.files(), *changed}, text, targets))
            if changed[file] == "D" or ((head.path / file).is_file() and not (head.path / file).is_symlink())
        }
