"""Failing a page's WebSocket, which DevTools cannot do, as its opening request passes the guard."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from proofkit._browser.guard.headers import REQUEST_LINE
from proofkit._browser.guard.policy import Destination
from proofkit._scenario.effects import Reset, Respond
from proofkit._scenario.fault import Fault

SocketFaults: TypeAlias = Callable[[str], Awaitable[Fault | None]]  # by URL

_HEAD_END = b"\r\n\r\n"


async def fault_on(head: bytes, to: Destination, faults: SocketFaults) -> Fault | None:
    """`head` is what a connection sends first. Chromium sends a request's head in one piece."""
    request = REQUEST_LINE.match(head)
    if not request or b"\r\nupgrade: websocket" not in head.partition(_HEAD_END)[0].lower():
        return None
    return await faults(f"ws://{to}{request[2].decode(errors='replace')}")


async def fail(
    fault: Fault, page: asyncio.StreamWriter, answers: asyncio.StreamReader, has_left: Callable[[], Awaitable[object]]
) -> None:
    """Returns when the connection is to end. With at="exit", the server has been sent the request."""
    opening = await answers.readuntil(_HEAD_END) if fault.at == "exit" else b""
    if isinstance(effect := fault.effect, Respond):
        headers = "".join(f"{name}: {value}\r\n" for name, value in (effect.headers or {}).items())
        page.write(f"HTTP/1.1 {effect.status} Failed\r\n{headers}Connection: close\r\n\r\n{effect.body}".encode())
    elif isinstance(effect, Reset):
        page.write(opening)
    else:
        await has_left()
    await page.drain()
