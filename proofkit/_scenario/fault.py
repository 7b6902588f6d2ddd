"""Faults and taps."""

import ast
from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._scenario import effects, require
from proofkit._scenario.effects import Callback, Effect, FunctionEffect, LinkEffect, Raise
from proofkit._scenario.target import (
    Child,
    Client,
    File,
    Link,
    PageRequest,
    Peer,
    SystemTarget,
    describe,
    parse_function,
)

Target: TypeAlias = str | Link | SystemTarget | tuple[str, ...]

_SYSTEM_EFFECTS: dict[tuple[type, str], tuple[type, ...]] = {
    (File, "read"): (effects.DiskError,),
    (File, "create"): (effects.DiskFull, effects.DiskError),
    (File, "open"): (effects.DiskError,),
    (File, "write"): (effects.DiskFull, effects.DiskError, effects.Exit, effects.PowerCut),
    (File, "overwrite"): (effects.DiskError, effects.Exit),
    (File, "sync"): (effects.DiskError, effects.Exit),
    (File, "rename"): (effects.DiskError, effects.Exit),
    (File, "lock"): (effects.Locked,),
    (Peer, "connect"): (effects.Refuse,),
    (Peer, "request"): (
        effects.Reset,
        effects.Silence,
        effects.Stall,
        effects.Truncate,
        effects.Respond,
        effects.Deadlock,
    ),
    (Peer, "idle"): (effects.Reset,),
    (Client, "upload"): (effects.Reset,),
    (Client, "answer"): (effects.Reset,),
    (PageRequest, ""): (effects.Reset, effects.Silence, effects.Respond),
    (Child, ""): (effects.Refuse, effects.Missing, effects.Exit),
}


def _frozen_target(target: Target | Sequence[str]) -> Target:
    if isinstance(target, str | Link | SystemTarget):
        return target
    if not isinstance(target, list | tuple) or not target:
        others = "a Link, File, Peer, Client, Child or PageRequest"
        require.refuse("a target", f'a string such as "package.module:function", a list of those, or {others}', target)
    return tuple(target)


@frozen
class Fault:
    """A defect that fires on calls `skip+1 … skip+times` of its target, counted across the whole cell."""

    target: Target = field(converter=_frozen_target)
    effect: Effect = field(default=Raise())
    server: str | None = field(default=None, kw_only=True)
    skip: int = field(default=0, kw_only=True)
    times: int | Literal["all"] | None = field(default=None, kw_only=True)
    armed: bool = field(default=True, kw_only=True)
    at: Literal["entry", "exit"] = field(default="entry", kw_only=True)
    when: str | None = field(default=None, kw_only=True)
    caller: str | None = field(default=None, kw_only=True)
    promise: bool = field(default=False, kw_only=True)
    step: str | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.integer("Fault's skip", self.skip)
        if self.times not in (None, "all"):
            require.integer('Fault\'s times, unless it is None or "all",', self.times, least=1)
        require.flag("Fault's armed", self.armed)
        require.flag("Fault's promise", self.promise)
        require.one_of("Fault's at", self.at, "entry", "exit")
        for option in ("server", "when", "caller", "step"):
            if getattr(self, option) is not None:
                require.text(f"Fault's {option}", getattr(self, option))
        if self.step and not self.armed:
            raise UsageError("step= arms the fault when that step begins. Leave out armed=False.")
        if isinstance(self.target, Link):
            _validate_on_link(self)
        elif isinstance(self.target, SystemTarget):
            _validate_on_system(self, self.target)
        else:
            _validate_on_function(self)


@frozen
class Tap:
    """Captures a function's return values, as secrets. Read the latest with `run.tapped(tap)`."""

    target: Target = field(converter=_frozen_target)

    def __attrs_post_init__(self) -> None:
        if isinstance(self.target, Link | SystemTarget):
            require.refuse("Tap's target", "a function", self.target)
        for target in alternatives(self):
            parse_function(target)


def alternatives(aimed: Fault | Tap) -> tuple[str, ...]:
    """The function targets, of which the first that exists on a side is used. Other targets have none."""
    if isinstance(aimed.target, Link | SystemTarget):
        return ()
    return (aimed.target,) if isinstance(aimed.target, str) else aimed.target


def kills_the_app(fault: Fault) -> bool:
    return isinstance(fault.effect, effects.Exit) and not isinstance(fault.target, Child)


def target_names(fault: Fault) -> tuple[str, ...]:
    return fault.target if isinstance(fault.target, tuple) else (describe(fault.target),)


def firings(fault: Fault, defects: int) -> int | Literal["all"]:
    """How many calls fire after each arming in a cell with this defect count."""
    return (fault.times or defects) if defects else 0


def quota(fault: Fault, defects: int) -> int:
    """How many firings a passing cell must have withstood."""
    times = firings(fault, defects)
    return 1 if times == "all" else times


def _validate_on_link(fault: Fault) -> None:
    _require_effect(fault.effect, "a link", get_args(LinkEffect))
    for option in ("server", "when", "caller", "promise"):
        if getattr(fault, option):
            raise UsageError(f"{option}= applies to functions. Narrow a link's fault with Link(method=…, path=…).")


def _validate_on_system(fault: Fault, target: SystemTarget) -> None:
    _require_effect(fault.effect, describe(target), _SYSTEM_EFFECTS[type(target), getattr(target, "on", "")])
    if fault.when or fault.promise:
        raise UsageError("when= and promise= apply to functions. Narrow this fault with step=, caller= or skip=.")
    if fault.at == "exit" and not (isinstance(target, PageRequest) or getattr(target, "on", "") == "request"):
        raise UsageError(f'at="exit" applies to functions and requests, not to {describe(target)}. Leave it out.')
    if isinstance(fault.effect, effects.Exit) and fault.effect.code is not None:
        raise UsageError(f"Exit on {describe(target)} kills the process, so it takes no code. Write Exit().")


def _validate_on_function(fault: Fault) -> None:
    _require_effect(fault.effect, "a function", get_args(FunctionEffect))
    runtimes = {parse_function(target).runtime for target in alternatives(fault)}
    if fault.promise and "node" not in runtimes:
        raise UsageError("promise=True is for JavaScript functions. Leave it out: a coroutine is recognised by itself.")
    if isinstance(fault.effect, Callback) and "python" in runtimes:
        raise UsageError("Callback is for JavaScript functions that take an error-first callback. Use Raise.")
    if fault.when is not None and runtimes == {"python"}:
        try:
            ast.parse(fault.when.strip(), mode="eval")
        except (SyntaxError, ValueError) as error:
            raise UsageError(f"when={fault.when!r} is not a Python expression: {error.args[0]}.") from None


def _require_effect(effect: object, kind: str, allowed: tuple[type, ...]) -> None:
    if not isinstance(effect, allowed):
        names = ", ".join(f"{each.__name__}(…)" for each in allowed)
        got = f"the class {effect.__name__}" if isinstance(effect, type) else type(effect).__name__
        raise UsageError(f"The effect of a fault on {kind} must be one of {names} from proofkit.effects, not {got}.")
