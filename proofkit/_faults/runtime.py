"""What a language must provide for its functions to take faults. hooks/README.md is the other half."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from attrs import field, frozen

from proofkit._faults.outline import Outline
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import Function

LAUNCH_VARIABLE = "PROOFKIT_LAUNCH"


class NoSuchTarget(Exception):
    """The target is absent from this side, so the next alternative is tried."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.problem = problem  # "no function f in app.py", which is followed by " at base (3f2a9c1)."
        self.advice = advice  # whole sentences, with near matches


@frozen(kw_only=True)
class Definition:
    """A function that a fault can name."""

    name: str  # dotted, as it follows the colon in a target
    first_line: int  # from 1
    last_line: int
    calls: frozenset[str] = frozenset()  # the last name of each callee: "get" for `self.store.get(…)`
    decorators: frozenset[str] = frozenset()  # the last name of each: "retry" for `@policy.retry(3)`


@frozen(kw_only=True)
class Site:
    """Where a target lies on one side. It is pickled, and `detail` is JSON."""

    file: Path | None  # absolute; None for what is built in, or only the running app can find
    unseen: bool = False  # nothing shows that it exists, so a later alternative that does exist is preferred
    detail: Any = field(default=None, hash=False)  # whatever else this runtime's hook needs
    doubt: str = ""  # whole sentences, with near matches, shown if no process ever loads it
    in_effect: bool | None = None  # as in Tally


@frozen(kw_only=True)
class HookSetup:
    """One start of a server, or of a command that faults reach."""

    folder: Path  # the value of LAUNCH_VARIABLE; a runtime may add files to it
    shims: Path  # an empty folder, which the driver puts first on PATH after every runtime has prepared
    config: Mapping[str, Any]  # JSON for this runtime's hook


class Runtime(Protocol):
    name: str  # as in Function.runtime
    title: str  # "Python"
    suffixes: tuple[str, ...]

    def find(self, function: Function, aimed: Fault | Tap, checkout: Path) -> Site:
        """Raises NoSuchTarget if it is absent, and UsageError if it is ambiguous or cannot take this fault."""

    def functions(self, files: Sequence[Path]) -> dict[Path, list[Definition]]:
        """What each file defines, in order. A file that cannot be parsed is left out."""

    def outlines(self, sources: Sequence[tuple[str, bytes]]) -> list[Outline | None]:
        """For each file's name and content, or None if it cannot be parsed."""

    def forget(self) -> None:
        """A run has ended: let go of what made its lookups quick."""

    def prepare(self, launch: HookSetup, argv: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
        """Store the config, write the shims, and return the whole environment with the hook in it.

        Called for every launch, whatever its language and also with no fault, so it must be cheap and need no tool.
        """

    def loses_hook(self, argv: Sequence[str], env: Mapping[str, str]) -> str | None:
        """The cause and the remedy, if this command or live process would run this runtime without its hook.

        None if it is some other program, or if nothing is visibly wrong.
        """
