"""What the client needs of a way to reach a server."""

from typing import Protocol

from proofkit._agents.jsonrpc import METHOD_NOT_FOUND, RpcError
from proofkit._evidence.events import Json


class Unanswered(Exception):
    """The server gave no result. `details` say why in a form that a check can compare."""

    def __init__(self, reason: str, message: str, **details: Json) -> None:
        super().__init__(message)
        self.details = {"reason": reason, **details}


class Forgotten(Unanswered):
    """The server no longer knows the session, so the request was not acted on."""


class Transport(Protocol):
    async def request(self, method: str, params: Json) -> Json:
        """Raises `RpcError` or `Unanswered`."""

    async def notify(self, method: str) -> None: ...

    async def close(self) -> None: ...


def answer_server(method: str) -> Json:
    """This client offers no sampling, roots or elicitation."""
    if method != "ping":
        raise RpcError(METHOD_NOT_FOUND, "Method not found")
    return {}
