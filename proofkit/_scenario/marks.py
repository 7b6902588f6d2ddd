"""Marks on proofkit's own functions that say what a scenario does when it calls them. `StepTracker` reads them."""

import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any, Literal, TypeAlias, TypeVar

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# An action can set the app to work, and begins a step. What a function that "delegates" calls decides for it.
Mark: TypeAlias = Literal["request", "start", "command", "tests", "action", "look", "wait", "delegates"]

MARKS: dict[CodeType, Mark] = {}


def marked(mark: Mark) -> Callable[[F], F]:
    def note(function: F) -> F:
        MARKS[function.__code__] = mark
        return function

    return note


def looks_at_app(kind: type[T]) -> type[T]:
    """Every method and property of the class that has no mark of its own is a look."""
    for member in vars(kind).values():
        if inspect.isfunction(function := member.fget if isinstance(member, property) else member):
            MARKS.setdefault(function.__code__, "look")
    return kind
