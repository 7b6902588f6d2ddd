"""Encoding the side-by-side MP4 and its GIF preview, the same way every time."""

import math
from pathlib import Path

from proofkit._ffmpeg import SRGB_TAGS
from proofkit._report.media import Drawn
from proofkit._report.media.graph import Graph
from proofkit._report.media.sheet import even
from proofkit._report.media.side_by_side import SideBySide
from proofkit._report.pairs import GIF_LIMIT, MP4_LIMIT, MediaPair

_LEGIBLE = 100_000  # bits a second, below which it is better to be over the limit
_GIF_WIDTH = 1000
_GIF_FRAMES = 64  # a long recording is sped up rather than given more
_GIF_INTERVAL = 0.4


def compare_recordings(pair: MediaPair, folder: Path, mp4: Path, gif: Path) -> Drawn:
    """Each recording is decoded once, for both files."""
    layout, graph = SideBySide(pair), Graph(mp4.parent)
    whole, sampled = graph.fork(graph.chain(layout.compose(graph, folder), SRGB_TAGS))
    graph.output(whole, _h264(pair.seconds, sum((folder / pane.path).stat().st_size for pane in pair.panes)), mp4)
    # The GIF's frames wait on disk for their palette. In this graph, all the MP4's would wait with them in memory.
    frames, width = gif.with_suffix(".nut"), min(_GIF_WIDTH, layout.sheet.size[0])
    graph.output(graph.chain(sampled, *_sampling(layout.end / 1000), _shrunk(width)), ["-c:v", "rawvideo"], frames)
    graph.run()
    while (size := _gif(frames, width, gif)) >= GIF_LIMIT:
        width = even(width * 0.9 * math.sqrt(GIF_LIMIT / size))
    return Drawn()


def _h264(seconds: float, source_bytes: int) -> list[str]:
    if source_bytes < MP4_LIMIT / 4 and seconds < 300:
        # It cannot reach the limit, so it is spared the analysis that controlling its rate would cost.
        quality = ["-qp", "24"]
    else:
        # The most that a rate cap lets through is its rate for the whole length, and one buffer.
        rate = min(20_000_000, max(_LEGIBLE, int(MP4_LIMIT * 8 * 0.85 / (seconds + 1))))
        quality = ["-crf", "24", "-maxrate", str(rate), "-bufsize", str(MP4_LIMIT * 8 // 10)]
    return [
        *("-c:v", "libx264", "-preset", "ultrafast", *quality),
        # With more threads, a rate cap makes the output depend on their timing. `fps` only picks the H.264 level.
        *("-threads", "1", "-x264-params", "cpu-independent=1:keyint=150:fps=10"),
        *("-pix_fmt", "yuv420p", "-movflags", "+faststart"),
    ]


def _sampling(seconds: float) -> tuple[str, str]:
    """The first frame of each interval, and the last frame, which shows the final state."""
    interval = max(_GIF_INTERVAL, seconds / _GIF_FRAMES)
    now, before = (f"floor({time}/{interval:g}+1e-6)" for time in ("t", "prev_selected_t"))
    chosen = f"select='eq(n,0)+gt({now},{before})*lt(t,{seconds})+lt(abs(t-{seconds}),1e-4)'"
    return chosen, f"setpts=PTS*{_GIF_INTERVAL / interval:g}"


def _shrunk(width: int) -> str:
    return f"scale={width}:-2:flags=area"


def _gif(frames: Path, width: int, gif: Path) -> int:
    """Write the GIF and return its size."""
    graph = Graph(gif.parent)
    shown, sampled = graph.fork(graph.chain(graph.input("nut", frames), SRGB_TAGS, _shrunk(width), "format=yuv420p"))
    palette = graph.chain(sampled, "scale=iw/4:ih/4:flags=neighbor", "palettegen")
    coloured = graph.chain(shown + palette, "paletteuse=dither=none:diff_mode=rectangle")
    graph.output(coloured, ["-final_delay", "250"], gif)
    graph.run()
    return gif.stat().st_size
