"""One still of a page that nobody has visited before."""

from contextlib import suppress

from playwright.sync_api import Error, Page
from playwright.sync_api import TimeoutError as Timeout

from proofkit._browser.guard.policy import Destination
from proofkit._errors import ProofkitError
from proofkit._mcp.browser.actions import ActionResult, Photograph
from proofkit._mcp.browser.pages import LOADING, Pages, selecting_by, shows_a_page


def photograph(pages: Pages, errand: Photograph) -> ActionResult:
    destination = Destination.of(errand.url)
    page = pages.fresh(errand.viewport, any_certificate=bool(destination and destination.is_loopback))
    try:
        _prepare(pages, page, errand)
        still = pages.browser.still(errand.name, page, mask=errand.mask, full_page=errand.full_page)
        _require_shown(page)
        if page.url.rstrip("/") != errand.url.rstrip("/"):
            pages.note(f"The {errand.viewport} still shows {page.url}, which is where url led.")
        return ActionResult(still=still, notes=pages.notes())
    finally:
        with suppress(Error):
            page.context.close()


def _prepare(pages: Pages, page: Page, errand: Photograph) -> None:
    with pages.explained(page.context, "url did not load"):
        with selecting_by("mask"):
            for selector in errand.mask:
                page.locator(selector).count()
        pages.load(page, errand.url)
        if errand.wait_for:
            _await_visible(page, errand.wait_for)
        pages.browser.pause(errand.settle)
        pages.close_popups(page)
    _require_shown(page)


def _await_visible(page: Page, selector: str) -> None:
    try:
        with selecting_by("wait_for_selector"):
            page.locator(selector).filter(visible=True).first.wait_for(timeout=LOADING * 1000 / 2)
    except Timeout:
        raise ProofkitError(
            f"Nothing that matches wait_for_selector was visible on {page.url} within {LOADING / 2:g} s."
        ) from None


def _require_shown(page: Page) -> None:
    if not shows_a_page(page):
        raise ProofkitError("The page went on to an address that was refused or did not load.")
