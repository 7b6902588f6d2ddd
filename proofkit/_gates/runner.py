"""One run of the command in one checkout."""

import itertools
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from attrs import evolve, frozen

from proofkit._builds.cache import remove
from proofkit._builds.conditions import environment
from proofkit._errors import ProofkitError, UsageError
from proofkit._processes.supervised import Supervised
from proofkit._scenario.command import fill
from proofkit._secrets import Redactor
from proofkit._suites import junit, records, runners, signature
from proofkit._suites.runners import JUNIT

_NOT_STARTED = 127  # as a shell has it
_GO_TEST = re.compile(r"Test[A-Z_]\S*")


@frozen(kw_only=True)
class Test:
    id: str
    place: str
    name: str
    result: Literal["passed", "failed", "skipped"]
    signature: tuple[str, ...] = ()  # to compare, never to show: two values can look alike once redacted
    shown: tuple[str, ...] = ()  # the signature, redacted
    is_file: bool = False
    failed_in_setup: bool = False
    retried: bool = False

    @property
    def ran(self) -> bool:
        return self.result != "skipped" and not self.is_file

    @property
    def containers(self) -> set[str]:
        """Its file; or its class, module and packages."""
        return set(itertools.accumulate(self.place.split("."), lambda outer, name: f"{outer}.{name}")) - {""}


@frozen(kw_only=True)
class CommandRun:
    returncode: int
    output: str = ""  # redacted; with JUnit XML, kept only if no failed test explains what went wrong
    signature: tuple[str, ...] = ()  # of that output before redaction
    cases: tuple[Test, ...] = ()
    interrupted: bool = False
    unlisted_failures: int = 0
    failed_groups: int = 0
    unusable: str | None = None  # why there is no result; it completes the sentence "The command …"

    @property
    def unexplained(self) -> bool:
        """It failed, and no test did: a linter, a coverage threshold, an unhandled rejection, a crash."""
        return bool(self.unusable or (self.returncode and all(case.result != "failed" for case in self.cases)))


@frozen
class Runner:
    command: Sequence[str]
    timeout: float
    scratch: Path
    redactor: Redactor
    root: Path
    python_path: Sequence[str]  # folders of the checkout

    @property
    def wants_junit(self) -> bool:
        return any(JUNIT in word for word in self.command)

    def run(self, checkout: Path) -> CommandRun:
        # One place for every run, so that temporary paths in messages are the same on both sides.
        folder = self.scratch / "gate"
        remove(folder)
        (folder / "tmp").mkdir(parents=True)
        log, report = folder / "output.log", folder / "junit.xml"
        returncode, unusable = self._execute(checkout, folder, log, report)
        results = junit.Results()
        if self.wants_junit and not unusable:
            try:
                results = records.read(report) if records.is_ours(report) else junit.read(report)
            except junit.Unreadable as problem:
                unusable = str(problem)

        problems = [problem for case in results.cases for problem in case.problems]
        has_a_say = unusable or not self.wants_junit or (returncode and not problems)
        output = log.read_text(errors="replace") if has_a_say else ""
        self.redactor.learn([output, *(text for problem in problems for text in (problem.message, problem.details))])
        paths = {self.root: "{repository}", folder: "{scratch}", checkout: "{checkout}"}
        redactor = self.redactor.with_paths(paths)
        return CommandRun(
            returncode=returncode,
            output=redactor.text(output),
            signature=tuple(signature.of_output(_without(paths, output))) if returncode or unusable else (),
            cases=_last_attempts([_test(case, paths, redactor) for case in results.cases], returncode),
            interrupted=results.interrupted,
            unlisted_failures=results.unlisted_failures,
            failed_groups=results.failed_groups,
            unusable=unusable and redactor.text(unusable),
        )

    def _execute(self, checkout: Path, folder: Path, log: Path, report: Path) -> tuple[int, str | None]:
        values = {"junit": report, "python": sys.executable, "checkout": checkout, "scratch": folder}
        env = environment(checkout) | {"TMPDIR": str(folder / "tmp")}
        if self.python_path:
            env["PYTHONPATH"] = os.pathsep.join(str(checkout / each) for each in self.python_path)
        command = self.command
        if self.wants_junit:
            command, env = runners.for_a_gate(command, env)
        try:
            supervised = Supervised.start([fill(word, values) for word in command], env=env, cwd=checkout, stdout=log)
        except UsageError as refusal:
            return _NOT_STARTED, f"did not start ({str(refusal).rstrip('.')})"
        with supervised:
            finished = supervised.wait(self.timeout)
        if supervised.problems:
            raise ProofkitError(" ".join(supervised.problems))
        return supervised.returncode or 0, None if finished else f"did not end within --timeout, {self.timeout:g} s"


def _test(case: junit.TestCase, paths: dict[Path, str], redactor: Redactor) -> Test:
    place, *names = (_without(paths, part).replace("{checkout}/", "") for part in (case.place, *case.names))
    texts = [(problem.message, problem.details) for problem in case.problems]
    return Test(
        id=junit.SEPARATOR.join(filter(None, names if case.is_file and names == [place] else [place, *names])),
        place=place,
        name=names[-1],
        result=case.result,
        signature=_signature(texts, lambda text: _without(paths, text)),
        shown=_signature(texts, redactor.text),
        is_file=case.is_file,
        failed_in_setup=case.in_setup,
        retried=case.retried,
    )


def _signature(problems: list[tuple[str, str]], clean: Callable[[str], str]) -> tuple[str, ...]:
    return tuple(line for texts in problems for line in signature.of_problem(junit.Problem(*map(clean, texts))))


def _without(paths: dict[Path, str], text: str) -> str:
    for path in sorted(paths, key=lambda path: -len(str(path))):
        text = text.replace(str(path), paths[path]).replace(quote(os.fsencode(path)), paths[path])
    return text


def _last_attempts(cases: list[Test], returncode: int) -> tuple[Test, ...]:
    """A runner that retries may list every attempt. Elsewhere, tests that share a name are different tests."""
    results = defaultdict(set)
    for case in cases:
        if not returncode or _GO_TEST.fullmatch(case.name):
            results[case.id].add(case.result)
    retried = {test for test, seen in results.items() if {"passed", "failed"} <= seen}
    kept = (case for case in cases if case.id not in retried or case.result == "passed")
    return tuple(evolve(case, retried=True) if case.id in retried else case for case in kept)
