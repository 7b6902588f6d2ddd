"""One connection of the app's, led through proofkit, and what faults do to its requests."""

import asyncio
import contextlib
import re
import socket
import time
from collections.abc import Awaitable, Callable

from proofkit._evidence.events import Access
from proofkit._faults.links.messages import response
from proofkit._faults.links.stream import Stream
from proofkit._faults.system.faults import Source, SystemFaults
from proofkit._faults.system.processes import Frames, Process
from proofkit._faults.system.protocols import DEADLOCK, Reader, is_whole_statement
from proofkit._scenario.effects import Deadlock, Reset, Respond, Silence, Stall, Truncate
from proofkit._scenario.fault import Fault

_REST_OF_A_REQUEST = 0.05  # seconds without a byte, after which an upload is taken to be over
_LAST_WORDS = 1  # seconds for passing on what a peer said before it went
_Before = Callable[["Relay"], Awaitable[None]]
_FRAMED = re.compile(rb"(?i)\n(content-length|transfer-encoding):")


class _Ended(Exception):
    """A fault ends the connection with an ordinary close."""


class Relay:
    def __init__(
        self, faults: SystemFaults, reader: Reader, process: Process, peer: str, address: str, frames: Frames
    ) -> None:
        self.process, self.peer, self.address = process, peer, address
        self.frames = frames  # of the latest call that sent on it
        self.awaits_answer = False  # from the real peer
        self.sent_at: float | None = None  # when the app last sent on it, unless it has been answered since
        self.asked_at, self.asked_in = 0.0, ""  # the time and the step of its latest request
        self._faults, self._reader = faults, reader
        self._is_swallowing = self._is_holding = False
        self._on_answer: Fault | None = None
        self._read: Access | None = None  # the answer that is due, if its request writes nothing
        self._asked_again, self._has_said_all = asyncio.Event(), asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def is_open(self) -> bool:
        return not (self._task and self._task.done())

    @property
    def is_silent(self) -> bool:
        return self._is_swallowing or self._is_holding

    @property
    def is_idle(self) -> bool:
        return self.is_open and not self._reader.in_request

    @property
    def source(self) -> Source:
        return Source(self.process, lambda: self.frames)

    async def run(self, app_end: socket.socket, peer_end: socket.socket, before_request: _Before) -> None:
        self._task, self._before_request = asyncio.current_task(), before_request
        self._app, self._server = await _stream(app_end), await _stream(peer_end)
        directions = [asyncio.create_task(self._pass_requests()), asyncio.create_task(self._pass_answers())]
        try:
            await asyncio.gather(*directions)
        except (OSError, asyncio.CancelledError):
            self._app.reset()
            self._server.reset()
        except _Ended:
            pass
        finally:
            self.awaits_answer = False
            for direction in directions:
                direction.cancel()
            self._app.close()
            self._server.close()

    async def cut(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _pass_requests(self) -> None:
        while data := await self._app.receive():
            self._asked_again.set()
            if request := self._reader.sent(data):
                access = Access("peer", "request", self.peer, *request)
                self.asked_at, self.asked_in = time.monotonic(), self._faults.step
                await self._before_request(self)
                await self._faults.points.passing(access, self.frames)
                self._read = None if access.writes else Access("peer", "answer", self.peer, *request)
                if fault := self._faults.firing(access, self.source, real_names=(self.address,)):
                    data = await self._fail(fault, data)
            if not self._is_swallowing:
                await self._pass_on(data)
        self._asked_again.set()
        self._server.finish()

    async def _pass_on(self, data: bytes) -> None:
        self.awaits_answer = not self._has_said_all.is_set()
        try:
            await self._server.send(data)
        except OSError:  # the app must find that too, even one that only ever writes
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_said_all.wait(), _LAST_WORDS)
            raise

    async def _fail(self, fault: Fault, data: bytes) -> bytes:
        """Returns what to send on."""
        effect = fault.effect
        if isinstance(effect, Deadlock):
            while not is_whole_statement(data) and (more := await self._app.receive()):
                data += more
            return DEADLOCK
        if fault.at == "exit" or isinstance(effect, Truncate | Stall):
            self._on_answer = fault
        elif isinstance(effect, Respond):
            with contextlib.suppress(TimeoutError):  # to close with unread bytes would reset the connection
                while await asyncio.wait_for(self._app.receive(), _REST_OF_A_REQUEST):
                    pass
            await self._respond(effect, data.partition(b" ")[0])
        elif isinstance(effect, Reset):
            raise ConnectionResetError
        else:
            self._is_swallowing = True
        return data

    async def _respond(self, effect: Respond, method: bytes) -> None:
        await self._app.send(response(effect, method, closing=True))
        raise _Ended

    async def _pass_answers(self) -> None:
        while data := await self._server.receive():
            self.awaits_answer = False
            self._reader.answered(data)
            if read := self._read:  # what it says can go stale before the app has put it anywhere
                self._read = None
                await self._faults.points.passing(read, self.frames)
            if (fault := self._on_answer) and not self._reader.in_request:
                self._on_answer = None
                await self._fail_answer(fault, data)
            await self._app.send(data)
            asyncio.get_running_loop().call_soon(self._note_answer, self.sent_at)  # once the bytes have gone
        self.awaits_answer = False
        self._has_said_all.set()
        if not self._is_swallowing:  # a peer that stays silent does not hang up either
            self._app.finish()

    def _note_answer(self, sent_at: float | None) -> None:
        if self.sent_at == sent_at:
            self.sent_at = None

    async def _fail_answer(self, fault: Fault, data: bytes) -> None:
        match fault.effect:
            case Silence():
                self._asked_again.clear()
                self._is_holding = True
                await self._asked_again.wait()
                self._is_holding = False
            case Respond() as effect:
                await self._respond(effect, b"")
            case Truncate(after_bytes=kept):
                # Where nothing tells the app that bytes are missing, only a reset does.
                raise _Ended if await self._pass_part(data, kept) else ConnectionResetError
            case Stall():
                await self._pass_part(data, 1)
                self._is_swallowing = True
                self._asked_again.clear()
                await self._asked_again.wait()  # or has given up
                raise ConnectionResetError
            case _:
                raise ConnectionResetError

    async def _pass_part(self, data: bytes, kept: int) -> bool:
        """Returns whether the app can tell that more should come."""
        head, blank, body = data.partition(b"\r\n\r\n") if data.startswith(b"HTTP/") else (b"", b"", data)
        with contextlib.suppress(TimeoutError):
            while len(body) <= kept and (more := await asyncio.wait_for(self._server.receive(), 1)):
                body += more
        if body:
            await self._app.send(head + blank + body[: min(kept, len(body) - 1)])
        return bool(body and (not head or _FRAMED.search(head)))


async def _stream(end: socket.socket) -> Stream:
    if end.family != socket.AF_UNIX:  # the app and its peer have already decided what goes together
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    loop, stream = asyncio.get_running_loop(), Stream()
    protocol = asyncio.StreamReaderProtocol(stream)
    transport, _ = await loop.connect_accepted_socket(lambda: protocol, end)
    stream.writer = asyncio.StreamWriter(transport, protocol, stream, loop)
    return stream
