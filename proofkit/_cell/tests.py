"""`run.tests`: a test suite under the cell's faults, each of whose tests becomes a check."""

import os
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import platformdirs

from proofkit._builds import cache
from proofkit._builds.conditions import environment
from proofkit._cell.parts import CellParts
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import codec
from proofkit._evidence.events import Attachment, Caution, Check
from proofkit._faults.calls import Step
from proofkit._faults.records import InjectedFault
from proofkit._scenario import require
from proofkit._scenario.command import Command, Word, fill, spelt, words
from proofkit._servers.launch import variables
from proofkit._suites import installed_copies, junit, records, runners, signature
from proofkit._suites.junit import TestCase
from proofkit._words import listed

MAX_TESTS = 10_000
MAX_ATTACHMENTS = 100
PASSED = "passed"
_LONGEST_FAILURE = 2000  # characters
_PICTURES = (".png", ".jpg", ".jpeg", ".webm", ".mp4")
_THE_CELLS_OWN = re.compile(r"HOME|TMPDIR|(OLD)?PWD|XDG_\w+_HOME|PYTEST_(CURRENT_TEST|XDIST_\w+)|NODE_TEST_CONTEXT")


class Suites:
    def __init__(self, parts: CellParts) -> None:
        self._parts, self._journal, self._checkout = parts, parts.journal, parts.job.checkout
        self._names: Counter[str] = Counter()

    def run(self, command: Command, bug: Mapping[str, str] | None, env: Mapping[str, Word] | None) -> None:
        for check in self.checks(command, bug, env):
            self._journal.add(check)

    def checks(
        self,
        command: Command,
        bug: Mapping[str, str] | None,
        env: Mapping[str, Word] | None,
        only: Collection[str] = (),
    ) -> list[Check]:
        """With `only`, the runner is asked for just the tests of those names, or at least for just their files."""
        argv, named = words("command", command), _named_bugs(bug)
        self._take_heads_tests()
        results, returncode = self._execute(argv, variables(env), only)
        cases = {self._unique(self._name(case)): case for case in _first_attempts(results.cases)}
        ran = {name: case for name, case in cases.items() if case.result != "skipped"}
        self._require_sound(ran, results, spelt(argv))
        bugs = {_one_of(ran, name): text for name, text in named.items()}
        if not all(case.span for case in ran.values()):
            doubt = "The runner does not say when each test ran, so a defect counts for every test of the command."
            self._journal.add(Caution(message=doubt))

        fired, times = self._parts.injector.totals(), sorted(self._firing_times())
        checks = []
        for name, case in ran.items():
            failure = self._failure(case)
            if case.span:
                self._journal.add(Step(f"test {name}", f"test {name}", *case.span, test=name))
            was_hit = any(case.span[0] <= time <= case.span[1] for time in times) if case.span else any(fired)
            if name in bugs:
                shows_bug = bugs[name] in f"{failure}\n{self._said(case)}" and (was_hit or not fired)
            else:
                shows_bug = was_hit and not bugs
            checks.append(
                Check(
                    name=name,
                    actual=failure if case.problems else PASSED,
                    equals=PASSED,
                    ok=not case.problems,
                    names_bug=name in bugs,
                    bug=bugs.get(name),
                    shows_bug=shows_bug and bool(case.problems),
                    is_test=True,
                    at=self._journal.at(case.span[1]) if case.span else self._journal.now(),
                    fired=fired,
                )
            )
        self._attach(ran)
        # A compiled test is not among head's test files. If the sides ran different ones, they expect different values.
        files = sorted({self._checkout / case.place for case in ran.values()})
        digest = codec.digest([codec.file_digest(file) for file in files if os.path.isfile(file)])[:7]
        is_explained = not returncode or any(case.problems for case in ran.values())
        actual = digest if is_explained else f"exit status {returncode}, though no test failed"
        name = self._unique("the suite ran head's test files and ended cleanly")
        return [
            *checks,
            Check(name=name, actual=actual, equals=digest, ok=is_explained, at=self._journal.now(), fired=fired),
        ]

    def _take_heads_tests(self) -> None:
        if (files := self._parts.job.heads_tests) is None:
            raise UsageError("Call it as `run.tests(…)` in the scenario's own files, where proofkit can foresee it.")
        for file, content in files.items():
            place = self._checkout / file
            if not place.parent.resolve().is_relative_to(self._checkout.resolve()):
                raise UsageError(f"Head changes the test file {file}, but a link leads from there out of the checkout.")
            if not (place.is_file() and place.read_bytes() == content):
                mode = place.stat().st_mode if place.is_file() else 0o644
                for stale in (place, place.with_name("__pycache__")):
                    cache.remove(stale)
                if content is not None:
                    place.parent.mkdir(parents=True, exist_ok=True)
                    place.write_bytes(content)
                    place.chmod(mode)

    def _execute(self, argv: Sequence[str], env: Mapping[str, str], only: Collection[str]) -> tuple[junit.Results, int]:
        (folder := self._parts.scratch / f"_tests-{secrets.token_hex(3)}").mkdir()
        report, ours = folder / "junit.xml", [folder / "tests.jsonl", folder / "node.jsonl"]
        given = {
            name: value for name, value in environment(self._checkout).items() if not _THE_CELLS_OWN.fullmatch(name)
        }
        given.setdefault("PLAYWRIGHT_BROWSERS_PATH", platformdirs.user_cache_dir("ms-playwright"))
        if folders := installed_copies.source_folders(argv, self._parts.job.repositories[0]):
            given["PYTHONPATH"] = os.pathsep.join(str(self._checkout / each) for each in folders)
        command, given = runners.for_a_proof(argv, given | dict(env), self._checkout, ours, only)
        done = self._parts.programs.command(
            [fill(word, {"junit": report}) for word in command],
            env={name: fill(value, {"junit": report}) for name, value in given.items()},
            timeout=self._parts.job.timeout,
            expect=None,
            faults=True,
        )
        if (results := records.read(*ours)).cases:
            return results, done.returncode
        if not report.exists():
            raise ProofkitError(
                f"`{spelt(argv)}` reported no test, and exited with status {done.returncode}. If it is not pytest, "
                "Playwright Test, Vitest, Jest or `node --test`, or hides one in a script, make it write JUnit XML to "
                f"{runners.JUNIT}."
            )
        try:
            return junit.read(report), done.returncode
        except junit.Unreadable as problem:
            raise ProofkitError(f"`{spelt(argv)}` {problem}.") from None

    def _require_sound(self, ran: Mapping[str, TestCase], results: junit.Results, command: str) -> None:
        """None of these says anything about the app's failure handling."""
        for name, case in ran.items():
            if case.problems and (case.is_file or case.in_setup):
                stage = "did not load" if case.is_file else "failed in its set-up or tear-down"
                raise ProofkitError(f"{name} {stage}, which is no evidence: {self._failure(case)}")
        if results.interrupted or results.unlisted_failures > results.failed_groups:
            raise ProofkitError(f"`{command}` stopped early, or did not list every test that failed.")
        if not ran:
            raise ProofkitError(f"`{command}` ran no test. Check what it selects.")
        if self._names.total() > MAX_TESTS:
            raise UsageError(f"A cell holds at most {MAX_TESTS:,} tests. Select those that reach the fault's target.")

    def _attach(self, ran: Mapping[str, TestCase]) -> None:
        """Those of failed tests come first. Runners name a file by its test's result, so ours go by kind and order."""
        tests = sorted(ran.items(), key=lambda each: not each[1].problems)
        found = [(test, self._checkout / path) for test, case in tests for path in case.attachments]
        found = [(test, file) for test, file in found if file.suffix in _PICTURES and file.is_file()]
        kept, seen = len(list(self._journal.read(Attachment))), Counter[tuple[str, str]]()
        for number, (test, file) in enumerate(found[: MAX_ATTACHMENTS - kept], kept + 1):
            kind = "video" if file.suffix in (".webm", ".mp4") else "screenshot"
            seen[test, kind] += 1
            shutil.copyfile(file, self._journal.media(stored := f"attachments/{number}{file.suffix}"))
            self._journal.add(Attachment(test=test, name=f"{kind} {seen[test, kind]}", file=stored))
        if kept + len(found) > MAX_ATTACHMENTS:
            self._journal.add(
                Caution(message=f"Only {MAX_ATTACHMENTS} of the runner's screenshots and videos are kept.")
            )

    def _firing_times(self) -> Iterator[float]:
        for ledger in (fault.ledger(self._journal) for fault in self._journal.read(InjectedFault)):
            yield from (call["time"] for call in ledger.details() if ledger.fires(call["rank"]))

    def _name(self, case: TestCase) -> str:
        parts = dict.fromkeys([case.place, *case.names]) if case.is_file else [case.place, *case.names]
        return junit.SEPARATOR.join(filter(None, parts)).replace(f"{self._checkout}/", "")

    def _unique(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name} ({self._names[name]})"

    def _said(self, case: TestCase) -> str:
        return "\n".join(f"{problem.message}\n{problem.details}" for problem in case.problems)

    def _failure(self, case: TestCase) -> str:
        """Redacted first, since removing noise or cutting it short could leave part of a secret."""
        if not case.problems:
            return ""
        redactor = self._journal.redactor().with_paths({self._checkout: "{checkout}", self._parts.scratch: "{scratch}"})
        problems = (junit.Problem(redactor.text(each.message), redactor.text(each.details)) for each in case.problems)
        return " ".join(line for each in problems for line in signature.of_problem(each))[:_LONGEST_FAILURE] or "failed"


def _named_bugs(bug: Mapping[str, str] | None) -> dict[str, str]:
    if bug is not None and not isinstance(bug, Mapping):
        require.refuse("bug", 'a dict such as {"test_price": "500"}', bug)
    return {
        require.text("each name in bug", name): require.text(f"bug[{name!r}]", text)
        for name, text in (bug or {}).items()
    }


def _first_attempts(cases: Iterable[TestCase]) -> Iterator[TestCase]:
    """What follows a failure under the same name is the runner's retry, which must not hide it."""
    failed = set()
    for case in cases:
        if (case.place, case.names) not in failed:
            yield case.as_first_attempt()
        if case.problems:
            failed.add((case.place, case.names))


def _one_of(tests: Mapping[str, TestCase], name: str) -> str:
    """A test may be named by its own name alone, or with as many of its suites and its file as it takes."""
    ending = f"{junit.SEPARATOR}{name.replace('::', junit.SEPARATOR)}"
    found = [test for test in tests if f"{junit.SEPARATOR}{test}".endswith(ending)]
    if len(found) != 1:
        problem = f"could be {listed(found)}" if found else f"is none of the tests that ran: {listed(list(tests))}"
        raise UsageError(f"bug= names {name!r}, which {problem}.")
    return found[0]
