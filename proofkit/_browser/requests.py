"""The requests that pages' scripts make: which line each comes from, failing it, and what became of it."""

import asyncio
import base64
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, Protocol, TypeAlias
from urllib.parse import urlsplit

from attrs import Factory, define

from proofkit._browser.devtools import DevToolsError, Fields
from proofkit._browser.tab import PageFrame, Tab, script
from proofkit._scenario.effects import Reset, Respond
from proofkit._scenario.fault import Fault

Stacks: TypeAlias = Sequence[Sequence[Fields]]  # DevTools' call frames: those of the call, then of what led to it
Kind: TypeAlias = Literal["request", "stream", "socket", "script"]

_KINDS: dict[str, Kind] = {"XHR": "request", "Fetch": "request", "EventSource": "stream", "Script": "script"}
_ANNOUNCED_WITHIN = 1  # seconds; a worker's request is never announced
_QUIET = 0.05  # seconds with no request, after which a page has done what a step set off
_SETTLING = 3
_ASYNC_DEPTH = 8


class RequestFaults(Protocol):
    def name_of(self, method: str, url: str) -> str:
        """Such as "POST /orders", the same in every cell."""

    async def firing(self, kind: Kind, method: str, url: str, stacks: Stacks) -> Fault | None:
        """Count the request, and return the fault that fires on it."""


@define
class _Request:
    announced: asyncio.Event = Factory(asyncio.Event)
    kind: Kind | None = None
    stacks: Stacks = ()
    write: str = ""  # "POST /orders", until it is known what became of it
    fault: Fault | None = None
    is_awaited: bool = False  # by `settle`


