"""One turn of a real agent, as it is being recorded."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from attrs import define, field

from proofkit._agents.acp.turn import AUTH_REQUIRED
from proofkit._agents.jsonrpc import Frame
from proofkit._agents.recorder.tools import tool_step
from proofkit._evidence.events import Json
from proofkit._scenario import transcript
from proofkit._scenario.turns import AskPermission, CallTool, Crash, Fail, Pause, Say, Step, Think


@define
class _Moment:
    at: float
    until: float  # when the app or a tool let the agent go on
    step: Step | None = None
    tool_call: Frame = field(factory=dict)


class RecordedTurn:
    def __init__(self, session: str, prompt: str, servers: Collection[str], now: float) -> None:
        self.session = session
        self._heading = {
            "type": "turn",
            "schema": transcript.SCHEMA,
            "recorded": datetime.now(UTC).isoformat(timespec="microseconds"),
            "prompt": prompt,
        }
        self._servers = servers
        self._began = now
        self._moments: list[_Moment] = []
        self._tools: dict[str, _Moment] = {}
        self._questions: dict[str, _Moment] = {}

    def update(self, update: Json, now: float) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._add(now, Say(text))
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(text)}}:
                self._add(now, Think(text))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(name)}:
                moment = self._tools[name] = self._tools.get(name) or self._add(now)
                moment.tool_call |= {member: value for member, value in update.items() if value is not None}
                moment.until = now

    def ask(self, request: str, call: Frame, now: float) -> None:
        """An agent announces a tool and then asks about it. In a script the question comes first."""
        announced = self._tools.get(str(call.get("toolCallId")))
        title = call.get("title") or (announced and announced.tool_call.get("title")) or "Use a tool"
        self._questions[request] = self._add(now, AskPermission(str(title)))
        if announced:
            announced.tool_call |= {member: value for member, value in call.items() if value is not None}
            self._moments = [*(moment for moment in self._moments if moment is not announced), announced]
            announced.at = announced.until = now

    def answered(self, request: str, now: float) -> None:
        if request in self._questions:
            self._questions.pop(request).until = now

    def lines(self, response: Frame | None, now: float, *, crashed: bool = False) -> list[transcript.Line]:
        """`response` ends the turn; it is None if none came."""
        self._add(now, Crash() if crashed else _failure(response))
        return [self._heading, *self._step_lines()]

    def _step_lines(self) -> Iterator[transcript.Line]:
        """Time that the app took, over a question or in its own tool, is left out: it passes again in the replay."""
        clock = self._began
        for moment, following in zip(self._moments, [*self._moments[1:], self._moments[-1]], strict=True):
            delay, clock = round(max(moment.at - clock, 0), 3), max(clock, moment.at)
            if moment.tool_call and not self._only_a_question(moment.tool_call):
                seconds = max(min(moment.until, following.at) - clock, 0)
                step = tool_step(moment.tool_call, self._servers, round(seconds, 3))
                clock = max(clock, moment.until) if isinstance(step, CallTool) else clock + seconds
                yield transcript.step_line(step, delay)
            elif moment.step:
                clock = max(clock, moment.until)
                yield transcript.step_line(moment.step, delay)
            elif delay:
                yield transcript.step_line(Pause(delay), 0)

    def _only_a_question(self, call: Frame) -> bool:
        """Replaying a question reports a tool call of that title by itself."""
        asked = AskPermission(str(call.get("title") or "-")) in (moment.step for moment in self._moments)
        return asked and not call.get("content") and not call.keys() & {"name", "rawInput", "rawOutput"}

    def _add(self, now: float, step: Step | None = None) -> _Moment:
        self._moments.append(_Moment(now, now, step))
        return self._moments[-1]


def _failure(response: Frame | None) -> Fail | None:
    match response:
        case {"error": {"message": str(message), "data": {"status": int(status)}}} if 400 <= status < 600:
            return Fail(status, message)
        case {"error": {"message": str(message), "code": code}}:
            return Fail(401 if code == AUTH_REQUIRED else 500, message)
    return None
