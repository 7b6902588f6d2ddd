"""One run of the command in one checkout. What comes out is redacted already, so it can be cut and compared."""

import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from attrs import frozen

from proofkit._builds.cache import remove
from proofkit._builds.conditions import environment
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import unregistered
from proofkit._gates import signature
from proofkit._processes.supervised import Supervised
from proofkit._scenario.command import fill
from proofkit._secrets.redact import Redactor
from proofkit._secrets.secret import Secret
from proofkit._suites import junit

JUNIT = "{junit}"
_NOT_STARTED = 127  # as a shell has it


@frozen(kw_only=True)
class Test:
    id: str
    place: str
    name: str
    result: Literal["passed", "failed", "skipped"]
    signature: tuple[str, ...] = ()

    @property
    def containers(self) -> set[str]:
        """Its file; or its class, module and packages."""
        return set(itertools.accumulate(self.place.split("."), lambda outer, name: f"{outer}.{name}")) - {""}


@frozen(kw_only=True)
class CommandRun:
    returncode: int
    output: str = ""  # kept only if no failed test explains what went wrong
    cases: tuple[Test, ...] = ()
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
    secrets: Sequence[Secret]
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
        cases: list[junit.Case] = []
        if self.wants_junit and not unusable:
            try:
                cases = junit.read(report)
            except junit.Unreadable as problem:
                unusable = str(problem)

        told = [text for case in cases for problem in case.problems for text in (problem.message, problem.details)]
        output = log.read_text(errors="replace") if unusable or (returncode and not told) else ""
        found = [Secret(find.name, find.value) for text in (output, *told) for find in unregistered.in_text("", text)]
        paths = {self.root: "{repository}", folder: "{scratch}", checkout: "{checkout}"}
        redactor = Redactor([*self.secrets, *found], paths)
        return CommandRun(
            returncode=returncode,
            output=redactor.text(output),
            cases=tuple(_test(redactor.record(case)) for case in cases),
            unusable=unusable and redactor.text(unusable),
        )

    def _execute(self, checkout: Path, folder: Path, log: Path, report: Path) -> tuple[int, str | None]:
        values = {"junit": report, "python": sys.executable, "checkout": checkout, "scratch": folder}
        env = environment(checkout) | {"TMPDIR": str(folder / "tmp")}
        if self.python_path:
            env["PYTHONPATH"] = os.pathsep.join(str(checkout / each) for each in self.python_path)
        if self.wants_junit:
            # Otherwise one file that base cannot import either would keep pytest from running any test on head.
            env["PYTEST_ADDOPTS"] = f"--continue-on-collection-errors {env.get('PYTEST_ADDOPTS', '')}"
        try:
            supervised = Supervised.start(
                [fill(word, values) for word in self.command], env=env, cwd=checkout, stdout=log
            )
        except UsageError as refusal:
            return _NOT_STARTED, f"did not start ({str(refusal).rstrip('.')})"
        with supervised:
            finished = supervised.wait(self.timeout)
        if supervised.problems:
            raise ProofkitError(" ".join(supervised.problems))
        return supervised.returncode or 0, None if finished else f"did not end within --timeout, {self.timeout:g} s"


def _test(case: junit.Case) -> Test:
    place, *names = (part.replace("{checkout}/", "") for part in (case.place, *case.names))
    whole_file = names == [place] and not place.isidentifier()
    return Test(
        id=junit.SEPARATOR.join(filter(None, names if whole_file else [place, *names])),
        place=place,
        name=names[-1],
        result=case.result,
        signature=tuple(line for problem in case.problems for line in signature.of_problem(problem)),
    )
