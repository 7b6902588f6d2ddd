"""The guard: a SOCKS proxy through which a browser context makes its connections, or is refused them."""

import asyncio
import ipaddress
import socket
import struct
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import TypeAlias

from proofkit._browser.guard import sockets
from proofkit._browser.guard.headers import CHUNK, REQUEST_LINE, unchanged, with_headers
from proofkit._browser.guard.peer import is_another_user
from proofkit._browser.guard.policy import Destination

_Streams: TypeAlias = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_NO_AUTHENTICATION = b"\x05\x00"
_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)
_UNREACHABLE = b"\x05\x05\x00\x01" + bytes(6)
_CONNECT = 1
_ADDRESS_LENGTHS = {1: 4, 4: 16}  # by SOCKS address type; a name gives its own
_LONGEST_HEAD = 1 << 22  # Chromium's longest URL is half of this
_FIRST_WORDS = 5  # seconds in which a refused connection may say what it wanted
_BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)


class Guard:
    """Lives on the cell's loop. Unlike Playwright's routes it sees every kind of request, and never stands still."""

    def __init__(
        self,
        permits: Callable[[Destination], bool],
        refused: Callable[[str], object],
        headers: Mapping[Destination, Mapping[str, str]],
        socket_faults: sockets.SocketFaults | None = None,
    ) -> None:
        self._socket_faults = socket_faults
        self.permits = permits
        self._refused = refused
        self._headers = headers
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=_LONGEST_HEAD)
        self.port: int = self._server.sockets[0].getsockname()[1]
        self.url = f"socks5://127.0.0.1:{self.port}"

    async def close(self) -> None:
        self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(*_BROKEN):
            destination = await _handshake(reader, writer)
            if destination in self._headers and is_another_user(*map(writer.get_extra_info, ("sockname", "peername"))):
                return
            if self.permits(destination):
                await self._relay(destination, reader, writer)
            else:
                await self._refuse(destination, reader, writer)

    async def _refuse(self, to: Destination, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Hear the request out, to name it, and then hang up: any answer would let a no-cors fetch succeed."""
        said = b""
        try:
            writer.write(_CONNECTED)
            said = await asyncio.wait_for(reader.read(CHUNK), _FIRST_WORDS)
        finally:
            self._refused(_describe(to, said))

    async def _relay(self, to: Destination, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            answers, upstream = await _connect(to)
        except OSError:
            writer.write(_UNREACHABLE)
            return None
        writer.write(_CONNECTED)
        requests = with_headers(reader, self._headers[to]) if to in self._headers else unchanged(reader)
        pumps: list[asyncio.Task[None]] = []
        try:
            if self._socket_faults:
                first = await anext(requests, b"")
                fault = await sockets.fault_on(first, to, self._socket_faults)
                upstream.write(b"" if fault and fault.at == "entry" else first)
                if fault:
                    return await sockets.fail(fault, writer, answers, reader.read)
            pumps += map(asyncio.create_task, [_pump(requests, upstream), _pump(unchanged(answers), writer)])
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            upstream.close()
            for pump in pumps:
                pump.cancel()


async def _handshake(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Destination:
    version, methods = await reader.readexactly(2)
    if version != 5:
        raise ValueError("not SOCKS 5")
    await reader.readexactly(methods)
    writer.write(_NO_AUTHENTICATION)
    _, command, _, kind = await reader.readexactly(4)
    if command != _CONNECT:
        raise ValueError("not a TCP connection")
    if kind in _ADDRESS_LENGTHS:
        host = str(ipaddress.ip_address(await reader.readexactly(_ADDRESS_LENGTHS[kind])))
    else:
        host = (await reader.readexactly(ord(await reader.readexactly(1)))).decode()
    return Destination(host.lower().strip("[]"), int.from_bytes(await reader.readexactly(2)))


async def _connect(to: Destination) -> _Streams:
    if not to.is_localhost:
        return await asyncio.open_connection(to.host, to.port)
    try:  # As in Chromium, these names never go to a resolver.
        return await asyncio.open_connection("127.0.0.1", to.port)
    except OSError:
        return await asyncio.open_connection("::1", to.port)


async def _pump(source: AsyncIterator[bytes], sink: asyncio.StreamWriter) -> None:
    try:
        async for data in source:
            sink.write(data)
            await sink.drain()
    except _BROKEN:
        # A reset is passed on as one: after a clean close, half a response would pass for a whole one.
        with suppress(OSError):
            sink.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def _describe(destination: Destination, said: bytes) -> str:
    request = REQUEST_LINE.match(said)
    if not request:
        tls = said.startswith(b"\x16")
        return f"https://{str(destination).removesuffix(':443')}" if tls else f"a connection to {destination}"
    method, path = (part.decode(errors="replace") for part in request.groups())
    scheme = "ws" if b"\r\nupgrade: websocket" in said.lower() else "http"
    return f"{method} {scheme}://{str(destination).removesuffix(':80')}{path}"
