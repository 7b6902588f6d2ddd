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
from proofkit._browser.stills.covers import Cover
from proofkit._browser.stills.framing import Framing, label
from proofkit._browser.stills.held_page import HeldPage, Look
from proofkit._processes.loop import Loop
from proofkit._secrets import Redactor
from proofkit._words import listed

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


def _cropped_and_masked(png: bytes, shot: Box, area: Box, masks: Sequence[Cover]) -> bytes:
    """`area` of a screenshot of `shot`, with the masks painted on."""
    if area == shot and not masks:
        return png
    image = _open(png)

    def pixels(box: Box) -> tuple[int, int, int, int]:
        return box.within(shot).moved(-shot.left, -shot.top).scaled(image.width / shot.width).pixels()

    for mask in masks:
        left, top, right, bottom = pixels(mask.box)
        stencil = Image.new("1", (max(right - left, 0), max(bottom - top, 0)), 1)
        for hole in mask.holes:
            stencil.paste(0, Box(*pixels(hole)).moved(-left, -top).pixels())
        image.paste(MASK_COLOUR, (left, top), stencil)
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
        self._were_absent: set[str] = set()  # masks, by label
        self._last_seen: dict[str, list[Cover]] = {}  # of those that came back
        self.unresponsive = False  # the page took no commands at the last picture

    def take(self, *, afresh: bool) -> Picture:
        """`afresh` searches the whole page again for what moves."""
        patience = 0.2 if self.unresponsive else _PATIENCE / 2
        was_unresponsive, self.unresponsive = self.unresponsive, not self._wait(self._screen.tab.answers(patience))
        if self.unresponsive:
            return self._wait(self._take_unmeasured())
        if afresh or was_unresponsive:
            self._ask(self._page.hold(off_screen_too=self._framing.leaves_the_viewport))
        cut_panes = self._unroll() if self._framing.full_page else None
        look = self._ask(self._page.look())
        wanted, partial = self._framing.area(look)
        area, cut_off = self._bounded(wanted, look)
        unrevealed = self._reveal(area, look) if self._framing.leaves_the_viewport else []
        hidden, masked_dialogs = self._masked()
        around = area.grown(_LINE)
        covers = _touching(around, (cover for each in hidden.values() for cover in each))
        for name, cover in look.secrets:
            hidden.setdefault(f"the secret {name!r}", []).append(cover)
        hidden = {what: near for what, each in hidden.items() if (near := _touching(area, each))}
        png, shot = self._wait(self._capture(area, look))
        nearby = (each for each in look.words if not each.box.within(around).is_empty)
        words = [each for each in nearby if not any(cover.hides(each.box) for cover in covers)]
        return Picture(
            _cropped_and_masked(png, shot, area, [cover for each in hidden.values() for cover in each]),
            area,
            shown="\n".join(each.text for each in words),
            masked=tuple(hidden),
            pieces=tuple(each.text for each in words if not each.box.within(area).is_empty),
            anywhere=frozenset(each.text for each in look.words),
            mutations=look.mutations,
            caveats=tuple(filter(None, [partial, cut_off, cut_panes, *unrevealed, *masked_dialogs])),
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

    def _unroll(self) -> str | None:
        was_restyled, self._screen.restyled = self._screen.restyled, True
        grown, cut = self._ask(self._page.unroll())
        self._screen.restyled = was_restyled or grown
        return f"shows only the part of {listed(cut)} that is scrolled into view" if cut else None

    def _masked(self) -> tuple[dict[str, list[Cover]], list[str]]:
        """The covers by label, and caveats. What blinks, by going and coming back, stays masked where it was."""
        if not self._framing.masks:
            return {}, []
        found: dict[str, list[Cover]] = {label(mask): [] for mask in self._framing.masks}
        for mask, box in self._framing.announce_masks():
            found[mask].append(Cover(box))
        caveats = []
        for mask, covers, dialogs in self._ask(self._page.masked()):
            found.get(mask, []).extend(covers)
            caveats += [f"hides {listed(dialogs)}, which is part of the masked {mask}"] * bool(dialogs)
        if any(cover.holes for covers in found.values() for cover in covers):
            self._screen.restyled = True
            self._ask(self._page.hide_masked())
        self._last_seen |= {mask: covers for mask, covers in found.items() if covers and mask in self._were_absent}
        self._were_absent |= {mask for mask, covers in found.items() if not covers}
        return found | self._last_seen, caveats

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


def _touching(area: Box, covers: Iterable[Cover]) -> list[Cover]:
    return [cover for cover in covers if not cover.box.within(area).is_empty]
