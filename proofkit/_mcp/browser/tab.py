"""The local browser's one tab."""

import re
from contextlib import suppress

from attrs import evolve
from playwright.sync_api import Error, Locator, Page
from playwright.sync_api import TimeoutError as Timeout

from proofkit._errors import ProofkitError, UsageError
from proofkit._mcp.browser import actions
from proofkit._mcp.browser.actions import ActionResult
from proofkit._mcp.browser.pages import LOADING, Pages, selecting_by, shows_a_page

_REFERENCE = re.compile(r"\[?(?:ref=|@)?((?:f\d+)?e\d+)\]?")
_WAIT_MS = 10_000
_AFTERMATH = 0.3  # seconds for the requests that an action sets off to be made, and so to be in its result


class LocalTab:
    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._page: Page | None = None
        self._viewport = "desktop"

    def act(self, action: actions.Action) -> ActionResult:
        page = self._for_opening(action.viewport) if isinstance(action, actions.Open) else self._open_page()
        verb = type(action).__name__.removesuffix("Element").lower()
        failed = "url did not load" if verb == "open" else f"The {verb} failed"
        try:
            with self._pages.explained(page.context, failed):
                outcome = self._perform(page, action)
        finally:
            self._pages.browser.pause(0)
        if not (page.is_closed() or shows_a_page(page)):
            self._pages.note("The tab shows no page: the last address was refused or did not load.")
        return evolve(outcome, url=page.url, title=_title(page) or "", notes=self._pages.notes())

    def _perform(self, page: Page, action: actions.Action) -> ActionResult:
        self._pages.browser.pause(0)  # answers a dialog that opened between two actions
        self._pages.close_popups(page)
        match action:
            case actions.Snapshot():
                return ActionResult(
                    tree=page.aria_snapshot(mode="ai", timeout=LOADING * 1000) or "(The page is empty.)"
                )
            case actions.Screenshot():
                return ActionResult(png=page.screenshot(caret="initial", timeout=LOADING * 1000))
            case actions.Open(url):
                self._load(page, url)
            case actions.ClickElement(target):
                element = _element(page, target)
                (element.tap if self._viewport == "mobile" else element.click)(timeout=_WAIT_MS)
            case actions.Fill(target, value):
                _fill(_element(page, target), value)
            case actions.Press(key):
                _press(page, key)
        self._pages.browser.pause(_AFTERMATH)
        if not page.is_closed():
            self._pages.await_load(page)
            self._pages.close_popups(page)
        return ActionResult()

    def _load(self, page: Page, url: str) -> None:
        try:
            self._pages.load(page, url)
        except Error:
            page.close()  # Chromium's error page may be still to come, and would interrupt the next address.
            raise

    def _open_page(self) -> Page:
        if not self._page or self._page.is_closed():
            raise ProofkitError(actions.NO_PAGE)
        return self._page

    def _for_opening(self, viewport: str | None) -> Page:
        if self._page and viewport in (None, self._viewport):
            if _title(self._page) is None:  # It has crashed or hung, and would not let go of the tab.
                with suppress(Error):
                    self._page.close()
            if self._page.is_closed():
                with self._pages.explained(self._page.context, "The page could not be opened"):
                    self._page = self._pages.another(self._page.context)
            return self._page
        if self._page:
            with suppress(Error):
                self._page.context.close()
        self._page, self._viewport = None, viewport or self._viewport
        self._page = self._pages.fresh(self._viewport, any_certificate=True)
        return self._page


def _element(page: Page, target: str) -> Locator:
    if reference := _REFERENCE.fullmatch(target.strip()):
        element = page.locator(f"aria-ref={reference[1]}")
        with suppress(Error):  # its frame has gone
            if element.count():
                return element
        raise UsageError(f"target {target} is not on the page now. Take a new local_browser_snapshot.")
    element = page.locator(target).filter(visible=True)
    try:
        with selecting_by("target"):
            element.first.wait_for(timeout=_WAIT_MS / 2)
    except Timeout:
        raise UsageError(f"target {target} matches nothing visible. local_browser_snapshot shows what is.") from None
    if (count := element.count()) > 1:
        raise UsageError(f"target {target} matches {count} elements. Use a reference from local_browser_snapshot.")
    return element


def _fill(element: Locator, value: str) -> None:
    if not element.and_(element.page.locator("select")).count():
        element.fill(value, timeout=_WAIT_MS)
        return
    try:
        element.select_option(value, timeout=_WAIT_MS / 2)
    except Timeout:
        raise UsageError("value is not the label or value of an option that can be chosen in target.") from None


def _press(page: Page, key: str) -> None:
    try:
        page.keyboard.press(key)
    except Error as error:
        if "Unknown key" not in error.message:
            raise
        for modifier in ("Shift", "Control", "Alt", "Meta"):  # Playwright leaves down those that came before it
            page.keyboard.up(modifier)
        raise UsageError(f"key {key!r} is unknown. Name one such as Enter, ArrowDown, a or Shift+Tab.") from None


def _title(page: Page) -> str | None:
    """`page.title()` would wait for ever on a page whose script is looping."""
    try:
        return str(page.locator(":root").evaluate("() => document.title", timeout=_WAIT_MS / 2))
    except Error:
        return None
