"""Recording a page from the cell's loop, so that it goes on while the scenario blocks.

A screencast costs nothing while the page is quiet and more than a core while it spins; timed screenshots cost the same
either way. So the recorder switches between them.
"""

import asyncio
import base64
import math
import shutil
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from proofkit._browser.box import Box
from proofkit._browser.devtools import Detached, DevToolsError, Fields
from proofkit._browser.recordings.encoder import FPS, FrameQueue, encode, even
from proofkit._browser.screenshots import Screen, png_size
from proofkit._browser.tab import PageFrame
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Click, Recording
from proofkit._evidence.journal import Journal, Shown

_PERIOD = 0.2  # between timed screenshots
_BUSY_FRAMES, _BUSY_SECONDS = 5, 0.7  # a screencast that sends more than this is the dearer of the two
_QUIET_SHOTS = 3
# An older Chromium encodes up to three frames at once, sends each as it is done, and drops those that come meanwhile.
FLOW_CONTROL_SINCE, _OLD_IN_FLIGHT = 154, 3
_PATIENCE = 20  # seconds for the first frame and the last


class Recorder:
    def __init__(self, name: str, file: str, screen: Screen, journal: Journal, folder: Path, *, chromium: int) -> None:
        self.name = name
        self._file = file
        self._screen = screen
        self._tab = screen.tab
        self._journal = journal
        self._folder = folder
        self._size = screen.viewport()
        self._frames = FrameQueue(folder)
        self._clicks: list[Click] = []
        self._arrivals: deque[float] = deque(maxlen=_BUSY_FRAMES)
        self._busy = False
        self._restart = asyncio.Event()
        self._changed = asyncio.Event()
        self._failure: OSError | None = None
        self._searched = False
        self._flow: Fields = {"maxFramesInFlight": 1, "sendLastFrame": True} if chromium >= FLOW_CONTROL_SINCE else {}
        self._newest = 0.0  # when the latest frame of the screencast was captured
        self._unconfirmed = 0  # frames since the screencast was last started

    async def start(self) -> None:
        self._tab.listeners.append(self._heard)
        self._watching = self._tab.start(self._watch())
        if await self._tab.answers(_PATIENCE):
            await asyncio.wait([self._watching], timeout=_PATIENCE)
        else:
            self._note_last_text()
        self._began = time.time()
        try:
            await self._capture_with_retries()
            self._session = await self._screen.attach()
        except BaseException:
            self._stop_watching()
            raise
        self._began = time.time()
        self._tasks = [self._tab.start(self._follow()), self._tab.start(self._search())]
        self._encoding = asyncio.create_task(encode(self._frames, self._size, self._folder / "video.mp4"))

    async def stop(self) -> None:
        seconds = time.time() - self._began
        try:
            await self._capture_the_last()
        except BaseException:
            self._encoding.cancel()
            raise
        self._frames.end(seconds)

    async def deliver(self) -> None:
        """Wait for the encoder, and put the video in the journal."""
        await self._encoding
        (self._folder / "video.mp4").replace(self._journal.media(self._file))
        shutil.rmtree(self._folder)
        width, height = even(self._size)
        self._journal.add(
            Recording(
                name=self.name,
                file=self._file,
                width=width,
                height=height,
                at=self._journal.at(self._began),
                seconds=self._frames.length / FPS,
                frames=self._frames.frames,
                clicks=tuple(sorted(self._clicks, key=lambda click: click.seconds)),
                withheld=None if self._searched else "the page did not answer, so it could not be searched for secrets",
            )
        )

    async def _capture_the_last(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._session.listeners.clear()
        await self._session.detach()
        with suppress(Detached):  # A page that was closed ends on its last frame.
            await self._capture_with_retries()
            if await self._tab.answers(_PATIENCE):
                with suppress(DevToolsError):
                    await self._tab.unless_leaving(self._read_page())
            else:
                self._note_last_text()
        self._stop_watching()
        if self._failure:
            raise ProofkitError(f"a frame could not be stored: {self._failure}")

    async def _follow(self) -> None:
        self._session.listeners["Page.screencastFrame"] = self._cast
        while True:
            self._restart.clear()
            self._unconfirmed = 0
            try:
                await self._session.send("Page.startScreencast", format="png", **self._flow)
                await self._restart.wait()
                await self._session.send("Page.stopScreencast")
            except Detached:
                return
            except DevToolsError:
                self._busy = True  # between two documents
            if self._busy:
                await self._capture_until_quiet()
                self._arrivals.clear()
                self._busy = False

    def _cast(self, frame: Fields) -> None:
        self._tab.start(self._session.send("Page.screencastFrameAck", sessionId=frame["sessionId"]))
        if self._busy:
            return
        png, captured = base64.b64decode(frame["data"]), frame["metadata"].get("timestamp", time.time())
        self._arrivals.append(time.time())
        self._unconfirmed += 1
        is_unfit = self._screen.distorted or png_size(png) != self._screen.viewport()
        if not is_unfit and captured >= self._newest:
            self._newest = captured
            self._keep(png, captured)
        is_burst = len(self._arrivals) == _BUSY_FRAMES and time.time() - self._arrivals[0] < _BUSY_SECONDS
        self._busy = is_unfit or is_burst
        # A screencast begins with the picture as it is, which makes up for a last frame that was dropped.
        if self._busy or (not self._flow and self._unconfirmed >= _OLD_IN_FLIGHT):
            self._restart.set()

    async def _capture_until_quiet(self) -> None:
        unchanged = 0
        while unchanged < _QUIET_SHOTS or self._screen.distorted:
            elapsed = time.time() - self._began
            await asyncio.sleep(math.ceil(elapsed / _PERIOD) * _PERIOD - elapsed)
            try:
                unchanged = 0 if await asyncio.wait_for(self._capture(), 5) else unchanged + 1
            except (DevToolsError, TimeoutError):
                return  # The screencast lives through a navigation.

    async def _capture(self) -> bool:
        was_altered = self._screen.altered
        png, taken = await self._screen.capture(since=time.time() - _PERIOD / 2)  # A still's may be fresh enough.
        is_unfit = was_altered or self._screen.altered or png_size(png) != self._screen.viewport()
        return is_unfit or self._keep(png, taken)

    async def _capture_with_retries(self) -> None:
        async with asyncio.timeout(_PATIENCE):
            while True:
                try:
                    self._keep(*await self._screen.capture())
                    return
                except Detached:
                    raise
                except DevToolsError:
                    await asyncio.sleep(0.05)

    def _keep(self, png: bytes, taken: float) -> bool:
        try:
            changed = self._frames.add(png, taken - self._began)
        except OSError as error:
            self._failure, changed = error, False
        if changed:
            self._changed.set()
        return changed

    async def _watch(self) -> None:
        await self._tab.watch()
        await self._read_page()

    async def _search(self) -> None:
        """Finds the changes that the page's scripts cannot see, such as new closed shadow roots."""
        while await self._changed.wait():
            self._changed.clear()
            began = time.monotonic()
            with suppress(DevToolsError):
                await self._tab.unless_leaving(self._read_page())
            await asyncio.sleep(min(max(1, 10 * (time.monotonic() - began)), 5))

    async def _read_page(self) -> None:
        await self._tab.find_closed_roots()
        await self._tab.call_all("watch")
        self._searched = True

    def _stop_watching(self) -> None:
        self._tab.listeners.remove(self._heard)
        self._tab.start(self._tab.unwatch())

    def _note_last_text(self) -> None:
        for text in self._tab.last_text.values():
            self._journal.add(Shown(self._file, text))
            self._searched = True

    def _heard(self, frame: PageFrame, kind: str, value: Any) -> None:
        if kind == "click":
            self._tab.start(self._clicked(frame, time.time() - self._began, *value))
        elif kind == "text":
            try:
                self._journal.add(Shown(self._file, value))
            except OSError as error:
                self._failure = error

    async def _clicked(self, frame: PageFrame, seconds: float, x: float, y: float) -> None:
        if frame.id != self._tab.target:
            if not (place := await self._tab.placement(frame)):
                return
            zoom = (await self._tab.call(self._tab.main, "view"))["scale"]
            x, y, _, _ = place.place(Box(x, y, x, y)).scaled(zoom)
        self._clicks.append(Click(seconds=round(seconds, 3), x=round(x), y=round(y)))
