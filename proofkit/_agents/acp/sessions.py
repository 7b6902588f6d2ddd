"""An agent's ACP sessions. They belong to the cell, since a client may open one in a process and go on in another."""

import asyncio

from attrs import define, field

from proofkit._agents.acp.executable import AgentProcess
from proofkit._agents.jsonrpc import INVALID_PARAMS, Frame, RpcError
from proofkit._agents.script import Script
from proofkit._agents.tools import servers
from proofkit._agents.tools.toolbox import Toolbox
from proofkit._evidence.events import Json

_RESOURCE_NOT_FOUND = -32002


@define(eq=False)
class AcpSession:
    id: str
    process: AgentProcess
    servers: tuple[servers.Server, ...]
    toolbox: Toolbox
    history: list[Frame] = field(factory=list)
    playing: set[asyncio.Task[Json]] = field(factory=set)


class Sessions:
    def __init__(self, script: Script) -> None:
        self.latest: AcpSession | None = None  # of those with MCP servers, if any has them
        self._script = script
        self._sessions: dict[str, AcpSession] = {}
        self._toolboxes: list[tuple[AgentProcess, Toolbox]] = []

    def new(self, process: AgentProcess, params: Frame) -> AcpSession:
        handed = self._accept_servers(params)
        session = AcpSession(self._script.new_id("session"), process, handed, self._toolbox(process, handed))
        self._sessions[session.id] = session
        return self._used(session)

    def load(self, process: AgentProcess, params: Frame) -> AcpSession:
        handed = self._accept_servers(params)
        session = self.named(params)
        session.process, session.servers, session.toolbox = process, handed, self._toolbox(process, handed)
        return self._used(session)

    def prompted(self, process: AgentProcess, params: Frame) -> AcpSession:
        session = self.named(params)
        if session.process is not process:
            session.process, session.toolbox = process, self._toolbox(process, session.servers)
        return self._used(session)

    def named(self, params: Frame) -> AcpSession:
        if not isinstance(name := params.get("sessionId"), str):
            raise RpcError(INVALID_PARAMS, "sessionId must be a string.")
        if name not in self._sessions:
            raise RpcError(_RESOURCE_NOT_FOUND, f"Session not found: {name}")
        return self._sessions[name]

    async def hang_up(self, process: AgentProcess | None = None) -> None:
        """Leave the MCP servers of one process, or of all."""
        await asyncio.gather(*(toolbox.close() for owner, toolbox in self._toolboxes if process in (owner, None)))

    def _accept_servers(self, params: Frame) -> tuple[servers.Server, ...]:
        handed = servers.handed_over(params)
        self._script.journal.add_secrets(secret for server in handed for secret in servers.secrets(server))
        return handed

    def _toolbox(self, process: AgentProcess, handed: tuple[servers.Server, ...]) -> Toolbox:
        self._toolboxes.append((process, Toolbox(self._script, handed, process.spawn)))
        return self._toolboxes[-1][1]

    def _used(self, session: AcpSession) -> AcpSession:
        if session.servers or not (self.latest and self.latest.servers):
            self.latest = session
        return session
