"""The HTTP proxy behind a link's relay. It streams, and adds no retry, redirect, cookie or decompression."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from aiohttp import hdrs, web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from proofkit._faults.links.faults import LinkFaults, Passage
from proofkit._faults.links.relay import BACKLOG, Connections, reset
from proofkit._faults.links.upstream import HOST, Upstream
from proofkit._faults.links.websocket import tunnel
from proofkit._scenario.effects import Reset, Respond

_HOP_BY_HOP = {
    "connection",
    "expect",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}
_LIMITS: dict[str, Any] = {"max_line_size": 1 << 20, "max_field_size": 1 << 20}  # leave refusing to the app
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)  # aiohttp's errors quote headers


@contextlib.asynccontextmanager
async def proxying(upstream: Upstream, faults: LinkFaults) -> AsyncIterator[Upstream]:
    """Gives the proxy's own address."""
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=True, ssl=upstream.tls or True),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        auto_decompress=False,
        skip_auto_headers=(hdrs.ACCEPT, hdrs.ACCEPT_ENCODING, hdrs.CONTENT_TYPE, hdrs.USER_AGENT),
        middlewares=(_once,),
        **_LIMITS,
    )
    tunnels = Connections(faults)
    handle = _Proxy(upstream, faults, session, tunnels).handle
    server = web.Server(
        handle, handler_cancellation=True, auto_decompress=False, access_log=None, logger=_SILENT, **_LIMITS
    )
    async with session:
        listener = await asyncio.get_running_loop().create_server(server, HOST, 0, backlog=BACKLOG)
        try:
            yield Upstream.parse(f"tcp://{HOST}:{listener.sockets[0].getsockname()[1]}")
        finally:
            listener.close()
            await tunnels.close()
            for connection in server.connections:
                connection.force_close()
            await server.shutdown(1)


async def _once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """After a lost connection aiohttp would send a GET again, and so hide the failure from the app."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


class _Proxy:
    def __init__(
        self, upstream: Upstream, faults: LinkFaults, session: aiohttp.ClientSession, tunnels: Connections
    ) -> None:
        self._upstream = upstream
        self._faults = faults
        self._session = session
        self._tunnels = tunnels

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            passage = self._faults.request(request.method, request.raw_path)
            if ending := await passage.meet("entry"):
                return _instead(request, ending)
            if request.headers.get(hdrs.UPGRADE, "").lower() == "websocket":
                return _instead(request, await tunnel(request, self._upstream, passage, self._tunnels))
            return await self._forward(request, passage)
        except (ssl.SSLCertVerificationError, aiohttp.ClientConnectorCertificateError):
            self._faults.distrusted()
        except (aiohttp.ClientError, OSError, EOFError):
            pass  # the server's failure reaches the client as a failure
        except Exception as error:
            self._faults.failed(error)
        return _instead(request, Reset())

    async def _forward(self, request: web.BaseRequest, passage: Passage) -> web.StreamResponse:
        upstream, headers = self._upstream, _end_to_end(request.headers)
        if upstream.needs_proxy:
            headers[hdrs.HOST] = upstream.authority
        if request.headers.get(hdrs.EXPECT, "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        url = URL(f"{'https' if upstream.tls else 'http'}://{upstream.authority}{request.raw_path}", encoded=True)
        body = request.content.iter_any() if request.body_exists else None
        async with self._session.request(
            request.method, url, headers=headers, data=body, allow_redirects=False
        ) as answer:
            if ending := await passage.meet("exit"):
                return _instead(request, ending)
            return await _stream(request, answer, passage)


class _AsAnswered(web.StreamResponse):
    """aiohttp would add a type, a server and a date that the app never sent."""

    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        super().__init__(status=answer.status, reason=answer.reason, headers=_end_to_end(answer.headers))
        self._absent = [name for name in (hdrs.CONTENT_TYPE, hdrs.SERVER, hdrs.DATE) if name not in answer.headers]

    async def _write_headers(self) -> None:
        for name in self._absent:
            self.headers.popall(name, None)
        await super()._write_headers()


async def _stream(request: web.BaseRequest, answer: aiohttp.ClientResponse, passage: Passage) -> web.StreamResponse:
    response = _AsAnswered(answer)
    await response.prepare(request)
    length = 0 if request.method == hdrs.METH_HEAD or answer.status in (204, 304) else answer.content_length
    _, cut = passage.clip(b"", length)
    with contextlib.suppress(aiohttp.ClientError):
        while not cut:
            if not (chunk := await answer.content.readany()):
                return response
            kept, cut = passage.clip(chunk, length)
            await response.write(kept)
    # Unlike a reset, a close lets the client read what came before it. The missing end tells it the rest.
    if request.transport:
        request.transport.close()
    return response


def _instead(request: web.BaseRequest, ending: Reset | Respond | None) -> web.StreamResponse:
    if isinstance(ending, Respond):
        headers = CIMultiDict(ending.headers or {})
        headers.setdefault(hdrs.CONTENT_TYPE, "text/plain; charset=utf-8")
        return web.Response(status=ending.status, body=ending.body.encode(errors="replace"), headers=headers)
    if ending and request.transport:
        reset(request.transport)
    return web.Response()  # never sent: the connection is gone, or is a tunnel's now


def _end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    named = {name.strip().lower() for value in headers.getall(hdrs.CONNECTION, ()) for name in value.split(",")}
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP | named)
