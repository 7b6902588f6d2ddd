"""A Chromium that a test runner has started and drives. proofkit only watches its pages, and fails their requests."""

import asyncio
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from proofkit._browser.box import Box
from proofkit._browser.connected import Connected
from proofkit._browser.devtools import DevTools, Fields
from proofkit._browser.intercept import Interceptor
from proofkit._browser.requests import RequestFaults, Requests
from proofkit._browser.screenshots import Screen, png_size
from proofkit._browser.stills.framing import Framing
from proofkit._browser.tab import Tab
from proofkit._evidence.events import PageEvent
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._scenario.fault import Fault


class Adopted(Connected[Tab]):
    def __init__(
        self, devtools: DevTools, journal: Journal, loop: Loop, folder: Path, hook: Interceptor, faults: RequestFaults
    ) -> None:
        super().__init__(journal, loop, folder, hook, faults)
        self._faults, self._init_script = faults, hook.init_script
        self._screens: dict[Tab, Screen] = {}
        devtools.browser.listeners["Target.detachedFromTarget"] = self._detached
        loop.call(self._connect(devtools))

    def tabs(self) -> list[Tab]:
        """Those that are open, once they are being watched."""
        return self._loop.call(self._watched_tabs())

    async def socket(self, url: str) -> Fault | None:
        return await self._requests.socket(url) if self._requests else None

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def close(self) -> None:
        self._loop.call(self._cookies.close())
        self._loop.call(self._devtools.close())
        for recorder in self._recorded:
            self._deliver(recorder)

    async def _watched_tabs(self) -> list[Tab]:
        await asyncio.gather(*self._watched.values())
        await self._cookies.look()
        return list(self._tabs.values())

    async def _watch(self, tab: Tab) -> None:
        if len(self._tabs) == 1:  # the requests of earlier tests are over
            self._requests = Requests(self._faults, self._hidden)
        tab.session.listeners["Runtime.exceptionThrown"] = self._thrown
        await super()._watch(tab)
        await tab.session.send("Page.addScriptToEvaluateOnNewDocument", source=self._init_script)
        await self._cookies.watch(tab.target)

    def _detached(self, event: Fields) -> None:
        if (tab := self._tabs.get(event["targetId"])) and tab.session.id == event["sessionId"]:
            del self._tabs[tab.target], self._watched[tab.target]

    def _thrown(self, event: Fields) -> None:
        thrown = event["exceptionDetails"].get("exception", {})
        text = str(thrown.get("description", thrown.get("value"))).partition("\n")[0]
        at = self._journal.now()
        self._journal.add(PageEvent(kind="console-error", text=f"Uncaught {text}", at=at, is_uncaught=True))

    def _screen(self, page: Tab) -> Screen:
        if page not in self._screens:
            self._screens[page] = screen = Screen(self._devtools, page, {}, lambda: size)
            size = png_size(self._loop.call(screen.capture())[0])
        return self._screens[page]

    def _masked_still(self, name: str, page: Tab, masks: Sequence[str], timeout: float) -> None:
        framing = _Viewport(masks, lambda mask: self._loop.call(page.call_all("announce", mask)))
        self._still(name, page, framing, list, timeout)


class _Viewport(Framing):
    def __init__(self, selectors: Sequence[str], announce: Callable[[object], object]) -> None:
        self.masks, self.element, self.full_page, self._announce = list(selectors), None, False, announce

    def announce_masks(self) -> list[tuple[str, Box]]:
        for mask in self.masks:
            self._announce(mask)
        return []
