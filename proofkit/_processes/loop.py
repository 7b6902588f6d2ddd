"""The event loop on which a cell's links, agents, guard and recorder keep running while the scenario blocks."""

import asyncio
import threading
from asyncio import AbstractEventLoop
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Loop:
    """An asyncio loop on a thread of its own: the scenario's thread belongs to sync Playwright.

    It starts on first use, since many cells have no use for it.
    """

    def __init__(self) -> None:
        self._running: tuple[AbstractEventLoop, threading.Thread] | None = None
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            loop, thread = self._running
            self.call(_cancel_the_rest())
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    @property
    def asyncio(self) -> AbstractEventLoop:
        with self._starting:
            if not self._running:
                loop = asyncio.new_event_loop()
                self._running = loop, threading.Thread(target=loop.run_forever, name="proofkit-loop", daemon=True)
                self._running[1].start()
            return self._running[0]

    def call(self, work: Coroutine[Any, Any, T], timeout: float = 60) -> T:
        """Run `work` on the loop and wait for it. Past the timeout it is cancelled and `TimeoutError` is raised."""
        future = asyncio.run_coroutine_threadsafe(work, self.asyncio)
        try:
            return future.result(timeout)
        finally:
            future.cancel()


async def _cancel_the_rest() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=1)
