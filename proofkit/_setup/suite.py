"""Finding settings under which a repository's tests run, by trying them at head as a sweep would."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from attrs import frozen

from proofkit._engine.api import invoke
from proofkit._engine.run import prove
from proofkit._evidence import store
from proofkit._evidence.cell import Cell
from proofkit._evidence.seal import clip, tail
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.settings import Settings
from proofkit._setup import files, node_project, python_project
from proofkit._setup.checkout import Checkout, folders_by_tests
from proofkit._suites import signature
from proofkit.progress import Event

_PACKAGE = re.compile(r"^(?!(.*/)?(tests?|specs?|__tests__)/).*/(package\.json|pyproject\.toml|setup\.py)$")
_MISSING = re.compile(
    r"No module named|Cannot find (module|package)|Failed to (resolve|load url)"
    r"|unrecognized arguments|fixture '.*' not found|async def functions are not natively supported"
)
# Node's installers end with advice, so their first complaint says most.
_COMPLAINT = re.compile(
    r"(?m)^\W*(ERR_PNPM_.*|.*error TS\d+: .*|YN00(?:01|09|28|35).*"
    r"|npm (?:error|ERR!) (?!code|path|command|A complete)\S.*)"
)
_UP_TO_THE_LAST_ERROR = re.compile(r"^.*Traceback \(most recent call last\).* (?=[\w.]*(Error|Exception|Configured): )")
_QUOTED = re.compile(r"(?m)^[\s|│]+")


@frozen(kw_only=True)
class Attempt:
    """One run of the tests. Its texts are redacted."""

    settings: Settings
    built: bool
    passed: int
    failed: dict[str, str]  # why, by the test's name
    problem: str  # why the suite as a whole did not run
    output: str
    files: frozenset[str] = frozenset()  # that tests ran from

    @property
    def works(self) -> bool:
        return bool(self.passed) and not self.problem

    @property
    def lacks_something(self) -> bool:
        return not self.works or any(map(_MISSING.search, self.failed.values()))

    @property
    def cause(self) -> str:
        """The one line that best says what went wrong."""
        if self.built:
            failures = sorted(self.failed.values(), key=lambda failure: not _MISSING.search(failure))
            return clip(_UP_TO_THE_LAST_ERROR.sub("", self.problem.partition("\n")[0] or failures[0]), 400)
        if complaint := _COMPLAINT.search(self.output):
            return clip(complaint[1], 400)
        said = signature.cause(_QUOTED.sub("", self.output))
        return said if re.search(r"(?i)error|not found", said) else self.problem


def guesses(checkout: Checkout) -> list[Settings]:
    """For the language that has more test files, or else for the other."""
    in_python, in_node = len(checkout.matching(python_project.TESTS)), len(node_project.tests_in(checkout))
    finders = [python_project.suites, node_project.suites]
    for find in finders if in_python >= in_node else reversed(finders):
        if found := list(find(checkout)):
            return found
    return []


def left_out(checkout: Checkout, attempt: Attempt) -> list[str]:
    """The folders of the packages that have tests, none of which ran."""
    tests = [*checkout.matching(python_project.TESTS), *node_project.tests_in(checkout)]
    folders = filter(None, folders_by_tests(checkout.matching(_PACKAGE), tests))
    return [folder for folder in folders if not any(file.startswith(f"{folder}/") for file in attempt.files)]


def best_attempt(candidates: Iterable[Settings], attempt: Callable[[Settings], Attempt]) -> Attempt:
    """The first that lacks nothing; or else the one in which most tests passed."""
    return max(_attempts(candidates, attempt), key=lambda each: (each.works, each.passed))


def run_once(root: Path, settings: Settings, on_progress: Callable[[Event], object]) -> Attempt:
    """The build stays in the cache, where the first sweep finds it."""
    with owned_scratch() as scratch:
        (scenario := scratch / "check.py").write_text(files.suite(settings), encoding="utf-8")
        options = {"repo": root, "base": "HEAD", "side": "head", "out": scratch / "evidence"}
        result = invoke(prove, {"path": scenario, "on_progress": on_progress, **options})
        [proof] = store.read(result.out).proofs
    return _attempt(settings, [*proof.attempts, *proof.cells][-1])


def _attempts(candidates: Iterable[Settings], attempt: Callable[[Settings], Attempt]) -> Iterator[Attempt]:
    unbuildable: list[Settings] = []
    for settings in candidates:
        if any(settings.build[: len(each.build)] == each.build for each in unbuildable):
            continue
        yield (made := attempt(settings))
        if not made.lacks_something:
            return
        if not made.built:
            unbuildable.append(settings)


def _attempt(settings: Settings, cell: Cell) -> Attempt:
    return Attempt(
        settings=settings,
        built=all(each.cause != "build" for each in cell.breakages),
        passed=sum(test.result == "passed" for test in cell.tests),
        failed={test.name: test.failure for test in cell.tests if test.result != "passed"},
        files=frozenset(test.file for test in cell.tests),
        problem="\n".join(each.message for each in cell.breakages),
        output="\n".join(tail(log.text) for log in cell.logs if log.text.strip()),
    )
