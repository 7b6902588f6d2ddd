"""Sending a reply: as a stream of events, or whole at its end."""

from aiohttp import web

from proofkit._agents.models.reply import Body, Events, Reply
from proofkit._scenario.turns import CallTool, Crash, Fail, Speech


class Delivery:
    """A stream begins with its first content, so a turn that fails before that still fails with a status."""

    def __init__(self, request: web.Request, reply: Reply) -> None:
        self._request = request
        self._reply = reply
        self._streamed = reply.request.get("stream") is True
        self._stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})

    @property
    def begun(self) -> bool:
        return self._stream.prepared

    async def speak(self, speech: Speech) -> None:
        await self._send(self._reply.speak(speech))

    async def call(self, call_id: str, call: CallTool) -> None:
        await self._send(self._reply.call(call_id, call))

    async def end(self) -> web.StreamResponse:
        await self._send(self._reply.end())
        return self._stream if self._streamed else web.json_response(self._reply.whole())

    async def fail(self, failure: Fail | Crash) -> web.StreamResponse:
        if isinstance(failure, Crash):
            if self._request.transport:
                self._request.transport.close()
        elif self.begun:
            await self._send(self._reply.fail(failure))
        else:
            return refusal(failure, self._reply.error(failure))
        return self._stream

    async def _send(self, events: Events) -> None:
        if self._streamed and not self._stream.prepared:
            await self._stream.prepare(self._request)
            await self._stream.write(b"".join(self._reply.begin()))
        content = b"".join(events)
        if self._streamed:
            await self._stream.write(content)


def refusal(failure: Fail, body: Body) -> web.Response:
    headers = {} if failure.retryable else {"x-should-retry": "false"}
    return web.json_response(body, status=failure.status, headers=headers)
