"""A DevTools connection of proofkit's own. Unlike Playwright's, it does not stand still while the scenario blocks."""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from attrs import frozen
from websockets import ConnectionClosed
from websockets.asyncio.client import ClientConnection, connect

from proofkit._errors import ProofkitError

Fields: TypeAlias = dict[str, Any]


class DevToolsError(ProofkitError):
    """Chromium refused a command, most often because the document it was meant for has gone."""


class Detached(DevToolsError):
    """The page has been closed, or the browser has ended."""


class DevTools:
    """Lives on the cell's loop."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._numbers = itertools.count(1)
        self._replies: dict[int, tuple[str | None, asyncio.Future[Fields]]] = {}
        self._listeners: dict[str, dict[str, Callable[[Fields], object]]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def connect(cls, url: str) -> "DevTools":
        options: Fields = {"proxy": None, "compression": None, "max_size": None, "ping_interval": None}
        return cls(await connect(url, open_timeout=30, close_timeout=1, **options))

    @property
    def connected(self) -> bool:
        return not self._reader.done()

    async def close(self) -> None:
        await self._socket.close()
        await self._reader

    async def attach(self, target: str) -> "TargetSession":
        attached = await self.send(None, "Target.attachToTarget", {"targetId": target, "flatten": True})
        self._listeners[attached["sessionId"]] = {}
        return TargetSession(self, attached["sessionId"], self._listeners[attached["sessionId"]])

    async def send(self, session: str | None, method: str, params: Fields) -> Fields:
        if not self.connected or (session and session not in self._listeners):
            raise Detached("the page is closed")
        number, reply = next(self._numbers), asyncio.get_running_loop().create_future()
        self._replies[number] = session, reply
        message = {"id": number, "method": method, "params": params} | ({"sessionId": session} if session else {})
        try:
            await self._socket.send(json.dumps(message))
            answer: Fields = await reply
        except ConnectionClosed:
            answer = {}
        finally:
            del self._replies[number]
        if "error" in answer:
            raise DevToolsError(f"{method}: {answer['error']['message']}")
        if "result" not in answer:
            raise Detached("the page is closed")
        return dict(answer["result"])

    async def _read(self) -> None:
        try:
            with suppress(ConnectionClosed):
                async for text in self._socket:
                    self._dispatch(json.loads(text))
        finally:
            for session in [None, *self._listeners]:
                self._abandon(session)

    def _dispatch(self, message: Fields) -> None:
        if "id" in message:
            _, reply = self._replies.get(message["id"], (None, None))
            if reply and not reply.done():
                reply.set_result(message)
        elif message["method"] == "Target.detachedFromTarget":
            self._abandon(message["params"]["sessionId"])
        elif listener := self._listeners.get(message.get("sessionId", ""), {}).get(message["method"]):
            listener(message["params"])

    def _abandon(self, session: str | None) -> None:
        self._listeners.pop(session or "", None)
        for owner, reply in self._replies.values():
            if owner == session and not reply.done():
                reply.set_result({})


@frozen(eq=False)
class TargetSession:
    """One attachment to a page. Whatever it has enabled ends when it detaches."""

    _devtools: DevTools
    _id: str
    listeners: dict[str, Callable[[Fields], object]]  # by event

    async def send(self, method: str, **params: object) -> Fields:
        return await self._devtools.send(self._id, method, params)

    async def detach(self) -> None:
        with suppress(DevToolsError):
            await self._devtools.send(None, "Target.detachFromTarget", {"sessionId": self._id})
