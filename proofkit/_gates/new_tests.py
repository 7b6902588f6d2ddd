"""Head's tests on base's code. A test for a fix should fail there, and by an assertion."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from proofkit._builds.tool_caches import is_tool_cache
from proofkit._errors import UsageError
from proofkit._evidence.gates import NewTest
from proofkit._gates.compare import shown
from proofkit._gates.declared import possible_titles, spellings, titles
from proofkit._gates.runner import CommandRun
from proofkit._suites.results import TestCase

# The test asks for a name that base lacks, and so never reaches the behaviour that it is about.
_MISSING_NAME = re.compile(
    r"(ImportError|ModuleNotFoundError)\b|AttributeError: (module |<module )"
    r"|(\w*Error( \[\w+\])?: )?(Cannot find (module|package)|Failed to (load url|resolve import))"
    r"|SyntaxError.*(does not provide an export|Named export)|TypeError.* is not a (function|constructor)"
)


def files(named: Sequence[Path], root: Path, head: Path) -> list[str]:
    """The files that --new-tests names, from the checkout's top."""
    found: set[Path] = set()
    for path in named:
        whole = (Path(os.path.normpath(each / path)) for each in (Path.cwd(), root))
        places = [head / each.relative_to(root) for each in whole if each.is_relative_to(root)]
        if not (place := next((each for each in places if each.exists()), None)):
            raise UsageError(f"--new-tests names {path}, which head does not have. Commit it, or pass --dirty.")
        found |= {file for file in (place, *place.rglob("*")) if file.is_file()}
    relative = (str(file.relative_to(head)) for file in found)
    return sorted(file for file in relative if not is_tool_cache(file))


def outcomes(sources: Mapping[str, str], base: CommandRun, mixed: CommandRun, head: CommandRun) -> Iterator[NewTest]:
    """`sources` are the named files' texts, and `mixed` is the run of base with those files."""
    old = {case.id for case in base.cases}
    on_head = {case.id for case in head.cases}
    results = {case.id: case for case in sorted(mixed.cases, key=lambda case: case.result == "failed")}
    unloaded = [case for case in mixed.cases if case.result == "failed" and case.id not in on_head]
    names = {name for file in sources for name in spellings(file)}
    declared = {title for text in sources.values() for title in titles(text)}
    for case in head.cases:
        # Where the runner names no file, a test is known by its name, or by being new.
        if case.place and names.isdisjoint(case.containers):
            continue
        if not case.place and case.id in old and declared.isdisjoint(possible_titles(case)):
            continue
        result = results.get(case.id)
        yield _as_run(result, case) if result else _not_run(case, sources, unloaded, mixed)


def _as_run(result: TestCase, on_head: TestCase) -> NewTest:
    if result.result != "failed":
        return NewTest(test=result.id, on_base="passes" if result.result == "passed" else "skipped")
    weak = result.is_file or any(map(_MISSING_NAME.match, result.signature))
    caveat = {"passed": "", "failed": "It fails on head too. ", "skipped": "Head skips it. "}[on_head.result]
    return NewTest(test=result.id, on_base="import-error" if weak else "fails", detail=caveat + shown(result.shown))


def _not_run(case: TestCase, sources: Mapping[str, str], unloaded: list[TestCase], mixed: CommandRun) -> NewTest:
    if case.place:
        own = [each for each in unloaded if {each.id, each.place} & case.containers]
    else:
        own = [
            each for each in unloaded if set(possible_titles(case)) & {*titles(sources.get(each.id, ""))}
        ] or unloaded
    if own:
        detail = f"Its file did not load: {shown(own[0].shown)}"
        return NewTest(test=case.id, on_base="import-error", detail=detail)
    if cause := next((line for line in mixed.output.splitlines() if _MISSING_NAME.match(line.lstrip("E "))), None):
        return NewTest(test=case.id, on_base="import-error", detail=shown([cause]))
    why = f"The command {mixed.unusable}." if mixed.unusable else "The command did not run it."
    return NewTest(test=case.id, on_base="skipped", detail=why)
