"""One picture of a page that is being held still: a screenshot, cropped and masked."""

import asyncio
import functools
import io
from collections.abc import Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from attrs import frozen
from PIL import Image, ImageChops

from proofkit._browser.box import Box
from proofkit._browser.devtools import DevToolsError
from proofkit._browser.screenshots import Screen
from proofkit._browser.stills.framing import Framing
from proofkit._browser.stills.held_page import HeldPage, Look, Words
from proofkit._processes.loop import Loop
from proofkit._secrets import Redactor

MASK_COLOUR = (255, 0, 255)
_NEAR = 24  # pixels between changes that count as one
T = TypeVar("T")

_LONGEST_SIDE = 16384  # pixels: Chromium's largest surface
_PATIENCE = 20  # seconds for one step, on a machine that may be very busy
_LINE = 32  # CSS pixels round a picture in which text counts as shown, since a secret may run on into it


@frozen
class Picture:
    png: bytes
    area: Box  # what it shows, in CSS pixels from the corner of the viewport
    shown: str  # the text in it and just round it
    masked: tuple[str, ...] = ()
    pieces: tuple[str, ...] = ()  # the text in it, piece by piece
    anywhere: frozenset[str] = frozenset()  # those of the whole page
    mutations: int = 0
    caveats: tuple[str, ...] = ()  # how it falls short of what was asked for
    withheld: str | None = None


def _cropped_and_masked(png: bytes, shot: Box, area: Box, masks: Sequence[Box]) -> bytes:
    """`area` of a screenshot of `shot`, with the masks painted on: the page itself is never touched for them."""
    if area == shot and not masks:
        return png
    image = _open(png)

    def pixels(box: Box) -> tuple[int, int, int, int]:
        return box.within(shot).moved(-shot.left, -shot.top).scaled(image.width / shot.width).pixels()

    for mask in masks:
        image.paste(MASK_COLOUR, pixels(mask))
    (image if area == shot else image.crop(pixels(area))).save(result := io.BytesIO(), "PNG", compress_level=3)
    return result.getvalue()


def differences(pictures: Sequence[Picture]) -> list[Box]:
    """The separate places in which some pictures differ from the last."""
    last = _open(pictures[-1].png)
    changed = Image.new("L", last.size)
    for picture in pictures[:-1]:
        for band in ImageChops.difference(_open(picture.png).crop((0, 0, *last.size)), last).split():
            changed = ImageChops.lighter(changed, band)
    area = pictures[-1].area
    return [box.scaled(area.width / last.width).moved(area.left, area.top) for box in _regions(changed)]


def _regions(changed: Image.Image) -> list[Box]:
    regions: list[Box] = []
    for top in range(0, changed.height, _NEAR):
        row = changed.crop((0, top, changed.width, top + _NEAR))
        for left in range(0, changed.width, _NEAR) if row.getbbox() else ():
            if found := row.crop((left, 0, left + _NEAR, _NEAR)).getbbox():
                box = Box(*found).moved(left, top)
                near = [region for region in regions if not region.grown(_NEAR).within(box).is_empty]
                regions = [region for region in regions if region not in near]
                regions.append(functools.reduce(Box.joined, near, box))
    return regions


def _open(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png)).convert("RGB")


