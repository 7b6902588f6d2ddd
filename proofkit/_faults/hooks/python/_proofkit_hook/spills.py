"""Seeing what the app is about to do outside its cell, from Python's audit events."""

from __future__ import annotations

import os

from .system import Original, exists, now, read, real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .reports import Reports

_WRITING, _APPENDING = os.O_WRONLY | os.O_RDWR | os.O_CREAT, os.O_APPEND
_CHANGING = ("os.remove", "os.rmdir", "os.truncate", "os.utime", "os.chmod", "shutil.rmtree")
# Symbols that a driver needs: of the C library, PostgreSQL, MySQL and SQLite.
_REACHING = (b"\0connect\0", b"fsync\0", b"fdatasync\0", b"PQconnect", b"_real_connect\0", b"sqlite3_open")
_SIGKILL = 9
_MOST = 100


class Spills:
    def __init__(self, config: dict[str, Any], reports: Reports) -> None:
        self._fence, self._reports = config["fence"], reports
        self._inside = (*self._fence["inside"], f"{real(config['cache'])}/")
        self._ports: set[int] = set()
        self._told = 0

    def handlers(self) -> dict[str, Callable[..., None]]:
        return {
            **dict.fromkeys(_CHANGING, lambda path, *_: self._changed(path)),
            **dict.fromkeys(("os.link", "os.symlink"), lambda _, path, *__: self._changed(path)),
            "os.rename": self._renamed,
            "os.mkdir": lambda path, *_: self._changed(path, unless_there=True),
            "open": self._opened,
            "sqlite3.connect": self._opened_database,
            "socket.connect": self._connected,
            "os.system": lambda _: self.started("sh"),
            "os.posix_spawn": lambda program, *_: self.started(program),
        }

    def started(self, program: Any) -> None:
        if not (program := _text(program)).startswith(self._fence["ours"]):
            self._spill("unseen", f"the program {program.rpartition('/')[2]}")

    def imported(self, module: str, extension: str) -> None:
        """A native module raises no audit events. Most only compute, but a driver reaches its database by itself."""
        is_unknown = "/lib-dynload/" not in extension and exists(extension)
        if is_unknown and any(map(read(extension).__contains__, _REACHING)):
            self._spill("unseen", f"the native module {module}")

    def _spill(self, how: str, what: str) -> None:
        if self._fence["closed"] and exists(self._fence["closed"]):
            self._reports.add("fenced")
            Original.kill(Original.getpid(), _SIGKILL)
        if self._told < _MOST and self._reports.is_news("spill", how, what):
            self._told += 1
            self._reports.add("spill", how=how, what=what, time=now())

    def _changed(self, path: Any, how: str = "file", *, unless_there: bool = False) -> None:
        path = _text(path)
        if not path or path.startswith(self._fence["ours"]) or "/__pycache__" in path or "\0" in path:
            return
        path = real(path)
        is_no_file = path.startswith(("/proc/", "/dev/")) and not path.startswith("/dev/shm/")
        if not (is_no_file or f"{path}/".startswith(self._inside) or (unless_there and exists(path))):
            self._spill(how, path)

    def _renamed(self, old: Any, new: Any, *_: object) -> None:
        self._changed(old)
        self._changed(new)

    def _opened(self, path: Any, _mode: object, flags: int) -> None:
        if flags & _WRITING:
            self._changed(path, "log" if flags & _APPENDING else "file")

    def _opened_database(self, name: Any) -> None:
        path, _, options = _text(name).removeprefix("file:").partition("?")
        if path != ":memory:" and "mode=ro" not in options and "mode=memory" not in options:
            self._changed(path)

    def _connected(self, _socket: object, address: Any) -> None:
        if not isinstance(address, tuple):
            self._changed(address, "unseen")
        elif address[1:] and (port := address[1]) not in self._ports:
            self._ports.add(port)
            if not (exists(self._fence["ports"]) and f" {port}}}".encode() in read(self._fence["ports"])):
                self._spill("unseen", f"port {port}")


def _text(path: Any) -> str:
    """Empty for a descriptor, and for the app's mistake, which Python is about to report."""
    try:
        return os.fsdecode(path)
    except TypeError:
        return ""
