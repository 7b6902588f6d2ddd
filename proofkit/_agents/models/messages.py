"""Anthropic's messages."""

import json
from collections.abc import Callable, Iterator

from proofkit._agents.models.history import Assistant, Entry, System, ToolOutput, User, objects, text_of
from proofkit._agents.models.reply import Body, Events, Reply, event, tokens
from proofkit._scenario.turns import CallTool, Fail, Say, Speech

_SIGNATURE = "cmVwbGF5"
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class Messages(Reply):
    def __init__(self, request: Body, new_id: Callable[[str], str]) -> None:
        super().__init__(request, new_id)
        self._id = new_id("msg")
        self._content: list[Body] = []
        self._stop_reason = "end_turn"

    def history(self) -> Iterator[Entry]:
        yield System(text_of(self.request.get("system")))
        for message in objects("messages", self.request.get("messages")):
            content = message.get("content")
            blocks = [] if isinstance(content, str) else objects("content that is not a string", content)
            if message.get("role") == "assistant":
                yield Assistant(tuple(str(block.get("id")) for block in blocks if block.get("type") == "tool_use"))
            elif results := [block for block in blocks if block.get("type") == "tool_result"]:
                for each in results:
                    call, error = str(each.get("tool_use_id")), bool(each.get("is_error"))
                    yield ToolOutput(
                        call, text_of(each.get("content")), error, text_of(blocks) if each is results[-1] else ""
                    )
            else:
                yield (System if message.get("role") == "system" else User)(text_of(content))

    def begin(self) -> Events:
        yield event({"type": "message_start", "message": self.whole() | {"stop_reason": None}})

    def speak(self, speech: Speech) -> Events:
        kind = "text" if isinstance(speech, Say) else "thinking"
        if not self._content or self._content[-1]["type"] != kind:
            yield from self._open({"type": kind, kind: "", **({"signature": ""} if kind == "thinking" else {})})
        self._content[-1][kind] += speech.text
        yield self._delta(type=f"{kind}_delta", **{kind: speech.text})

    def call(self, call_id: str, call: CallTool) -> Events:
        yield from self._open({"type": "tool_use", "id": call_id, "name": call.name, "input": {}})
        self._content[-1]["input"] = call.arguments
        self._stop_reason = "tool_use"
        yield self._delta(type="input_json_delta", partial_json=json.dumps(call.arguments))

    def end(self) -> Events:
        yield from self._close()
        ending = {"stop_reason": self._stop_reason, "stop_sequence": None}
        yield event({"type": "message_delta", "delta": ending, "usage": self._usage()})
        yield event({"type": "message_stop"})

    def whole(self) -> Body:
        heading = {"id": self._id, "type": "message", "role": "assistant", "model": self.model}
        ending = {"stop_reason": self._stop_reason, "stop_sequence": None, "usage": self._usage()}
        return {**heading, "content": self._content, **ending}

    def fail(self, failure: Fail) -> Events:
        yield event(self.error(failure))

    @staticmethod
    def error(failure: Fail) -> Body:
        kind = _ERROR_TYPES.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def _open(self, block: Body) -> Events:
        yield from self._close()
        yield event({"type": "content_block_start", "index": len(self._content), "content_block": block})
        self._content.append(block)

    def _close(self) -> Events:
        if not self._content:
            return
        if self._content[-1]["type"] == "thinking":
            self._content[-1]["signature"] = _SIGNATURE
            yield self._delta(type="signature_delta", signature=_SIGNATURE)
        yield event({"type": "content_block_stop", "index": len(self._content) - 1})

    def _delta(self, **delta: str) -> bytes:
        return event({"type": "content_block_delta", "index": len(self._content) - 1, "delta": delta})

    def _usage(self) -> Body:
        return {"input_tokens": tokens(self.request), "output_tokens": tokens(self._content)}
