"""Passing bytes both ways as they come, along with half-closes and resets."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from proofkit._faults.links.faults import LinkFaults, Passage
from proofkit._faults.links.upstream import HOST, Streams, Upstream

_CHUNK = 1 << 16
BACKLOG = 1024


class Cut(Exception):
    """A Truncate has passed on all that it will."""


class Connections:
    """The tasks that serve a link's connections. They end with it."""

    def __init__(self, faults: LinkFaults) -> None:
        self._faults = faults
        self._tasks: set[asyncio.Task[None]] = set()

    def serve(self, client: asyncio.StreamWriter, work: Coroutine[Any, Any, None]) -> None:
        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            error = ConnectionAbortedError() if task.cancelled() else task.exception()
            if error is None or isinstance(error, Cut):
                client.close()
                return
            reset(client.transport)
            if isinstance(error, Exception) and not isinstance(error, OSError | EOFError):
                self._faults.failed(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finish)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


@contextlib.asynccontextmanager
async def relaying(port: int, upstream: Upstream, faults: LinkFaults) -> AsyncIterator[None]:
    async def relay(client: Streams) -> None:
        passage = faults.connection()
        if await passage.meet("entry"):
            raise ConnectionResetError
        await splice(client, await upstream.connect(), passage)

    connections = Connections(faults)
    server = await asyncio.start_server(
        lambda reader, writer: connections.serve(writer, relay((reader, writer))), HOST, port, backlog=BACKLOG
    )
    try:
        yield
    finally:
        server.close()
        await connections.close()


async def splice(client: Streams, server: Streams, passage: Passage, *, answered: bool = False) -> None:
    """Until both have finished. Unless the server has `answered`, its first bytes are where at="exit" is."""
    upward = asyncio.create_task(_pass_requests(client[0], server[1]))
    downward = asyncio.create_task(_pass_answers(server[0], client[1], passage, answered))
    try:
        await asyncio.gather(upward, downward)
    except BaseException:
        reset(server[1].transport)
        raise
    finally:
        upward.cancel()
        downward.cancel()
        server[1].close()


def reset(transport: asyncio.WriteTransport) -> None:
    if not transport.is_closing():
        with contextlib.suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        transport.abort()


async def _pass_requests(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while chunk := await source.read(_CHUNK):
        try:
            sink.write(chunk)
            await sink.drain()
        except OSError:  # the other direction reports it, after whatever the server still answered
            return
    _finish(sink)


async def _pass_answers(
    source: asyncio.StreamReader, sink: asyncio.StreamWriter, passage: Passage, answered: bool
) -> None:
    while chunk := await source.read(_CHUNK):
        if not answered and await passage.meet("exit"):
            raise ConnectionResetError
        answered = True
        kept, cut = passage.clip(chunk)
        sink.write(kept)
        await sink.drain()
        if cut:
            raise Cut
    _finish(sink)


def _finish(sink: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        if sink.can_write_eof():
            sink.write_eof()
        else:
            sink.close()
