"""Pictures that nobody asked for: what the pages show of a failure. None of it can break the cell."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from proofkit._errors import ProofkitError
from proofkit._evidence.events import Caution
from proofkit._evidence.journal import Journal
from proofkit._scenario.schedule import Film

if TYPE_CHECKING:
    from proofkit._browser.connected import Connected

P = TypeVar("P")

_MOST_PAGES = 3


class Filming:
    def __init__(self, film: Film, journal: Journal) -> None:
        self.film, self._journal = film, journal
        self._pages: dict[str, tuple[Connected[Any], Any]] = {}  # by the name of their pictures
        self._recordings = ExitStack()
        self._has_begun = self._has_ended = False

    def opened(self, browser: "Connected[P]", page: P) -> None:
        if len(self._pages) < _MOST_PAGES and not self._has_ended:
            name = f"page {len(self._pages) + 1}" if self._pages else "page"
            self._pages[name] = browser, page
            if self._has_begun:
                self._record(name)

    def before_step(self, step: str) -> None:
        if step == self.film.from_step and not (self._has_begun or self._has_ended):
            self._has_begun = True
            for name in self._pages:
                self._record(name)
        elif self._has_begun and step.partition(" ")[0] == "close":
            self.end()

    def checked(self, name: str) -> None:
        if name == self.film.to_check and self._has_begun:
            self.end()

    def end(self) -> None:
        """The recordings stop first, since a still holds its page."""
        if self._has_ended or not self._pages:
            return
        self._has_ended = True
        with self._at_best():
            self._recordings.close()
        for name, (browser, page) in self._pages.items():
            with self._at_best():
                browser.still_of_what_stands(name, page)

    def _record(self, name: str) -> None:
        browser, page = self._pages[name]
        with self._at_best():
            self._recordings.enter_context(browser.recording_at_best(name, page))

    @contextmanager
    def _at_best(self) -> Iterator[None]:
        try:
            yield
        except ProofkitError as error:
            self._journal.add(Caution(message=str(error)))
