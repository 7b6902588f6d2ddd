"""A session from its beginning to its end."""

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
from proofkit._mcp.options import ServerOptions
from proofkit._mcp.session import McpSession
from proofkit._mcp.tools import Tools
from proofkit._processes.scratch import owned_scratch

# Serves while it is entered, and calls its second argument if it stops by itself.
_Transport: TypeAlias = Callable[[Server[Any], Callable[[str], None]], AbstractAsyncContextManager[None]]

_FLUSH_SECONDS = 0.2  # for the answers of the calls that were cut short to reach the client


@frozen
class SessionEnd:
    why: str
    signalled: bool
    evidence: tuple[Path, ...]


def serve(options: ServerOptions) -> SessionEnd:
    with ExitStack() as stack:
        scratch = stack.enter_context(owned_scratch())
        if not options.http:
            return anyio.run(_serve, McpSession(options, scratch), over_stdio.serving)
        listener, bearer = stack.enter_context(over_http.listener(options.port)), secrets.token_urlsafe(32)
        session = McpSession(options, scratch, bearer=bearer, port=listener.getsockname()[1])
        return anyio.run(_serve, session, partial(over_http.serving, listener, bearer, session))


async def _serve(session: McpSession, transport: _Transport) -> SessionEnd:
    tools = Tools(session)
    loop = asyncio.get_running_loop()
    cause: asyncio.Future[signal.Signals | str] = loop.create_future()

    def end(why: signal.Signals | str) -> None:
        if not cause.done():
            cause.set_result(why)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, end, number)
    async with transport(tools.server, end):
        if ttl := session.options.ttl:
            loop.call_later(ttl, end, f"its --ttl of {ttl:g} s has passed")
        first = await cause
        why = first if isinstance(first, str) else f"the server got {first.name}"
        await session.end(why)
        await tools.close()
        await anyio.sleep(_FLUSH_SECONDS)
    return SessionEnd(why, isinstance(first, signal.Signals), tuple(session.evidence))
