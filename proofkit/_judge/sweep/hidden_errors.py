"""Whether an app kept a failure from the test that met it. Mostly the words of the test's own failure must tell."""

import re
from collections.abc import Iterator

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import TestRun
from proofkit._evidence.sweep import Harm

_DISK_ERROR = re.compile(r"(?i)ENOSPC|\bEIO\b|no space left|(input/output|i/o) error|disk is full")
_EXPENDABLE = re.compile(r"(?i)(?<!cata)(?<!change)(?<!\bb)log(?!in|o|ic)|cache|metric|trace|telemetry")
_NOT_THE_APPS = re.compile(
    r"\w*Assertion\w*|ERR_ASSERTION|^(Error|Failed):|is not (true|false)\b|(?i:index|element|line) \d+|\{scratch\}\S*"
)
# An app says that something went wrong in words, with a status, or by giving no value at all.
_TROUBLE = re.compile(
    r"(?i)err(or|no|\b)|exception|fail|fatal|abort|(could|can|did) ?n.?t|unable|unavailable|unknown|refused|denied"
    r"|sorry|time[d ]*out|try again|warn|\b[45]\d\d\b|(?<![\w.])-\d|\b(none|null|undefined|false)\b"
)
_DIGIT = re.compile(r"(?<![\w.\[{])(?<!['\"]: )\d(?![\w.\]}])")  # but not in a list or a mapping
_NO_STATUS = re.compile(r"\blen\(|[lL]ength|\bcount\b|where 0 = |Received: 0\b|\b0 !== |expected \+?0 to")


def is_expendable(name: str) -> bool:
    """Whether an app may do without it."""
    return bool(_EXPENDABLE.search(name))


def forgotten_files(cell: Cell) -> list[str]:
    return [file for file in cell.aftermath.forgotten if not is_expendable(file)] if cell.aftermath else []


def hidden_errors(cell: Cell) -> Iterator[Harm]:
    # A command that counts as one test has no file, and goes on whatever one of its tests was told.
    failed = [test for test in cell.tests if test.result == "failed" and test.file]
    is_told = any(_DISK_ERROR.search(test.failure) for test in failed)
    if failed and not is_told and (outcome := next(_outcomes(cell, failed[0]), None)):
        name = failed[0].name
        yield Harm(kind="hidden error", symptom=f"no error reaches the test {name}, which {outcome}", checks=(name,))


def may_report_trouble(failure: str) -> bool:
    """Whether the value that an assertion rejects could be the app's way to say that it has failed."""
    said = _NOT_THE_APPS.sub("", failure)
    may_be_exit_status = len(set(_DIGIT.findall(said))) > 1 and not _NO_STATUS.search(said)
    return may_be_exit_status or bool(_TROUBLE.search(said))


def _outcomes(cell: Cell, test: TestRun) -> Iterator[str]:
    assert cell.aftermath
    yield from (f"fails only after {file} is read back" for file in cell.aftermath.missed if not is_expendable(file))
    if test.by_assertion:
        yield from (f"fails after {file} is written over, unread" for file in forgotten_files(cell))
        if not (may_report_trouble(test.failure) or _is_excused(cell, test)):
            yield f"gets a wrong value: {test.failure[:200]}"


def _is_excused(cell: Cell, test: TestRun) -> bool:
    """An imitated error may be one that a default is right for. After a retry, the test may only count the attempts."""
    calls = [call for tally in cell.faults[-1:] for call in tally.log if call.test == test.name]
    return any(
        not last.access
        or is_expendable(str(last.access))
        or any(call.number > last.number and call.frames == last.frames for call in calls)
        for last in [call for call in calls if call.fired][-1:]
    )
