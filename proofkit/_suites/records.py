"""Reading what proofkit's own reporters write. reporters/README.md describes it."""

import re
import time
from pathlib import Path
from typing import Any

from proofkit._lines import read_lines
from proofkit._suites.results import SEPARATOR, Problem, Results, Span, TestCase
from proofkit._suites.test_files import may_serve_tests

# A matcher that only passes on an exception from the code under test.
_RELAYED = re.compile(
    r"promise rejected .*instead of resolv|\.not\.toThrow|to not throw|Got unwanted (exception|rejection)"
    r"|\.toThrow[\s\S]*Received (message|constructor)|to throw error (including|matching) .* but got"
    r"|The error is expected to be an instance"
)


def read(file: Path, *, timed_out: bool) -> Results:
    attempts: dict[str | None, dict[str, Any]] = {}
    for record in read_lines(file):
        attempts.setdefault(record.get("id"), {}).update(record)
    interrupted = attempts.pop(None, None) is not None
    with_tests = {each["file"] for each in attempts.values() if each["name"] != each["file"]}
    cases = [
        _case(each if "result" in each else _cut_short(each, timed_out), with_tests)
        for each in attempts.values()
        # A file that did not fail by itself leaves the word to its tests.
        if each["name"] != each["file"] or each["file"] not in with_tests or each.get("result") == "failed"
    ]
    return Results(tuple(cases), interrupted=interrupted)


def _cut_short(attempt: dict[str, Any], timed_out: bool) -> dict[str, Any]:
    failure = "It was still running when its time was up." if timed_out else "The runner's process ended in it."
    stopped = "hung" if timed_out else "died"
    return {
        "failure": failure,
        **attempt,
        "result": "failed",
        "stopped": stopped,
        "inSetup": not attempt.get("began"),
        "finished": time.time(),
    }


def _case(attempt: dict[str, Any], with_tests: set[str]) -> TestCase:
    file, failed, failure = attempt["file"], attempt["result"] == "failed", attempt.get("failure") or ""
    span = Span(attempt["started"], attempt.get("finished", attempt["started"]))
    is_file = attempt["name"] == file
    raised_in = attempt.get("raisedIn") or file
    is_the_tests_own = (raised_in == file or may_serve_tests(raised_in)) and not _RELAYED.search(failure[:1000])
    return TestCase(
        place=file,
        names=(attempt["name"].removeprefix(file + SEPARATOR),),
        result=attempt["result"],
        problems=(Problem("", failure),) if failed else (),
        is_file=is_file,
        in_setup=failed and (file in with_tests if is_file else attempt.get("inSetup", False)),
        by_assertion=failed and attempt.get("assertion", False) and is_the_tests_own,
        stopped=attempt.get("stopped") if failed else None,
        span=span,
        body=Span(attempt["began"], attempt.get("ended", span.ended)) if attempt.get("began") else None,
        attachments=tuple(attempt.get("attachments", ())),
    )
