"""The driver's side of one fault's ledger. hooks/README.md describes its files."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from attrs import astuple, frozen

from proofkit._evidence.events import Access, Frame
from proofkit._lines import append_line, read_lines

DETAILED, TRACED = 500, 20_000  # calls that are described after each edge; the second for a sweep's probe


@frozen
class Ledger:
    """All of its state is on disk, so the parent can read it after the worker is gone."""

    folder: Path
    skip: int
    times: int | Literal["all"]
    uncounted: tuple[tuple[Frame, ...], ...] = ()  # the frames of calls that are not counted
    detailed: int = DETAILED

    def create(self) -> None:
        self.folder.mkdir(parents=True)
        (self.folder / "state").write_bytes(bytes(4))

    def arm(self) -> None:
        arming = len(self.calls()) + 1
        (self.folder / str(arming)).touch()
        self._set_state(arming)

    def disarm(self) -> None:
        self._set_state(0)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Unlike after `disarm` and `arm`, the count goes on where it was."""
        arming = self._state()
        self.disarm()
        try:
            yield
        finally:
            self._set_state(arming)

    def is_armed(self) -> bool:
        return bool(self._state())

    def release(self) -> None:
        (self.folder / "released").touch()

    def is_released(self) -> bool:
        return (self.folder / "released").exists()

    def calls(self) -> list[int]:
        """How many were counted in each arming."""
        counts: Counter[int] = Counter()
        for file in (self.folder / name for name in os.listdir(self.folder) if name[0].isdigit()):
            counts[int(file.stem)] += (
                int.from_bytes(file.read_bytes(), "little") if file.suffix else file.stat().st_size
            )
        return [counts[arming] for arming in sorted(counts)]

    def firings(self, calls: int) -> int:
        """How many of one arming's calls fired."""
        eligible = max(calls - self.skip, 0)
        return eligible if self.times == "all" else min(eligible, self.times)

    def fires(self, rank: int) -> bool:
        return self.firings(rank) > self.firings(rank - 1)

    def total(self) -> int:
        return sum(map(self.firings, self.calls()))

    def resumed(self) -> int:
        file = self.folder / "resumed"
        return file.stat().st_size if file.exists() else 0

    def details(self) -> list[dict[str, Any]]:
        return sorted(read_lines(self.folder / "calls.jsonl"), key=lambda call: (call["arming"], call["rank"]))

    def count(
        self,
        frames: Sequence[Frame],
        values: Sequence[tuple[str, str | int]],
        *,
        starting: bool,
        access: Access | None = None,
        **described: object,
    ) -> bool:
        """Count a call as a hook does, and return whether it fires. `described` are further members of its record."""
        if not (arming := self._state()) or tuple(frames) in self.uncounted:
            return False
        rank = self._append(str(arming), b".")
        edges = (0, self.skip, self.skip + (0 if self.times == "all" else self.times))
        if any(edge < rank <= edge + self.detailed for edge in edges):
            call = {"arming": arming, "rank": rank, "time": time.time(), "starting": starting}
            described |= {"frames": list(map(astuple, frames)), "values": values, "access": access and astuple(access)}
            append_line(self.folder / "calls.jsonl", call | described)
        return self.fires(rank)

    def resume(self) -> None:
        self._append("resumed", b".")

    def _append(self, name: str, data: bytes) -> int:
        with (self.folder / name).open("ab", buffering=0) as file:
            file.write(data)
            return os.lseek(file.fileno(), 0, os.SEEK_CUR)

    def _state(self) -> int:
        return int.from_bytes((self.folder / "state").read_bytes(), "little")

    def _set_state(self, arming: int) -> None:
        with (self.folder / "state").open("r+b", buffering=0) as file:
            file.write(arming.to_bytes(4, "little"))
