"""Work on another thread, and the caller's way to follow and to stop it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import ParamSpec, TypeVar

from proofkit._errors import Cancelled
from proofkit._processes.futures import fulfil
from proofkit.progress import Event

P = ParamSpec("P")
T = TypeVar("T")

_POLL = 0.05


def in_background(work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> Future[T]:
    """Unlike a thread pool's, this thread does not keep an interrupted proofkit waiting, say for another's build."""
    future: Future[T] = Future()
    threading.Thread(target=fulfil, args=(future, lambda: work(*arguments, **options)), daemon=True).start()
    return future


class FrontEnd:
    """Whoever started the run. Ctrl-C and an error in their callback stop it as `cancel` does, and are kept."""

    def __init__(
        self, on_progress: Callable[[Event], object] | None = None, cancel: threading.Event | None = None
    ) -> None:
        self.raised: BaseException | None = None
        self._on_progress, self._cancel = on_progress, cancel or threading.Event()
        self._in_turn = threading.Lock()

    @property
    def cancelled(self) -> bool:
        return self._cancel.is_set() or self.raised is not None

    def tell(self, event: Event) -> None:
        with self._in_turn:
            try:
                if self._on_progress:
                    self._on_progress(event)
            except BaseException as error:
                self._on_progress, self.raised = None, self.raised or error

    def wait(self, has_ended: Callable[[float], object]) -> None:
        """Call `has_ended` with a timeout until it has, or raise Cancelled."""
        while not has_ended(_POLL):
            if self.cancelled:
                raise Cancelled

    def uninterrupted(self, work: Callable[[], T]) -> T:
        """Do `work` where a KeyboardInterrupt cannot strike, so that the cells which finished are never lost."""
        future = in_background(work)
        while True:
            try:
                wait([future])
                break
            except KeyboardInterrupt as interrupt:
                self.raised = self.raised or interrupt
        return future.result()
