"""What proofkit does with a Chromium on its own DevTools connection, whoever drives the pages."""

import asyncio
import functools
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from attrs import evolve
from playwright.sync_api import Error

from proofkit._browser import credentials, states
from proofkit._browser.credentials import SessionCookies
from proofkit._browser.devtools import DevTools, Fields
from proofkit._browser.intercept import Interceptor, intercept
from proofkit._browser.names import MediaNames
from proofkit._browser.recordings.recorder import Recorder
from proofkit._browser.requests import RequestFaults, Requests
from proofkit._browser.screenshots import Screen
from proofkit._browser.stills import still
from proofkit._browser.stills.framing import Framing
from proofkit._browser.stills.picture import PictureTaker
from proofkit._browser.tab import Tab
from proofkit._errors import MachineryError, ProofkitError, UsageError
from proofkit._evidence.events import Caution, PageState, Still
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop

P = TypeVar("P")  # how its user names a page

_ENCODER_PATIENCE = 600  # seconds, for an encoder that has fallen behind
_UNASKED_PATIENCE = 3  # seconds for a still that the scenario did not ask for


class Connected(ABC, Generic[P]):
    """Used from one thread, which is not the loop's."""

    def __init__(
        self, journal: Journal, loop: Loop, folder: Path, interceptor: Interceptor | None, faults: RequestFaults | None
    ) -> None:
        self._journal, self._loop, self._folder, self._interceptor = journal, loop, folder, interceptor
        self._hidden = (interceptor.hidden,) if interceptor else ()
        self._requests = faults and Requests(faults, self._hidden)
        self._tabs: dict[str, Tab] = {}  # by target
        self._watched: dict[str, asyncio.Task[None]] = {}  # by target, until `_watch` is done with it
        self._stills, self._recordings = MediaNames("still"), MediaNames("recording")
        self._optional: set[str] = set()  # the recordings that nobody asked for
        self._recorded: list[Recorder] = []
        self._numbers = itertools.count()

    @abstractmethod
    def pause(self, seconds: float) -> None: ...

    @abstractmethod
    def _screen(self, page: P) -> Screen: ...

    @abstractmethod
    def _masked_still(self, name: str, page: P, masks: Sequence[str], timeout: float) -> None: ...

    def still_of_what_stands(self, name: str, page: P) -> None:
        """A still in which whatever keeps changing is masked."""
        try:
            self._masked_still(name, page, (), _UNASKED_PATIENCE)
        except ProofkitError as error:
            if not (isinstance(error.__cause__, still.Unsettled) and error.__cause__.masks):
                raise
            self._masked_still(name, page, error.__cause__.masks, _UNASKED_PATIENCE)

    def recording_at_best(self, name: str, page: P) -> AbstractContextManager[None]:
        """A recording that only leaves a caution if it cannot be encoded."""
        self._optional.add(name)
        return self._recorded_block(name, self._recordings.claim(name), page)

    def settle(self) -> None:
        if self._requests and self._tabs:
            self._loop.call(self._requests.settle(list(self._tabs.values())))

    def states(self, *, after_a_wait: bool) -> list[tuple[Tab, PageState]]:
        """What each page shows. `after_a_wait` gives one that is blank or busy time to recover."""
        if not self._requests:
            return []
        tabs = list(self._tabs.values())
        found = states.of(tabs, self._requests, self._loop, self.pause if after_a_wait else None)
        return [(tabs[state.page], evolve(state, at=self._journal.now())) for state in found]

    async def _connect(self, devtools: DevTools) -> None:
        """It attaches to popups too, where people sign in to other sites."""

        def attached(event: Fields) -> None:
            if (target := event["targetInfo"]["targetId"]) not in self._tabs:
                tab = Tab(devtools.session(event["sessionId"]), target)
                tab.listeners.append(functools.partial(credentials.note_password, self._journal))
                self._watched[target], self._tabs[target] = tab.start(self._watch(tab)), tab

        self._devtools, self._cookies = devtools, SessionCookies(devtools, self._journal)
        self._major = int(re.findall(r"\d+", (await devtools.browser.send("Browser.getVersion"))["product"])[0])
        devtools.browser.listeners["Target.attachedToTarget"] = attached
        options = {"autoAttach": True, "waitForDebuggerOnStart": False, "flatten": True, "filter": [{"type": "page"}]}
        await devtools.browser.send("Target.setAutoAttach", **options)
        if self._interceptor:
            await intercept(devtools.browser, self._interceptor)

    async def _watch(self, tab: Tab) -> None:
        if self._requests:
            await self._requests.watch(tab)

    def _still(self, name: str, page: P, framing: Framing, loading: Callable[[], list[str]], timeout: float) -> Still:
        with self._explained(f"The still {name!r} could not be taken"):
            taker = PictureTaker(self._loop, self._screen(page), framing, self._journal.redactor())
            steady = still.Settling(taker, loading, self.pause, timeout).steady()
            return still.record(self._journal, name, self._stills.claim(name), steady)

    @contextmanager
    def _recorded_block(self, name: str, file: str, page: P) -> Iterator[None]:
        failed = f"The recording {name!r} failed"
        with self._explained(failed):
            folder = self._folder / f"frames-{next(self._numbers)}"
            recorder = Recorder(name, file, self._screen(page), self._journal, folder, chromium=self._major)
            self._loop.call(recorder.start(), 90)

        def stop() -> None:
            with self._explained(failed):
                self._loop.call(recorder.stop(), 90)
            self._recorded.append(recorder)

        try:
            yield
        except Exception:
            with suppress(ProofkitError):  # The block's own error says more, and the video shows what led to it.
                stop()
            raise
        stop()

    def _deliver(self, recorder: Recorder) -> str | None:
        """Returns what went wrong."""
        try:
            self._loop.call(recorder.deliver(), _ENCODER_PATIENCE)
        except (ProofkitError, OSError) as error:
            why = f"ffmpeg had not finished after {_ENCODER_PATIENCE} s." if isinstance(error, TimeoutError) else error
            failure = f"The recording {recorder.name!r} could not be encoded: {why}"
            if recorder.name not in self._optional:
                return failure
            self._journal.add(Caution(message=failure))
        return None

    @contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except (ProofkitError, Error, OSError) as error:
            if not self._devtools.connected:
                raise MachineryError(f"{what}: Chromium has ended. The machine may have run out of memory.") from error
            silent = isinstance(error, TimeoutError)
            why = "the page does not answer. A script may be looping, or a dialog open." if silent else error
            raise ProofkitError(f"{what}: {why}") from error
