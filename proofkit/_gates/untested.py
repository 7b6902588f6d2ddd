"""Why finding no new failure would mean nothing: the command did not test head, or not all of it."""

import re
from collections import Counter
from collections.abc import Iterator

from proofkit._gates.declared import TestFiles, titles
from proofkit._gates.runner import CommandRun
from proofkit._suites.results import TestCase
from proofkit._suites.signature import NEVER_BEGAN
from proofkit._words import listed

_NOT_RUN = (126, 127)  # a shell's statuses for a program that cannot run, or is not there
_TESTS_RAN = re.compile(
    r"(?m)\b[1-9]\d* (passed|passing|failed|failing)\b|^Ran [1-9]\d* tests?\b|^\W+ (pass|fail) [1-9]"
)
_NO_TESTS = re.compile(
    r"(?mi)^.*(\bno tests? (ran|(files )?found|were run)\b|^Ran 0 tests|^\W+ tests 0$|\b0 passing).*"
)


def reasons(base: CommandRun, head: CommandRun, before: TestFiles, after: TestFiles, *, junit: bool) -> Iterator[str]:
    if head.unusable:
        if base.unusable:
            yield f"The command {head.unusable}, and gave no result on base either."
    elif junit:
        yield from _by_tests(base, head, before, after)
    else:
        yield from _by_output(base, head)


def _by_tests(base: CommandRun, head: CommandRun, before: TestFiles, after: TestFiles) -> Iterator[str]:
    files = [case for case in head.cases if case.is_file]
    if unloaded := [case.id for case in files if case.result == "failed"]:
        yield f"These test files do not load on head, so their tests did not run: {listed(unloaded)}."
    # To Node's runner, a file that exits with status 0 before its first test is one test that passed.
    if quit := [case.id for case in files if case.result == "passed" and titles(after.text(case.id))]:
        yield f"These test files ended on head before any of their tests ran: {listed(quit)}."
    if head.results.interrupted:
        yield "The runner was stopped on head before it had run every test."
    if head.results.unlisted_failures > min(base.results.unlisted_failures, head.results.failed_groups):
        yield (
            "Node counts more failures on head than its JUnit XML lists. Put --test-reporter=junit into the gate's own "
            "command, so that proofkit can list them all."
        )
    if all(case.result == "skipped" or case.in_setup for case in head.cases):
        how = "each was skipped, or failed in its set-up" if head.cases else "check what it selects"
        yield f"The command ran no test on head: {how}."
    elif lost := _lost(base, head, before, after):
        yield f"These tests ran on base and are still in head's files, but did not run there: {listed(lost)}."


def _lost(base: CommandRun, head: CommandRun, before: TestFiles, after: TestFiles) -> list[str]:
    """Not those that the change removes, renames or moves, or skips in their own file."""
    was_run, is_run = ({case.id: case for case in run.cases if case.ran} for run in (base, head))
    if not (missing := [case for case in was_run.values() if case.id not in is_run]):
        return []
    skipped = {case.id for case in head.cases if case.result == "skipped"}
    goes_on = {(case.place, before.title(case)) for case in is_run.values() if case.place}  # with other arguments
    arrived = Counter(before.title(case) for case in is_run.values() if case.id not in was_run)

    def is_lost(case: TestCase) -> bool:
        title, files = before.title(case), before.holding(case)
        if title is None:
            return False
        if case.id in skipped:
            return all(before.text(file) == after.text(file) for file in files)
        if (case.place, title) in goes_on or arrived[title]:
            return False
        return all(after.declared.get(title, Counter())[file] >= before.declared[title][file] for file in files)

    return [case.id for case in missing if is_lost(case)]


def _by_output(base: CommandRun, head: CommandRun) -> Iterator[str]:
    if _TESTS_RAN.search(head.output):
        return
    if none := _NO_TESTS.search(head.output):
        yield f"The command ran no test on head: {none[0].strip(' =')}"
    elif not head.returncode:
        if _TESTS_RAN.search(base.output):
            yield "The command counts the tests that it ran on base, but none on head."
    elif cause := NEVER_BEGAN.search(head.output):
        yield f"The command failed before it checked anything: {cause[0]}"
    elif head.returncode in _NOT_RUN or head.returncode < 0:
        yield f"The command could not run, or was killed: its exit status is {head.returncode}."
