"""One end of a connection through a link: the client or the server."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import TypeAlias

import psutil

Send: TypeAlias = Callable[[bytes], Awaitable[None]]

CHUNK = 1 << 16
_LONGEST_LINE = 1 << 20


class Stream(asyncio.StreamReader):
    """As on a socket, what came before a reset can still be read, and what came together goes on together."""

    writer: asyncio.StreamWriter

    def __init__(self) -> None:
        super().__init__(_LONGEST_LINE)
        self.ended = asyncio.Event()  # it will send no more, though some of what it sent may still be unread
        self.failure: BaseException | None = None
        self._unsent = bytearray()

    def feed_eof(self) -> None:
        super().feed_eof()
        self.ended.set()

    def set_exception(self, exc: BaseException) -> None:
        self.failure = exc
        self.feed_eof()

    async def receive(self, most: int = CHUNK) -> bytes:
        return self._unless_failed(await self.read(min(most, CHUNK)))

    async def line(self) -> bytes:
        return self._unless_failed(await self.readline())

    async def send(self, data: bytes) -> None:
        await self.writer.drain()
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent += data

    async def offer(self, data: bytes) -> None:
        """Send, unless it has gone. Its own side reports that, after whatever it still answered."""
        with contextlib.suppress(OSError):
            await self.send(data)

    async def is_listening(self) -> bool:
        """A peer that has closed looks the same on the wire as one that has only finished sending."""
        ends = [self.writer.get_extra_info(end)[1] for end in ("peername", "sockname")]
        try:
            sockets = [] if self.failure else await asyncio.to_thread(psutil.net_connections, "tcp")
        except psutil.Error:
            return False
        return any(each.pid and [*each.laddr[1:], *each.raddr[1:]] == ends for each in sockets)

    def finish(self) -> None:
        self._flush()
        with contextlib.suppress(OSError):
            if self.writer.can_write_eof():
                self.writer.write_eof()
            else:
                self.writer.close()

    def close(self) -> None:
        self._flush()
        self.writer.close()

    def reset(self) -> None:
        self._flush()
        if not self.writer.is_closing():
            with contextlib.suppress(OSError):
                at_once = struct.pack("ii", 1, 0)
                self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
            self.writer.transport.abort()

    def _flush(self) -> None:
        data, self._unsent = self._unsent, bytearray()
        if data and not self.writer.is_closing():
            self.writer.write(data)

    def _unless_failed(self, data: bytes) -> bytes:
        if self.failure and not data:
            raise self.failure
        return data
