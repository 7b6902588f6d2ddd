"""The file at `agent.path`, and the cell's end of the processes that the app starts from it."""

import asyncio
import contextlib
import json
import os
import secrets
import shlex
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from proofkit._agents.jsonrpc import RpcPeer
from proofkit._agents.tools.servers import StdioServer
from proofkit._agents.tools.transport import Unanswered
from proofkit._errors import ProofkitError
from proofkit._version import __version__

_BRIDGE = Path(__file__).with_name("bridge.py")
_LONGEST_LINE = 2**30


class Executable:
    """Each connection from a bridge begins with a ticket, which says what it is for and keeps strangers out."""

    def __init__(self, folder: Path, serve: Callable[["AgentProcess"], Awaitable[None]]) -> None:
        self.path = folder / "agent"
        self._serve = serve
        self._ticket = secrets.token_hex(16)
        self._expected: dict[str, asyncio.Future[RpcPeer | str]] = {}
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True)
        address = self.path.with_name("address")
        bridge = shlex.join([sys.executable, "-I", "-S", str(_BRIDGE), str(address)])
        version = f'[ "$1" = --version ] && echo "proofkit replay agent {__version__}" && exit'
        self.path.write_bytes(os.fsencode(f"#!/bin/sh\n{version}\nexec {bridge}\n"))
        self.path.chmod(0o700)
        if not os.access(self.path, os.X_OK):
            raise ProofkitError(f"Programs cannot run from {self.path.parent}. Set TMPDIR to a folder where they can.")
        self._listener = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=_LONGEST_LINE)
        address.write_text(f"{self._listener.sockets[0].getsockname()[1]} {self._ticket}")

    async def close(self) -> None:
        self._listener.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def expect(self) -> tuple[str, "asyncio.Future[RpcPeer | str]"]:
        """A ticket for one more connection, and that connection when it comes, or why it cannot."""
        ticket = secrets.token_hex(16)
        self._expected[ticket] = asyncio.get_running_loop().create_future()
        return ticket, self._expected[ticket]

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._admit(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(ConnectionError), contextlib.ExitStack() as unclaimed:
            unclaimed.callback(writer.close)
            ticket, _, failure = (await reader.readline()).decode(errors="replace").strip().partition(" ")
            if ticket == self._ticket:
                await self._serve(AgentProcess(RpcPeer(reader, writer), self))
            elif (expected := self._expected.pop(ticket, None)) and not expected.done():
                expected.set_result(failure or RpcPeer(reader, writer))
                if not failure:
                    unclaimed.pop_all()


class AgentProcess:
    """One run of the executable."""

    def __init__(self, peer: RpcPeer, executable: Executable) -> None:
        self.peer = peer
        self._executable = executable

    def crash(self) -> None:
        self.peer.write(b"!crash\n")

    async def spawn(self, server: StdioServer) -> RpcPeer:
        if self.peer.closed:
            raise Unanswered("exited", "cannot be started, since the agent's process has ended")
        ticket, coming = self._executable.expect()
        order = {"ticket": ticket, "command": server.command, "env": dict(server.env), "cwd": server.cwd}
        self.peer.write(f"!{json.dumps(order)}\n".encode())
        if isinstance(connection := await coming, str):
            raise Unanswered("not-started", f"could not be started: {connection}")
        return connection
