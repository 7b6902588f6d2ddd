"""Files, the clock and the process, out of reach of whatever the app puts in their place.

Tests mock `open`, `os` and `time`, and those very functions may be targets.
"""

from __future__ import annotations

import os
import posix
import sys
import time

_real: dict[str, str] = {}


class Original:
    """In a class, because freezegun and pyfakefs replace what they find among any module's own names."""

    open, read, write, lseek, close = posix.open, posix.read, posix.write, posix.lseek, posix.close
    dup, fstat, access, readlink, getcwd = posix.dup, posix.fstat, posix.access, posix.readlink, posix.getcwd
    replace, urandom, compile = posix.replace, posix.urandom, compile
    getpid, kill, exit = posix.getpid, posix.kill, posix._exit
    sleep, perf_counter = time.sleep, time.perf_counter
    frame, is_finalizing = sys._getframe, sys.is_finalizing
    reading, updating, appending = os.O_RDONLY, os.O_RDWR, os.O_WRONLY | os.O_APPEND | os.O_CREAT


_EPOCH = time.time() - time.perf_counter()


def now() -> float:
    """Unix seconds. time-machine changes `time.time` itself, for everybody who holds it."""
    return _EPOCH + Original.perf_counter()


def exists(path: str) -> bool:
    return Original.access(path, 0)


def read(path: str) -> bytes:
    descriptor = Original.open(path, Original.reading)
    try:
        return b"".join(iter(lambda: Original.read(descriptor, 1 << 16), b""))
    finally:
        Original.close(descriptor)


def append(path: str, data: bytes) -> int:
    """Returns the offset at which `data` ends. Nothing is kept open, so threads and forks never share an offset."""
    descriptor = Original.open(path, Original.appending, 0o600)
    try:
        Original.write(descriptor, data)
        return Original.lseek(descriptor, 0, 1)
    finally:
        Original.close(descriptor)


def real(path: str) -> str:
    """os.path.realpath, at one system call a file."""
    if not path.startswith("/"):
        try:
            path = f"{Original.getcwd()}/{path}"
        except OSError:  # the working directory is gone
            return path
    if path not in _real:
        folder, _, name = path.rpartition("/")
        folder = real(folder).rstrip("/") if folder else ""
        if name in ("", ".", ".."):
            _real[path] = (folder.rpartition("/")[0] if name == ".." else folder) or "/"
            return _real[path]
        try:
            link = Original.readlink(f"{folder}/{name}")
        except (OSError, ValueError):
            _real[path] = f"{folder}/{name}"
        else:
            _real[path] = path  # ends a circle of links
            _real[path] = real(link if link.startswith("/") else f"{folder}/{link}")
    return _real[path]


LIBRARIES = ("/site-packages/", "/dist-packages/")
STANDARD_LIBRARY = real(os.__file__).rpartition("/")[0] + "/"
