"""An ffmpeg filter graph, built up a chain at a time."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

from PIL import Image

from proofkit._ffmpeg import BT709, ffmpeg

MILLISECONDS = "settb=1/1000"
_EXACT = ("-fflags", "+bitexact", "-flags:v", "+bitexact", "-map_metadata", "-1")


class Graph:
    """Methods take and return the labels of streams. A stream has a frame only when its picture changes."""

    def __init__(self, drafts: Path) -> None:
        self._drafts = drafts
        self._inputs: list[tuple[str, Path]] = []
        self._chains: list[str] = []
        self._outputs: list[str | Path] = []
        self._labels = count()

    def run(self) -> None:
        # The format is named because a file of the evidence must never be taken for a playlist of other files.
        inputs = [("-threads", "1", "-f", kind, "-i", file.absolute()) for kind, file in self._inputs]
        graph = ("-filter_complex_threads", "1", "-filter_complex", ";".join(self._chains))
        ffmpeg(*(word for words in inputs for word in words), *graph, *self._outputs)

    def input(self, kind: str, file: Path) -> str:
        self._inputs.append((kind, file))
        return f"[{len(self._inputs) - 1}:v]"

    def output(self, stream: str, options: Sequence[str], file: Path) -> None:
        timing = ("-fps_mode", "passthrough", "-enc_time_base", "1/1000")
        self._outputs += ["-map", stream, *timing, *options, *_EXACT, file.absolute()]

    def chain(self, sources: str, *filters: str) -> str:
        label = f"[s{next(self._labels)}]"
        self._chains.append(f"{sources}{','.join(filters)}{label}")
        return label

    def fork(self, source: str) -> tuple[str, str]:
        second = f"[s{next(self._labels)}]"
        return self.chain(source, f"split{second}"), second

    def picture(self, image: Image.Image) -> str:
        """A single frame."""
        file = self._drafts / f"{len(self._inputs)}.png"
        image.save(file, compress_level=0)
        pixels = "yuva420p" if image.mode == "RGBA" else "yuv420p"
        return self.chain(self.input("png_pipe", file), f"scale={BT709}", f"format={pixels}", MILLISECONDS)

    def repeated(self, image: Image.Image, times: Iterable[int]) -> str:
        """The same frame at each of these milliseconds."""
        numbered = dict(enumerate(sorted(set(times))))
        loop = f"loop=loop={len(numbered) - 1}:size=1"
        return self.chain(self.picture(image), loop, f"setpts='{steps('N', numbered)}'")

    def slides(self, images: Mapping[int, Image.Image]) -> str:
        """Changing text, by the millisecond at which it appears. ffmpeg's drawtext is missing from many builds."""
        width, height = images[0].size
        strip = Image.new("RGB", (width, height * len(images)))
        for number, time in enumerate(sorted(images)):
            strip.paste(images[time], (0, number * height))
        return self.chain(self.repeated(strip, images), f"crop={width}:{height}:0:{height}*n")


def steps(variable: str, values: Mapping[int, int]) -> str:
    """An expression for the value at the last key that the variable has reached."""

    def tree(keys: Sequence[int]) -> str:  # balanced, because ffmpeg limits how deep an expression may be
        if (middle := len(keys) // 2) == 0:
            return str(values[keys[0]])
        return f"if(lt({variable},{keys[middle] - 0.5}),{tree(keys[:middle])},{tree(keys[middle:])})"

    return tree(sorted(values))
