"""What a still is to show and to hide: its `element`, `full_page` and `mask` arguments."""

import ast
import math
import operator
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from playwright.sync_api import ElementHandle, Error, Locator, Page

from proofkit._browser.box import Box
from proofkit._browser.stills.held_page import Look
from proofkit._browser.tab import script
from proofkit._errors import ProofkitError, UsageError
from proofkit._scenario import require

Part = str | Locator


class NotInView(ProofkitError):
    """The element cannot be pictured, though it may yet appear."""


class Framing:
    def __init__(self, page: Page, mask: Iterable[Part] | Part, element: Part | None, full_page: bool) -> None:
        masks = (mask,) if isinstance(mask, Part) else require.items("mask", mask)
        self.masks = [_part("each of mask", each, page) for each in masks]
        self.element = None if element is None else _part("element", element, page)
        self.full_page = require.flag("full_page", full_page)
        if self.element and full_page:
            raise UsageError("A still shows either an element or the full page. Pass only one of the two.")
        self._page = page

    @property
    def leaves_the_viewport(self) -> bool:
        return self.full_page or self.element is not None

    def area(self, look: Look) -> tuple[Box, str | None]:
        """With how it falls short, if it does."""
        if self.element is None:
            return look.viewport.joined(look.document) if self.full_page else look.viewport, None
        found = self._measure(self._locators(self.element)[:1], self.element, announce=True)
        if len(found) != 1:
            raise NotInView(f"element={label(self.element)!r} matches {len(found)} visible elements, and must match 1.")
        [(whole, visible)] = found
        area = visible.within(look.viewport.joined(look.document))
        if area.is_empty:
            raise NotInView(
                f"element={label(self.element)!r} is scrolled out of view, and a still never scrolls the page. "
                "Call scroll_into_view_if_needed() on its locator first."
            )
        return area, None if visible.grown(1).holds(whole) else "shows only the part of its element that is in view"

    def announce_masks(self) -> list[tuple[str, Box]]:
        """Tell in_page/masks.js which elements are masked. Returns, by label, the boxes of any that it did not hear."""
        unheard = []
        for mask in self.masks:
            for locator in self._locators(mask):
                with suppress(Error):
                    if locator.evaluate_all(script("announce"), label(mask)):
                        continue
                unheard += [(label(mask), visible) for _, visible in self._measure([locator], mask)]
        return unheard

    def _locators(self, part: Part) -> list[Locator]:
        """A selector is looked for in every frame, the main one first."""
        return (
            [part] if isinstance(part, Locator) else [frame.locator(part) for frame in self._page.frames if frame.url]
        )

    def _measure(self, locators: list[Locator], part: Part, *, announce: bool = False) -> list[tuple[Box, Box]]:
        """Each match's box, and the part of it that its panes and frames leave in view."""
        found = []
        for handle in _handles(locators, part):
            with suppress(Error):  # It has gone.
                if (whole := _box(handle)) and not whole.is_empty:
                    found.append((whole, _visible(handle, whole, announce)))
                handle.dispose()
        return found


def _handles(locators: list[Locator], part: Part) -> Iterator[ElementHandle]:
    for locator in locators:
        try:
            yield from locator.element_handles()
        except Error as error:
            if re.search(r"selector|Unknown engine", error.message):
                raise UsageError(f"{label(part)!r} is not a selector: {error.message.splitlines()[0]}") from None


def _box(handle: ElementHandle) -> Box | None:
    found = handle.bounding_box()
    return Box(0, 0, found["width"], found["height"]).moved(found["x"], found["y"]) if found else None


def _visible(handle: ElementHandle, whole: Box, announce: bool) -> Box:
    """`announce` tells in_page/reveal.js which element is meant. If anything fails, all of it counts as in view."""
    visible = whole
    with suppress(Error):
        if announce:
            handle.dispatch_event("proofkit-pictured")
        shares = handle.evaluate(f"(element) => {{ {script('geometry')}; return visiblePart(element) }}")
        if all(map(math.isfinite, shares)):
            sides = (whole.width, whole.height) * 2
            visible = Box(*map(operator.mul, shares, sides)).moved(whole.left, whole.top)
        if (frame := handle.owner_frame()) and frame.parent_frame and (box := _box(outer := frame.frame_element())):
            visible = visible.within(_visible(outer, box, announce))
            outer.dispose()
    return visible


def label(part: Part) -> str:
    if isinstance(part, str):
        return part
    selector = re.search(r" selector=(['\"].*['\"])>$", repr(part))
    return part.description or (ast.literal_eval(selector[1]).replace("internal:", "") if selector else "a locator")


def _part(what: str, part: object, page: Page) -> Part:
    if isinstance(part, Locator) and part.page is not page:
        raise UsageError(f"{what} must be on the page that is captured, but {label(part)!r} is on another.")
    if not isinstance(part, Part) or not part:
        require.refuse(what, "a selector or a Playwright locator", part)
    return part
