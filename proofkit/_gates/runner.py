"""One run of the command in one checkout."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds.conditions import environment
from proofkit._errors import ProofkitError, UsageError
from proofkit._processes.supervised import Supervised
from proofkit._scenario.command import fill
from proofkit._secrets import Redactor
from proofkit._suites import junit, signature
from proofkit._suites.results import Results, TestCase
from proofkit._suites.suite import Suite, wants_junit, without_paths

_NOT_STARTED = 127  # as a shell has it
_GO_TEST = re.compile(r"Test[A-Z_]\S*")


@frozen(kw_only=True)
class CommandRun:
    returncode: int
    output: str = ""  # redacted; with JUnit XML, kept only if no failed test explains what went wrong
    signature: tuple[str, ...] = ()  # of that output before redaction
    results: Results
    unusable: str | None = None  # why there is no result; it completes the sentence "The command …"

    @property
    def cases(self) -> tuple[TestCase, ...]:
        return self.results.cases

    @property
    def unexplained(self) -> bool:
        """Whether it failed, and no test did: a linter, a coverage threshold, an unhandled rejection, a crash."""
        return bool(self.unusable or (self.returncode and all(case.result != "failed" for case in self.cases)))


@frozen
class Runner:
    command: Sequence[str]
    timeout: float
    redactor: Redactor
    root: Path
    source_folders: Sequence[str]

    def run(self, checkout: Path, folder: Path) -> CommandRun:
        (folder / "tmp").mkdir(parents=True)
        suite = Suite.prepared(
            [fill(word, {"python": sys.executable, "checkout": checkout, "scratch": folder}) for word in self.command],
            environment(checkout) | {"TMPDIR": str(folder / "tmp")},
            checkout=checkout,
            scratch=folder,
            folder=folder,
            source_folders=self.source_folders,
            as_is=True,
        )
        returncode, unusable = self._execute(suite, checkout, log := folder / "output.log")
        results, paths = Results(), {self.root: "{repository}", folder: "{scratch}", checkout: "{checkout}"}
        if wants_junit(self.command) and not unusable:
            try:
                results = suite.results(self.redactor, paths)
            except junit.Unreadable as problem:
                unusable = str(problem)

        is_explained = wants_junit(self.command) and (not returncode or any(case.problems for case in results.cases))
        output = "" if is_explained and not unusable else log.read_text(errors="replace")
        self.redactor.learn(output)
        redactor = self.redactor.with_paths(paths)
        return CommandRun(
            returncode=returncode,
            output=redactor.text(output),
            signature=tuple(signature.of_output(without_paths(paths, output))) if returncode or unusable else (),
            results=evolve(results, cases=_last_attempts(results.cases, returncode)),
            unusable=unusable and redactor.text(unusable),
        )

    def _execute(self, suite: Suite, checkout: Path, log: Path) -> tuple[int, str | None]:
        try:
            supervised = Supervised.start(suite.argv, env=suite.env, cwd=checkout, stdout=log)
        except UsageError as refusal:
            return _NOT_STARTED, f"did not start ({str(refusal).rstrip('.')})"
        with supervised:
            finished = supervised.wait(self.timeout)
        if supervised.problems:
            raise ProofkitError(" ".join(supervised.problems))
        return supervised.returncode or 0, None if finished else f"did not end within --timeout, {self.timeout:g} s"


def _last_attempts(cases: Sequence[TestCase], returncode: int) -> tuple[TestCase, ...]:
    """A runner that retries may list every attempt. Elsewhere, tests that share a name are different tests."""
    results = defaultdict(set)
    for case in cases:
        if not returncode or _GO_TEST.fullmatch(case.names[-1]):
            results[case.id].add(case.result)
    retried = {test for test, seen in results.items() if {"passed", "failed"} <= seen}
    kept = (case for case in cases if case.id not in retried or case.result == "passed")
    return tuple(evolve(case, retried=True) if case.id in retried else case for case in kept)
