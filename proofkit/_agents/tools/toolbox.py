"""The tools of a session's MCP servers."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias

from proofkit._agents.jsonrpc import Frame, RpcError, RpcPeer
from proofkit._agents.script import Script, ToolResult, text_result
from proofkit._agents.tools import stateless
from proofkit._agents.tools.servers import Server, StdioServer
from proofkit._agents.tools.transport import Forgotten, Stdio, Transport, Unanswered
from proofkit._evidence.events import Json
from proofkit._scenario import require
from proofkit._scenario.turns import CallTool

Spawn: TypeAlias = Callable[[StdioServer], Awaitable[RpcPeer]]

_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": stateless.CLIENT}
_NOT_CALLED = ("not-local", "unsupported")  # a real agent might have called the server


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
            if failure.details["reason"] in _NOT_CALLED:
                self._script.withhold("MCP", call.name, f"{failure.details['reason']}: {failure}")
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
                offered += await client.tools()
            except Unanswered as failure:
                failures.append(failure)
            if call.name in offered:
                return client
        if failures:
            # One that could have been called, and failed, is more likely to be the one that was meant.
            raise min(failures, key=lambda failure: failure.details["reason"] in _NOT_CALLED)
        raise Unanswered(
            "no-tool", f"No MCP server has a tool {call.name!r}.{require.near_matches(call.name, offered)}"
        )


class _Client:
    def __init__(self, server: Server, spawn: Spawn) -> None:
        self.name = server.name
        self._server = server
        self._spawn = spawn
        self._transport: Transport | None = None
        self._stateless = False
        self._schemas: dict[str, Json] | None = None
        self._connecting = asyncio.Lock()

    async def tools(self) -> dict[str, Json]:
        """Each tool's name, with the schema of its arguments."""
        schemas: dict[str, Json] = {}
        cursors: list[Json] = []
        while True:
            page = await self.request("tools/list", {"cursor": cursors[-1]} if cursors else {})
            for tool in page["tools"] if isinstance(page.get("tools"), list) else []:
                if isinstance(tool, dict):
                    schemas[str(tool.get("name"))] = tool.get("inputSchema")
            if page.get("nextCursor") in (None, "", *cursors):
                self._schemas = schemas
                return schemas
            cursors.append(page["nextCursor"])

    async def request(self, method: str, params: Frame) -> dict[str, Any]:
        try:
            try:
                result = await self._send(method, params)
            except Forgotten:
                self._transport = None
                result = await self._send(method, params)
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

    async def _send(self, method: str, params: Frame) -> Json:
        transport = await self._connected()
        if not self._stateless:
            return await transport.request(method, params, {})
        if method == "tools/call" and self._schemas is None:
            await self.tools()
        schema = (self._schemas or {}).get(params.get("name", ""))
        while True:
            match await transport.request(*stateless.request(method, params, schema)):
                case {"resultType": "input_required", "inputRequests": wanted} if wanted:
                    raise Unanswered("unsupported", "asked for input, which a replay agent cannot give")
                case {"resultType": "input_required", "requestState": state}:
                    params = {**params, "requestState": state}
                case result:
                    return result

    async def _connected(self) -> Transport:
        async with self._connecting:
            if self._transport is None:
                transport = await self._open()
                try:
                    self._stateless = not await _shake_hands(transport)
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


async def _shake_hands(transport: Transport) -> bool:
    """False if the server wants no handshake, since it speaks only the stateless revision."""
    try:
        await transport.request("initialize", _HELLO, {})
    except (RpcError, Unanswered) as refusal:
        if isinstance(refusal, RpcError) or refusal.details.get("status") in (400, 404):
            with contextlib.suppress(RpcError, Unanswered):
                match await transport.request(*stateless.request("server/discover", {})):
                    case {"supportedVersions": list(revisions)} if stateless.REVISION in revisions:
                        return False
        raise
    await transport.notify("notifications/initialized")
    return True
