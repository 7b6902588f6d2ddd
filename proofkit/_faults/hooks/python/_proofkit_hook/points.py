"""Points for overlapping actions where the app makes no system call, though another action can come between.

They are before each `threading` lock of its own is taken, and after each `asyncio.sleep` of its own.
"""

from __future__ import annotations

import sys

from .system import LIBRARIES, Original, real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_ANNOUNCING = 0x7F0F0F0F
_POLL = 0.02


def pauses(point: str) -> Iterator[float]:
    """Tell the monitor of the point. Yields the seconds to sleep, for as long as it says to wait."""
    try:
        while not Original.write(_ANNOUNCING, b'["%s", []]' % point.encode()):
            point = "still"
            yield _POLL
    except OSError:  # nobody listens
        return


class _Lock:
    def __init__(self, lock: Any, place: str) -> None:
        self._lock, self._point = lock, f"take the lock made at {place}"

    def acquire(self, *arguments: Any, **options: Any) -> Any:
        next(pauses(self._point), None)  # the write itself waits
        return self._lock.acquire(*arguments, **options)

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_lock"), name)


class Patcher:
    """An import finder, since to import either module for an app that does not would cost it time."""

    def __init__(self, checkout: str) -> None:
        self._checkout = f"{checkout}/"
        self._patches: dict[str, Callable[[Any], None]] = {"threading": self._locks, "asyncio": self._sleeps}
        for name in self._patches.keys() & sys.modules.keys():
            self._patches.pop(name)(sys.modules[name])

    def find_spec(self, name: str, *arguments: Any) -> Any:
        if not (patch := self._patches.pop(name, None)):
            return None
        finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, *arguments) for finder in finders)), None)
        if spec:
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: run(module) or patch(module)
        return spec

    def _place(self) -> str:
        """The line that called our caller, if it is the app's."""
        caller = Original.frame(2)
        file = real(caller.f_code.co_filename)
        if not file.startswith(self._checkout) or any(each in file for each in (*LIBRARIES, "<", '"', "\\")):
            return ""
        return f"{file[len(self._checkout) :]}:{caller.f_lineno}"

    def _locks(self, threading: Any) -> None:
        threading.Lock, threading.RLock = self._maker(threading.Lock), self._maker(threading.RLock)

    def _maker(self, original: Any) -> type:
        """A class, since annotations and `isinstance` may take the original for one."""
        place_of_caller = self._place

        class Kind(type):
            def __instancecheck__(cls, value: object) -> bool:
                return isinstance(value._lock if isinstance(value, _Lock) else value, type(original()))

            def __call__(cls) -> Any:
                return _Lock(original(), place) if (place := place_of_caller()) else original()

        return Kind(original.__name__, (), {})

    def _sleeps(self, asyncio: Any) -> None:
        original = asyncio.sleep

        async def sleep(*arguments: Any, **options: Any) -> Any:
            place, result = self._place(), await original(*arguments, **options)
            for pause in pauses(f"end the sleep at {place}") if place else ():
                await original(pause)
            return result

        asyncio.sleep = sleep
