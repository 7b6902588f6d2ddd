"""Pages for an agent: how they are opened, what they may not do, and what their errors mean."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import BrowserContext, Dialog, Error, Page
from playwright.sync_api import TimeoutError as Timeout

from proofkit._browser.browser import Browser
from proofkit._browser.traffic import as_if_direct
from proofkit._errors import MachineryError, ProofkitError, UsageError
from proofkit._evidence.events import PageEvent
from proofkit._evidence.journal import Journal

LOADING = 30  # seconds
_PHONE = "Pixel 7"
_WEB = re.compile(r"https?:")
_WITHIN_THE_PAGE = re.compile(r"(about|blob|data|javascript):|$")
_NETWORK_ERRORS = {
    "ERR_CONNECTION_REFUSED": "Nothing listens there. Start the app; if it runs in a container, publish its port.",
    "ERR_UNSAFE_PORT": "Chromium never connects to that port. Run the app on another.",
}


class Pages:
    def __init__(self, browser: Browser, journal: Journal) -> None:
        self.browser = browser
        self._journal = journal
        self._notes: list[str] = []

    def notes(self) -> tuple[str, ...]:
        """What has happened that no picture shows, since this was last asked."""
        notes, self._notes = self._notes, []
        return tuple(notes)

    def note(self, text: str) -> None:
        self._notes.append(text)

    def fresh(self, viewport: str, *, any_certificate: bool) -> Page:
        """A page in a context of its own. A development server's certificate is seldom one that Chromium trusts."""
        context: dict[str, Any] = {"accept_downloads": False, "ignore_https_errors": any_certificate}
        if viewport == "mobile":
            page = self.browser.page(None, {}, device=_PHONE, context=context | {"device_scale_factor": 1})
        elif viewport == "desktop":
            page = self.browser.page(None, {}, context=context)
        else:
            page = self.browser.page(None, {}, viewport=[*map(int, viewport.split("x"))], context=context)
        page.context.on("dialog", self._accept)
        with self.explained(page.context, "The page could not be opened"):
            return self._watched(page)

    def another(self, context: BrowserContext) -> Page:
        return self._watched(context.new_page())

    def load(self, page: Page, url: str) -> None:
        """A page that is there but never finishes loading, as one with a stalled image, is good enough."""
        page.goto(url, wait_until="commit", timeout=LOADING * 1000)
        self.await_load(page)

    def await_load(self, page: Page) -> None:
        try:
            page.wait_for_load_state(timeout=LOADING * 1000 / 2)
        except Timeout:
            self.note(f"The page had not finished loading after {LOADING / 2:g} s.")

    def close_popups(self, page: Page) -> None:
        for popup in [each for each in page.context.pages if each is not page]:
            where = f" for {popup.url}" if _WEB.match(popup.url) else ""
            self.note(f"The page opened a new tab{where}. It was closed, since there is only one.")
            popup.close()

    @contextlib.contextmanager
    def explained(self, context: BrowserContext, what: str) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self.browser.pause(0)
            if not (context.browser and context.browser.is_connected()):
                raise MachineryError(f"{what}: Chromium has ended. The next call starts a new one.") from error
            raise ProofkitError(f"{what}: {_cause(error)}") from error

    def _watched(self, page: Page) -> Page:
        """Navigations to other schemes make no connection, so the guard never hears of them."""
        session = page.context.new_cdp_session(page)
        session.on("Page.frameRequestedNavigation", lambda event: self._navigating(event["url"]))
        session.on("Page.windowOpen", lambda event: self._navigating(event["url"]))
        session.send("Page.enable")
        page.on("download", lambda download: self.note(f"The download of {download.url} was not saved."))
        return page

    def _navigating(self, url: str) -> None:
        if not (_WEB.match(url) or _WITHIN_THE_PAGE.match(url)):
            self._journal.add(PageEvent(kind="refused", text=f"a navigation to {url}", at=self._journal.now()))

    def _accept(self, dialog: Dialog) -> None:
        self.note(f"A dialog ({dialog.type}) was accepted: {dialog.message}")
        with contextlib.suppress(Error):  # its page has gone
            dialog.accept(dialog.default_value)


def shows_a_page(page: Page) -> bool:
    return bool(_WEB.match(page.url))


@contextlib.contextmanager
def selecting_by(argument: str) -> Iterator[None]:
    """Playwright's complaint about a selector does not say where the selector came from."""
    try:
        yield
    except Error as error:
        if re.search("selector|SyntaxError", cause := _cause(error)):
            raise UsageError(f"{argument} is not a selector that Playwright can read: {cause}") from None
        raise


def _cause(error: Error) -> str:
    """Playwright's first line without the name of its method, and what its log says stood in the way."""
    message, _, log = as_if_direct(error.message).partition("\nCall log:")
    cause = re.sub(r"^\w+\.\w+: (Error: )*", "", message.partition("\n")[0]).rstrip(".:") + "."
    obstacles = re.findall(r"(?m)^\s*- (element is (?:not|outside) .*|.* intercepts pointer events)$", log)
    advice = [text for code, text in _NETWORK_ERRORS.items() if code in cause]
    return " ".join([cause, *(f"Last seen: {each}." for each in obstacles[-1:]), *advice])
