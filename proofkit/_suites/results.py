"""What a run of a suite gave, whichever runner it was."""

import itertools
from typing import Literal, NamedTuple

from attrs import frozen

SEPARATOR = " > "


@frozen
class Problem:
    message: str
    details: str


class Span(NamedTuple):
    """In Unix time."""

    began: float
    ended: float


@frozen(kw_only=True)
class TestCase:
    __test__ = False  # for pytest, in the modules that import it

    place: str  # a file, or a dotted module and class; empty if the runner does not say
    names: tuple[str, ...]  # enclosing suites, then its own
    result: Literal["passed", "failed", "skipped"]
    problems: tuple[Problem, ...] = ()
    signature: tuple[str, ...] = ()  # of the problems. To compare, never to show: redacted values can look alike
    shown: tuple[str, ...] = ()  # the signature, redacted
    is_file: bool = False  # it stands for a whole file, which failed to load or held no test that ran
    retried: bool = False  # it passed, but not at its first attempt
    in_setup: bool = False  # it failed in a fixture or a hook
    by_assertion: bool = False  # and not at an exception that came out of the code under test
    stopped: Literal["hung", "died"] | None = None  # it did not end by itself
    span: Span | None = None  # with its fixtures and hooks
    body: Span | None = None  # without them
    attachments: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        parts = dict.fromkeys([self.place, *self.names]) if self.is_file else [self.place, *self.names]
        return SEPARATOR.join(filter(None, parts))

    @property
    def ran(self) -> bool:
        return self.result != "skipped" and not self.is_file

    @property
    def containers(self) -> set[str]:
        """Its file; or its class, module and packages."""
        return set(itertools.accumulate(self.place.split("."), lambda outer, name: f"{outer}.{name}")) - {""}


@frozen
class Results:
    cases: tuple[TestCase, ...] = ()
    interrupted: bool = False
    # Node's own reporter counts the failure of a test that has subtests, but does not list it.
    unlisted_failures: int = 0
    failed_groups: int = 0  # at most this many of those failed only because a listed test did


def enclosing(name: str) -> list[str]:
    """The names of a test's file and suites, and its own."""
    return list(itertools.accumulate(name.split(SEPARATOR), lambda outer, inner: outer + SEPARATOR + inner))
