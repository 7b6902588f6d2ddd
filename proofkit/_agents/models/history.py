"""A request's conversation, in the terms that all three APIs share."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile, takewhile
from typing import TypeAlias

from attrs import frozen

from proofkit._evidence.events import Json


class BadRequest(Exception):
    """The real API would answer 400."""


@frozen
class System:
    text: str


@frozen
class User:
    text: str


@frozen
class Assistant:
    calls: tuple[str, ...] = ()
    stored_as: str = ""  # the request only refers to it, by this id


@frozen
class ToolOutput:
    call: str
    text: str
    error: bool = False
    aside: str = ""  # text in the same message, where apps put reminders


Entry: TypeAlias = System | User | Assistant | ToolOutput


def news(history: Sequence[Entry]) -> list[Entry]:
    """What the app has added since the model last spoke. A closing assistant message only begins the answer."""
    backwards = dropwhile(lambda entry: isinstance(entry, Assistant), reversed(history))
    added = list(takewhile(lambda entry: not isinstance(entry, Assistant), backwards))
    return added[::-1]


def require_paired(history: Iterable[Entry]) -> None:
    """Losing a tool's call or its result is a common bug, and the real APIs refuse such a conversation."""
    made: set[str] = set()
    waiting: list[str] = []
    for entry in history:
        match entry:
            case Assistant(calls):
                made.update(calls)
                waiting += calls
            case ToolOutput(call) if call in waiting:
                waiting.remove(call)
            case ToolOutput(call) if call not in made:
                raise BadRequest(f"There is a tool result for {call}, but no such tool call.")
            case User() if waiting:
                break
    if waiting:
        raise BadRequest(f"The tool call {waiting[0]} is not followed by its result.")


def objects(what: str, value: Json) -> list[dict[str, Json]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise BadRequest(f"{what} must be a list of objects.")
    return value


def text_of(content: Json) -> str:
    """The text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    parts = objects("content that is not a string", [] if content is None else content)
    return "\n".join(part["text"] for part in parts if isinstance(part.get("text"), str))
