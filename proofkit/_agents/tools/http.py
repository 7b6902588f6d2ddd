"""MCP's streamable HTTP transport."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Mapping

import httpx2

from proofkit._agents import jsonrpc
from proofkit._agents.jsonrpc import Frame, RpcError
from proofkit._agents.tools.servers import RemoteServer
from proofkit._agents.tools.transport import CANCELLED, OPENINGS, Forgotten, Unanswered, answer_server
from proofkit._evidence.events import Json
from proofkit._loopback import is_loopback

_NOTICE_SECONDS = 1
_RESUME_MILLISECONDS = 1000  # unless the server names a pause
_RESENDS = 2
_NO_RESULT = "ended its response without a result"


class _BrokenStream(Unanswered):
    """The answer was lost, and the server may have acted on the request."""


class StreamableHttp:
    def __init__(self, server: RemoteServer) -> None:
        try:
            self._url = httpx2.URL(server.url)
        except httpx2.InvalidURL:
            raise Unanswered("unsupported", "has a URL that is not valid") from None
        if server.transport != "http" or self._url.scheme not in ("http", "https"):
            raise Unanswered("unsupported", "uses neither stdio nor streamable HTTP")
        if not is_loopback(self._url.host) and self._url.host not in ("0.0.0.0", "::"):
            raise Unanswered("not-local", "is not on loopback, so it was not called")
        self._headers = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            **{name.lower(): value for name, value in server.headers},
        }
        self._ids = itertools.count(1)
        self._notices: list[asyncio.Task[None]] = []
        # No connection is kept: one that the server had closed meanwhile would pass for a failed call.
        limits = httpx2.Limits(max_keepalive_connections=0)
        self._client = httpx2.AsyncClient(
            verify=self._url.scheme == "https", limits=limits, timeout=None, trust_env=False
        )

    async def request(self, method: str, params: Json, headers: Mapping[str, str]) -> Json:
        """The stateless revision cannot resume a broken stream, so there the request is sent again with a new id."""
        for _ in range(_RESENDS if _is_stateless(headers) else 0):
            with contextlib.suppress(_BrokenStream):
                return await self._request_once(method, params, headers)
        return await self._request_once(method, params, headers)

    async def _request_once(self, method: str, params: Json, headers: Mapping[str, str]) -> Json:
        number = next(self._ids)
        body = jsonrpc.encode(id=number, method=method, params=params)
        try:
            result = jsonrpc.result_of(await self._reply(number, body, headers))
        except asyncio.CancelledError:
            if method not in OPENINGS and not _is_stateless(headers):  # a stateless server sees the stream close
                notice = jsonrpc.encode(method=CANCELLED, params={"requestId": number})
                self._notices.append(asyncio.create_task(self._send_briefly("POST", notice)))
            raise
        if method == "initialize" and isinstance(result, dict) and "protocolVersion" in result:
            self._headers["mcp-protocol-version"] = str(result["protocolVersion"])
        return result

    async def notify(self, method: str) -> None:
        await self._send("POST", jsonrpc.encode(method=method))

    async def close(self) -> None:
        await asyncio.gather(*self._notices)
        if "mcp-session-id" in self._headers:
            await self._send_briefly("DELETE", b"")

    async def _send_briefly(self, verb: str, body: bytes) -> None:
        with contextlib.suppress(Unanswered, TimeoutError):
            await asyncio.wait_for(self._send(verb, body), _NOTICE_SECONDS)

    async def _send(self, verb: str, body: bytes) -> None:
        async with self._exchange(verb, body, {}):
            pass

    @contextlib.asynccontextmanager
    async def _exchange(self, verb: str, body: bytes, headers: Mapping[str, str]) -> AsyncIterator[httpx2.Response]:
        headers = {**self._headers, **headers}
        try:
            for may_follow in (True, False):
                async with self._client.stream(verb, self._url, content=body, headers=headers) as response:
                    if not (may_follow and self._follow(response)):
                        await self._accept(response)
                        yield response
                        return
        except httpx2.ConnectError:
            raise Unanswered("refused", "refused the connection") from None
        except (httpx2.LocalProtocolError, UnicodeEncodeError):  # their text would quote the header
            raise Unanswered("unsupported", "was handed over with a header that HTTP does not allow") from None
        except httpx2.RequestError as error:
            raise _BrokenStream("reset", f"broke off ({type(error).__name__})") from None

    def _follow(self, response: httpx2.Response) -> bool:
        """A mounted server sends /mcp on to /mcp/. The credential never follows to another origin."""
        moved = response.next_request.url if response.next_request and response.status_code in (307, 308) else None
        if moved is None or (moved.scheme, moved.netloc) != (self._url.scheme, self._url.netloc):
            return False
        self._url = moved
        return True

    async def _accept(self, response: httpx2.Response) -> None:
        if (status := response.status_code) >= 300:
            # A call whose stream is being resumed was acted on, and must not be made again.
            forgotten = status == 404 and "mcp-session-id" in self._headers and response.request.method == "POST"
            said = (await response.aread()).decode(errors="replace").strip()
            message = f"answered HTTP {status} {response.reason_phrase}" + (f": {said}" if said else "")
            raise (Forgotten if forgotten else Unanswered)("http", message, status=status)
        if session := response.headers.get("mcp-session-id"):
            self._headers["mcp-session-id"] = session

    async def _reply(self, number: int, body: bytes, headers: Mapping[str, str]) -> Frame:
        """A server may close a stream of numbered events early. The client then comes back for the rest."""
        verb, last_event, pause = "POST", "", _RESUME_MILLISECONDS
        while True:
            async with self._exchange(verb, body, headers) as response:
                if not response.headers.get("content-type", "").startswith("text/event-stream"):
                    if frame := await self._receive(await response.aread(), number):
                        return frame
                    raise Unanswered("malformed", _NO_RESULT)
                async for event in httpx2.EventSource(response, max_event_size=None):
                    last_event, pause = event.id or last_event, pause if event.retry is None else event.retry
                    if event.data.strip() and (frame := await self._receive(event.data, number)):
                        return frame
            if not last_event or _is_stateless(headers):
                raise _BrokenStream("malformed", _NO_RESULT)
            await asyncio.sleep(pause / 1000)
            verb, body, headers = "GET", b"", {"last-event-id": last_event}

    async def _receive(self, data: str | bytes, number: int) -> Frame | None:
        """The message, if it answers the request `number`. A request of the server's own is answered."""
        try:
            frame = json.loads(data)
        except (ValueError, RecursionError):
            raise Unanswered("malformed", "answered with something that is not JSON") from None
        match frame:
            case {"method": str(method), "id": asked}:
                await self._send("POST", _response(asked, method))
            case {"id": answered} if answered in (number, None):
                return dict(frame)
        return None


def _is_stateless(headers: Mapping[str, str]) -> bool:
    return "mcp-method" in headers


def _response(number: Json, method: str) -> bytes:
    try:
        return jsonrpc.encode(id=number, result=answer_server(method))
    except RpcError as error:
        return jsonrpc.encode(id=number, error=error.member)
