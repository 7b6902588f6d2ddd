"""An ffmpeg filter graph, built up a chain at a time."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from PIL import Image

from proofkit._ffmpeg import BT709, ffmpeg

_EXACT = ("-fflags", "+bitexact", "-flags:v", "+bitexact", "-map_metadata", "-1")

Steps = Sequence[tuple[int, int]]  # a frame, and the value from that frame on


class Graph:
    """Methods take and return the labels of streams. Every stream has `rate` frames a second."""

    def __init__(self, rate: int, drafts: Path) -> None:
        self._rate, self._drafts = rate, drafts
        self._inputs: list[tuple[str, Path]] = []
        self._chains: list[str] = []
        self._labels = count()

    def encode(self, stream: str, options: Sequence[str], output: Path) -> None:
        # The format is named because a file of the evidence must never be taken for a playlist of other files.
        inputs = [("-threads", "1", "-f", kind, "-i", file.absolute()) for kind, file in self._inputs]
        graph = ("-filter_complex_threads", "1", "-filter_complex", ";".join(self._chains))
        ffmpeg(
            *(word for words in inputs for word in words), *graph, "-map", stream, *options, *_EXACT, output.absolute()
        )

    def chain(self, sources: str, *filters: str) -> str:
        label = f"[s{next(self._labels)}]"
        self._chains.append(f"{sources}{','.join(filters)}{label}")
        return label

    def fork(self, source: str) -> tuple[str, str]:
        second = f"[s{next(self._labels)}]"
        return self.chain(source, f"split{second}"), second

    def video(self, file: Path) -> str:
        return self._input("mp4", file)

    def picture(self, image: Image.Image) -> str:
        """A single frame."""
        file = self._drafts / f"{len(self._inputs)}.png"
        image.save(file, compress_level=1)
        pixels = "yuva420p" if image.mode == "RGBA" else "yuv420p"
        return self.chain(self._input("png_pipe", file), f"scale={BT709}", f"format={pixels}")

    def endless(self, source: str) -> str:
        return self.chain(source, "loop=loop=-1:size=1", f"settb=1/{self._rate}", "setpts=N", f"fps={self._rate}")

    def slides(self, pages: Sequence[Image.Image], turns: Steps) -> str:
        """Changing text, drawn once a page: ffmpeg's own drawtext is missing from many builds, and dearer."""
        width, height = pages[0].size
        strip = Image.new("RGB", (width, height * len(pages)))
        for number, page in enumerate(pages):
            strip.paste(page, (0, number * height))
        return self.chain(self.endless(self.picture(strip)), f"crop={width}:{height}:0:'{height}*{self.steps(turns)}'")

    def steps(self, steps: Steps) -> str:
        """As an expression in time. It is a balanced tree because ffmpeg limits how deep one may be."""
        if len(steps) == 1:
            return str(steps[0][1])
        middle = len(steps) // 2
        change = (steps[middle][0] - 0.5) / self._rate
        return f"if(lt(t,{change:g}),{self.steps(steps[:middle])},{self.steps(steps[middle:])})"

    def _input(self, kind: str, file: Path) -> str:
        self._inputs.append((kind, file))
        return f"[{len(self._inputs) - 1}:v]"
