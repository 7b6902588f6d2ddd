"""A recording's frames, kept on disk, and their encoding."""

import shutil
from pathlib import Path

from PIL import Image, ImageOps

from proofkit._capture.picture import png_size
from proofkit._errors import ProofkitError
from proofkit._ffmpeg import ffmpeg

FPS = 10
_COLOUR = "scale=out_color_matrix=bt709:out_range=tv,format=yuv420p"
_TAGS = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1:range=tv"
# Only changes are encoded. But a seek may land on the next frame, so a long one is repeated in its last slot. Listing
# its file twice would decode it twice; `streamselect` shows one stream's picture at the times of both.
_REPEAT = "split[frames][times];[times]setpts='PTS-gt(PTS-PREV_INPTS,2)'[early];[frames][early]streamselect=map=0"
# A fixed quantiser keeps text equally sharp however long a frame lasts.
_X264 = "-fps_mode vfr -c:v libx264 -preset ultrafast -qp 18 -bf 0 -g 100 -threads 1"


class Reel:
    """Each slot, a tenth of a second, shows the latest frame that was captured by then."""

    def __init__(self, folder: Path, size: tuple[int, int]) -> None:
        self.size = size
        self.even_size = size[0] + size[0] % 2, size[1] + size[1] % 2  # which H.264 needs
        self._folder = folder
        self._slots: list[int] = []
        self._latest = b""
        folder.mkdir(parents=True)

    @property
    def frames(self) -> int:
        return len(self._slots)

    def add(self, png: bytes, seconds: float) -> bool:
        """Returns whether the picture has changed."""
        if png == self._latest:
            return False
        slot = round(seconds * FPS) if self._slots else 0
        # The first frame is the state in which the block began, so nothing replaces it.
        if not self._slots or slot > self._slots[-1] or len(self._slots) == 1:
            self._slots.append(max(slot, len(self._slots[:1])))
        self._file(self._slots[-1]).write_bytes(png)
        self._latest = png
        return True

    def length(self, seconds: float) -> int:
        """In slots, for a block of so many seconds."""
        return max(round(seconds * FPS), min(2, self.frames))

    def encode(self, seconds: float, video: Path) -> None:
        length = self.length(seconds)
        # Whatever came at the very end is the final state, and takes the last slot.
        shown = {min(slot, length - 1): self._fitted(self._file(slot)) for slot in self._slots}
        # The last two slots are always listed: `_REPEAT` ends with its earlier stream.
        for slot in range(max(0, length - 2), length):
            shown[slot] = shown[max(start for start in shown if start <= slot)]
        starts = sorted(shown)
        entries = [
            f"file {shown[start].name}\noption framerate {FPS}\nduration {(end - start) / FPS}\n"
            for start, end in zip(starts, [*starts[1:], length], strict=True)
        ]
        (self._folder / "frames.txt").write_text("".join(entries))
        partial = self._folder / "video.mp4"
        ffmpeg(
            *f"-threads 1 -f concat -safe 0 -i frames.txt -filter_threads 1 -vf {self._filters()} {_X264}".split(),
            *f"-movflags +faststart {partial.name}".split(),
            cwd=self._folder,
            timeout=600 + 10 * seconds,
        )
        if not partial.exists() or not partial.stat().st_size:
            raise ProofkitError("ffmpeg wrote no video.\n`proofkit doctor` checks the encoder.")
        partial.replace(video)
        shutil.rmtree(self._folder)

    def _filters(self) -> str:
        width, height = self.even_size
        spare = f"fillborders=right={width - self.size[0]}:bottom={height - self.size[1]}:mode=smear"
        pad = [f"pad={width}:{height}", spare] if self.even_size != self.size else []
        return ",".join([*pad, _COLOUR, _TAGS, _REPEAT])

    def _file(self, slot: int) -> Path:
        return self._folder / f"{slot}.png"

    def _fitted(self, file: Path) -> Path:
        """The scenario may have changed the viewport, but a video has one size."""
        if png_size(file.read_bytes()) != self.size:
            with Image.open(file) as frame:
                fitted = ImageOps.pad(frame.convert("RGB"), self.size, color="gray")
            fitted.save(file, compress_level=1)
        return file
