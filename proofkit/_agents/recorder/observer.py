"""Following an ACP conversation from between its two ends."""

import contextlib
import json
import threading
import time
from collections.abc import Iterable

from proofkit._agents.acp.turn import prompt_text
from proofkit._agents.jsonrpc import Frame, RpcError
from proofkit._agents.recorder.turn import RecordedTurn
from proofkit._agents.recorder.writer import TranscriptWriter
from proofkit._agents.tools import servers
from proofkit._secrets import Secret, secrets_in


class Observer:
    """Each direction calls it from a thread of its own."""

    def __init__(self, writer: TranscriptWriter, secrets: Iterable[Secret]) -> None:
        self._writer = writer
        self._secrets = dict.fromkeys(secrets)
        self._servers: set[str] = set()
        self._turns: dict[str, RecordedTurn] = {}  # by the id of the prompt's request
        self._lock = threading.Lock()

    @property
    def in_turn(self) -> bool:
        return bool(self._turns)

    def from_app(self, line: bytes) -> None:
        now = time.monotonic()
        with self._lock:
            match frame := _frame(line):
                case {"method": "session/prompt", "id": number, "params": {"sessionId": name, "prompt": list(blocks)}}:
                    self._turns[repr(number)] = RecordedTurn(name, prompt_text(blocks), self._servers, now)
                case {"method": str(), "params": dict(params)}:
                    self._learn(params)
                case {"id": number} if "method" not in frame:
                    for turn in self._turns.values():
                        turn.answered(repr(number), now)

    def from_agent(self, line: bytes) -> None:
        now = time.monotonic()
        with self._lock:
            match frame := _frame(line):
                case {"method": "session/update", "params": {"sessionId": name, "update": update}}:
                    if turn := self._playing(name):
                        turn.update(update, now)
                        # An MCP tool's result is not kept, but the agent may go on to repeat a credential from it.
                        self._secrets |= dict.fromkeys(secrets_in(update))
                case {"method": "session/request_permission", "id": number, "params": {"toolCall": dict(call)}}:
                    if turn := self._playing(frame["params"].get("sessionId")):
                        turn.ask(repr(number), call, now)
                case {"id": number} if "method" not in frame and repr(number) in self._turns:
                    self._writer.add(self._turns.pop(repr(number)).lines(frame, now), self._secrets)

    def end(self, *, crashed: bool) -> None:
        """Keep what there is of the turns that were under way."""
        with self._lock:
            while self._turns:
                self._writer.add(self._turns.popitem()[1].lines(None, time.monotonic(), crashed=crashed), self._secrets)

    def _playing(self, session: object) -> RecordedTurn | None:
        return next((turn for turn in self._turns.values() if turn.session == session), None)

    def _learn(self, params: Frame) -> None:
        self._secrets |= dict.fromkeys(secrets_in(params))
        listed = params.get("mcpServers")
        for each in listed if isinstance(listed, list) else []:
            with contextlib.suppress(RpcError):
                [server] = servers.handed_over({"mcpServers": [each]})
                self._servers.add(server.name)
                self._secrets |= dict.fromkeys(servers.secrets(server))


def _frame(line: bytes) -> Frame:
    try:
        frame = json.loads(line, parse_constant=str)
    except (ValueError, RecursionError):
        return {}
    return frame if isinstance(frame, dict) else {}
