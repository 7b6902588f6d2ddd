"""The `@proof` decorator and the record that it makes."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import PurePosixPath
from typing import Any, Literal

from attrs import frozen

from proofkit._errors import UsageError
from proofkit._scenario import require
from proofkit._scenario.command import Command, word, words
from proofkit._scenario.effects import Hold
from proofkit._scenario.fault import Fault, Tap, alternatives

MAX_DEFECTS = 1_000_000


@frozen(kw_only=True)
class ProofOptions:
    """What `@proof` was given. It is data, so it can go to another process."""

    name: str
    faults: tuple[Fault, ...]
    defects: tuple[int, ...]
    claim: Literal["fix", "unchanged"]
    build: tuple[tuple[str, ...], ...]
    copy: tuple[str, ...]
    taps: tuple[Tap, ...]
    pauses: tuple[tuple[str, ...], ...] = ()  # each function by its alternative names
    serial: bool
    timeout: float


@frozen(kw_only=True)
class Proof(ProofOptions):
    """A scenario with its faults, defect counts and claim. Made by `@proof`."""

    scenario: Callable[[Any], object]


def proof(
    *,
    faults: Iterable[Fault] = (),
    defects: Iterable[int] = (1,),
    claim: Literal["fix", "unchanged"] = "fix",
    build: Iterable[Command] = (),
    copy: Iterable[str | PathLike[str]] = (),
    taps: Iterable[Tap] = (),
    pauses: Iterable[str | Sequence[str]] = (),
    serial: bool = False,
    timeout: float = 300,
) -> Callable[[Callable[[Any], object]], Proof]:
    """Declare a proof. The decorated function takes a `Run`; its docstring is the claim in the report's words."""
    declared: dict[str, Any] = {
        "faults": _distinct("faults", faults, Fault),
        "defects": _counts(defects),
        "claim": require.one_of("claim", claim, "fix", "unchanged"),
        "build": tuple(words("a build command", command) for command in require.items("build", build)),
        "copy": tuple(inside_checkout(path) for path in require.items("copy", copy)),
        "taps": _distinct("taps", taps, Tap),
        "pauses": tuple(map(_function, require.items("pauses", pauses))),
        "serial": require.flag("serial", serial),
        "timeout": require.seconds("timeout", timeout, zero=False),
    }
    return lambda scenario: Proof(name=_scenario_name(scenario), scenario=scenario, **declared)


def _distinct(what: str, given: Iterable[object], kind: type) -> tuple[object, ...]:
    found = require.items(what, given)
    for index, each in enumerate(found):
        if not isinstance(each, kind):
            require.refuse(f"each of {what}", f"a proofkit.{kind.__name__}", each)
        if each in found[:index]:
            raise UsageError(f"{what} lists the same {kind.__name__} twice, at {index}. Remove one.")
    return found


def _function(given: str | Sequence[str]) -> tuple[str, ...]:
    if not (isinstance(given, str | list | tuple) and (names := alternatives(pause_at(given)))):
        require.refuse("each of pauses", 'a function, such as "shop.py:redeem"', given)
    return names


def pause_at(function: str | Sequence[str]) -> Fault:
    """What a hook is given for a function before which an overlapping action may be paused."""
    return Fault(function, Hold(), times="all")


def _counts(defects: Iterable[int]) -> tuple[int, ...]:
    given = require.items("defects", defects)
    counts = {require.integer("each of defects", count, most=MAX_DEFECTS) for count in given} - {0}
    if not counts:
        raise UsageError("defects needs a count of 1 or more, such as defects=[1, 3]. The control runs by itself.")
    return tuple(sorted(counts))


def inside_checkout(given: str | PathLike[str]) -> str:
    path = PurePosixPath(word("each of copy", given))
    if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0] == ".git":
        require.refuse("each of copy", "a path inside the repository, from its root", str(path))
    return str(path)


def _scenario_name(scenario: Callable[[Any], object]) -> str:
    name = getattr(scenario, "__name__", None)
    if not callable(scenario) or not isinstance(name, str) or not name.isidentifier():
        require.refuse("what @proof decorates", "a function with a name made of letters, digits and _", name)
    body = inspect.unwrap(scenario)
    if inspect.iscoroutinefunction(body) or inspect.isasyncgenfunction(body):
        raise UsageError(f"{name} is `async def`, but pages use Playwright's sync API. Write it as a plain `def`.")
    if inspect.isgeneratorfunction(body):
        raise UsageError(f"{name} is a generator, so its body would never run. Remove the `yield`.")
    try:
        inspect.signature(scenario, follow_wrapped=False).bind(None)
    except TypeError:
        raise UsageError(f"{name} must take one argument: `def {name}(run):`.") from None
    return require.name("a proof's name", name)
