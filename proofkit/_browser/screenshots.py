"""Taking screenshots without resizing, scrolling or restyling the page."""

import asyncio
import base64
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from proofkit._browser.box import Box
from proofkit._browser.devtools import DevTools, Fields, TargetSession
from proofkit._browser.tab import Tab

_LATE_FRAMES = 0.3  # seconds in which a screencast may still deliver a frame of a clipped capture


def png_size(png: bytes) -> tuple[int, int]:
    return int.from_bytes(png[16:20]), int.from_bytes(png[20:24])


class Screen:
    """What one tab shows. Lives on the cell's loop."""

    def __init__(
        self, devtools: DevTools, tab: Tab, options: Mapping[str, Any], viewport: Callable[[], tuple[int, int]]
    ) -> None:
        self.tab = tab
        self.viewport = viewport
        self.density: float = options.get("device_scale_factor", 1)
        self.restyled = False  # A still has hidden something.
        self._opening_tabs = 0
        self._devtools = devtools
        self._options = options
        self._one_at_a_time = asyncio.Lock()
        self._emulating: TargetSession | None = None
        self._distorted_until = 0.0
        self._latest = b"", 0.0
        tab.session.listeners["Page.frameResized"] = self._resized
        tab.session.listeners["Page.windowOpen"] = self._opens_a_tab

    @property
    def altered(self) -> bool:
        """Whether it shows something other than what the app drew."""
        return self.restyled or bool(self._opening_tabs)

    @property
    def distorted(self) -> bool:
        """Whether a screencast's frames may be altered, or show a clipped capture and not the viewport."""
        return self.altered or time.monotonic() < self._distorted_until

    async def attach(self) -> TargetSession:
        return await self._devtools.attach(self.tab.target)

    async def signal_hold(self, hold: bool) -> None:
        """Reaches a page that takes no commands: see in_page/navigating.js."""
        target = await self._devtools.browser.send("Target.getTargetInfo", targetId=self.tab.target)
        order = {
            "browserContextId": target["targetInfo"]["browserContextId"],
            "permission": {"name": "periodic-background-sync"},
            "setting": "granted" if hold else "denied",
        }
        await self._devtools.send(None, "Browser.setPermission", order)

    async def capture(self, *, since: float = math.inf) -> tuple[bytes, float]:
        """The viewport as a PNG in CSS pixels, and the likeliest Unix time of it. One taken after `since` will do."""
        async with self._one_at_a_time:
            if self._latest[1] > since:
                return self._latest
            asked, was_altered = time.time(), self.altered
            taken = await self._capture(self.tab.session), (asked + time.time()) / 2
            if not (was_altered or self.altered):
                self._latest = taken
            return taken

    async def capture_area(self, area: Box, zoom: float) -> bytes:
        """Any part of the document as a PNG, in the device's pixels."""
        async with self._one_at_a_time:
            self._emulating = self._emulating or await self.attach()
            await self._emulate(self._emulating)
            clip = {"x": area.left, "y": area.top, "width": area.width, "height": area.height, "scale": zoom}
            self._distorted_until = math.inf
            try:
                return await self._capture(self._emulating, clip=clip)
            finally:
                self._distorted_until = time.monotonic() + _LATE_FRAMES

    async def _capture(self, session: TargetSession, **options: object) -> bytes:
        capture = session.send("Page.captureScreenshot", optimizeForSpeed=True, **options)
        return base64.b64decode((await self.tab.unless_replaced(capture))["data"])

    async def _emulate(self, session: TargetSession) -> None:
        """After a clipped capture Chromium goes back to the device of the session that asked for it.

        So that session has to emulate just what Playwright's does, and go on doing so: detaching would reset it.
        """
        size = dict(zip(("width", "height"), self.viewport(), strict=True))
        screen = self._options.get("screen", size) if size == self._options["viewport"] else size
        mobile = bool(self._options.get("is_mobile"))
        upright = mobile and screen["width"] <= screen["height"]
        await session.send(
            "Emulation.setDeviceMetricsOverride",
            **size,
            mobile=mobile,
            screenWidth=screen["width"],
            screenHeight=screen["height"],
            deviceScaleFactor=self.density,
            screenOrientation={
                "angle": 90 if mobile and not upright else 0,
                "type": "portraitPrimary" if upright else "landscapePrimary",
            },
        )

    def _resized(self, _: Fields) -> None:
        if self._emulating:
            self.tab.start(self._emulate(self._emulating))

    def _opens_a_tab(self, _: Fields) -> None:
        """Until Playwright has set the new tab up, Chromium dims this one and says "Debugger paused" on it."""

        async def until_resumed() -> None:
            try:
                await asyncio.wait([self.tab.start(self.tab.call(self.tab.main, "drawn"))], timeout=10)
            finally:
                self._opening_tabs -= 1

        self._opening_tabs += 1
        self.tab.start(until_resumed())
