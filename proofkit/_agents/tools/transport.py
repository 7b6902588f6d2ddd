"""What the client needs of a way to reach a server, and the simpler of the two ways: standard streams."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

from proofkit._agents.jsonrpc import METHOD_NOT_FOUND, RpcError, RpcPeer
from proofkit._evidence.events import Json

CANCELLED = "notifications/cancelled"
OPENINGS = ("initialize", "server/discover")  # these may not be cancelled


class Unanswered(Exception):
    """The server gave no result. `details` say why in a form that a check can compare."""

    def __init__(self, reason: str, message: str, **details: Json) -> None:
        super().__init__(message)
        self.details = {"reason": reason, **details}


class Forgotten(Unanswered):
    """The server no longer knows the session, so the request was not acted on."""


class Transport(Protocol):
    async def request(self, method: str, params: Json, headers: Mapping[str, str]) -> Json:
        """Raises `RpcError` or `Unanswered`. If it is cancelled, the server is told. Only HTTP has `headers`."""

    async def notify(self, method: str) -> None: ...

    async def close(self) -> None: ...


def answer_server(method: str) -> Json:
    """This client offers no sampling, roots or elicitation."""
    if method != "ping":
        raise RpcError(METHOD_NOT_FOUND, "Method not found")
    return {}


class Stdio:
    def __init__(self, peer: RpcPeer) -> None:
        self._peer = peer
        # Servers print banners and logs where they should not, and real agents put up with it.
        self._serving = asyncio.create_task(peer.serve(self._answer, answer_noise=False))

    async def request(self, method: str, params: Json, headers: Mapping[str, str]) -> Json:
        try:
            return await self._peer.request(method, params, on_cancel=None if method in OPENINGS else CANCELLED)
        except ConnectionError:
            raise Unanswered("exited", "exited without answering") from None

    async def notify(self, method: str) -> None:
        self._peer.notify(method, {})

    async def close(self) -> None:
        self._serving.cancel()
        await asyncio.wait([self._serving])

    async def _answer(self, method: str, _params: Json) -> Json:
        return answer_server(method)
