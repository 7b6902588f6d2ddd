"""Serving HTTP on one of the cell's ports."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeAlias

from aiohttp import web

from proofkit._errors import MachineryError
from proofkit._processes.endpoint import Endpoint
from proofkit._processes.loop import Loop

Handler: TypeAlias = Callable[[web.Request], Awaitable[web.StreamResponse]]

_LONGEST_LINE = 2**20


@contextlib.contextmanager
def serving(handler: Handler, loop: Loop, port: int) -> Iterator[Endpoint]:
    """`handler` gets every request, and is cancelled if its client hangs up."""
    runner = loop.call(_start(handler, port))
    try:
        yield Endpoint(f"http://127.0.0.1:{port}", port)
    finally:
        loop.call(runner.cleanup())


async def _start(handler: Handler, port: int) -> web.AppRunner:
    app = web.Application()
    app.router.add_route("*", r"/{path:[\s\S]*}", handler)
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.01,
        max_line_size=_LONGEST_LINE,
        max_field_size=_LONGEST_LINE,
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError as error:
        await runner.cleanup()
        raise MachineryError(f"Port {port} was reserved, but cannot be listened on: {error.strerror}.") from None
    return runner
