"""Taking one picture of a page that is being held still."""

import asyncio
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from proofkit._browser.box import Box
from proofkit._browser.devtools import DevToolsError
from proofkit._browser.stills.framing import Framing
from proofkit._browser.stills.held_page import HeldPage, Look, Words
from proofkit._browser.stills.picture import Picture, developed, differences
from proofkit._browser.stills.screenshots import Camera
from proofkit._processes.loop import Loop
from proofkit._secrets.redact import Redactor

T = TypeVar("T")

_LONGEST_SIDE = 16384  # pixels: Chromium's largest surface
_PATIENCE = 20  # seconds for one step, on a machine that may be very busy
_LINE = 32  # CSS pixels round a picture in which text counts as shown, since a secret may run on into it


class Exposure:
    def __init__(self, loop: Loop, camera: Camera, framing: Framing, secrets: Redactor) -> None:
        self._loop = loop
        self._camera = camera
        self._framing = framing
        self._scene = HeldPage(camera.tab, secrets)
        self._signalled = False
        self.blind = False  # the page took no commands at the last picture

    def take(self, *, afresh: bool) -> Picture:
        """`afresh` searches the whole page again for what moves."""
        patience = 0.2 if self.blind else _PATIENCE / 2
        was_blind, self.blind = self.blind, not self._wait(self._camera.tab.answers(patience))
        if self.blind:
            return self._wait(self._take_blind())
        if afresh or was_blind:
            self._wait(self._camera.tab.unless_leaving(self._scene.hold()))
        look = self._wait(self._camera.tab.unless_leaving(self._scene.look()))
        area, caveat = self._bounded(self._framing.area(look), look)
        hidden = {**self._framing.masked()}
        covers = [box for boxes in hidden.values() for box in boxes]
        for name, box in look.secrets:
            hidden.setdefault(f"the secret {name!r}", []).append(box.grown(1))
        hidden = {what: near for what, boxes in hidden.items() if (near := _touching(area, boxes))}
        png, shot = self._wait(self._shoot(area, look))
        words = [each for each in look.words if not any(cover.grown(2).holds(each.box) for cover in covers)]
        return Picture(
            developed(png, shot, area, [box for boxes in hidden.values() for box in boxes]),
            area,
            shown="\n".join(_texts(area.grown(_LINE), words)),
            masked=tuple(hidden),
            pieces=tuple(_texts(area, words)),
            anywhere=frozenset(each.text for each in look.words),
            mutations=look.mutations,
            caveat=caveat,
        )

    def release(self) -> None:
        with suppress(TimeoutError, DevToolsError):
            self._loop.call(self._release(), _PATIENCE)

    def culprits(self, pictures: list[Picture]) -> list[tuple[str, str, float | None]]:
        return [self._wait(self._scene.culprit(box)) for box in differences(pictures)[:8]]

    async def _release(self) -> None:
        if self._signalled:
            await self._camera.signal_hold(False)
        # The command is sent either way, and a page that is navigating takes it if it stays after all.
        await asyncio.wait([self._camera.tab.start(self._scene.release())], timeout=0 if self.blind else 5)

    async def _take_blind(self) -> Picture:
        """Nothing can be measured, so nothing can be masked: the picture is published only if it needs no mask."""
        framing, said = self._framing, dict(self._camera.tab.last_words)
        if not self._signalled:
            self._signalled = True
            await self._camera.signal_hold(True)
        png, _ = await self._camera.shoot()
        text = "\n".join([*said.values(), *self._camera.tab.last_words.values()])
        why = "the page was waiting for a navigation"
        withheld = f"{why}, so its masks could not be placed" if framing.masks else None
        if not said:
            withheld = "the page did not answer, so it could not be searched for secrets"
        caveat = f"shows the viewport as it was while {why}" if said else None
        return Picture(png, Box(0, 0, *self._camera.viewport()), shown=text, caveat=caveat, withheld=withheld)

    async def _shoot(self, area: Box, look: Look) -> tuple[bytes, Box]:
        """A screenshot that includes `area`, and what it shows."""
        if look.viewport.holds(area) and self._camera.density == 1:
            png, _ = await self._camera.shoot()
            return png, Box(0, 0, *self._camera.viewport()).scaled(1 / look.zoom)
        corner = look.document.left, look.document.top
        clip = Box(*area.moved(-corner[0], -corner[1]).pixels())
        return await self._camera.shoot_area(clip, look.zoom), clip.moved(*corner)

    def _bounded(self, area: Box, look: Look) -> tuple[Box, str | None]:
        longest = _LONGEST_SIDE // (look.zoom * self._camera.density)
        bounded = area.within(Box(0, 0, longest, longest).moved(area.left, area.top))
        return bounded, None if bounded == area else f"is cut off at {_LONGEST_SIDE:,} pixels"

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return self._loop.call(work, _PATIENCE)


def _touching(area: Box, boxes: Iterable[Box]) -> list[Box]:
    return [box for box in boxes if not box.within(area).is_empty]


def _texts(area: Box, words: Iterable[Words]) -> list[str]:
    return [each.text for each in words if not each.box.within(area).is_empty]
