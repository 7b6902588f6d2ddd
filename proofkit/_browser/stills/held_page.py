"""A page that is being held still for its picture: what it says, and where."""

import base64
import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from attrs import evolve, frozen

from proofkit._browser.box import EVERYWHERE, Box
from proofkit._browser.devtools import DevToolsError, Fields
from proofkit._browser.stills.covers import Cover
from proofkit._browser.stills.first_frames import still_copy
from proofkit._browser.tab import PageFrame, Placement, Tab
from proofkit._secrets import Redactor
from proofkit._words import listed


@frozen
class Words:
    text: str  # less any secret that is masked
    box: Box


@frozen
class Look:
    """Boxes are in CSS pixels from the corner of the viewport, and may lie outside it."""

    viewport: Box
    document: Box
    zoom: float  # a phone shrinks a page that was not made for it
    words: tuple[Words, ...]
    secrets: tuple[tuple[str, Cover], ...]  # by name
    mutations: int


class HeldPage:
    """Lives on the cell's loop."""

    def __init__(self, tab: Tab, secrets: Redactor) -> None:
        self._tab = tab
        self._secrets = secrets
        self._copies: dict[str, str | None] = {}
        self._spans: dict[PageFrame, tuple[str, list[tuple[int, int, str]]]] = {}

    async def hold(self, *, off_screen_too: bool) -> None:
        """Stop all that would move for ever. Whatever appears later in plain sight, `look` stops."""
        await self._tab.find_closed_roots()
        await self._tab.call_all("freeze")
        if off_screen_too:
            await self._tab.call_all("drawOffScreen")
        for frame, urls in (await self._tab.call_all("imageUrls")).items():
            copies = {url: copy for url in urls if (copy := await self._still_copy(frame, url))}
            await self._tab.call(frame, "holdImages", copies)

    async def unroll(self) -> tuple[bool, list[str]]:
        """Make tall the panes in which an app scrolls. Returns whether any has grown, and those that are still cut."""
        answer = await self._tab.call(self._tab.main, "unrollPanes")
        return answer["grown"], answer["cut"]

    async def masked(self) -> list[tuple[str, list[Cover], list[str]]]:
        """For each element that was announced since `look`: its mask, its covers, and the dialogs that it holds."""
        found = []
        for frame, elements in (await self._tab.call_all("masked")).items():
            if elements and (place := await self._tab.placement(frame)):
                outer = await self._frame_covers(frame)
                for each in elements:
                    covers = [part for cover in _placed(each["covers"], place) for part in cover.within(outer)]
                    found.append((each["mask"], covers, each["messages"]))
        return found

    async def hide_masked(self) -> None:
        """Until the next `look`."""
        await self._tab.call_all("hideMasked")

    async def _frame_covers(self, frame: PageFrame) -> list[Cover]:
        """What can be seen of a frame."""
        if frame == self._tab.main:
            return [Cover(EVERYWHERE)]
        parent, found = await self._tab.ask_about_owner(frame, "frameCovers")
        place, outer = await self._tab.placement(parent), await self._frame_covers(parent)
        return [part for cover in _placed(found, place) for part in cover.within(outer)] if place else []

    async def reveal(self, area: Box, viewport: Box) -> tuple[int, list[str]]:
        """Load and uncover what `area` is to show. Returns how many bars it hid, and what it could not mend."""
        hidden, caveats = 0, []
        for frame in self._tab.frames:
            if (place := await self._tab.placement(frame)) and not place.box.within(area).is_empty:
                answer = await self._tab.call(frame, "reveal", place.inside(area))
                hidden += answer["hidden"]
                if answer["over"]:
                    caveats.append(f"is partly covered by {listed(answer['over'])}")
                if answer["foreign"] and place.box.within(viewport).is_empty:
                    why = "Chromium draws a frame of another origin only in the viewport. Scroll to it first"
                    caveats.append(f"may show {answer['foreign']} blank: {why}")
        return hidden, caveats

    async def loading_media(self) -> list[str]:
        return [url for urls in (await self._tab.call_all("loadingMedia")).values() for url in urls]

    async def release(self) -> None:
        await self._tab.call_all("thaw")

    async def look(self) -> Look:
        mutations = sum((await self._tab.call_all("freeze")).values())
        view = await self._tab.call(self._tab.main, "view")
        document = Box(*view["whole"]).moved(-view["offset"][0], -view["offset"][1])
        words: list[Words] = []
        secrets: list[tuple[str, Cover]] = []
        for frame, pieces in (await self._tab.call_all("read")).items():
            if place := await self._tab.placement(frame):
                texts = [text for text, _ in pieces]
                for name, index, start, end in self._secrets_in(frame, texts):
                    found = await self._tab.call(frame, "secretCovers", index, start, end)
                    secrets += [(name, evolve(each, box=each.box.grown(1))) for each in _placed(found, place)]
                    texts[index] = texts[index][:start] + "█" * (end - start) + texts[index][end:]
                words += [Words(text, place.place(Box(*box))) for text, (_, box) in zip(texts, pieces, strict=True)]
        viewport = Box(0, 0, *view["size"])
        return Look(viewport, document, view["scale"], tuple(words), tuple(secrets), mutations)

    async def changing(self, box: Box) -> tuple[str, str, float | None]:
        """What changes within `box`: its selector, the one to mask, and the seconds left of its animation."""
        places = [(frame, await self._tab.placement(frame)) for frame in reversed(self._tab.frames)]
        around = [(frame, place) for frame, place in places if place and place.box.grown(1).holds(box)]
        if not around:
            raise DevToolsError("the page has no document")
        frame, place = min(around, key=lambda each: each[1].box.width)
        answer = await self._tab.call(frame, "changing", place.inside(box))
        return answer["name"], answer["mask"], answer["secondsLeft"]

    def _secrets_in(self, frame: PageFrame, texts: list[str]) -> Iterator[tuple[str, int, int, int]]:
        """Each secret's name, with a piece that holds some of it, and from where to where."""
        whole = "\n".join(texts)
        if frame not in self._spans or self._spans[frame][0] != whole:
            self._spans[frame] = whole, sorted(set(self._secrets.spans(whole)))
        offsets = [0, *itertools.accumulate(len(text) + 1 for text in texts)]
        for start, end, name in self._spans[frame][1]:
            for index in range(bisect_right(offsets, start) - 1, bisect_left(offsets, end)):
                yield name, index, max(0, start - offsets[index]), min(len(texts[index]), end - offsets[index])

    async def _still_copy(self, frame: PageFrame, url: str) -> str | None:
        if url not in self._copies:
            with suppress(DevToolsError, ValueError):  # not loaded, or not yet
                self._copies[url] = still_copy(await self._content(frame, url))
        return self._copies.get(url)

    async def _content(self, frame: PageFrame, url: str) -> bytes:
        """From Chromium's memory: a second request would be one that the app never made."""
        if url.startswith("data:"):
            kind, _, data = url.partition(",")
            return base64.b64decode(unquote_to_bytes(data)) if kind.endswith(";base64") else unquote_to_bytes(data)
        reply = await self._tab.session.send("Page.getResourceContent", frameId=frame.id, url=url.partition("#")[0])
        content: str = reply["content"]
        return base64.b64decode(content) if reply["base64Encoded"] else content.encode()


def _placed(covers: list[Fields], place: Placement) -> list[Cover]:
    return [
        Cover(place.place(Box(*each["box"])), tuple(place.place(Box(*hole)) for hole in each["holes"]))
        for each in covers
    ]
