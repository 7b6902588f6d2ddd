"""What each API must do to send a turn."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from proofkit._agents.models.history import Entry
from proofkit._scenario.turns import CallTool, Fail, Speech

Body: TypeAlias = dict[str, Any]
Events: TypeAlias = Iterator[bytes]

MODEL = "proofkit-replay"
CREATED = 1767225600  # fixed, so that a page that shows it is the same on both sides


class Reply(ABC):
    """The reply to one request. Making its events also builds it whole, for a client that does not stream."""

    def __init__(self, request: Body, new_id: Callable[[str], str]) -> None:
        self.request = request
        self.model = request.get("model", MODEL)
        self.new_id = new_id

    @abstractmethod
    def history(self) -> Iterator[Entry]: ...

    def stored_as(self) -> list[str]:
        """The ids by which a later request may refer to this reply's tool call, without repeating it."""
        return []

    @abstractmethod
    def begin(self) -> Events: ...

    @abstractmethod
    def speak(self, speech: Speech) -> Events: ...

    @abstractmethod
    def call(self, call_id: str, call: CallTool) -> Events: ...

    @abstractmethod
    def end(self) -> Events: ...

    @abstractmethod
    def whole(self) -> Body: ...

    @abstractmethod
    def fail(self, failure: Fail) -> Events:
        """Fail once the stream has begun, when it is too late for a status."""

    @staticmethod
    @abstractmethod
    def error(failure: Fail) -> Body: ...


def event(data: Body, *, named: bool = True) -> bytes:
    return ((f"event: {data['type']}\n" if named else "") + f"data: {json.dumps(data)}\n\n").encode()


def tokens(content: object) -> int:
    """An estimate, at four characters a token."""
    return len(json.dumps(content)) // 4 + 1


def openai_error(failure: Fail) -> Body:
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    kind, code = {401: (kind, "invalid_api_key"), 429: ("requests", "rate_limit_exceeded")}.get(
        failure.status, (kind, None)
    )
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}
