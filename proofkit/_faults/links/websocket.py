"""WebSockets pass as bytes after their request, so extensions, pings and close codes stay the app's own."""

import asyncio

from aiohttp import web

from proofkit._faults.links.faults import Passage
from proofkit._faults.links.relay import Connections, Cut, splice
from proofkit._faults.links.upstream import Streams, Upstream
from proofkit._scenario.effects import Reset, Respond


async def tunnel(
    request: web.BaseRequest, upstream: Upstream, passage: Passage, tunnels: Connections
) -> Reset | Respond | None:
    """Take the connection over from aiohttp, unless a fault at the exit ends the request."""
    server = await upstream.connect()
    try:
        server[1].write(_head(request, upstream))
        answer = await server[0].readuntil(b"\r\n\r\n")
        if ending := await passage.meet("exit") or (None if request.transport else Reset()):
            server[1].close()
            return ending
        assert request.transport
        request.transport.pause_reading()
        client = await asyncio.open_connection(sock=request.transport.get_extra_info("socket").dup())
    except BaseException:
        server[1].close()
        raise
    request.transport.abort()
    client[1].write(answer)
    tunnels.serve(client[1], _pass_frames(client, server, passage))
    return None


async def _pass_frames(client: Streams, server: Streams, passage: Passage) -> None:
    if passage.clip(b"")[1]:
        server[1].close()
        raise Cut
    await splice(client, server, passage, answered=True)


def _head(request: web.BaseRequest, upstream: Upstream) -> bytes:
    lines = [f"{request.method} {request.raw_path} HTTP/1.1".encode(errors="surrogateescape")]
    for name, value in request.raw_headers:
        renamed = upstream.needs_proxy and name.lower() == b"host"
        lines.append(name + b": " + (upstream.authority.encode() if renamed else value))
    return b"\r\n".join([*lines, b"", b""])
