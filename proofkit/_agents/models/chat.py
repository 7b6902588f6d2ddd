"""OpenAI's chat completions."""

import json
from collections.abc import Callable, Iterator

from proofkit._agents.models.history import Assistant, Entry, System, ToolOutput, User, objects, text_of
from proofkit._agents.models.reply import CREATED, Body, Events, Reply, event, openai_error, tokens
from proofkit._scenario.turns import CallTool, Fail, Say, Speech


class Chat(Reply):
    error = staticmethod(openai_error)

    def __init__(self, request: Body, new_id: Callable[[str], str]) -> None:
        super().__init__(request, new_id)
        self._heading = {"id": new_id("chatcmpl"), "created": CREATED, "model": self.model}
        self._message: Body = {"role": "assistant", "content": "", "refusal": None}
        self._finish_reason = "stop"

    def history(self) -> Iterator[Entry]:
        for message in objects("messages", self.request.get("messages")):
            match message.get("role"):
                case "system" | "developer":
                    yield System(text_of(message.get("content")))
                case "assistant":
                    calls = objects("tool_calls", message.get("tool_calls") or [])
                    yield Assistant(tuple(str(call.get("id")) for call in calls))
                case "tool":
                    yield ToolOutput(str(message.get("tool_call_id")), text_of(message.get("content")))
                case _:
                    yield User(text_of(message.get("content")))

    def begin(self) -> Events:
        yield self._delta({"role": "assistant", "content": ""})

    def speak(self, speech: Speech) -> Events:
        # OpenAI shows no reasoning here. The servers that copy its API and do show it use this member.
        member = "content" if isinstance(speech, Say) else "reasoning_content"
        self._message[member] = self._message.get(member, "") + speech.text
        yield self._delta({member: speech.text})

    def call(self, call_id: str, call: CallTool) -> Events:
        arguments = json.dumps(call.arguments)
        made = {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
        self._message |= {"content": self._message["content"] or None, "tool_calls": [made]}
        self._finish_reason = "tool_calls"
        yield self._delta({"tool_calls": [{"index": 0, **made, "function": {"name": call.name, "arguments": ""}}]})
        yield self._delta({"tool_calls": [{"index": 0, "function": {"arguments": arguments}}]})

    def end(self) -> Events:
        yield self._delta({}, self._finish_reason)
        match self.request:
            case {"stream_options": {"include_usage": True}}:
                yield self._chunk(choices=[], usage=self._usage())
        yield b"data: [DONE]\n\n"

    def whole(self) -> Body:
        choice = {"index": 0, "message": self._message, "logprobs": None, "finish_reason": self._finish_reason}
        return {**self._heading, "object": "chat.completion", "choices": [choice], "usage": self._usage()}

    def fail(self, failure: Fail) -> Events:
        yield event(self.error(failure), named=False)

    def _delta(self, delta: Body, finish_reason: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}])

    def _chunk(self, **members: object) -> bytes:
        return event({**self._heading, "object": "chat.completion.chunk", **members}, named=False)

    def _usage(self) -> Body:
        read, written = tokens(self.request), tokens(self._message)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
