"""Serving one client on standard input and output."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


@contextlib.asynccontextmanager
async def serving(server: Server[Any], end: Callable[[str], None]) -> AsyncIterator[None]:
    async def converse() -> None:
        try:
            async with stdio_server(stdin=_Input()) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* (BrokenPipeError, anyio.BrokenResourceError):
            pass
        end("the client has left")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(converse)
        yield
        tasks.cancel_scope.cancel()


class _Input(anyio.AsyncFile[str]):
    """The SDK's own reader cannot be cancelled, so a signal or --ttl would wait for the client's next line."""

    def __init__(self) -> None:
        # Not sys.stdin itself: Python cannot exit cleanly while a thread is reading that.
        super().__init__(open(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False))  # noqa: SIM115
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True).start()

    async def readline(self) -> str:
        return await self._lines.get()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            with contextlib.suppress(OSError):
                for line in self.wrapped:
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self._lines.put_nowait, "")
