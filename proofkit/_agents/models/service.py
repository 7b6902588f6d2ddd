"""The model APIs at `agent.url`."""

import asyncio
import hashlib
import json

from aiohttp import web

from proofkit._agents.models import history, retries
from proofkit._agents.models.chat import Chat
from proofkit._agents.models.delivery import Delivery, refusal
from proofkit._agents.models.history import Assistant, BadRequest, System, ToolOutput, User
from proofkit._agents.models.messages import Messages
from proofkit._agents.models.reply import CREATED, MODEL, Body, Reply, tokens
from proofkit._agents.models.responses import Responses
from proofkit._agents.script import UNSCRIPTED, Playback, Script, text_result
from proofkit._scenario.turns import AskPermission, CallTool, Crash, Fail

# By the path's end, since gateways and Azure put their own words before it.
_APIS: dict[str, type[Reply]] = {"/chat/completions": Chat, "/responses": Responses, "/messages": Messages}
_RETRIED = (
    "failed a repeated request again, taking it for a client library's own retry. If it was the app's, give the Fail "
    "or Crash retryable=True, or call agent.recover() before the app asks again."
)
_OPENAI_MODEL = {"object": "model", "created": CREATED, "owned_by": "proofkit"}
_ANTHROPIC_MODEL = {"type": "model", "display_name": MODEL, "lifecycle": "active", "created_at": "2026-01-01T00:00:00Z"}


class ModelService:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._after_call: dict[str, Playback] = {}  # by the id of each tool call, the rest of its turn
        self._answered: set[ToolOutput] = set()
        self._stored: dict[str, Assistant] = {}  # by the ids that later requests may refer to

    async def answer(self, request: web.Request) -> web.StreamResponse:
        api = next((api for ending, api in _APIS.items() if request.path.endswith(ending)), None)
        content = await request.content.read()
        if api is None or request.method != "POST":
            return self._answer_other(request, content)
        try:
            return await self._reply(request, api(_parsed(content), self._script.new_id), content)
        except BadRequest as error:
            self._script.record("failure", f"Refused a request with 400: {error}")
            return refusal(failure := Fail(400, str(error)), api.error(failure))
        except (asyncio.CancelledError, ConnectionError):
            self._script.record("failure", "The connection was closed in mid-turn.")
            raise asyncio.CancelledError from None
        except Exception as error:
            self._script.broke_down(error)
            return refusal(failure := Fail(500, "proofkit broke down."), api.error(failure))

    async def _reply(self, request: web.Request, reply: Reply, content: bytes) -> web.StreamResponse:
        delivery, digest = Delivery(request, reply), hashlib.sha256(content).digest()
        if (failure := self._script.failing.get(digest)) and not retries.is_apps_own(request.headers):
            if not retries.is_numbered_retry(request.headers):
                self._script.caution(_RETRIED)
            return await delivery.fail(failure)
        self._script.failing.pop(digest, None)
        if (playback := self._playback(list(reply.history()))) is None:
            return await delivery.fail(Fail(400, UNSCRIPTED))
        calls: tuple[str, ...] = ()
        while action := await playback.next_action(delivery.speak):
            match action:
                case CallTool():
                    calls = (self._issue(action, playback, reply),)
                    await delivery.call(calls[0], action)
                    break
                case AskPermission(title):
                    self._script.record("permission", f"{title}: not asked, since a model API has no way to")
                case Fail() | Crash():
                    self._script.record_failure(action)
                    if not action.retryable and retries.may_be_retried(action) and not delivery.begun:
                        self._script.failing[digest] = action
                    return await delivery.fail(action)
        response = await delivery.end()
        self._stored |= dict.fromkeys(reply.stored_as(), Assistant(calls))
        return response

    def _playback(self, entries: list[history.Entry]) -> Playback | None:
        """The turn that a tool's result lets go on, or else a new one."""
        history.require_paired(self._stored.get(e.stored_as, e) if isinstance(e, Assistant) else e for e in entries)
        news = history.news(entries)
        results = [entry for entry in news if isinstance(entry, ToolOutput)]
        ours = [result for result in results if result.call in self._after_call]
        for result in ours:
            if result not in self._answered:
                self._answered.add(result)
                self._script.record_result(text_result(result.text, error=result.error))
                if result.aside:
                    self._script.record("prompt", f"With the result: {result.aside}")
        said = [entry.text for entry in news if isinstance(entry, User)]
        if ours and not said:
            return self._after_call[ours[-1].call].copy()  # a copy, since the app may send this request again
        system = "\n".join(entry.text for entry in entries if isinstance(entry, System) and entry.text)
        return self._script.answer("\n".join(said or [result.text for result in results]), system)

    def _issue(self, call: CallTool, rest: Playback, reply: Reply) -> str:
        if call.name not in _offered(reply.request):
            self._script.caution(f"called the tool {call.name!r}, which the app's request did not offer.")
        self._script.record_call(call)
        call_id = self._script.new_id("toolu" if isinstance(reply, Messages) else "call")
        self._after_call[call_id] = rest
        return call_id

    def _answer_other(self, request: web.Request, content: bytes) -> web.Response:
        """What apps ask besides completions. None of it plays a turn."""
        anthropic = "anthropic-version" in request.headers
        if request.method == "GET" and request.path.endswith("/models"):
            model = {"id": MODEL, **(_ANTHROPIC_MODEL if anthropic else _OPENAI_MODEL)}
            return web.json_response({"object": "list", "data": [model], "has_more": False})
        if request.method == "POST" and request.path.endswith("/messages/count_tokens"):
            return web.json_response({"input_tokens": tokens(content.decode(errors="replace"))})
        failure = Fail(404, "A replay agent serves only POST /v1/chat/completions, /v1/responses and /v1/messages.")
        self._script.withhold(request.method, request.raw_path, failure.message, status=404)
        return refusal(failure, (Messages if anthropic else Chat).error(failure))


def _parsed(content: bytes) -> Body:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise BadRequest("The body must be a JSON object.")
    return body


def _offered(request: Body) -> set[str]:
    names = set()
    for tool in request["tools"] if isinstance(request.get("tools"), list) else []:
        match tool:
            case {"function": {"name": str(name)}} | {"name": str(name)}:
                names.add(name)
    return names
