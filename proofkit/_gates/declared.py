"""The tests that a side's files declare. JUnit XML lists only those that ran, and often without their file."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from proofkit._suites.results import TestCase
from proofkit._suites.test_files import is_test_file

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|php|cs)$")
_DECLARATION = re.compile(
    r"""(?m)^[ \t]*(?:\w+ )*(?:def|func|fn|fun|void|function) (?P<function>\w+)"""
    r"""|^(?![ \t]*(?://|\*|\#))[^\n]{0,200}?\b(?:x?it|x?test)(?:\.\w+)*[( ]\s*(['"`])(?P<title>.{1,300}?)\2"""
)
_ARGUMENTS = re.compile(r"(?<=\w)[\[(/].*")  # of a parametrised test, or a subtest in Go


class TestFiles:
    __test__ = False

    def __init__(self, checkout: Path, files: Collection[str]) -> None:
        self._checkout, self._files = checkout, files

    def text(self, file: str) -> str:
        path = self._checkout / file
        return path.read_text(errors="replace") if path.is_file() else ""

    @functools.cached_property
    def declared(self) -> dict[str, Counter[str]]:
        """By a test's own title, how often each file declares it."""
        found: dict[str, Counter[str]] = {}
        for file in filter(is_test_file, filter(_SOURCE.search, self._files)):
            for title in titles(self.text(file)):
                found.setdefault(title, Counter())[file] += 1
        return found

    def title(self, test: TestCase) -> str | None:
        return next((title for title in possible_titles(test) if title in self.declared), None)

    def holding(self, test: TestCase) -> list[str]:
        """The files that declare the test, or where the runner names no file, one of that title."""
        files = list(self.declared.get(self.title(test) or "", ()))
        return [file for file in files if test.containers.intersection(spellings(file))] or files


def titles(text: str) -> list[str]:
    return [match["function"] or match["title"] for match in _DECLARATION.finditer(text)]


def possible_titles(test: TestCase) -> Iterator[str]:
    """The longest first. Runners put the suites' names before the title, and a test's arguments after it."""
    words = test.names[-1].split(" ")
    yield from (" ".join(words[start:]) for start in range(len(words)))
    yield _ARGUMENTS.sub("", test.names[-1])


def spellings(file: str) -> Iterator[str]:
    """A runner names a file from its own root, which may be any folder above it; pytest puts dots for slashes."""
    path = PurePosixPath(file)
    for start in range(len(path.parts)):
        yield "/".join(path.parts[start:])
        yield ".".join(path.with_suffix("").parts[start:])
