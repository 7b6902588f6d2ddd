"""The hook's side of one fault's ledger."""

from __future__ import annotations

import os
from _thread import RLock
from mmap import ACCESS_READ, ACCESS_WRITE, mmap

from . import stack, values
from .reports import append_line
from .system import Original, append, exists, now

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .values import Arguments

_FRAMES_NEEDED = 20


class CallCounter:
    def __init__(self, fault: dict[str, Any], config: dict[str, Any]) -> None:
        self._config = config
        self._folder: str = fault["ledger"]
        self._lasting: bool = fault["times"] == "all"
        self._skip: int = fault["skip"]
        self._detailed: int = fault.get("detailed", 500)  # calls after each edge
        self._uncounted: list[list[list[object]]] = fault.get("uncounted") or []
        self._edges = (0, self._skip) if self._lasting else (0, self._skip, self._skip + fault["times"])
        self._maps: list[mmap] = []
        self.state = self._map("state", Original.reading, ACCESS_READ).cast("I")
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def may_describe(self) -> bool:
        return self.state[0] not in (0, self._settled[0])

    def count(self, arming: int, arguments: Arguments) -> bool:
        """Count one call, and return whether it fires."""
        if self._uncounted and stack.describe_callers(self._config["checkout"]) in self._uncounted:
            return False
        settled, calls, lock = self._settled
        if settled == arming:
            with lock:
                calls[0] += 1
            return self._lasting
        _descend(_FRAMES_NEEDED)
        rank = append(f"{self._folder}/{arming}", b".")
        if rank > self._edges[-1] + self._detailed:
            self._settle(arming)
        elif any(edge < rank <= edge + self._detailed for edge in self._edges):
            self._describe(arming, rank, arguments)
        return self._skip < rank and (self._lasting or rank <= self._edges[-1])

    def is_held(self) -> bool:
        return exists(self._folder) and not exists(f"{self._folder}/released")

    def resume(self) -> None:
        if exists(self._folder):
            append(f"{self._folder}/resumed", b".")

    def _start_afresh(self) -> None:
        self._settled: tuple[int, Any, RLock] = (0, None, RLock())

    def _settle(self, arming: int) -> None:
        name = f"{arming}.{Original.getpid()}-{Original.urandom(4).hex()}"
        append(f"{self._folder}/{name}", bytes(8))
        self._settled = (arming, self._map(name, Original.updating, ACCESS_WRITE).cast("Q"), RLock())

    def _describe(self, arming: int, rank: int, arguments: Arguments) -> None:
        call = {
            "arming": arming,
            "rank": rank,
            "time": now(),
            "pid": Original.getpid(),
            "starting": exists(self._config["starting"]),
            "launch": self._config["launch"],
            "frames": stack.describe_callers(self._config["checkout"]),
            "library_frames": stack.describe_libraries(self._config["checkout"]),
            "values": values.flatten(arguments),
        }
        append_line(f"{self._folder}/calls.jsonl", call)

    def _map(self, name: str, flags: int, access: int) -> memoryview:
        """Leaves no descriptor open, since the scenario may be counting the app's."""
        descriptor = Original.open(f"{self._folder}/{name}", flags)
        try:
            Original.close(copy := Original.dup(descriptor))  # the number that mmap's own copy is about to get
            mapped = mmap(descriptor, 0, access=access)
            self._maps.append(mapped)  # for ever: a map that is freed closes that number, whoever has it by then
            if _is_same_file(copy, descriptor):
                Original.close(copy)
        finally:
            Original.close(descriptor)
        return memoryview(mapped)


def _is_same_file(number: int, descriptor: int) -> bool:
    try:
        return Original.fstat(number)[1:3] == Original.fstat(descriptor)[1:3]  # inode and device
    except OSError:
        return False


def _descend(frames: int) -> None:
    """Near the recursion limit this fails, before a firing is recorded that could not be carried out."""
    if frames:
        _descend(frames - 1)
