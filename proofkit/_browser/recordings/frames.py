"""A recording's frames, on their way to the encoder. They wait on disk, so it may lag as far as it must."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path

FPS = 10
_HELD_BACK = 5  # frames, since the newest may be replaced, or turn out to lie past the end


class FrameQueue:
    """Each slot, a tenth of a second, shows the latest frame that was captured by then. Lives on the cell's loop."""

    def __init__(self, folder: Path) -> None:
        self.frames = 0
        self.length = 0  # in slots, once it has ended
        self._folder = folder
        self._waiting: deque[int] = deque()
        self._latest = b""
        self._news = asyncio.Event()
        folder.mkdir(parents=True)

    def add(self, png: bytes, seconds: float) -> bool:
        """Returns whether the picture has changed."""
        if png == self._latest:
            return False
        # The first frame is the state in which the block began, so nothing replaces it.
        slot = max(1, round(seconds * FPS), self._waiting[-1]) if self._waiting else 0
        self._file(slot).write_bytes(png)
        self._latest = png
        if not self._waiting or slot > self._waiting[-1]:
            self._waiting.append(slot)
            self.frames += 1
            self._news.set()
        return True

    def end(self, seconds: float) -> None:
        self.length = max(round(seconds * FPS), self._waiting[0] + 2)
        self._news.set()

    async def unwind(self) -> AsyncIterator[tuple[int, bytes]]:
        """Each slot at which the picture changes, and the last two whether it does or not."""
        while not self.length:
            if len(self._waiting) > _HELD_BACK:
                slot = self._waiting.popleft()
                yield slot, self._file(slot).read_bytes()
                self._file(slot).unlink()
            else:
                self._news.clear()
                await self._news.wait()
        # Whatever came at the very end is the final state, and takes the last slot.
        shown = {min(slot, self.length - 1): self._file(slot) for slot in self._waiting}
        for slot in (self.length - 2, self.length - 1):
            shown[slot] = shown[max(start for start in shown if start <= slot)]
        for slot in sorted(shown):
            yield slot, shown[slot].read_bytes()

    def _file(self, slot: int) -> Path:
        return self._folder / f"{slot}.png"
