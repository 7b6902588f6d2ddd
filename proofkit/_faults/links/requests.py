"""A connection on which the link follows HTTP/1, so that faults can meet each request. The rest passes unchanged."""

import asyncio
import ssl
from collections.abc import Awaitable
from typing import NoReturn, TypeVar

from proofkit._faults.links.faults import LinkFaults, Passage
from proofkit._faults.links.messages import ANSWER, REQUEST, Head, chunks, content, response
from proofkit._faults.links.relay import Truncated, splice, through
from proofkit._faults.links.stream import Send, Stream
from proofkit._faults.links.upstream import Upstream
from proofkit._scenario.effects import Reset, Respond

T = TypeVar("T")

_UNREADABLE = {b"PRI * HTTP/2.0\r\n": "HTTP/2", b"\x16": "TLS"}
_MOMENT = 0.02  # a fault that does not wait has been met long before this


class Conversation:
    """The client's connection has one to the server, made when a request first needs it."""

    def __init__(self, client: Stream, send: Send, upstream: Upstream, faults: LinkFaults) -> None:
        self._client = client
        self._send = send
        self._upstream = upstream
        self._faults = faults
        self._server: Stream | None = None
        self._upload: asyncio.Task[None] | None = None  # it may outlast the answer

    async def run(self) -> None:
        try:
            while (first := await _first_of(self._next_request(), self._server_ends())) and await self._serve(first):
                pass
        except BaseException:
            if self._server:
                self._server.reset()
            raise
        finally:
            if self._upload:
                _abandon(self._upload)
            if self._server:
                self._server.close()

    async def _next_request(self) -> bytes:
        """Its first line. Other protocols may never send a line break."""
        if self._upload:
            await self._upload
        while (first := await self._client.receive(1)) in (b"\r", b"\n"):
            pass
        return first + await self._client.line() if first.isalpha() else first

    async def _server_ends(self) -> bytes:
        """Between requests, a server speaks only to say that it is leaving."""
        if not self._server:
            await _for_ever()
        await self._pass_the_rest(self._server)
        return b""

    async def _serve(self, first: bytes) -> bool:
        """Returns whether another request may follow."""
        if not (line := REQUEST.fullmatch(first)):
            if first in _UNREADABLE and (self._faults.need_requests or self._upstream.tls):
                self._faults.unreadable(_UNREADABLE[first])
            await (other := await self._connected()).offer(first)
            await splice(self._client, other, self._send)
            return False
        method, request = line[1], await Head.read(self._client, first)
        passage = self._faults.request(method.decode(errors="replace"), line[2].decode(errors="replace"))
        ending = await self._meet(passage, "entry")
        server = None if ending else await self._connected()
        self._upload = asyncio.create_task(self._pass_request(request, server))
        if server:
            outcome = await _first_of(self._pass_answer(method, server, passage), self._pass_half_close(server))
            if outcome == "switched":
                await self._upload
                await (frames := through(passage, self._send, answered=True))(b"")
                await splice(self._client, server, frames)
            if not isinstance(outcome, Respond):
                return outcome == "answered"
            server.close()
            self._server, ending = None, outcome
        assert ending
        # A client that waited for leave to send its body may now never send it.
        closing = line[3] == b"0" or b"close" in request.values(b"connection") or bool(request.values(b"expect"))
        await self._send(response(ending, method, closing=closing))
        if closing:
            self._client.finish()
            await self._upload  # to close with unread bytes would reset the connection, and lose the answer
        return not closing

    async def _meet(self, passage: Passage, at: str) -> Respond | None:
        ending = await _first_of(passage.apply_faults(at), self._client_gives_up())
        if isinstance(ending, Reset):
            raise ConnectionResetError
        return ending

    async def _client_gives_up(self) -> NoReturn:
        await self._client.ended.wait()
        await asyncio.sleep(_MOMENT)
        if await self._client.is_listening():
            await _for_ever()
        raise ConnectionAbortedError

    async def _connected(self) -> Stream:
        if self._server and self._server.ended.is_set():  # it grew tired of an idle connection during a Delay
            self._server.close()
            self._server = None
        try:
            self._server = self._server or await self._upstream.connect()
        except ssl.SSLCertVerificationError:
            self._faults.distrusted()
            raise
        return self._server

    async def _pass_request(self, head: Head, server: Stream | None) -> None:
        """With no server, the body is read and dropped."""
        send = server.offer if server else _drop
        if self._upstream.needs_own_name:
            head = head.replace(b"host", f"Host: {self._upstream.authority}\r\n".encode())
        if self._faults.need_requests and head.values(b"upgrade") == [b"h2c"]:  # both then stay with HTTP/1
            head = head.replace(b"upgrade", b"")
        await send(bytes(head))
        if head.is_chunked:
            async for parts in chunks(self._client):
                await send(b"".join(parts))
        else:
            async for data in content(self._client, head.length(0)):
                await send(data)

    async def _pass_half_close(self, server: Stream) -> NoReturn:
        assert self._upload
        await asyncio.shield(self._upload)
        await self._client.ended.wait()
        if self._client.failure:
            raise self._client.failure
        # TLS has no half-close, so there the connection ends only for a client that has gone.
        if self._client.at_eof() and not (self._upstream.tls and await self._client.is_listening()):
            server.finish()
        await _for_ever()

    async def _pass_answer(self, method: bytes, server: Stream, passage: Passage) -> Respond | str:
        """Gives the Respond that replaces it, or "answered", "switched" to another protocol, or "closed"."""
        while line := ANSWER.match(first := await server.line()):
            head, status = await Head.read(server, first), int(line[1])
            if status < 200 and status != 101:
                await self._send(bytes(head))
                continue
            if ending := await self._meet(passage, "exit"):
                return ending
            await self._send(bytes(head))
            if status == 101 or (method == b"CONNECT" and status < 300):
                return "switched"
            if method != b"HEAD" and status not in (204, 304):
                await (
                    self._pass_chunks(server, passage) if head.is_chunked else self._pass_content(server, head, passage)
                )
            return "closed" if server.at_eof() and not server.failure else "answered"
        if first:
            await self._send(first)
        await self._pass_the_rest(server)
        return "closed"

    async def _pass_content(self, server: Stream, head: Head, passage: Passage) -> None:
        length = head.length(None)
        # Where no length tells the client that bytes are missing, only a reset does.
        ending = ConnectionResetError if length is None else Truncated
        if passage.clip(b"", length)[1]:
            raise ending
        async for data in content(server, length):
            kept, truncated = passage.clip(data, length)
            await self._send(kept)
            if truncated:
                raise ending

    async def _pass_chunks(self, server: Stream, passage: Passage) -> None:
        """Clients drop a chunk that is cut short, so where a Truncate may fire, each piece is made a whole chunk."""
        reframing = passage.may_truncate
        if passage.clip(b"")[1]:
            raise Truncated
        async for framing, data, ending in chunks(server):
            kept, truncated = passage.clip(data)
            await self._send(
                (b"%x\r\n%b\r\n" % (len(kept), kept) if kept else ending) if reframing else framing + kept + ending
            )
            if truncated:
                raise Truncated

    async def _pass_the_rest(self, server: Stream) -> None:
        async for data in content(server, None):
            await self._send(data)


async def _first_of(*work: Awaitable[T]) -> T:
    """The others are cancelled. Of those that end together, the earliest in `work` counts."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            _abandon(task)
        await asyncio.wait(tasks)


def _abandon(task: asyncio.Future[T]) -> None:
    task.cancel()
    task.add_done_callback(lambda _: task.cancelled() or task.exception())  # or asyncio would print it


async def _for_ever() -> NoReturn:
    while True:
        await asyncio.Event().wait()


async def _drop(_: bytes) -> None:
    pass
