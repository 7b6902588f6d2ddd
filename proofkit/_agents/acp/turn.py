"""A turn, played as ACP session updates."""

import asyncio
import json
from collections.abc import Iterable

from proofkit._agents.acp.sessions import AcpSession
from proofkit._agents.jsonrpc import INTERNAL_ERROR, Frame, RpcError
from proofkit._agents.script import Playback, Script, result_text
from proofkit._evidence.events import Json
from proofkit._scenario.turns import AskPermission, CallTool, Crash, Fail, Say, ShowTool, Speech

AUTH_REQUIRED = -32000

_OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "allow_always", "name": "Always allow", "kind": "allow_always"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


def prompt_text(blocks: Iterable[Json]) -> str:
    texts = []
    for block in blocks:
        match block:
            case {"text": str(text)} | {"resource": {"text": str(text)}} | {"type": "resource_link", "uri": str(text)}:
                texts.append(text)
    return "\n".join(texts)


async def play(script: Script, playback: Playback, session: AcpSession) -> str:
    """Returns the stop reason."""
    turn, task = _Turn(script, playback, session), asyncio.current_task()
    assert task
    session.playing.add(task)
    try:
        await turn.play()
    except asyncio.CancelledError:
        if not turn.crashed:
            gone = turn.peer.closed
            script.record("failure", "The agent was stopped in mid-turn." if gone else "The app cancelled the turn.")
        if turn.peer.closed:
            raise
        return "cancelled"
    finally:
        session.playing.discard(task)
    return "end_turn"


class _Turn:
    def __init__(self, script: Script, playback: Playback, session: AcpSession) -> None:
        self.crashed = False
        self.peer = session.process.peer
        self._process = session.process
        self._script = script
        self._playback = playback
        self._session = session

    async def play(self) -> None:
        while action := await self._playback.next_action(self._speak):
            match action:
                case CallTool():
                    await self._call(action)
                case ShowTool():
                    await self._show(action)
                case AskPermission(title):
                    await self._ask(title)
                case Fail(status, message):
                    self._script.record_failure(action)
                    raise RpcError(AUTH_REQUIRED if status == 401 else INTERNAL_ERROR, message, {"status": status})
                case Crash():
                    self._script.record_failure(action)
                    self.crashed = True
                    self._process.crash()
                    await asyncio.Event().wait()  # until the process has gone

    async def _speak(self, speech: Speech) -> None:
        kind = "agent_message_chunk" if isinstance(speech, Say) else "agent_thought_chunk"
        self._update(kind, content={"type": "text", "text": speech.text})

    async def _call(self, call: CallTool) -> None:
        tool = self._begin_tool(call.name, "other", "in_progress", name=call.name, rawInput=call.arguments)
        result = await self._session.toolbox.call(call)
        self._end_tool(tool, result_text(result), failed=bool(result.get("isError")), rawOutput=result)

    async def _show(self, shown: ShowTool) -> None:
        self._script.record("tool-call", f"{shown.title} {json.dumps(shown.input, ensure_ascii=False)} (as recorded)")
        tool = self._begin_tool(shown.title, shown.kind, "in_progress", rawInput=shown.input)
        await asyncio.sleep(shown.seconds)
        self._end_tool(tool, shown.output, failed=shown.failed)

    async def _ask(self, title: str) -> None:
        tool = self._begin_tool(title, "other", "pending")
        question = {"toolCall": {"toolCallId": tool, "title": title, "kind": "other"}, "options": _OPTIONS}
        answer = "not answered"
        try:
            answer = await self._answer_to({"sessionId": self._session.id, **question})
        finally:
            dropped = answer != "allowed" and self._playback.drop_tool_call()
            self._script.record("permission", f"{title}: {answer}" + (", so no tool was called" if dropped else ""))
        self._end_tool(tool, "", failed=answer != "allowed")

    async def _answer_to(self, question: Frame) -> str:
        try:
            response = await self.peer.request("session/request_permission", question)
        except RpcError as error:
            return f"the app answered error {error.code} ({error})"
        match response:
            case {"outcome": {"outcome": "selected", "optionId": "allow" | "allow_always"}}:
                return "allowed"
            case {"outcome": {"outcome": "selected", "optionId": "reject"}}:
                return "rejected"
            case {"outcome": {"outcome": "cancelled"}}:
                return "cancelled"
        return "the app chose none of the options"

    def _begin_tool(self, title: str, kind: str, status: str, **more: Json) -> str:
        tool = self._script.new_id("call")
        self._update("tool_call", toolCallId=tool, title=title, kind=kind, status=status, **more)
        return tool

    def _end_tool(self, tool: str, text: str, *, failed: bool, **more: Json) -> None:
        content = [{"type": "content", "content": {"type": "text", "text": text}}] if text else []
        status = "failed" if failed else "completed"
        self._update("tool_call_update", toolCallId=tool, status=status, content=content, **more)

    def _update(self, update_kind: str, /, **members: Json) -> None:
        update = {"sessionUpdate": update_kind, **members}
        self._session.history.append(update)
        self.peer.notify("session/update", {"sessionId": self._session.id, "update": update})