class Requests:
    """Lives on the cell's loop."""

    def __init__(self, faults: RequestFaults, hidden: tuple[str, ...]) -> None:
        """Requests whose URLs end with one of `hidden` are proofkit's own."""
        self._faults, self._hidden = faults, hidden
        self._open: dict[str, _Request] = {}  # by DevTools' id, and a WebSocket by its path
        self._streams: dict[str, Stacks] = {}  # by URL, where each EventSource was made
        self._latest = 0.0  # when one last began or ended
        self.failed_writes: list[str] = []
        self.writes: list[str] = []  # that reached their server, and were not refused

    @property
    def is_kept_waiting(self) -> bool:
        """Whether a page still waits for an answer that a fault withholds."""
        return any(request.fault and request.kind != "socket" for request in list(self._open.values()))

    async def watch(self, tab: Tab) -> None:
        tab.session.listeners.update(
            {
                "Network.requestWillBeSent": self._announced,
                "Network.webSocketCreated": self._socket_created,
                "Network.responseReceived": self._answered,
                "Network.loadingFinished": self._ended,
                "Network.loadingFailed": self._ended,
                "Fetch.requestPaused": lambda event: tab.start(self._paused(tab, event)),
            }
        )
        tab.listeners.append(self._heard)
        await asyncio.gather(
            tab.session.send("Runtime.addBinding", name="proofkitOpens"),
            tab.session.send("Page.addScriptToEvaluateOnNewDocument", source=script("streams")),
            tab.session.send("Network.enable", maxTotalBufferSize=0, maxPostDataSize=1),
            tab.session.send("Runtime.setAsyncCallStackDepth", maxDepth=_ASYNC_DEPTH),
            tab.session.send("Fetch.enable", patterns=[{"resourceType": kind} for kind in _KINDS]),
        )

    async def settle(self, tabs: Sequence[Tab]) -> None:
        """Let the pages finish what a step set off, so that each request falls in the same step in every run."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLING):
                while True:
                    began = time.monotonic()
                    await asyncio.wait([tab.start(_drawn(tab)) for tab in tabs] + [asyncio.create_task(_quiet())])
                    if self._latest < began and not any(each.is_awaited for each in self._open.values()):
                        break
        for request in self._open.values():  # a long poll is waited for only once
            request.is_awaited = False

    async def socket(self, url: str) -> Fault | None:
        """For the guard, which alone can fail a WebSocket."""
        request = self._open.setdefault(urlsplit(url).path, _Request())
        await _announcement(request)
        self._open.pop(urlsplit(url).path, None)
        return await self._faults.firing("socket", "GET", url, request.stacks)

    def _heard(self, _: PageFrame, kind: str, value: Any) -> None:
        if kind == "stream":
            self._streams[value[0]] = value[1:]

    def _socket_created(self, event: Fields) -> None:
        request = self._open.setdefault(urlsplit(event["url"]).path, _Request())
        request.kind, request.stacks, self._latest = "socket", _stacks(event), time.monotonic()
        request.is_awaited = True
        request.announced.set()

    def _announced(self, event: Fields) -> None:
        sent, kind = event["request"], _KINDS.get(event.get("type", ""))
        if not kind or sent["url"].endswith(self._hidden) or "redirectResponse" in event:
            return
        request = self._open.setdefault(event["requestId"], _Request())
        request.kind, self._latest = kind, time.monotonic()
        request.stacks = _stacks(event) or self._streams.get(sent["url"], ())
        request.is_awaited = not request.fault
        if sent["method"] not in ("GET", "HEAD"):
            request.write = self._faults.name_of(sent["method"], sent["url"])
        request.announced.set()

    def _answered(self, event: Fields) -> None:
        if request := self._open.get(event["requestId"]):
            self._note_write(request, is_made=event["response"]["status"] < 400)
            request.is_awaited &= event["response"].get("mimeType") != "text/event-stream"

    def _ended(self, event: Fields) -> None:
        if request := self._open.pop(event["requestId"], None):
            # A page that gives up on a request cannot know that it was not made, unless a fault has kept it back.
            if request.fault or not event.get("canceled"):
                self._note_write(request, is_made=False)
            self._latest = time.monotonic()

    def _note_write(self, request: _Request, *, is_made: bool) -> None:
        if request.write:
            (self.writes if is_made else self.failed_writes).append(request.write)
        request.write = ""

    async def _paused(self, tab: Tab, event: Fields) -> None:
        sent, about = event["request"], {"requestId": event["requestId"]}
        if sent["url"].endswith(self._hidden) or sent["method"] == "OPTIONS" or "redirectedRequestId" in event:
            await tab.session.send("Fetch.continueRequest", **about)
            return
        request = self._open.setdefault(event.get("networkId") or event["requestId"], _Request())
        if is_answered := "responseStatusCode" in event or "responseErrorReason" in event:
            self._note_write(request, is_made=event.get("responseStatusCode", 500) < 400)
        else:
            await _announcement(request)
            kind = request.kind or _KINDS.get(event["resourceType"], "request")
            if kind != "script" or request.stacks:  # one that no script asks for comes with the document
                request.fault = await self._faults.firing(kind, sent["method"], sent["url"], request.stacks)
        if not (fault := request.fault):
            await tab.session.send("Fetch.continueRequest", **about)
        elif fault.at == "exit" and not is_answered:
            await tab.session.send("Fetch.continueRequest", interceptResponse=True, **about)
        elif isinstance(fault.effect, Respond):
            await tab.session.send("Fetch.fulfillRequest", **about, **_answer(fault.effect, sent))
        elif not isinstance(fault.effect, Reset):
            request.is_awaited = False
        elif request.kind == "stream" and event.get("responseStatusCode") == 200:  # it opens, and then it ends
            opening = {"responseCode": 200, "responseHeaders": event["responseHeaders"], "body": ""}
            await tab.session.send("Fetch.fulfillRequest", **about, **opening)
        else:
            await tab.session.send("Fetch.failRequest", errorReason="ConnectionReset", **about)


async def _announcement(request: _Request) -> None:
    """The page tells of a request and the browser pauses it, in either order."""
    with suppress(TimeoutError):
        await asyncio.wait_for(request.announced.wait(), _ANNOUNCED_WITHIN)


async def _drawn(tab: Tab) -> None:
    with suppress(DevToolsError, TimeoutError):  # a tab in the background draws nothing
        await asyncio.wait_for(tab.call(tab.main, "drawn"), 1)


async def _quiet() -> None:
    await asyncio.sleep(_QUIET)


def _stacks(event: Fields) -> Stacks:
    stacks, stack = [], event.get("initiator", {}).get("stack")
    while stack:
        stacks += [stack["callFrames"]] if stack["callFrames"] else []
        stack = stack.get("parent")
    return stacks


def _answer(effect: Respond, sent: Fields) -> Fields:
    """A page of another origin may read it, or it would see a failed connection in place of the status."""
    origin = next((value for name, value in sent["headers"].items() if name.lower() == "origin"), "*")
    allowed = {"Access-Control-Allow-Origin": origin, "Access-Control-Allow-Credentials": "true"}
    headers = [{"name": name, "value": value} for name, value in {**allowed, **(effect.headers or {})}.items()]
    body = base64.b64encode(effect.body.encode()).decode()
    return {"responseCode": effect.status, "responseHeaders": headers, "body": body}
