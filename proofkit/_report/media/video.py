"""Encoding the side-by-side MP4 and its GIF preview, the same way every time."""

import math
from pathlib import Path

from proofkit._ffmpeg import SRGB_TAGS
from proofkit._report.media.graph import Graph
from proofkit._report.media.sheet import even
from proofkit._report.media.side_by_side import RATE, SideBySide
from proofkit._report.pairs import GIF_LIMIT, MP4_LIMIT, MediaPair

_LEGIBLE = 100_000  # bits a second, below which it is better to be over the limit
_GIF_WIDTH = 980
_GIF_FRAMES = 64  # they wait in memory for their palette, so a long recording is sped up rather than given more
_GIF_RATE = 2.5


def compare_recordings(pair: MediaPair, folder: Path, mp4: Path, gif: Path) -> None:
    layout, graph = SideBySide(pair), Graph(RATE, mp4.parent)
    graph.encode(graph.chain(layout.compose(graph, folder), SRGB_TAGS), _h264(pair.seconds), mp4)
    # Not a second output of that graph, where every frame of the MP4 would wait in memory for the GIF's palette.
    width = min(_GIF_WIDTH, layout.sheet.size[0])
    while (size := _preview(mp4, layout.frames, width, gif)) >= GIF_LIMIT:
        width = even(width * 0.9 * math.sqrt(GIF_LIMIT / size))


def _h264(seconds: float) -> list[str]:
    # The most that a rate cap lets through is its rate for the whole length, and one buffer.
    buffer = MP4_LIMIT * 8 // 10
    rate = min(20_000_000, max(_LEGIBLE, int(MP4_LIMIT * 8 * 0.85 / (seconds + 1))))
    return [
        *("-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-crf", "24"),
        *("-maxrate", str(rate), "-bufsize", str(buffer), "-r", str(RATE)),
        # With more threads, a rate cap makes the output depend on their timing.
        *("-threads", "1", "-x264-params", "cpu-independent=1:keyint=150"),
        *("-pix_fmt", "yuv420p", "-movflags", "+faststart"),
    ]


def _preview(mp4: Path, frames: int, width: int, gif: Path) -> int:
    """Write the GIF and return its size."""
    graph = Graph(RATE, gif.parent)
    stride = max(round(RATE / _GIF_RATE), math.ceil(frames / _GIF_FRAMES))
    # Counted back from the last frame, which shows the final state.
    chosen = f"select='not(mod({frames - 1}-n,{stride}))'"
    timed = ("settb=1/100", f"setpts=N*{100 / _GIF_RATE:g}")
    shrunk = (f"scale={width}:-2:flags=area", "format=yuv420p")
    shown, sampled = graph.fork(graph.chain(graph.video(mp4), chosen, *timed, *shrunk))
    palette = graph.chain(sampled, "scale=iw/3:ih/3:flags=neighbor", "palettegen")
    coloured = graph.chain(shown + palette, "paletteuse=dither=none:diff_mode=rectangle")
    graph.encode(coloured, ["-fps_mode", "passthrough", "-final_delay", "250"], gif)
    return gif.stat().st_size
