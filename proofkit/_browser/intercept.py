"""A way into the scripts of every page, frame and worker, for faults in functions that run there."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from proofkit._browser.devtools import DevToolsError, Fields, TargetSession


class Interceptor(Protocol):
    @property
    def init_script(self) -> str:
        """Runs first in each document."""

    @property
    def patterns(self) -> list[Fields]:
        """The requests to pause, as `Fetch.enable` takes them."""

    @property
    def hidden(self) -> str:
        """How the URLs of its own requests end. They are not the app's, so no report lists them."""

    async def paused(self, event: Fields, send: Callable[[str, Fields], Awaitable[Fields | None]]) -> None:
        """Answer a `Fetch.requestPaused` event. `send` returns None if the request has gone."""


async def intercept(browser: TargetSession, interceptor: Interceptor) -> None:
    answering: set[asyncio.Task[None]] = set()

    async def send(method: str, params: Fields) -> Fields | None:
        with suppress(DevToolsError):
            return await browser.send(method, **params)
        return None

    def paused(event: Fields) -> None:
        answering.add(task := asyncio.create_task(interceptor.paused(event, send)))
        task.add_done_callback(answering.discard)

    browser.listeners["Fetch.requestPaused"] = paused
    await browser.send("Fetch.enable", patterns=interceptor.patterns)
