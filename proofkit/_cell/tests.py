"""A test suite under the cell's faults. For a proof each test becomes a check, and for a sweep a `TestRun`."""

import bisect
import contextlib
import itertools
import os
import re
import shutil
import sys
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal

import platformdirs
from attrs import evolve, frozen

from proofkit._builds.conditions import environment
from proofkit._cell.kept_suite import kept_suite
from proofkit._cell.parts import CellParts
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import codec
from proofkit._evidence.events import Attachment, Caution, Check, PageState, TestRun
from proofkit._faults.calls import Span
from proofkit._faults.records import InjectedFault
from proofkit._processes.supervised import Supervised
from proofkit._scenario import require
from proofkit._scenario.command import Command, Word, spelt, words
from proofkit._servers.command import Completed
from proofkit._servers.launch import variables
from proofkit._suites import installed_copies, junit, signature, test_files
from proofkit._suites.ownership import could_be_the_apps
from proofkit._suites.results import SEPARATOR, Problem, Results, TestCase
from proofkit._suites.results import Span as Interval
from proofkit._suites.suite import CHANGING, JUNIT, Suite, wants_junit
from proofkit._words import listed

MAX_TESTS = 10_000
MAX_ATTACHMENTS = 100
PASSED = "passed"
WHOLE = "the test command"
_LONGEST_FAILURE = 2000  # characters
_PICTURES = (".png", ".jpg", ".jpeg", ".webm", ".mp4")
_USES_A_BROWSER = re.compile(rb"(from|import|require)[ ('\"@]+(playwright|puppeteer|selenium)")
_THE_CELLS_OWN = re.compile(
    r"HOME|TMPDIR|(OLD)?PWD|XDG_\w+_HOME|PYTEST_(CURRENT_TEST|XDIST_\w+)|NODE_TEST_CONTEXT|PROOFKIT_TESTS\w*"
)
# A wrapper's own complaint. The runners' thresholds are turned off.
_LOW_COVERAGE = re.compile(r"(?m)^(ERROR: Coverage for .* does not meet|Coverage failure: total of)")


@frozen
class _SuiteRun:
    command: str
    done: Completed
    results: Results
    cases: dict[str, TestCase]  # by name, the first attempt at each test, skipped or not
    unreadable: str  # why there are no results, if the runner wrote none

    @property
    def ran(self) -> dict[str, TestCase]:
        return {name: case for name, case in self.cases.items() if case.result != "skipped"}

    @property
    def output(self) -> str:
        return f"{self.done.stdout}\n{self.done.stderr}"


@contextlib.contextmanager
def _unwatched() -> Iterator[None]:
    """The watch for a scenario's steps makes every call several times slower, and there is none in here."""
    watch = sys.getprofile()
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(watch)


