"""The agent's side of version 1 of the Agent Client Protocol."""

from proofkit._agents.acp.executable import AgentProcess
from proofkit._agents.acp.sessions import AcpSession, Sessions
from proofkit._agents.acp.turn import play, prompt_text
from proofkit._agents.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, Frame, RpcError
from proofkit._agents.script import UNSCRIPTED, Script
from proofkit._evidence.events import Json
from proofkit._version import __version__

_INITIALIZED = {
    "protocolVersion": 1,
    "agentInfo": {"name": "proofkit-replay", "title": "Replay agent", "version": __version__},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "audio": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True, "sse": False},
    },
    "authMethods": [],
}
_OPTIONAL = ("session/list", "session/resume", "session/fork")


class Connection:
    def __init__(self, script: Script, sessions: Sessions, process: AgentProcess) -> None:
        self._script = script
        self._sessions = sessions
        self._process = process

    async def serve(self) -> None:
        await self._process.peer.serve(self._answer)
        await self._sessions.hang_up(self._process)

    async def _answer(self, method: str, params: Json) -> Json:
        if not isinstance(params, dict | None):
            raise RpcError(INVALID_PARAMS, "params must be an object.")
        try:
            return await self._dispatch(method, params or {})
        except RpcError:
            raise
        except Exception as error:
            self._script.broke_down(error)
            raise RpcError(INTERNAL_ERROR, "Internal error") from error

    async def _dispatch(self, method: str, params: Frame) -> Json:
        match method:
            case "initialize":
                return _INITIALIZED
            case "authenticate":
                pass
            case "session/new":
                return {"sessionId": self._sessions.new(self._process, params).id}
            case "session/load":
                session = self._sessions.load(self._process, params)
                for update in session.history:
                    self._process.peer.notify("session/update", {"sessionId": session.id, "update": update})
            case "session/prompt":
                return {"stopReason": await self._prompt(self._sessions.prompted(self._process, params), params)}
            case "session/cancel":
                for turn in self._sessions.named(params).playing:
                    turn.cancel()
            case "session/set_mode" | "session/set_model":
                self._sessions.named(params)
            case "session/set_config_option":
                self._sessions.named(params)
                return {"configOptions": []}
            case _:
                if method in _OPTIONAL:
                    self._script.withhold("ACP", method, "A replay agent does not have this optional method.")
                raise RpcError(METHOD_NOT_FOUND, "Method not found", {"method": method})
        return {}

    async def _prompt(self, session: AcpSession, params: Frame) -> str:
        blocks = params.get("prompt")
        if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
            raise RpcError(INVALID_PARAMS, "prompt must be a list of content blocks.")
        session.history += ({"sessionUpdate": "user_message_chunk", "content": block} for block in blocks)
        if playback := self._script.answer(prompt_text(blocks)):
            return await play(self._script, playback, session)
        raise RpcError(INTERNAL_ERROR, UNSCRIPTED)
