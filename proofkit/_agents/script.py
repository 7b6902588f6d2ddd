"""An agent's script and its place in it. Every protocol and every process of the agent shares this one."""

import asyncio
import itertools
import json
import re
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

from proofkit._evidence.events import Breakage, Caution, Exchange, Message
from proofkit._evidence.journal import Journal
from proofkit._scenario.turns import (
    Action,
    CallTool,
    Crash,
    Fail,
    Gate,
    Match,
    Pause,
    Quote,
    Say,
    ShowTool,
    Speech,
    Step,
    Think,
    Turn,
)

Remark: TypeAlias = Literal["prompt", "tool-call", "tool-result", "permission", "gate", "failure", "unused"]
ToolResult: TypeAlias = dict[str, Any]

UNSCRIPTED = "proofkit: no turn of this agent's script answers the prompt."


class Script:
    def __init__(self, name: str, turns: Sequence[Turn], journal: Journal, serials: "itertools.count[int]") -> None:
        self.name = name
        self.journal = journal
        self.prompts: list[str] = []
        self.tool_results: list[ToolResult] = []
        self.gates = {step.name: asyncio.Event() for turn in turns for step in turn.steps if isinstance(step, Gate)}
        self.reached: set[str] = set()
        self.failing: dict[bytes, Fail | Crash] = {}  # by the digest of a request, what its retries get
        self._cautions: set[str] = set()
        self._turns = dict(enumerate(turns, 1))
        self._played: set[int] = set()
        self._serials = serials

    def new_id(self, prefix: str) -> str:
        """Counted, not random, so that an id on a page is the same on both sides."""
        return f"{prefix}_replay{next(self._serials):04}"

    def answer(self, prompt: str, system: str = "") -> "Playback | None":
        """Begin the first turn left that fits. If there is none, the cell is broken."""
        self.prompts.append(prompt)
        self.record("prompt", prompt)
        left = {number: turn for number, turn in self._turns.items() if turn.repeat or number not in self._played}
        for number, turn in left.items():
            if _holds(prompt, turn.match) and _holds(system, turn.system):
                self._played.add(number)
                return Playback(self, prompt, turn.steps)
        listing = "".join(f"\n  {number}. {turn!r}" for number, turn in left.items()) or " none"
        message = (
            f"Agent {self.name!r} has no turn for prompt {len(self.prompts)}. Add a Turn, or loosen a `match`.\n"
            f"The prompt: {prompt}\nTurns left:{listing}"
        )
        self.journal.add(Breakage(cause="agent", message=message))
        return None

    def record(self, kind: Remark, text: str) -> None:
        self.journal.add(Message(agent=self.name, kind=kind, text=text, at=self.journal.now()))

    def record_call(self, call: CallTool) -> None:
        self.record("tool-call", f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}")

    def record_result(self, result: ToolResult, *, answered: bool = True) -> None:
        """Unless `answered`, the tool itself never replied, and `result` says why."""
        text = result_text(result)
        if answered:
            self.record("tool-result", f"Error: {text}" if result.get("isError") else text)
        else:
            self.record("failure", text)
        self.tool_results.append(result)

    def record_failure(self, step: Fail | Crash) -> None:
        self.record("failure", f"Failed with {step.status}: {step.message}" if isinstance(step, Fail) else "Crashed.")

    def record_unused(self) -> None:
        for number, turn in self._turns.items():
            if number not in self._played:
                self.record("unused", repr(turn))

    def caution(self, text: str) -> None:
        if text not in self._cautions:
            self._cautions.add(text)
            self.journal.add(Caution(message=f"Agent {self.name!r} {text}"))

    def withhold(self, method: str, path: str, why: str, *, status: int | None = None) -> None:
        """Tell the judge of an error that only a replay agent gives, so that it cannot pass for the app's bug."""
        at = self.journal.now()
        self.journal.add(
            Exchange(kind="withheld", to=self.name, method=method, path=path, at=at, status=status, error=why)
        )

    def broke_down(self, error: Exception) -> None:
        """An error of our own must never pass for the failure of an agent."""
        self.journal.add(Breakage(cause="machinery", message=f"Agent {self.name!r} broke down: {error!r}"))


class Playback:
    """What is left of a turn."""

    def __init__(self, script: Script, prompt: str, steps: Iterable[Step]) -> None:
        self._script = script
        self._prompt = prompt
        self._steps = deque(steps)
        self._spoken: list[Speech] = []
        self._spoken_at = 0.0
        self._ended_a_sentence = False

    def copy(self) -> "Playback":
        return Playback(self._script, self._prompt, self._steps)

    async def next_action(self, speak: Callable[[Speech], Awaitable[None]]) -> Action | None:
        """Play on, up to a step that each protocol does in its own way, or to the end."""
        try:
            while self._steps:
                match step := self._steps.popleft():
                    case Say() | Think():
                        await self._speak(step, speak)
                    case Quote(pattern):
                        await self._speak(self._quotation(pattern), speak)
                    case Pause(seconds):
                        await asyncio.sleep(seconds)
                    case Gate(name):
                        await self._wait_at(name)
                    case _:
                        return step
            return None
        finally:
            self._record_speech()

    def drop_tool_call(self) -> bool:
        """Leave out the next step, pauses aside, if it is a tool call."""
        upcoming = next((step for step in self._steps if not isinstance(step, Pause)), None)
        if isinstance(upcoming, CallTool | ShowTool):
            self._steps.remove(upcoming)
            return True
        return False

    def _quotation(self, pattern: Match) -> Say:
        """A script cannot put the space after a full stop itself, since the quotation may be empty."""
        found = next((match[0] for match in re.finditer(pattern, self._prompt) if match[0]), "")
        return Say(f" {found}" if self._ended_a_sentence and found[:1].strip() else found)

    async def _speak(self, speech: Speech, speak: Callable[[Speech], Awaitable[None]]) -> None:
        if not speech.text:
            return
        if not self._spoken or type(self._spoken[0]) is not type(speech):
            self._record_speech()
            self._spoken_at = self._script.journal.now()
        await speak(speech)
        self._spoken.append(speech)
        if isinstance(speech, Say):
            self._ended_a_sentence = speech.text.endswith((".", "!", "?"))

    async def _wait_at(self, gate: str) -> None:
        self._record_speech()
        self._script.record("gate", gate)
        self._script.reached.add(gate)
        await self._script.gates[gate].wait()

    def _record_speech(self) -> None:
        """Chunks are recorded as one message: it reads better, and a secret that spans two is still recognised."""
        if self._spoken:
            kind: Literal["say", "think"] = "say" if isinstance(self._spoken[0], Say) else "think"
            text = "".join(speech.text for speech in self._spoken)
            self._script.journal.add(Message(agent=self._script.name, kind=kind, text=text, at=self._spoken_at))
            self._spoken.clear()


def text_result(text: str, *, error: bool = False) -> ToolResult:
    return {"content": [{"type": "text", "text": text}], "isError": error}


def result_text(result: ToolResult) -> str:
    content = result.get("content")
    if not content or not isinstance(content, list):
        return json.dumps(result.get("structuredContent", result), ensure_ascii=False)
    return "\n".join(map(_block_text, content))


def _block_text(block: object) -> str:
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"type": "image" | "audio" as kind}:
            return f"[{kind}]"
    return json.dumps(block, ensure_ascii=False)


def _holds(text: str, wanted: Match | None) -> bool:
    if isinstance(wanted, re.Pattern):
        return bool(wanted.search(text))
    return wanted is None or wanted in text
