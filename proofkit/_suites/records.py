"""Reading what proofkit's own reporters write. reporters/README.md describes it."""

from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from proofkit._lines import read_lines
from proofkit._suites.junit import Problem, Results, TestCase


def read(*files: Path) -> Results:
    records = [record for file in files for record in read_lines(file) if isinstance(record, dict)]
    starts: dict[tuple[str, str], deque[float]] = defaultdict(deque)
    for record in records:
        if "begins" in record:
            starts[record["file"], record["begins"]].append(record["at"])
    tests = [record for record in records if "result" in record]
    for test in tests:
        if test["names"] and test["result"] != "skipped" and (began := starts[test["file"], test["names"][-1]]):
            test["began"] = began.popleft()
            test["ended"] = test["began"] + test["seconds"]
    return Results(tuple(map(_case, tests)), interrupted=any("interrupted" in record for record in records))


def is_ours(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(8).lstrip().startswith(b"{")


def _case(record: dict[str, Any]) -> TestCase:
    failed = record["result"] == "failed"
    return TestCase(
        place=record["file"],
        names=tuple(record["names"]) or (record["file"],),
        result=record["result"],
        problems=(Problem("", record.get("failure") or ""),) if failed else (),
        is_file=not record["names"],
        in_setup=failed and record.get("inSetup", False),
        span=(record["began"], record["ended"]) if "began" in record else None,
        attachments=tuple(record.get("attachments", ())),
    )
