"""What a still is to show and to hide: its `element`, `full_page` and `mask` arguments."""

import ast
import re
from collections.abc import Iterable

from playwright.sync_api import Error, Locator, Page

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
        self._last_seen: dict[str, list[Box]] = {}

    def area(self, look: Look) -> Box:
        if self.element is None:
            return look.viewport.joined(look.document) if self.full_page else look.viewport
        boxes = self._boxes([self._locators(self.element)[0]], self.element)
        if len(boxes) != 1:
            raise NotInView(f"element={label(self.element)!r} matches {len(boxes)} visible elements, and must match 1.")
        share = f"(all) => {{ {script('geometry')}; return Math.max(0, ...all.map(visibleShare)) }}"
        area = boxes[0].within(look.viewport.joined(look.document))
        if area.is_empty or self._locators(self.element)[0].evaluate_all(share) < 0.01:
            raise NotInView(
                f"element={label(self.element)!r} is scrolled out of view, and a still never scrolls the page. "
                "Call scroll_into_view_if_needed() on its locator first."
            )
        return area

    def masked(self) -> dict[str, list[Box]]:
        """By label. Something that blinks by leaving the page stays masked where it was."""
        for mask in self.masks:
            if boxes := self._boxes(self._locators(mask), mask):
                self._last_seen[label(mask)] = boxes
        return self._last_seen

    def _locators(self, part: Part) -> list[Locator]:
        """A selector is looked for in every frame, the main one first."""
        return (
            [part] if isinstance(part, Locator) else [frame.locator(part) for frame in self._page.frames if frame.url]
        )

    def _boxes(self, locators: list[Locator], part: Part) -> list[Box]:
        boxes = []
        for locator in locators:
            try:
                for handle in locator.element_handles():
                    if found := handle.bounding_box():
                        boxes.append(Box(0, 0, found["width"], found["height"]).moved(found["x"], found["y"]))
                    handle.dispose()
            except Error as error:
                if re.search(r"selector|Unknown engine", error.message):
                    raise UsageError(f"{label(part)!r} is not a selector: {error.message.splitlines()[0]}") from None
        return [box for box in boxes if not box.is_empty]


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
