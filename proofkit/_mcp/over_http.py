"""Serving Streamable HTTP on loopback, to whoever holds the session's bearer."""

import contextlib
import hmac
import json
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import anyio
import uvicorn
from attrs import frozen
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from proofkit._errors import UsageError
from proofkit._mcp.session import McpSession

_HOST = "127.0.0.1"
_PATH = "/mcp"
_REFUSAL = JSONResponse(
    {"error": "invalid_token", "error_description": "Send the bearer of a lease that has not ended."},
    status_code=401,
    headers={"WWW-Authenticate": 'Bearer realm="proofkit"'},
)


def listener(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_HOST, port or 0))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot listen on {_HOST}:{port}: {why}. Name another --port, or leave it out.") from None


@contextlib.asynccontextmanager
async def serving(
    listening: socket.socket, bearer: str, session: McpSession, server: Server[Any], end: Callable[[str], None]
) -> AsyncIterator[None]:
    port = listening.getsockname()[1]
    hosts = [f"{_HOST}:{port}", f"localhost:{port}"]
    # Not any loopback origin, as the SDK would have it: the pages of the app under test are on those.
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=[f"http://{host}" for host in hosts])
    app = _BearerCheck(
        server.streamable_http_app(streamable_http_path=_PATH, transport_security=security), bearer, session
    )
    web = _Web(
        uvicorn.Config(
            app, lifespan="off", ws="none", log_level="critical", proxy_headers=False, timeout_graceful_shutdown=1
        )
    )

    async def listen() -> None:
        await web.serve([listening])
        end("its HTTP server has stopped")

    async with anyio.create_task_group() as tasks:
        async with server.session_manager.run():
            tasks.start_soon(listen)
            print(json.dumps({"url": f"http://{hosts[0]}{_PATH}", "bearer": bearer}), flush=True)
            yield
        web.should_exit = True


@frozen
class _BearerCheck:
    _app: ASGIApp
    _bearer: str
    _session: McpSession

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
        holds = scheme.lower() == "bearer" and hmac.compare_digest(offered.strip().encode(), self._bearer.encode())
        await (self._app if holds and not self._session.ended else _REFUSAL)(scope, receive, send)


class _Web(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """A signal ends the session, which then ends this."""
        yield