class Suites:
    def __init__(self, parts: CellParts) -> None:
        self._parts, self._journal, self._checkout = parts, parts.journal, parts.job.checkout
        self._paths = {self._checkout: "{checkout}", parts.scratch: "{scratch}"}
        self._names: Counter[str] = Counter()

    @_unwatched()
    def run(self, command: Command, bug: Mapping[str, str] | None, env: Mapping[str, Word] | None) -> None:
        for check in self.checks(command, bug, env):
            self._journal.add(check)

    @_unwatched()
    def observe(
        self, command: Command, env: Mapping[str, Word] | None, *, only: Collection[str] = (), timeout: float
    ) -> None:
        """Add a TestRun to the journal for each test that ran. Whatever a test does, the cell stays sound."""
        began = self._journal.now()
        since, suite = time.time(), self._execute(command, env, only, timeout=timeout, may_hang=True)
        # A runner that reports nothing is one test. If it fails at first, it is more likely not to have started.
        is_silent = suite.unreadable and not wants_junit(words("command", command))
        if is_silent and (WHOLE in only or not suite.done.returncode):
            suite = evolve(suite, cases={WHOLE: self._as_one_test(suite, Interval(since, time.time()))})
        ran, ended = {name: case for name, case in suite.ran.items() if case.ran or case.problems}, self._journal.now()
        for name, case in ran.items():
            if case.body:
                self._journal.add(Span(f"test {name}", f"test {name}", *case.body, test=name))
            span = case.body or (case.span and (case.span.ended, case.span.ended))
            at, until = map(self._journal.at, span) if span else (began, ended)
            result = _result(case)
            self._journal.add(
                TestRun(
                    name=name,
                    file=case.place,
                    result=result,
                    by_assertion=result == "failed" and case.by_assertion,
                    failure=_failure(case),
                    at=at,
                    ended=until,
                )
            )
        if not (tests := [case for case in ran.values() if case.ran]):
            raise ProofkitError(self._why_no_test(suite))
        files = () if only or any(self._journal.read(PageState)) else {self._checkout / case.place for case in tests}
        if any(file.is_file() and _USES_A_BROWSER.search(file.read_bytes()) for file in files):
            message = "No page's request was failed, since the tests opened none in a Chromium that Playwright started."
            self._journal.add(Caution(message=message))
        if suite.done.timed_out and not any(case.stopped == "hung" for case in ran.values()):
            file, failure = tests[-1].place, "The command was still running when its time was up, outside any test."
            hang = TestRun(name=self._unique(file), file=file, result="hung", failure=failure, at=ended, ended=ended)
            self._journal.add(hang)

    def checks(
        self,
        command: Command,
        bug: Mapping[str, str] | None,
        env: Mapping[str, Word] | None,
        only: Collection[str] = (),
    ) -> list[Check]:
        """With `only`, the runner is asked for just the tests of those names, or at least for just their files."""
        named = _named_bugs(bug)
        suite = self._execute(command, env, only, timeout=self._parts.job.timeout, may_hang=False)
        self._require_sound(suite)
        ran = suite.ran
        bugs = {_one_of(ran, name): text for name, text in named.items()}
        if not all(case.span for case in ran.values()):
            doubt = "The runner does not say when each test ran, so a defect counts for every test of the command."
            self._journal.add(Caution(message=doubt))

        fired, times = self._parts.injector.totals(), sorted(firing["time"] for firing in self._firings())
        checks, line = [], self._journal.line()
        for name, case in ran.items():
            failure, span = _failure(case), case.span
            if span:
                self._journal.add(Span(f"test {name}", f"test {name}", *span, test=name))
            was_hit = bisect.bisect_left(times, span.began) < bisect.bisect(times, span.ended) if span else any(fired)
            if name in bugs:
                said = "\n".join([failure, *(f"{each.message}\n{each.details}" for each in case.problems)])
                shows_bug = bugs[name] in said and (was_hit or not fired)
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
                    at=self._journal.at(span.ended) if span else self._journal.now(),
                    fired=fired,
                    line=line,
                )
            )
        self._attach(ran)
        return [*checks, self._ended_cleanly(suite, fired)]

    def _execute(
        self, command: Command, env: Mapping[str, Word] | None, only: Collection[str], *, timeout: float, may_hang: bool
    ) -> _SuiteRun:
        argv = words("command", command)
        if (heads_tests := self._parts.job.heads_tests) is None:
            raise UsageError("Call it as `run.tests(…)` in the scenario's own files, where proofkit can foresee it.")
        test_files.lay_over(self._checkout, heads_tests)
        if doubtful := sorted(self._doubtful_files()):
            given_too = f"Both sides ran head's {listed(doubtful)}, since only the tests seem to load such a file."
            self._journal.add(Caution(message=given_too))
        given = {
            name: value for name, value in environment(self._checkout).items() if not _THE_CELLS_OWN.fullmatch(name)
        }
        given.setdefault("PLAYWRIGHT_BROWSERS_PATH", platformdirs.user_cache_dir("ms-playwright"))
        schedule = self._parts.job.schedule
        kept = kept_suite(self._journal, self._checkout) if schedule and schedule.forked else None
        folders = (self._journal.folder / "tests" / str(number) for number in itertools.count(1))
        suite = Suite.prepared(
            argv,
            given | variables(env),
            checkout=self._checkout,
            scratch=self._parts.scratch,
            folder=next(folder for folder in folders if not folder.exists()),
            source_folders=installed_copies.source_folders(argv, self._parts.job.repositories[0]),
            only=only,
            forks=kept.folder if kept and kept.may_fork else None,
            is_swept=may_hang,
        )
        start = kept.start if kept else Supervised.start
        done = self._parts.programs.command(
            suite.argv, env=suite.env, timeout=timeout, expect=None, faults=True, may_hang=may_hang, start=start
        )
        try:
            results, unreadable = suite.results(self._journal.redactor(), self._paths, timed_out=done.timed_out), ""
        except junit.Unreadable as problem:
            results, unreadable = Results(), str(problem)
        # proofkit's own reporters, which give spans, have taken the changing values out of their names already.
        cases = {
            self._unique(case.id if case.span else re.sub(CHANGING, "…", case.id)): case
            for case in _first_attempts(results.cases)
        }
        return _SuiteRun(spelt(argv), done, results, cases, unreadable)

    def _as_one_test(self, suite: _SuiteRun, span: Interval) -> TestCase:
        message = f"`{suite.command}` does not tell its tests apart, so all that it does counts as one test."
        self._journal.add(Caution(message=message))
        case = TestCase(place="", names=(WHOLE,), result="passed", span=span, body=span)
        if not (suite.done.returncode or suite.done.timed_out):
            return case
        cause = signature.cause(self._journal.redactor().with_paths(self._paths).text(suite.output))
        stopped: Literal["hung"] | None = "hung" if suite.done.timed_out else None
        return evolve(case, result="failed", problems=(Problem(cause, ""),), shown=(cause,), stopped=stopped)

    def _require_sound(self, suite: _SuiteRun) -> None:
        """None of these says anything about the app's failure handling."""
        for name, case in suite.ran.items():
            if case.problems and (case.is_file or case.in_setup):
                stage = "failed in its set-up or tear-down" if case.in_setup else "did not load"
                raise ProofkitError(f"{name} {stage}, which is no evidence: {_failure(case)}")
        results = suite.results
        if results.interrupted or results.unlisted_failures > results.failed_groups:
            raise ProofkitError(f"`{suite.command}` stopped early, or did not list every test that failed.")
        callers = {file for firing in self._firings() for _, file, *_ in firing["frames"]}
        if doubtful := sorted(callers & self._doubtful_files()):
            raise ProofkitError(
                f"The defect passed through {doubtful[0]}, which head changes and which could be the app's or the "
                "tests'. If it is the tests', move it into their folder. If not, import it from the app."
            )
        if not suite.ran:
            raise ProofkitError(self._why_no_test(suite))
        if self._names.total() > MAX_TESTS:
            raise UsageError(f"A cell holds at most {MAX_TESTS:,} tests. Select those that reach the fault's target.")

    def _why_no_test(self, suite: _SuiteRun) -> str:
        ending = "was killed when its time was up" if suite.done.timed_out else f"exited with {suite.done.returncode}"
        told = f"`{suite.command}` ran no test, and {ending}."
        if unloaded := next((case for case in suite.ran.values() if case.problems), None):
            return f"{_failure(unloaded)} (in {unloaded.id})\n{told}"
        if suite.done.returncode and not suite.done.timed_out:
            output = self._journal.redactor().with_paths(self._paths).text(suite.output)
            return f"{signature.cause(output)}\n{told}".lstrip()
        if not suite.unreadable:
            return f"{told} Check what it selects."
        return (
            f"{told} It {suite.unreadable}, which it must unless its runner is one that proofkit knows. "
            f"Put {JUNIT} where it takes that path."
        )

    def _ended_cleanly(self, suite: _SuiteRun, fired: tuple[int, ...]) -> Check:
        # A compiled test is not among head's test files. If the sides ran different ones, they expect different values.
        files = sorted({self._checkout / case.place for case in suite.ran.values()})
        digest = codec.digest([codec.file_digest(file) for file in files if os.path.isfile(file)])[:7]
        status = suite.done.returncode
        ok = not status or any(case.problems for case in suite.ran.values()) or bool(_LOW_COVERAGE.search(suite.output))
        return Check(
            name=self._unique("the suite ran head's test files and ended cleanly"),
            actual=digest if ok else f"exit status {status}, though no test failed",
            equals=digest,
            ok=ok,
            at=self._journal.now(),
            fired=fired,
        )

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

    def _doubtful_files(self) -> set[str]:
        """Those that both sides get from head, although the app may own them."""
        files = (self._parts.job.heads_tests or {}).items()
        return {file for file, content in files if could_be_the_apps(file, (content or b"").decode(errors="replace"))}

    def _firings(self) -> Iterator[Mapping[str, Any]]:
        for ledger in (fault.ledger(self._journal) for fault in self._journal.read(InjectedFault)):
            yield from (call for call in ledger.details() if ledger.fires(call["rank"]))

    def _unique(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else self._unique(f"{name} ({self._names[name]})")


def _result(case: TestCase) -> Literal["passed", "failed", "set-up failed", "not loaded", "hung", "died"]:
    if not case.problems:
        return "passed"
    if case.is_file or case.in_setup:
        return "set-up failed" if case.in_setup else "not loaded"
    return case.stopped or "failed"


def _failure(case: TestCase) -> str:
    return (" ".join(case.shown)[:_LONGEST_FAILURE] or "failed") if case.problems else ""


def _named_bugs(bug: Mapping[str, str] | None) -> dict[str, str]:
    if bug is not None and not isinstance(bug, Mapping):
        require.refuse("bug", 'a dict such as {"test_price": "500"}', bug)
    return {
        require.text("each name in bug", name): require.text(f"bug[{name!r}]", text)
        for name, text in (bug or {}).items()
    }


def _first_attempts(cases: Iterable[TestCase]) -> Iterator[TestCase]:
    """What follows a failure under the same name is the runner's retry, which must not hide it."""
    failed, hidden = set(), "It failed, and passed only when the runner tried it again."
    for case in cases:
        if case.retried:
            case = evolve(case, result="failed", problems=(Problem(hidden, ""),), shown=(hidden,))
        if case.id not in failed:
            yield case
        if case.problems:
            failed.add(case.id)


def _one_of(tests: Mapping[str, TestCase], name: str) -> str:
    """A test may be named by its own name alone, or with as many of its suites and its file as it takes."""
    ending = SEPARATOR + name.replace("::", SEPARATOR)
    found = [test for test in tests if (SEPARATOR + test).endswith(ending)]
    found = found or [test for test, case in tests.items() if (SEPARATOR + case.id).endswith(ending)]
    if len(found) != 1:
        problem = f"could be {listed(found)}" if found else f"is none of the tests that ran: {listed(list(tests))}"
        raise UsageError(f"bug= names {name!r}, which {problem}.")
    return found[0]
