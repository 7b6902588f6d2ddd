"""Reading the JUnit XML that test runners write. There is no standard, and each runner bends the format its own way."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from attrs import evolve

from proofkit._suites.results import Problem, Results, TestCase

MAX_BYTES = 256 * 2**20

# Node's runner writes a message's control characters as they are, which XML forbids.
_FORBIDDEN = re.compile(rb"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_NODES_CLASSNAME = "test"  # the same for every test
_NODES_COUNT = re.compile(rb"<!-- (?:fail|cancelled) (\d{1,9}) -->")
_JESTS_UNLOADED = "Test suite failed to run"
_SCRIPT = re.compile(r"\S.*\.[cm]?[jt]sx?")
_EXCEPTION = re.compile(r"(?![\w.]*(Assert|Expect|Comparison))[\w.]*(Error|Exception)\b(?!: expect)|panic")
_UNLOADED = re.compile(r"collection failure|Failed to import test module|\[(build|setup) failed\]")


class Unreadable(Exception):
    """The argument completes the sentence "The command …"."""


def read(path: Path) -> Results:
    """`path` is one file, or a folder of them."""
    files = sorted(path.rglob("*.xml")) if path.is_dir() else [path] if path.exists() else []
    if not files:
        raise Unreadable("wrote no JUnit XML to {junit}")
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise Unreadable(f"wrote more than {MAX_BYTES // 2**20} MB of JUnit XML")
    parts = [parse(file.read_bytes(), "{junit}" + str(file).removeprefix(str(path))) for file in files]
    return Results(
        tuple(case for part in parts for case in part.cases),
        any(part.interrupted for part in parts),
        sum(part.unlisted_failures for part in parts),
        sum(part.failed_groups for part in parts),
    )


def parse(xml: bytes, name: str = "{junit}") -> Results:
    try:
        root = _root(xml)
        if root.tag not in ("testsuites", "testsuite"):
            raise Unreadable(f"wrote XML to {name} that is not JUnit's")
        cases = tuple(_cases(root, ()))
    except (ElementTree.ParseError, LookupError, ValueError, RecursionError) as error:
        raise Unreadable(f"wrote JUnit XML to {name} that cannot be read ({error})") from None
    return Results(
        cases,
        interrupted=any(map(_is_unfinished, root.iter("testcase"))),
        unlisted_failures=max(0, sum(map(int, _NODES_COUNT.findall(xml))) - sum(bool(case.problems) for case in cases)),
        failed_groups=sum(suite.find(".//failure") is not None for suite in root.iter("testsuite")),
    )


def _root(xml: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return ElementTree.fromstring(_FORBIDDEN.sub(b"", xml).strip())


def _is_unfinished(case: ElementTree.Element) -> bool:
    """As pytest lists the test during which it was told to exit."""
    return "name" not in case.attrib and len(case) == 0


def _cases(element: ElementTree.Element, suites: tuple[str, ...]) -> Iterator[TestCase]:
    if element.tag == "testcase":
        # Jest lists a file that did not load twice, the second time with a dump of the error's members.
        is_dump = element.get("classname") == _JESTS_UNLOADED and element.findtext("failure", "").startswith("{")
        if not (is_dump or _is_unfinished(element)):
            yield _case(element, suites)
        return
    if element.tag == "testsuite":
        suites = (*suites, element.get("name", ""))
    cases = (case for child in element for case in _cases(child, suites))
    yield from _without_reruns(cases) if suites[-1:] == ("pytest",) else cases


def _without_reruns(cases: Iterable[TestCase]) -> Iterator[TestCase]:
    """pytest's names are unique, but it lists an attempt that is followed by another as if it had passed."""
    for _, group in itertools.groupby(cases, key=lambda case: case.id):
        *earlier, last = group
        yield from (case for case in earlier if case.problems)  # a failure in tear-down is listed apart
        yield evolve(last, retried=True) if earlier and last.result == "passed" else last


def _case(element: ElementTree.Element, suites: tuple[str, ...]) -> TestCase:
    place, names = _identity(element, suites)
    problems = tuple(
        Problem(child.get("message", ""), child.text or "") for child in element if child.tag in ("failure", "error")
    )
    is_file = len(names) == 1 and place in ("", names[0]) and _SCRIPT.fullmatch(names[0]) is not None
    skipped = element.find("skipped")
    # A test marked todo may fail without failing the run.
    if problems and (skipped is None or skipped.get("type") != "todo"):
        is_file = is_file or any(_UNLOADED.search(f"{each.message}\n{each.details[:300]}") for each in problems)
        in_setup = problems[0].message.startswith(("failed on setup", "failed on teardown"))
        failure = element.find("failure")
        said = "" if failure is None else failure.get("type") or problems[0].message or problems[0].details
        return TestCase(
            place=place,
            names=names,
            result="failed",
            problems=problems,
            is_file=is_file,
            in_setup=in_setup,
            by_assertion=failure is not None and not _EXCEPTION.match(said.strip()),
        )
    retried = any(child.tag in ("flakyFailure", "flakyError") for child in element)
    result: Literal["passed", "skipped"] = "passed" if skipped is None else "skipped"
    return TestCase(place=place, names=names, result=result, is_file=is_file, retried=retried)


def _identity(element: ElementTree.Element, suites: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    classname, name, file = (element.get(attribute, "") for attribute in ("classname", "name", "file"))
    if suites[-1:] == ("pytest",):
        return classname, (name,)
    if classname == _JESTS_UNLOADED:
        return name, (name,)
    if classname in ("", _NODES_CLASSNAME):
        return file, (*suites, name)
    if classname == name and not _SCRIPT.fullmatch(name):  # jest-junit puts the suites and the title into both
        return file, (name.strip(),)
    return classname, (name,)
