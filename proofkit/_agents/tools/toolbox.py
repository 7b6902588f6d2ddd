"""The tools of a session's MCP servers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias

from proofkit._agents.jsonrpc import Peer, RpcError
from proofkit._agents.script import Script, ToolResult, text_result
from proofkit._agents.tools.servers import Server, StdioServer
from proofkit._agents.tools.transport import Forgotten, Stdio, Transport, Unanswered
from proofkit._evidence.events import Json
from proofkit._scenario import require
from proofkit._scenario.turns import CallTool
from proofkit._version import __version__

Spawn: TypeAlias = Callable[[StdioServer], Awaitable[Peer]]

_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "proofkit", "version": __version__},
}


class Toolbox:
    """A server is started, or connected to, when it is first needed."""

    def __init__(self, script: Script, servers: Sequence[Server], spawn: Spawn) -> None:
        self._script = script
        self._clients = [_Client(server, spawn) for server in servers]

    async def call(self, call: CallTool, timeout: float | None = None) -> ToolResult:
        """Make the call and record it. Whatever keeps the tool from answering is an error result that says so."""
        self._script.record_call(call)
        try:
            result = await self._call_within(call, timeout)
        except Unanswered as failure:
            result = {**text_result(str(failure), error=True), "_meta": {"proofkit/failure": failure.details}}
            self._script.record_result(result, answered=False)
        else:
            self._script.record_result(result)
        return result

    async def close(self) -> None:
        await asyncio.gather(*(client.close() for client in self._clients))

    async def _call_within(self, call: CallTool, timeout: float | None) -> ToolResult:
        try:
            async with asyncio.timeout(timeout):
                client = await self._client_with(call)
                return await client.request("tools/call", {"name": call.name, "arguments": call.arguments})
        except TimeoutError:
            raise Unanswered("timeout", f"The tool did not answer within {timeout:g} s") from None

    async def _client_with(self, call: CallTool) -> "_Client":
        clients = [client for client in self._clients if call.server in (None, client.name)]
        if len(clients) == 1:
            return clients[0]
        if not clients:
            named = f" named {call.server!r}" if call.server else ""
            raise Unanswered("no-server", f"The app handed over no MCP server{named}")
        offered: list[str] = []
        failures: list[Unanswered] = []
        for client in clients:
            try:
                offered += await client.tool_names()
            except Unanswered as failure:
                failures.append(failure)
            if call.name in offered:
                return client
        if failures:
            # One that could have been called, and failed, is more likely to be the one that was meant.
            raise min(failures, key=lambda failure: failure.details["reason"] in ("not-local", "unsupported"))
        raise Unanswered(
            "no-tool", f"No MCP server has a tool {call.name!r}.{require.near_matches(call.name, offered)}"
        )


class _Client:
    def __init__(self, server: Server, spawn: Spawn) -> None:
        self.name = server.name
        self._server = server
        self._spawn = spawn
        self._transport: Transport | None = None
        self._connecting = asyncio.Lock()

    async def tool_names(self) -> list[str]:
        names: list[str] = []
        cursors: list[Json] = []
        while True:
            page = await self.request("tools/list", {"cursor": cursors[-1]} if cursors else {})
            tools = page.get("tools")
            names += (
                [str(tool.get("name")) for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []
            )
            if page.get("nextCursor") in (None, "", *cursors):
                return names
            cursors.append(page["nextCursor"])

    async def request(self, method: str, params: Json) -> dict[str, Any]:
        try:
            try:
                result = await (await self._connected()).request(method, params)
            except Forgotten:
                self._transport = None
                result = await (await self._connected()).request(method, params)
            if not isinstance(result, dict):
                raise Unanswered("malformed", "answered with a result that is not an object")
        except RpcError as error:
            message = f"MCP server {self.name!r} answered error {error.code}: {error}"
            raise Unanswered("rpc", message, code=error.code) from None
        except Unanswered as failure:
            if failure.details["reason"] == "exited":
                await self.close()
            raise Unanswered(message=f"MCP server {self.name!r} {failure}", **failure.details) from None
        return result

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    async def _connected(self) -> Transport:
        async with self._connecting:
            if self._transport is None:
                transport = await self._open()
                try:
                    await transport.request("initialize", _HELLO)
                    await transport.notify("notifications/initialized")
                except BaseException:
                    await transport.close()
                    raise
                self._transport = transport
            return self._transport

    async def _open(self) -> Transport:
        if isinstance(self._server, StdioServer):
            return Stdio(await self._spawn(self._server))
        from proofkit._agents.tools.http import StreamableHttp  # only a cell that needs httpx2 pays for it

        return StreamableHttp(self._server)
