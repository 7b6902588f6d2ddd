"""Work on another thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def in_background(work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> Future[T]:
    """Unlike a thread pool's, this thread does not keep an interrupted proofkit waiting, say for another's build."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            future.set_result(work(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future
