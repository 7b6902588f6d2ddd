"""The process that owns a browser. Each connection to its socket brings one request. Its supervisor ends it."""

import contextlib
import pickle
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Error, Page
from playwright.sync_api import TimeoutError as Timeout

from proofkit._browser.browser import Browser
from proofkit._browser.guard.policy import Destination
from proofkit._errors import MachineryError, ProofkitError
from proofkit._mcp.browser.actions import ActionResult, BrowserRequest, TakeStill, WorkerSettings
from proofkit._mcp.browser.pages import LOADING, Pages, selecting_by, shows_a_page
from proofkit._mcp.browser.tab import LocalTab
from proofkit._processes.loop import Loop


def main() -> None:
    settings: WorkerSettings = pickle.loads(Path(sys.argv[1]).read_bytes())
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(str(settings.socket), family=socket.AF_UNIX))
        perform = _started(settings, stack)
        while True:
            connection, _ = listener.accept()
            # The server hangs up on a request that was cancelled.
            with connection, connection.makefile("rb") as incoming, contextlib.suppress(ConnectionError, EOFError):
                connection.sendall(pickle.dumps(perform(pickle.load(incoming))))


def _started(settings: WorkerSettings, stack: ExitStack) -> Callable[[BrowserRequest], ActionResult]:
    loop = stack.enter_context(Loop())
    browser = Browser(settings.journal, loop, executable=settings.executable, headed=False, reachable=settings.reach)
    try:
        stack.enter_context(browser)
    except MachineryError as error:
        failure = ActionResult(error=str(error), browser_lost=True)
        return lambda _: failure
    pages = Pages(browser, settings.journal)
    tab = LocalTab(pages)

    def perform(request: BrowserRequest) -> ActionResult:
        try:
            return take_still(pages, request) if isinstance(request, TakeStill) else tab.act(request)
        except ProofkitError as error:
            return ActionResult(error=str(error), browser_lost=isinstance(error, MachineryError), notes=pages.notes())

    return perform


def take_still(pages: Pages, request: TakeStill) -> ActionResult:
    destination = Destination.of(request.url)
    page = pages.fresh(request.viewport, any_certificate=bool(destination and destination.is_loopback))
    try:
        _prepare(pages, page, request)
        still = pages.browser.still(request.name, page, mask=request.mask, full_page=request.full_page)
        _require_shown(page)
        if page.url.rstrip("/") != request.url.rstrip("/"):
            pages.note(f"The {request.viewport} still shows {page.url}, which is where url led.")
        return ActionResult(still=still, notes=pages.notes())
    finally:
        with contextlib.suppress(Error):
            page.context.close()


def _prepare(pages: Pages, page: Page, request: TakeStill) -> None:
    with pages.explained(page.context, "url did not load"):
        with selecting_by("mask"):
            for selector in request.mask:
                page.locator(selector).count()
        pages.load(page, request.url)
        if request.wait_for:
            _await_visible(page, request.wait_for)
        pages.browser.pause(request.settle)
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


if __name__ == "__main__":
    main()
