"""MCP's stdio transport."""

import asyncio

from proofkit._agents.jsonrpc import Peer
from proofkit._agents.tools.transport import Unanswered, answer_server
from proofkit._evidence.events import Json


class Stdio:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        # Servers print banners and logs where they should not, and real agents put up with it.
        self._serving = asyncio.create_task(peer.serve(self._answer, answer_noise=False))

    async def request(self, method: str, params: Json) -> Json:
        try:
            return await self._peer.request(method, params)
        except ConnectionError:
            raise Unanswered("exited", "exited without answering") from None

    async def notify(self, method: str) -> None:
        self._peer.notify(method, {})

    async def close(self) -> None:
        self._serving.cancel()
        await asyncio.wait([self._serving])

    async def _answer(self, method: str, _params: Json) -> Json:
        return answer_server(method)
