"""A DevTools connection of proofkit's own. Unlike Playwright's, it does not stand still while the scenario blocks.

A debugging port would let every user of the machine drive the browser, and Chromium has only one pipe. So proofkit
holds that pipe, has a session of its own on it, and passes everything else on to Playwright and back.
"""

import asyncio
import itertools
import json
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

from attrs import frozen

from proofkit._errors import ProofkitError

Fields: TypeAlias = dict[str, Any]
_Streams: TypeAlias = tuple[asyncio.StreamReader, asyncio.StreamWriter]

HAND_OVER = Path(__file__).parent / "launcher" / "hand_over.py"
SAME_PIXELS = ("--disable-gpu", "--disable-partial-raster")  # without these, a page has other pixels on every load

_END = b"\0"  # of each message
_LONGEST_MESSAGE = 1 << 31
_FIRST_NUMBER = 1 << 30  # of proofkit's commands. Playwright counts from 1.


class DevToolsError(ProofkitError):
    """Chromium refused a command, most often because the document it was meant for has gone."""


class Detached(DevToolsError):
    """The page has been closed, or the browser has ended."""


class DevTools:
    """Lives on the cell's loop."""

    browser: "TargetSession"

    def __init__(self, chromium: _Streams, from_playwright: _Streams, to_playwright: _Streams) -> None:
        self._writers = [writer for _, writer in (chromium, from_playwright, to_playwright)]
        self._chromium, self._playwright = chromium[1], to_playwright[1]
        self._numbers = itertools.count(_FIRST_NUMBER)
        self._replies: dict[int, tuple[str | None, asyncio.Future[Fields]]] = {}
        self._sessions: dict[str, TargetSession] = {}
        self.holds: Callable[[bytes], bool] = lambda _: False  # a command of Playwright's, to `pass_on` later
        self._reader = asyncio.create_task(self._read(chromium[0]))
        self._relay = asyncio.create_task(self._relay_commands(from_playwright[0]))

    @classmethod
    async def accept(cls, listener: socket.socket) -> Self:
        """The other end is HAND_OVER."""
        listener.setblocking(False)
        chromium, _ = await asyncio.get_running_loop().sock_accept(listener)
        chromium.settimeout(30)
        _, pipe, _, _ = socket.recv_fds(chromium, 1, 2)
        ends = [chromium, *(socket.socket(fileno=descriptor) for descriptor in pipe)]
        for end in ends:
            end.set_inheritable(False)
        self = cls(*[await asyncio.open_connection(sock=end, limit=_LONGEST_MESSAGE) for end in ends])
        self.browser = self.session((await self.send(None, "Target.attachToBrowserTarget", {}))["sessionId"])
        return self

    @property
    def connected(self) -> bool:
        return not self._reader.done()

    async def close(self) -> None:
        for task in (self._reader, self._relay):
            task.cancel()
        await asyncio.wait([self._reader, self._relay])

    async def attach(self, target: str) -> "TargetSession":
        attached = await self.browser.send("Target.attachToTarget", targetId=target, flatten=True)
        return self.session(attached["sessionId"])

    def session(self, session: str) -> "TargetSession":
        """The one that a `Target.attachedToTarget` event names."""
        return self._sessions.setdefault(session, TargetSession(self, session, {}))

    async def send(self, session: str | None, method: str, params: Fields) -> Fields:
        if not self.connected or (session and session not in self._sessions):
            raise Detached("the page is closed")
        number, reply = next(self._numbers), asyncio.get_running_loop().create_future()
        self._replies[number] = session, reply
        message = {"id": number, "method": method, "params": params} | ({"sessionId": session} if session else {})
        try:
            self._chromium.write(json.dumps(message).encode() + _END)
            answer: Fields = await reply
        finally:
            del self._replies[number]
        if "error" in answer:
            raise DevToolsError(f"{method}: {answer['error']['message']}")
        if "result" not in answer:
            raise Detached("the page is closed")
        return dict(answer["result"])

    def pass_on(self, message: bytes) -> None:
        if self.connected:
            self._chromium.write(message)

    async def _relay_commands(self, playwright: asyncio.StreamReader) -> None:
        async for message in _messages(playwright):
            if not self.holds(message):
                self.pass_on(message)
        self._reader.cancel()  # Playwright's driver has ended, and Chromium ends with its pipe.

    async def _read(self, chromium: asyncio.StreamReader) -> None:
        try:
            async for text in _messages(chromium):
                message = json.loads(text[:-1].decode(errors="replace"))
                if message.get("id", 0) >= _FIRST_NUMBER:
                    _, reply = self._replies.get(message["id"], (None, None))
                    if reply and not reply.done():
                        reply.set_result(message)
                elif message.get("sessionId") in self._sessions:
                    self._dispatch(self._sessions[message["sessionId"]], message["method"], message["params"])
                else:  # Never drained: the driver stops reading for as long as the scenario blocks.
                    self._playwright.write(text)
        finally:
            for session in [None, *self._sessions]:
                self._abandon(session)
            for writer in self._writers:
                with suppress(OSError, RuntimeError):  # A process that the scenario forked would keep it open.
                    writer.write_eof()
                writer.close()

    def _dispatch(self, session: "TargetSession", event: str, fields: Fields) -> None:
        if event == "Target.attachedToTarget":
            self.session(fields["sessionId"])
        elif event == "Target.detachedFromTarget":
            self._abandon(fields["sessionId"])
        try:
            if listener := session.listeners.get(event):
                listener(fields)
        except Exception as error:  # Playwright's connection must outlive it.
            asyncio.get_running_loop().call_exception_handler({"message": f"on {event}", "exception": error})

    def _abandon(self, session: str | None) -> None:
        self._sessions.pop(session or "", None)
        for owner, reply in self._replies.values():
            if owner == session and not reply.done():
                reply.set_result({})


@frozen(eq=False)
class TargetSession:
    """One attachment to a page, a worker or the browser. Whatever it has enabled ends when it detaches."""

    _devtools: DevTools
    id: str
    listeners: dict[str, Callable[[Fields], object]]  # by event

    async def send(self, method: str, /, **params: object) -> Fields:
        return await self._devtools.send(self.id, method, params)

    async def detach(self) -> None:
        with suppress(DevToolsError):
            await self._devtools.browser.send("Target.detachFromTarget", sessionId=self.id)


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    with suppress(EOFError, ConnectionError):
        while True:
            yield await reader.readuntil(_END)