class PictureTaker:
    def __init__(self, loop: Loop, screen: Screen, framing: Framing, secrets: Redactor) -> None:
        self._loop = loop
        self._screen = screen
        self._framing = framing
        self._page = HeldPage(screen.tab, secrets)
        self._signalled = False
        self.unresponsive = False  # the page took no commands at the last picture

    def take(self, *, afresh: bool) -> Picture:
        """`afresh` searches the whole page again for what moves."""
        patience = 0.2 if self.unresponsive else _PATIENCE / 2
        was_unresponsive, self.unresponsive = self.unresponsive, not self._wait(self._screen.tab.answers(patience))
        if self.unresponsive:
            return self._wait(self._take_unmeasured())
        if afresh or was_unresponsive:
            self._ask(self._page.hold(off_screen_too=self._framing.leaves_the_viewport))
        look = self._ask(self._page.look())
        wanted, partial = self._framing.area(look)
        area, cut_off = self._bounded(wanted, look)
        unrevealed = self._reveal(area, look) if self._framing.leaves_the_viewport else []
        hidden = {**self._framing.masked()}
        covers = [box for boxes in hidden.values() for box in boxes]
        for name, box in look.secrets:
            hidden.setdefault(f"the secret {name!r}", []).append(box.grown(1))
        hidden = {what: near for what, boxes in hidden.items() if (near := _touching(area, boxes))}
        png, shot = self._wait(self._capture(area, look))
        words = [each for each in look.words if not any(cover.grown(2).holds(each.box) for cover in covers)]
        return Picture(
            _cropped_and_masked(png, shot, area, [box for boxes in hidden.values() for box in boxes]),
            area,
            shown="\n".join(_texts(area.grown(_LINE), words)),
            masked=tuple(hidden),
            pieces=tuple(_texts(area, words)),
            anywhere=frozenset(each.text for each in look.words),
            mutations=look.mutations,
            caveats=tuple(filter(None, [partial, cut_off, *unrevealed])),
        )

    def loading_media(self) -> list[str]:
        with suppress(DevToolsError):
            return self._ask(self._page.loading_media())
        return []

    def release(self) -> None:
        with suppress(TimeoutError, DevToolsError):
            self._loop.call(self._release(), _PATIENCE)
        self._screen.restyled = False

    def changing(self, pictures: list[Picture]) -> list[tuple[str, str, float | None]]:
        return [self._wait(self._page.changing(box)) for box in differences(pictures)[:8]]

    def _reveal(self, area: Box, look: Look) -> list[str]:
        was_restyled, self._screen.restyled = self._screen.restyled, True
        hidden, caveats = self._ask(self._page.reveal(area, look.viewport))
        self._screen.restyled = was_restyled or bool(hidden)
        return caveats

    async def _release(self) -> None:
        if self._signalled:
            await self._screen.signal_hold(False)
        # The command is sent either way, and a page that is navigating takes it if it stays after all.
        await asyncio.wait([self._screen.tab.start(self._page.release())], timeout=0 if self.unresponsive else 5)

    async def _take_unmeasured(self) -> Picture:
        """Nothing can be measured, so nothing can be masked: the picture is published only if it needs no mask."""
        framing, said = self._framing, dict(self._screen.tab.last_text)
        if not self._signalled:
            self._signalled = True
            await self._screen.signal_hold(True)
        png, _ = await self._screen.capture()
        text = "\n".join([*said.values(), *self._screen.tab.last_text.values()])
        why = "the page was waiting for a navigation"
        withheld = f"{why}, so its masks could not be placed" if framing.masks else None
        if not said:
            withheld = "the page did not answer, so it could not be searched for secrets"
        caveats = (f"shows the viewport as it was while {why}",) if said else ()
        return Picture(png, Box(0, 0, *self._screen.viewport()), shown=text, caveats=caveats, withheld=withheld)

    async def _capture(self, area: Box, look: Look) -> tuple[bytes, Box]:
        """A screenshot that includes `area`, and what it shows."""
        if look.viewport.holds(area) and self._screen.density == 1:
            png, _ = await self._screen.capture()
            return png, Box(0, 0, *self._screen.viewport()).scaled(1 / look.zoom)
        corner = look.document.left, look.document.top
        clip = Box(*area.moved(-corner[0], -corner[1]).pixels())
        return await self._screen.capture_area(clip, look.zoom), clip.moved(*corner)

    def _bounded(self, area: Box, look: Look) -> tuple[Box, str | None]:
        longest = _LONGEST_SIDE // (look.zoom * self._screen.density)
        bounded = area.within(Box(0, 0, longest, longest).moved(area.left, area.top))
        return bounded, None if bounded == area else f"is cut off at {_LONGEST_SIDE:,} pixels"

    def _ask(self, question: Coroutine[Any, Any, T]) -> T:
        return self._wait(self._screen.tab.unless_leaving(question))

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return self._loop.call(work, _PATIENCE)


def _touching(area: Box, boxes: Iterable[Box]) -> list[Box]:
    return [box for box in boxes if not box.within(area).is_empty]


def _texts(area: Box, words: Iterable[Words]) -> list[str]:
    return [each.text for each in words if not each.box.within(area).is_empty]
