"""What a replay agent does when it is prompted."""

import re
from typing import Any, TypeAlias

import attrs
from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._scenario import require

Match: TypeAlias = str | re.Pattern[str]

TOOL_KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")


@frozen
class Say:
    """Send `text`, exactly, as one chunk of the answer."""

    text: str

    def __attrs_post_init__(self) -> None:
        require.text("Say's text", self.text, empty=True)


@frozen
class Think:
    """Send `text` as one chunk of the agent's reasoning."""

    text: str

    def __attrs_post_init__(self) -> None:
        require.text("Think's text", self.text, empty=True)


@frozen
class Quote:
    """Say the first match of the regex `pattern` in the real prompt, or nothing. After a sentence, a space leads."""

    pattern: Match

    def __attrs_post_init__(self) -> None:
        _require_match("Quote's pattern", self.pattern)
        regex("Quote's pattern", self.pattern)


@frozen
class Pause:
    """Wait, as a model does."""

    seconds: float

    def __attrs_post_init__(self) -> None:
        require.seconds("Pause's seconds", self.seconds)


@frozen
class Gate:
    """Wait until the scenario calls `agent.release(name)`."""

    name: str

    def __attrs_post_init__(self) -> None:
        require.text("Gate's name", self.name)


def _arguments(value: object) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        require.refuse("a tool's arguments", "a dict", value)
    copied: dict[str, Any] = require.json_value("a tool's arguments", value or {})
    return copied


@frozen
class CallTool:
    """Call one of the app's tools and wait for the result. `server` names the MCP server, if several have the tool."""

    name: str
    arguments: dict[str, Any] = field(default=None, converter=_arguments, hash=False)
    server: str | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.text("a tool's name", self.name)
        if self.server is not None:
            require.text("a tool's server", self.server)


@frozen
class ShowTool:
    """Report a recorded use of one of the agent's own tools, such as its shell. Nothing is run."""

    title: str
    kind: str = "other"
    input: Any = field(default=None, hash=False)
    output: str = ""
    failed: bool = False
    seconds: float = 0

    def __attrs_post_init__(self) -> None:
        require.text("a tool's title", self.title, empty=True)
        require.one_of("a tool's kind", self.kind, *TOOL_KINDS)
        require.json_value("a tool's input", self.input)
        require.text("a tool's output", self.output, empty=True)
        require.flag("a tool's failed", self.failed)
        require.seconds("a tool's seconds", self.seconds)


@frozen
class AskPermission:
    """Ask the app for permission. If it is not given, a `CallTool` that comes next is left out."""

    title: str

    def __attrs_post_init__(self) -> None:
        require.text("AskPermission's title", self.title)


@frozen
class Fail:
    """End the turn with an error. A client library's own retries meet it too, unless it is `retryable`."""

    status: int = 500
    message: str = "injected agent failure"
    retryable: bool = field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.integer("Fail's status", self.status, least=400, most=599)
        require.text("Fail's message", self.message, empty=True)
        require.flag("Fail's retryable", self.retryable)


@frozen
class Crash:
    """End the agent's process, or cut the connection to the model, without an answer. `retryable` is as for `Fail`."""

    retryable: bool = field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.flag("Crash's retryable", self.retryable)


Speech: TypeAlias = Say | Think
Action: TypeAlias = CallTool | ShowTool | AskPermission | Fail | Crash
Step: TypeAlias = Speech | Quote | Pause | Gate | Action


@frozen(init=False, repr=False)
class Turn:
    """The answer to one prompt, or with `repeat` to any number of them.

    `match` is a substring or a compiled regex that the prompt must hold; `system` is the same for the system
    instructions of a request to a model API.
    """

    steps: tuple[Step, ...]
    match: Match | None
    repeat: bool
    system: Match | None

    def __init__(
        self, *steps: Step, match: Match | None = None, repeat: bool = False, system: Match | None = None
    ) -> None:
        for number, step in enumerate(steps, 1):
            if not isinstance(step, Step):
                require.refuse("each argument of Turn", 'a step, such as Say("Done.") or Crash()', step)
            if isinstance(step, Fail | Crash) and number < len(steps):
                raise UsageError(f"{type(step).__name__} ends a turn, so no step can follow it. Start another Turn.")
        for name, value in (("match", match), ("system", system)):
            if value is not None:
                _require_match(f"Turn's {name}", value)
        self.__attrs_init__(steps, match, require.flag("Turn's repeat", repeat), system)

    def __repr__(self) -> str:
        options = {"match": self.match, "system": self.system, "repeat": self.repeat}
        parts = [*map(_as_written, self.steps), *(f"{name}={value!r}" for name, value in options.items() if value)]
        return f"Turn({', '.join(parts)})"


def regex(what: str, pattern: Match) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise UsageError(f"{what} is not a regular expression: {error}. Put \\ before a literal sign.") from None


def _require_match(what: str, value: object) -> None:
    text = value.pattern if isinstance(value, re.Pattern) else value
    if not (text and isinstance(text, str)):
        require.refuse(what, "a string that is not empty, or a regex compiled from one", value)


def _as_written(step: Step) -> str:
    arguments = [
        f"{each.name}={value!r}" if each.kw_only else repr(value)
        for each in attrs.fields(type(step))
        if (value := getattr(step, each.name)) != each.default or not each.kw_only
    ]
    return f"{type(step).__name__}({', '.join(arguments)})"
