"""Telling the client how a call is going."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import anyio

_HEARTBEAT = 5  # seconds; many clients give up on a call that has been silent for a minute


class CallProgress:
    def __init__(self, report: Callable[[float, None, str], Awaitable[None]]) -> None:
        self._report = report
        self._latest = "Working"
        self._reports = 0
        self._in_turn = anyio.Lock()

    async def say(self, news: str) -> None:
        async with self._in_turn:
            self._latest = news
            self._reports += 1
            await self._report(self._reports, None, news)

    async def keep_alive(self) -> None:
        while True:
            await anyio.sleep(_HEARTBEAT)
            await self.say(self._latest)

    @contextlib.asynccontextmanager
    async def turn(self, lock: anyio.Lock, what: str) -> AsyncIterator[None]:
        if lock.locked():
            await self.say(f"Waiting for an earlier {what} to end")
        async with lock:
            yield
