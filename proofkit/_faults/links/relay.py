"""Passing bytes both ways as they come, along with half-closes and resets."""

import asyncio

from proofkit._faults.links.faults import Passage
from proofkit._faults.links.stream import Send, Stream


class Truncated(Exception):
    """A Truncate has passed on all that it will."""


def through(passage: Passage, send: Send, *, answered: bool = False) -> Send:
    """`send`, with the passage's faults. Unless the server has `answered`, its first bytes are where at="exit" is."""

    async def faulty(data: bytes) -> None:
        nonlocal answered
        if not answered and await passage.apply_faults("exit"):
            raise ConnectionResetError
        answered = True
        kept, truncated = passage.clip(data)
        await send(kept)
        if truncated:
            raise Truncated

    return faulty


async def splice(client: Stream, server: Stream, answer: Send) -> None:
    """Until both have finished."""
    directions = [
        asyncio.create_task(_pass(*ends)) for ends in ((client, server.offer, server), (server, answer, client))
    ]
    try:
        await asyncio.gather(*directions)
    except BaseException:
        server.reset()
        raise
    finally:
        for direction in directions:
            direction.cancel()
        server.close()


async def _pass(source: Stream, send: Send, sink: Stream) -> None:
    while data := await source.receive():
        await send(data)
    sink.finish()
