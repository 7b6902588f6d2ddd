"""The pages of a test suite's own Chromium. Its runner's commands pass through here, and its actions are their steps.

../_suites/reporters/node/browsers.cjs has each browser hand over its pipe, as proofkit's own does.
"""

from __future__ import annotations

import asyncio
import json
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from proofkit._browser.devtools import HAND_OVER, SAME_PIXELS, DevTools, DevToolsError, Fields
from proofkit._browser.guard.proxy import Guard
from proofkit._evidence.events import Breakage
from proofkit._faults.calls import Span
from proofkit._faults.records import faults_folder
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import PageRequest

if TYPE_CHECKING:
    from proofkit._browser.adopted import Adopted
    from proofkit._browser.tab import Tab
    from proofkit._cell.parts import CellParts

_ONLY_WEBSOCKETS = "http=direct://;https=direct://;socks="  # pass the guard, since DevTools cannot fail them
_LEAVING = {
    "Page.navigate": "goto",
    "Page.reload": "reload",
    **dict.fromkeys(("Page.close", "Target.closeTarget", "Target.disposeBrowserContext", "Browser.close"), "close"),
}


@contextmanager
def suite_pages(parts: CellParts) -> Iterator[None]:
    """Where pages' requests are failed or traced, that holds for those of the suite that runs in the block too."""
    is_aimed_at = any(isinstance(fault.target, PageRequest) for fault in parts.job.faults)
    with ExitStack() as stack:
        if parts.injector.system and (parts.injector.is_observed or is_aimed_at):
            _SuitePages(parts, stack)
        yield


class _SuitePages:
    """One thread does all that a command has to wait for, so those that are held stay in their order."""

    def __init__(self, parts: CellParts, stack: ExitStack) -> None:
        self._parts, self._journal, self._loop = parts, parts.journal, parts.loop
        self._browsers: dict[DevTools, Adopted] = {}
        self._pages: dict[Tab, tuple[int, int]] = {}  # each one's number, and the firings before it opened
        self._actions: Counter[str] = Counter()
        self._step = ""
        self._lifetimes: dict[Tab, tuple[float, float]] = {}  # from its first action to its last
        stack.callback(self._stretch_tests)
        self._adopted = stack.enter_context(ExitStack())
        self._thread = stack.enter_context(ThreadPoolExecutor(1))
        self._open_the_door(stack)

    def _open_the_door(self, stack: ExitStack) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="", dir=self._journal.folder))
        listener = stack.enter_context(socket.create_server(address := f"{self._folder}/s", family=socket.AF_UNIX))
        self._loop.call((guard := Guard(lambda _: True, print, {}, self._socket)).start())
        stack.callback(lambda: self._loop.call(guard.close()))
        admitting = self._loop.call(self._admitting(listener))
        stack.callback(lambda: self._loop.call(_cancelled(admitting)))
        door = {
            "command": [sys.executable, "-I", "-S", str(HAND_OVER), address],
            "flags": SAME_PIXELS if self._parts.filming else (),
            "proxy": [f"--proxy-server={_ONLY_WEBSOCKETS}{guard.url}", "--proxy-bypass-list=<-loopback>"],
        }
        (file := faults_folder(self._journal) / "browsers.json").write_text(json.dumps(door))
        stack.callback(file.unlink)

    async def _admitting(self, listener: socket.socket) -> asyncio.Task[None]:
        async def admit_each() -> None:
            while True:
                with suppress(DevToolsError):  # one that did not start
                    self._admit(await DevTools.accept(listener))

        return asyncio.create_task(admit_each())

    def _admit(self, devtools: DevTools) -> None:
        def holds(message: bytes) -> bool:
            command = json.loads(message[:-1])
            if (action := _action(command)) is not None:
                done = self._thread.submit(self._guarded, lambda: self._act(devtools, action))
                done.add_done_callback(lambda _: self._loop.asyncio.call_soon_threadsafe(devtools.pass_on, message))
            return action is not None

        devtools.holds = holds
        self._thread.submit(self._guarded, lambda: self._adopt(devtools))

    def _guarded(self, work: Callable[[], object]) -> None:
        try:
            with suppress(DevToolsError):  # the suite has ended its browser
                work()
        except Exception as error:
            self._journal.add(Breakage(cause="machinery", message=f"Watching the tests' browser failed: {error!r}"))

    def _adopt(self, devtools: DevTools) -> None:
        from proofkit._browser.adopted import Adopted  # only a suite with a browser pays for Playwright

        if not self._browsers:
            hook = self._parts.injector.page_hook()
            faults = self._parts.injector.page_faults(hook)
            if not (hook and faults):
                return
            self._means = self._adopted.enter_context(hook), faults
        folder = self._folder / str(len(self._browsers))
        self._browsers[devtools] = browser = Adopted(devtools, self._journal, self._loop, folder, *self._means)
        self._adopted.callback(browser.close)

    async def _socket(self, url: str) -> Fault | None:
        latest = [browser for devtools, browser in list(self._browsers.items()) if devtools.connected][-1:]
        return await latest[0].socket(url) if latest else None

    def _act(self, devtools: DevTools, action: str) -> None:
        """End the last action's step, and begin this one's."""
        if not (action and (browser := self._browsers.get(devtools)) and (tabs := browser.tabs())):
            return
        filming = self._parts.filming
        for tab in tabs:
            self._pages.setdefault(tab, (len(self._pages), self._firings()))
        browser.settle()
        now = time.time()
        self._lifetimes |= {tab: (self._lifetimes.get(tab, [now])[0], now) for tab in tabs}
        if filming:
            filming.checked(self._step)
        self._note_states(browser, tabs, is_leaving=action in _LEAVING.values())
        self._actions[action] += 1
        self._step = f"{action} no. {self._actions[action]}" if self._actions[action] > 1 else action
        if filming:
            for tab in tabs if self._step == filming.film.from_step else ():
                filming.opened(browser, tab)
            filming.before_step(self._step)

    def _note_states(self, browser: Adopted, tabs: list[Tab], *, is_leaving: bool) -> None:
        """A page that goes on meeting the failure is still trying, so what it shows need not last."""
        firings = self._firings()
        has_failed = any(firings > self._pages[tab][1] for tab in tabs)
        for tab, state in browser.states(after_a_wait=is_leaving and has_failed):
            number, earlier = self._pages.setdefault(tab, (len(self._pages), firings))
            is_lasting = is_leaving and firings == self._firings()
            self._journal.add(
                evolve(state, page=number, step=self._step, is_lasting=is_lasting, is_after_failure=firings > earlier)
            )

    def _firings(self) -> int:
        return sum(self._parts.injector.totals())

    def _stretch_tests(self) -> None:
        """A page that serves one test belongs to it, also while a hook opens or closes it."""
        tests = [span for span in self._journal.read(Span) if span.test] if self._lifetimes else []
        for opened, closed in self._lifetimes.values():
            if len(served := [test for test in tests if test.began < closed and opened < test.ended]) == 1:
                for began, ended in ((opened, served[0].began), (served[0].ended, closed)):
                    if began < ended:
                        self._journal.add(evolve(served[0], began=began, ended=ended))


def _action(command: Fields) -> str | None:
    """What a user would call it. Empty for other input, which must not overtake an action."""
    method, given = command["method"], command.get("params") or {}
    if not method.startswith("Input."):
        return _LEAVING.get(method)
    if given.get("type") in ("mousePressed", "touchStart") and given.get("clickCount", 1) == 1:
        return "click"
    if given.get("type") == "keyDown" and given.get("key") == "Enter":
        return "press"
    return "fill" if method == "Input.insertText" else ""


async def _cancelled(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
