"""The hook's side of one fault's ledger."""

from __future__ import annotations

import mmap
import os
from _thread import RLock
from time import time

from . import stack, values
from .reports import append, append_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .values import Arguments

_DETAILED = 500  # calls after each edge


class CallCounter:
    def __init__(self, fault: dict[str, Any], config: dict[str, Any]) -> None:
        self._config = config
        self._folder: str = fault["ledger"]
        self._lasting: bool = fault["times"] == "all"
        self._skip: int = fault["skip"]
        self._spare: list[list[str]] = fault.get("spare") or []
        self._edges = (0, self._skip) if self._lasting else (0, self._skip, self._skip + fault["times"])
        # None is ever closed: a daemon may have closed its descriptor already, and reused the number.
        self._maps: list[mmap.mmap] = []
        self.state = self._map("state", "rb", mmap.ACCESS_READ).cast("I")
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def may_describe(self) -> bool:
        return self.state[0] not in (0, self._settled[0])

    def count(self, arming: int, arguments: Arguments) -> bool:
        """Count one call, and return whether it fires."""
        if self._spare and stack.describe_callers(self._config["checkout"]) in self._spare:
            return False
        settled, calls, lock = self._settled
        if settled == arming:
            with lock:
                calls[0] += 1
            return self._lasting
        rank = append(f"{self._folder}/{arming}", b".")
        if rank > self._edges[-1] + _DETAILED:
            self._settle(arming)
        elif any(edge < rank <= edge + _DETAILED for edge in self._edges):
            self._describe(arming, rank, arguments)
        return self._skip < rank and (self._lasting or rank <= self._edges[-1])

    def is_held(self) -> bool:
        return os.path.exists(self._folder) and not os.path.exists(f"{self._folder}/released")

    def resume(self) -> None:
        if os.path.exists(self._folder):
            append(f"{self._folder}/resumed", b".")

    def _start_afresh(self) -> None:
        self._settled: tuple[int, Any, RLock] = (0, None, RLock())

    def _settle(self, arming: int) -> None:
        name = f"{arming}.{os.getpid()}-{os.urandom(4).hex()}"
        append(f"{self._folder}/{name}", bytes(8))
        self._settled = (arming, self._map(name, "r+b", mmap.ACCESS_WRITE).cast("Q"), RLock())

    def _describe(self, arming: int, rank: int, arguments: Arguments) -> None:
        frames = stack.describe_callers(self._config["checkout"])
        call = {
            "arming": arming,
            "rank": rank,
            "time": time(),
            "pid": os.getpid(),
            "starting": os.path.exists(self._config["starting"]),
            "launch": self._config["launch"],
            "caller": frames[0] if frames else "",
            "frames": frames,
            "values": values.flatten(arguments),
        }
        append_line(f"{self._folder}/calls.jsonl", call)

    def _map(self, name: str, mode: str, access: int) -> memoryview:
        with open(f"{self._folder}/{name}", mode) as file:
            mapped = mmap.mmap(file.fileno(), 0, access=access)
        self._maps.append(mapped)
        return memoryview(mapped)
