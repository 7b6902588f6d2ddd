"""OpenAI's responses."""

import itertools
import json
from collections.abc import Callable, Iterator

from proofkit._agents.models.history import Assistant, Entry, System, ToolOutput, User, objects, text_of
from proofkit._agents.models.reply import CREATED, Body, Events, Reply, event, openai_error, tokens
from proofkit._scenario.turns import CallTool, Fail, Say, Speech

_ECHOED: Body = {
    "instructions": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "tool_choice": "auto",
    "tools": [],
}


class Responses(Reply):
    error = staticmethod(openai_error)

    def __init__(self, request: Body, new_id: Callable[[str], str]) -> None:
        super().__init__(request, new_id)
        self._id = new_id("resp")
        self._output: list[Body] = []
        self._item: Body = {}  # the one that is being written
        self._sequence = itertools.count()

    def history(self) -> Iterator[Entry]:
        yield System(text_of(self.request.get("instructions")))
        if earlier := self.request.get("previous_response_id") or self._conversation():
            yield Assistant(stored_as=str(earlier))
        given = self.request.get("input", [] if earlier or "prompt" in self.request else None)
        for item in [{"role": "user", "content": given}] if isinstance(given, str) else objects("input", given):
            match item:
                case {"role": "system" | "developer"}:
                    yield System(text_of(item.get("content")))
                case {"role": "user"}:
                    yield User(text_of(item.get("content")))
                case {"type": "function_call_output"}:
                    yield ToolOutput(str(item.get("call_id")), text_of(item.get("output")))
                case {"type": "function_call"}:
                    yield Assistant((str(item.get("call_id")),))
                case {"id": str(item_id)} if item.get("type") in ("item_reference", None) and "role" not in item:
                    yield Assistant(stored_as=item_id)
                case _:
                    yield Assistant()

    def stored_as(self) -> list[str]:
        ids = [self._id, self._conversation(), *(item["id"] for item in self._output[-1:])]
        return [] if self.request.get("store") is False else list(filter(None, ids))

    def begin(self) -> Events:
        yield self._event("created", response=self._response("in_progress"))
        yield self._event("in_progress", response=self._response("in_progress"))

    def speak(self, speech: Speech) -> Events:
        if isinstance(speech, Say):
            if self._item.get("type") != "message":
                yield from self._open("msg", type="message", role="assistant", content=[])
                self._item["content"].append(part := {"type": "output_text", "text": "", "annotations": []})
                yield self._item_event("content_part.added", content_index=0, part=part)
            self._item["content"][0]["text"] += speech.text
            yield self._item_event("output_text.delta", content_index=0, delta=speech.text, logprobs=[])
        else:
            if self._item.get("type") != "reasoning":
                yield from self._open("rs", type="reasoning", summary=[])
                self._item["summary"].append(part := {"type": "summary_text", "text": ""})
                yield self._item_event("reasoning_summary_part.added", summary_index=0, part=part)
            self._item["summary"][0]["text"] += speech.text
            yield self._item_event("reasoning_summary_text.delta", summary_index=0, delta=speech.text)

    def call(self, call_id: str, call: CallTool) -> Events:
        yield from self._open("fc", type="function_call", call_id=call_id, name=call.name, arguments="")
        self._item["arguments"] = json.dumps(call.arguments)
        yield self._item_event("function_call_arguments.delta", delta=self._item["arguments"])

    def end(self) -> Events:
        yield from self._close()
        yield self._event("completed", response=self.whole())

    def whole(self) -> Body:
        read, written = tokens(self.request), tokens(self._output)
        usage = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        }
        return self._response("completed") | {"usage": usage}

    def fail(self, failure: Fail) -> Events:
        cause = {"code": "rate_limit_exceeded" if failure.status == 429 else "server_error", "message": failure.message}
        # The published type has the cause at the top, but the SDKs raise only if it is under "error".
        yield event({"type": "error", "sequence_number": next(self._sequence), **cause, **self.error(failure)})
        yield self._event("failed", response=self._response("failed") | {"error": cause})

    def _conversation(self) -> str:
        match self.request.get("conversation"):
            case str(name) | {"id": str(name)}:
                return name
        return ""

    def _open(self, prefix: str, **item: object) -> Events:
        yield from self._close()
        self._item = {"id": self.new_id(prefix), "status": "in_progress", **item}
        yield self._event("output_item.added", output_index=len(self._output), item=self._item)

    def _close(self) -> Events:
        match self._item:
            case {"content": [part]}:
                yield self._item_event("output_text.done", content_index=0, text=part["text"], logprobs=[])
                yield self._item_event("content_part.done", content_index=0, part=part)
            case {"summary": [part]}:
                yield self._item_event("reasoning_summary_text.done", summary_index=0, text=part["text"])
                yield self._item_event("reasoning_summary_part.done", summary_index=0, part=part)
            case {"name": name, "arguments": arguments}:
                yield self._item_event("function_call_arguments.done", name=name, arguments=arguments)
            case _:
                return
        self._item["status"] = "completed"
        yield self._event("output_item.done", output_index=len(self._output), item=self._item)
        self._output.append(self._item)

    def _response(self, status: str) -> Body:
        heading = {"id": self._id, "object": "response", "created_at": CREATED, "model": self.model, "status": status}
        echoed = {name: self.request.get(name, default) for name, default in _ECHOED.items()}
        return {**heading, **echoed, "output": self._output, "error": None, "incomplete_details": None, "usage": None}

    def _item_event(self, kind: str, **members: object) -> bytes:
        return self._event(kind, item_id=self._item["id"], output_index=len(self._output), **members)

    def _event(self, kind: str, **members: object) -> bytes:
        return event({"type": f"response.{kind}", "sequence_number": next(self._sequence), **members})
