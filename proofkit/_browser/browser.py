"""A cell's browser: its pages, and the stills and recordings of them."""

import asyncio
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from attrs import evolve, frozen
from playwright.sync_api import BrowserContext, Error, Page

from proofkit._browser import credentials
from proofkit._browser.connected import Connected
from proofkit._browser.find import find_browser
from proofkit._browser.guard.headers import checked
from proofkit._browser.guard.policy import Allowed, Destination, OwnPorts, Policy
from proofkit._browser.guard.proxy import Guard
from proofkit._browser.intercept import Interceptor
from proofkit._browser.launch import launched
from proofkit._browser.options import DEFAULT_VIEWPORT, context_options
from proofkit._browser.requests import RequestFaults
from proofkit._browser.screenshots import Screen
from proofkit._browser.stills.framing import Framing, Part
from proofkit._browser.traffic import Traffic
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Breakage, Caution, PageEvent, Still, View
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.wait import until
from proofkit._scenario import require

_MOST_TABS = 8  # in one recording; each has an encoder


@frozen
class _Context:
    options: Mapping[str, Any]
    traffic: Traffic


class Browser(Connected[Page]):
    """Used from the thread that entered it, as sync Playwright demands. Leaving it delivers its recordings."""

    def __init__(
        self,
        journal: Journal,
        loop: Loop,
        *,
        executable: Path | None,
        headed: bool,
        reachable: Callable[[], Collection[int]] | Policy,
        interceptor: Interceptor | None = None,
        faults: RequestFaults | None = None,
    ) -> None:
        super().__init__(journal, loop, journal.folder / "capture", interceptor, faults)
        self._executable = executable
        self._headed = headed
        self._policy = reachable if isinstance(reachable, Policy) else OwnPorts(reachable)
        self._own_ports: set[int] = set()  # never reachable, whatever the policy
        self._contexts: dict[BrowserContext, _Context] = {}
        self._screens: dict[Page, Screen] = {}

    def __enter__(self) -> Self:
        executable = self._executable or find_browser(None, headed=self._headed)
        self._thread = threading.current_thread()
        with ExitStack() as self._stack:
            # Guards outlive the browser, or its pages would see their open requests fail.
            self._guards = self._stack.enter_context(ExitStack())
            guard = self._guard(lambda _: False, {}, " (outside any page of run.page)")
            self._chromium = self._stack.enter_context(
                launched(executable, self._folder, self._loop, headed=self._headed, proxy=guard.url)
            )
            self._loop.call(self._connect(self._chromium.devtools))
            self._stack.callback(lambda: self._loop.call(self._cookies.close()))
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            if kind is not None and not issubclass(kind, Exception):
                return  # interrupted: the loop's end will stop the encoders
            self.pause(0)
        if failures := [failure for recorder in self._recorded if (failure := self._deliver(recorder))]:
            if kind is None:
                raise ProofkitError("\n".join(failures))
            self._journal.add(Breakage(cause="capture", message="\n".join(failures)))

    def page(
        self,
        base_url: str | None,
        headers: Mapping[str, str],
        *,
        viewport: Sequence[int] = DEFAULT_VIEWPORT,
        theme: str = "light",
        device: str | None = None,
        allow: Iterable[str] = (),
        context: Mapping[str, Any] | None = None,
    ) -> Page:
        options = context_options(self._chromium.playwright, viewport, theme, device, context)
        allow = require.items("allow", allow)
        rules = [self._policy.permits, *(Allowed.parse(entry).permits for entry in allow)]
        home = Destination.of(base_url or "")
        signed = {home: checked(headers)} if home and headers else {}
        guard = self._guard(lambda to: any(permits(to) for permits in rules), signed)
        direct = () if self._requests else self._policy.direct()  # only the guard can fail a WebSocket
        bypass = ",".join(["<-loopback>", *(str(to) for to in direct if to not in signed)])
        with self._explained("The page could not be opened"):
            proxied: dict[str, Any] = {
                "base_url": base_url,
                **options,
                "proxy": {"server": guard.url, "bypass": bypass},
            }
            opened = self._chromium.browser.new_context(**proxied)
            self._contexts[opened] = _Context(options, Traffic(opened, guard, self._journal, self._hidden))
            if self._interceptor:
                opened.add_init_script(self._interceptor.init_script)
            opened.on("response", self._answered)
            page = opened.new_page()
            tab = self._screen(page).tab
            self._loop.call(tab.answers(30))
            self._loop.call(self._cookies.watch(tab.target))
            self._loop.call(asyncio.wait([self._watched[tab.target]]))
        browser = f"Chromium {self._chromium.browser.version}"
        theme = options["color_scheme"]
        self._journal.add(View(**options["viewport"], theme=theme, browser=browser, device=device, allow=allow))
        return page

    def still(
        self,
        name: str,
        page: Page,
        *,
        mask: Iterable[Part] | Part = (),
        element: Part | None = None,
        full_page: bool = False,
        timeout: float = 10,
    ) -> Still:
        """The file is at `journal.media(still.file)`."""
        self._stills.require_free(name)
        framing = Framing(self._own(page), mask, element, full_page)
        require.seconds("timeout", timeout)
        traffic = self._contexts[page.context].traffic
        return self._still(name, page, framing, lambda: traffic.loading(page), timeout)

    def note_states(self, step: str, *, is_lasting: bool, has_failed: bool) -> None:
        """Record what each page shows. With `is_lasting`, one that `has_failed` gets time to recover first."""
        for _, state in self.states(after_a_wait=is_lasting and has_failed):
            self._journal.add(evolve(state, step=step, is_lasting=is_lasting))

    @contextmanager
    def recording(self, name: str, page: Page, *, video: bool) -> Iterator[None]:
        """A tab that opens during the block gets a recording of its own."""
        self._recordings.require_free(name)
        self._own(page)
        file = self._recordings.claim(name)
        if not video:
            yield
            return
        with ExitStack() as recorders:
            recorders.enter_context(self._recorded_block(name, file, page))
            with self._new_tabs_recorded(name, page.context, recorders):
                yield

    def cookie(self, page: Page, name: str) -> str:
        require.text("the cookie's name", name)
        return credentials.take(self._journal, "cookie", name, credentials.cookies(self._own(page)))

    def stored(self, page: Page, key: str) -> str:
        require.text("the stored value's key", key)
        with self._explained("The page's storage could not be read"):
            values = self._loop.call(self._screen(self._own(page)).tab.stored(), 30)
        return credentials.take(self._journal, "stored value", key, values)

    def events(self, since: float = 0) -> list[PageEvent]:
        """The refusals, failed requests and console errors from a moment on the journal's clock."""
        self.pause(0)
        return [event for event in self._journal.read(PageEvent) if event.at >= since]

    def pause(self, seconds: float) -> None:
        """Sleep. Playwright runs the scenario's routes and listeners only while it is being called."""
        deadline = time.monotonic() + seconds
        if threading.current_thread() is self._thread:
            for page in [page for context in self._contexts for page in context.pages]:
                with suppress(Error):  # closed meanwhile, or crashed
                    page.wait_for_timeout(max(0, deadline - time.monotonic()) * 1000)
                    break
        time.sleep(max(0, deadline - time.monotonic()))

    @contextmanager
    def _new_tabs_recorded(self, name: str, context: BrowserContext, recorders: ExitStack) -> Iterator[None]:
        names = (
            tab for number in range(2, _MOST_TABS + 1) if (tab := f"{name} (tab {number})") not in self._recordings
        )
        starting: set[Page] = set()

        def lacks(tab: Page, why: str) -> None:
            self._journal.add(Caution(message=f"The recording {name!r} lacks a tab that opened for {tab.url}: {why}."))

        def opened(tab: Page) -> None:
            if not (its_name := next(names, None)):
                return lacks(tab, f"only {_MOST_TABS} tabs are recorded")
            starting.add(tab)
            try:
                recorders.enter_context(self._recorded_block(its_name, self._recordings.claim(its_name), tab))
            except ProofkitError:
                lacks(tab, "it closed at once" if tab.is_closed() else "it did not answer")
            finally:
                starting.remove(tab)

        self.pause(0)  # Tabs that opened earlier are not the block's.
        context.on("page", opened)
        try:
            yield
        finally:
            if len(self._tabs) > 1:
                self.pause(0)
            context.remove_listener("page", opened)
            until(lambda: not starting, 90, sleep=self.pause)

    def _answered(self, _: object) -> None:
        self._loop.asyncio.call_soon_threadsafe(self._cookies.answered)

    def _guard(
        self, permits: Callable[[Destination], bool], headers: Mapping[Destination, Mapping[str, str]], whose: str = ""
    ) -> Guard:
        def refused(what: str) -> None:
            self._journal.add(PageEvent(kind="refused", text=what + whose, at=self._journal.now()))

        sockets = self._requests.socket if self._requests else None
        guard = Guard(lambda to: to.port not in self._own_ports and permits(to), refused, headers, sockets)
        self._loop.call(guard.start())
        self._guards.callback(lambda: self._loop.call(guard.close()))
        self._own_ports.add(guard.port)
        return guard

    def _own(self, page: object) -> Page:
        if not isinstance(page, Page) or page.context not in self._contexts:
            require.refuse("page", "a page from run.page(), or a popup of one", page)
        return page

    def _masked_still(self, name: str, page: Page, masks: Sequence[str], timeout: float) -> None:
        self.still(name, page, mask=masks, timeout=timeout)

    def _screen(self, page: Page) -> Screen:
        if page not in self._screens:
            target = page.context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"]["targetId"]
            options = self._contexts[page.context].options

            def viewport() -> tuple[int, int]:
                # The recorder asks from the cell's loop, which must never wait for Playwright's thread.
                size = page._impl_obj.viewport_size or options["viewport"]
                return size["width"], size["height"]

            self._screens.setdefault(page, Screen(self._devtools, self._tabs[target], options, viewport))
        return self._screens[page]
