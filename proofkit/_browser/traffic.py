"""What a context's pages log, fail to load, and are still loading."""

import re

from playwright.sync_api import BrowserContext, ConsoleMessage, Error, Page, Request, WebError

from proofkit._browser.guard.policy import Destination
from proofkit._browser.guard.proxy import Guard
from proofkit._evidence.events import PageEvent
from proofkit._evidence.journal import Journal

# Chromium logs these for a request, which is listed as that.
_ABOUT_A_REQUEST = re.compile(r"Failed to load resource: (?:the server responded with a (status) of (\d+))?")
_WEBSOCKET = re.compile(r"WebSocket connection to '(.*?)' failed")
_PAINTED = ("image", "font", "stylesheet")


def as_if_direct(failure: str) -> str:
    """Chromium's error for a server that is down, as it would read without the guard in between."""
    return failure.replace("ERR_SOCKS_CONNECTION_FAILED", "ERR_CONNECTION_REFUSED")


class Traffic:
    """Playwright calls this on the scenario's thread, whenever that is inside a call to it."""

    def __init__(self, context: BrowserContext, guard: Guard, journal: Journal, hidden: tuple[str, ...]) -> None:
        """Requests whose URLs end with one of `hidden` are left out."""
        self._hidden = hidden
        self._guard = guard
        self._journal = journal
        self._loading: set[Request] = set()
        context.on("console", self._logged)
        context.on("weberror", self._thrown)
        context.on("request", self._requested)
        context.on("requestfinished", lambda request: self._loading.discard(request))
        context.on("requestfailed", self._failed)

    def loading(self, page: Page) -> list[str]:
        """The URLs of what is on its way and will change the picture."""
        return sorted(each.url for each in self._loading if each.frame.page is page and not each.frame.is_detached())

    def _requested(self, request: Request) -> None:
        try:
            frame = request.frame
        except Error:  # a service worker's, or a popup's first
            return
        if request.is_navigation_request():
            self._loading = {each for each in self._loading if each.frame is not frame}
        is_sprite = request.resource_type == "other" and ".svg" in request.url  # for <use>
        if is_sprite or request.resource_type in _PAINTED or (request.is_navigation_request() and frame.parent_frame):
            self._loading.add(request)

    def _failed(self, request: Request) -> None:
        self._loading.discard(request)
        is_apps = not request.url.endswith(self._hidden)
        if is_apps and request.failure != "net::ERR_ABORTED" and not self._was_refused(request.url):
            text = f"{request.method} {request.url}: {as_if_direct(request.failure or 'failed')}"
            self._journal.add(PageEvent(kind="request-failed", text=text, at=self._journal.now()))

    def _logged(self, message: ConsoleMessage) -> None:
        if message.type not in ("error", "assert"):
            return
        at = self._journal.at(message.timestamp / 1000)
        if request := _ABOUT_A_REQUEST.match(message.text):
            url = message.location["url"]
            if request[1] and not url.endswith(("/favicon.ico", *self._hidden)):
                self._journal.add(PageEvent(kind="request-failed", text=f"{url}: status {request[2]}", at=at))
        elif not ((socket := _WEBSOCKET.match(message.text)) and self._was_refused(socket[1])):
            self._journal.add(PageEvent(kind="console-error", text=as_if_direct(message.text), at=at))

    def _thrown(self, thrown: WebError) -> None:
        text = ": ".join(filter(None, [thrown.error.name, thrown.error.message]))
        now = self._journal.now()
        self._journal.add(PageEvent(kind="console-error", text=f"Uncaught {text}", at=now, is_uncaught=True))

    def _was_refused(self, url: str) -> bool:
        destination = Destination.of(url)
        return destination is not None and not self._guard.permits(destination)
