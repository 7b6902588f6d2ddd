"""A lease from its beginning to its end."""

import asyncio
import secrets
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import anyio
from attrs import frozen
from mcp.server.lowlevel import Server

from proofkit._mcp import over_http, over_stdio
from proofkit._mcp.lease import Lease
from proofkit._mcp.terms import Terms
from proofkit._mcp.tools import Tools
from proofkit._processes.scratch import owned_scratch

# Serves while it is entered, and calls its second argument if it stops by itself.
_Transport: TypeAlias = Callable[[Server[Any], Callable[[str], None]], AbstractAsyncContextManager[None]]

_LAST_WORDS = 0.2  # seconds for the answers of the calls that were cut short to reach the client


@frozen
class LeaseEnd:
    why: str
    signalled: bool
    evidence: tuple[Path, ...]


def serve(terms: Terms) -> LeaseEnd:
    with ExitStack() as stack:
        scratch = stack.enter_context(owned_scratch())
        if not terms.http:
            return anyio.run(_hold, Lease(terms, scratch), over_stdio.serving)
        listener, bearer = stack.enter_context(over_http.listener(terms.port)), secrets.token_urlsafe(32)
        lease = Lease(terms, scratch, bearer=bearer, port=listener.getsockname()[1])
        return anyio.run(_hold, lease, partial(over_http.serving, listener, bearer, lease))


async def _hold(lease: Lease, transport: _Transport) -> LeaseEnd:
    tools = Tools(lease)
    loop = asyncio.get_running_loop()
    cause: asyncio.Future[signal.Signals | str] = loop.create_future()

    def end(why: signal.Signals | str) -> None:
        if not cause.done():
            cause.set_result(why)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, end, number)
    async with transport(tools.server, end):
        if ttl := lease.terms.ttl:
            loop.call_later(ttl, end, f"its --ttl of {ttl:g} s has passed")
        first = await cause
        why = first if isinstance(first, str) else f"the server got {first.name}"
        await lease.end(why)
        await tools.close()
        await anyio.sleep(_LAST_WORDS)
    return LeaseEnd(why, isinstance(first, signal.Signals), tuple(lease.evidence))
