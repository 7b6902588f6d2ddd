"""Reading the JUnit XML that test runners write. There is no standard, and each runner bends the format its own way."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from attrs import frozen

MAX_BYTES = 256 * 2**20
SEPARATOR = " > "

# Node's runner writes a message's control characters as they are, which XML forbids.
_FORBIDDEN = re.compile(rb"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_NODES_CLASSNAME = "test"  # the same for every test


class Unreadable(Exception):
    """The argument completes the sentence "The command …"."""


@frozen
class Problem:
    message: str
    details: str


@frozen(kw_only=True)
class Case:
    place: str  # a file or a dotted module and class; Node's runner gave none before version 24
    names: tuple[str, ...]  # enclosing suites, then its own
    result: Literal["passed", "failed", "skipped"]
    problems: tuple[Problem, ...] = ()


def read(path: Path) -> list[Case]:
    """`path` is one file, or a folder of them."""
    files = sorted(path.rglob("*.xml")) if path.is_dir() else [path] if path.exists() else []
    if not files:
        raise Unreadable("wrote no JUnit XML to {junit}")
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise Unreadable(f"wrote more than {MAX_BYTES // 2**20} MB of JUnit XML")
    return [case for file in files for case in parse(file.read_bytes())]


def parse(xml: bytes) -> list[Case]:
    try:
        root = _root(xml)
        if root.tag not in ("testsuites", "testsuite"):
            raise Unreadable("wrote XML to {junit} that is not JUnit's")
        return list(_cases(root, ()))
    except (ElementTree.ParseError, LookupError, ValueError, RecursionError) as error:
        raise Unreadable(f"wrote JUnit XML that cannot be read ({error})") from None


def _root(xml: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return ElementTree.fromstring(_FORBIDDEN.sub(b"", xml).strip())


def _cases(element: ElementTree.Element, suites: tuple[str, ...]) -> Iterator[Case]:
    if element.tag == "testcase":
        yield _case(element, suites)
        return
    if element.tag == "testsuite":
        suites = (*suites, element.get("name", ""))
    for child in element:
        yield from _cases(child, suites)


def _case(element: ElementTree.Element, suites: tuple[str, ...]) -> Case:
    place, name = element.get("classname", ""), element.get("name", "")
    names: tuple[str, ...] = (name,)
    if place == _NODES_CLASSNAME and suites[-1:] != ("pytest",):
        place, names = element.get("file", ""), (*suites, name)
    elif not place and suites[-1:] != ("pytest",):
        names = (*suites, name)
    problems = tuple(
        Problem(child.get("message", ""), child.text or "") for child in element if child.tag in ("failure", "error")
    )
    skipped = element.find("skipped")
    # A test marked todo may fail without failing the run.
    if problems and (skipped is None or skipped.get("type") != "todo"):
        return Case(place=place, names=names, result="failed", problems=problems)
    return Case(place=place, names=names, result="passed" if skipped is None else "skipped")
