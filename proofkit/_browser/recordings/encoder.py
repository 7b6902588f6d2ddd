"""Encoding frames while they are being recorded. A cell's processors are idle then, and wanted by all when it ends."""

import asyncio
import io
import struct
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path

from PIL import Image, ImageOps

from proofkit._browser.screenshots import png_size
from proofkit._errors import ProofkitError
from proofkit._ffmpeg import BT709, REMEDY, SRGB_TAGS, feed_ffmpeg

FPS = 10
_HELD_BACK = 5  # frames, since the newest may be replaced, or turn out to lie past the end
# Enough to let every cell's app go first. Much more, and an encode on a busy machine would never end.
_NICENESS = 5
# Only changes are encoded. But a seek may land on the next frame, so a long one is repeated in its last slot. Sending
# it twice would decode it twice; `streamselect` shows one stream's picture at the times of both. It ends with the
# earlier of them, so the last frame must follow a short one.
_REPEAT = "split[frames][times];[times]setpts='PTS-gt(PTS-PREV_INPTS,2)'[early];[frames][early]streamselect=map=0"
# A fixed quantiser keeps text equally sharp however long a frame lasts.
_X264 = "-fps_mode vfr -c:v libx264 -preset ultrafast -qp 18 -bf 0 -g 100 -threads 1"
_RGB = b"\x08\x02"  # a PNG's bit depth and colour type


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

    async def changes(self) -> AsyncIterator[tuple[int, bytes]]:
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


def even(size: tuple[int, int]) -> tuple[int, int]:
    """What H.264 needs."""
    return size[0] + size[0] % 2, size[1] + size[1] % 2


async def encode(queue: FrameQueue, size: tuple[int, int], video: Path) -> None:
    """Returns once the frames have ended and all are in `video`."""
    options = f"-threads 1 -f ivf -i pipe:0 -filter_threads 1 -vf {_filters(size)} {_X264} -movflags +faststart"
    await feed_ffmpeg(_ivf(queue, size), *options.split(), video.absolute(), niceness=_NICENESS)
    _require_content(video)


async def _ivf(queue: FrameQueue, size: tuple[int, int]) -> AsyncIterator[bytes]:
    """The simplest container that gives each frame a time: a header, then a length and a time before each."""
    yield struct.pack("<4sHH4sHHII8x", b"DKIF", 0, 32, b"MPNG", *size, FPS, 1)
    async for slot, png in queue.changes():
        is_fit = png_size(png) == size and png[24:26] == _RGB
        frame = png if is_fit else await asyncio.to_thread(_fitted, png, size)
        yield struct.pack("<IQ", len(frame), slot) + frame


def _fitted(png: bytes, size: tuple[int, int]) -> bytes:
    """The scenario may have changed the viewport, but a video has one size and one kind of pixel."""
    with Image.open(io.BytesIO(png)) as frame:
        ImageOps.pad(frame.convert("RGB"), size, color="gray").save(fitted := io.BytesIO(), "PNG", compress_level=1)
    return fitted.getvalue()


def _filters(size: tuple[int, int]) -> str:
    width, height = even(size)
    spare = f"fillborders=right={width - size[0]}:bottom={height - size[1]}:mode=smear"
    pad = [f"pad={width}:{height}", spare] if (width, height) != size else []
    return ",".join([*pad, f"scale={BT709}", "format=yuv420p", SRGB_TAGS, _REPEAT])


def _require_content(video: Path) -> None:
    if not video.exists() or not video.stat().st_size:
        raise ProofkitError(f"ffmpeg wrote no video.\n{REMEDY}")
