"""Making a point of each place where the app takes a `threading` lock of its own.

Between two locked sections there may be no system call at which to pause it, and there it is open to a race.
"""

from __future__ import annotations

import contextlib
import threading

from .system import LIBRARIES, Original, real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ANNOUNCING = 0x7F0F0F0F


class _Announcing:
    def __init__(self, lock: Any, place: str) -> None:
        self._lock = lock
        self._message = b'["take the lock made at %s", []]' % place.encode("ascii", "replace")

    def acquire(self, *arguments: Any, **options: Any) -> Any:
        with contextlib.suppress(OSError):  # nobody listens
            Original.write(_ANNOUNCING, self._message)
        return self._lock.acquire(*arguments, **options)

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_lock"), name)


def announce_locks(checkout: str) -> None:
    for name in ("Lock", "RLock"):
        setattr(threading, name, _maker(getattr(threading, name), checkout))


def _maker(original: Any, checkout: str) -> Any:
    """A class, since annotations and `isinstance` may take the original for one."""

    class Kind(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(getattr(value, "_lock", None) if type(value) is _Announcing else value, type(original()))

        def __call__(cls) -> Any:
            caller = Original.frame(1)
            file = real(caller.f_code.co_filename)
            if not file.startswith(f"{checkout}/") or any(each in file for each in (*LIBRARIES, "<", '"', "\\")):
                return original()
            return _Announcing(original(), f"{file[len(checkout) + 1 :]}:{caller.f_lineno}")

    return Kind(original.__name__, (), {})
