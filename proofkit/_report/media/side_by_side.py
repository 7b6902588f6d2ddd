"""What the side-by-side video shows: both recordings on one clock, with their defects and clicks."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from proofkit._evidence.events import Click
from proofkit._ffmpeg import BT709
from proofkit._report.media.canvas import DEFECT, DIFFERENCE, INK, MUTED, PAPER, RULE, Canvas, stencil
from proofkit._report.media.graph import Graph
from proofkit._report.media.sheet import Sheet, Size, even
from proofkit._report.pairs import MediaPair, Pane
from proofkit._report.timeline import ticks

RATE = 5  # a moving page is captured at this rate, and encoding costs by the frame

_LARGEST = 960  # a picture's longer edge
_CLICK_FRAMES = 3
_RINGS = 3  # on screen at once, for each side
_MOST_CLICKS = 300  # keeps the graph within the length of a command line
_OFF_SCREEN = -999


class SideBySide:
    def __init__(self, pair: MediaPair) -> None:
        self._pair = pair
        self.sheet = Sheet([_shrunk(pane) for pane in pair.panes], footer_units=4.9)
        self.frames = math.ceil(pair.seconds * RATE) + 1
        self._track = (self.sheet.left(0) + self.sheet.units(2.6), self.sheet.right - self.sheet.units(0.5))

    def compose(self, graph: Graph, folder: Path) -> str:
        sheet = self.sheet
        clock = sheet.units(6)
        layers = [(graph.endless(graph.picture(self._backdrop(clock))), 0, 0)]
        layers.append((self._clock(graph, clock), sheet.right - clock, sheet.title_line - sheet.units(0.7)))
        for side, pane in enumerate(self._pair.panes):
            layers.append((self._recording(graph, folder, pane, sheet.pictures[side]), sheet.left(side), sheet.top))
            layers.append((self._captions(graph, pane), sheet.left(side), sheet.bottom + sheet.units(0.3)))
        layout = "|".join(f"{x}_{y}" for _, x, y in layers)
        stack = f"xstack=inputs={len(layers)}:layout={layout}"
        stacked = graph.chain("".join(stream for stream, _, _ in layers), stack, f"trim=end_frame={self.frames}")
        playhead = graph.picture(Image.new("RGBA", (4, sheet.units(2.3)), INK))
        start, end = self._track
        x = f"{start - 2}+{end - start}*min(1,t/{self._seconds:g})"
        return graph.chain(stacked + playhead, f"overlay='{x}':{sheet.bottom + sheet.units(2)}")

    @property
    def _seconds(self) -> float:
        return max(self._pair.seconds, 1 / RATE)

    def _x(self, seconds: float) -> int:
        start, end = self._track
        return round(start + (end - start) * seconds / self._seconds)

    def _backdrop(self, corner: int) -> Image.Image:
        sheet = self.sheet
        image = sheet.labelled(self._pair, corner=corner)
        canvas = Canvas(image, sheet.units(0.8))
        for side, pane in enumerate(self._pair.panes):
            y = sheet.bottom + sheet.units(2.6 + 1.1 * side)
            canvas.text(sheet.left(0), y, pane.label, MUTED)
            ImageDraw.Draw(image).line((self._x(0), y, self._x(pane.seconds), y), RULE, sheet.units(0.25))
            for seconds in _defects(pane):
                if 0 <= seconds <= self._seconds:
                    canvas.diamond(self._x(seconds) - canvas.size // 2, y, DEFECT)
        canvas = Canvas(image, sheet.units(0.7))
        for seconds in ticks(self._seconds):
            words = f"{seconds:g} s"
            canvas.text(self._x(seconds) - canvas.width(words) // 2, sheet.bottom + sheet.units(4.9), words, MUTED)
        return image

    def _clock(self, graph: Graph, width: int) -> str:
        """Whole seconds, but fewer pages for a very long recording."""
        stride = math.ceil(self._seconds / 600)
        times = range(0, int(self._seconds) + 1, stride)
        pages = [self._page(width) for _ in times]
        for canvas, seconds in zip(pages, times, strict=True):
            words = f"{seconds // 60}:{seconds % 60:02}"
            canvas.text(width - canvas.width(words), canvas.image.height // 2, words, INK)
        return graph.slides([canvas.image for canvas in pages], [(t * RATE, page) for page, t in enumerate(times)])

    def _captions(self, graph: Graph, pane: Pane) -> str:
        """Under a recording: its latest defect, and whether it has ended while the other goes on."""
        defects = _defects(pane)
        ends = math.ceil(pane.seconds * RATE) + 1
        starts = [max(0, math.ceil(seconds * RATE)) for seconds in defects]
        turns = sorted({0, *(frame for frame in (*starts, ends) if frame < self.frames - (frame == ends))})
        pages = [self._page(self.sheet.column) for _ in turns]
        for canvas, frame in zip(pages, turns, strict=True):
            x, y = 0, canvas.image.height // 2
            if number := sum(start <= frame for start in starts):
                seconds = defects[number - 1]
                when = f"at {seconds:.1f} s" if seconds >= 0 else "before the recording"
                x = canvas.diamond(0, y, DEFECT) + canvas.size // 3
                x = canvas.text(x, y, f"Defect {number} fired {when}", DEFECT) + canvas.size
            if frame >= ends:
                canvas.text(x, y, f"Ended at {pane.seconds:.1f} s", MUTED)
        return graph.slides([canvas.image for canvas in pages], [(frame, page) for page, frame in enumerate(turns)])

    def _page(self, width: int) -> Canvas:
        return Canvas(Image.new("RGB", (width, self.sheet.units(1.4)), PAPER), self.sheet.units(0.95))

    def _recording(self, graph: Graph, folder: Path, pane: Pane, size: Size) -> str:
        # Rounding up shows at each moment the frame that was on screen then, and never one from its future.
        timed = f"fps={RATE}:round=up:start_time=0:eof_action=pass"
        scaled = f"scale={size[0]}:{size[1]}:flags=bilinear:{BT709}"
        held = "tpad=stop=-1:stop_mode=clone"
        stream = graph.chain(graph.video(folder / pane.path), held, timed, scaled, "format=yuv420p", "setsar=1")
        clicks = sorted(pane.clicks, key=lambda click: click.seconds)[:_MOST_CLICKS]
        for ring in range(min(_RINGS, len(clicks))):
            stream = self._ringed(graph, stream, clicks[ring::_RINGS], size[0] / max(1, pane.width))
        return stream

    def _ringed(self, graph: Graph, stream: str, clicks: Sequence[Click], scale: float) -> str:
        ring = _ring(self.sheet.units(2))
        xs, ys = {0: _OFF_SCREEN}, {}
        for click in clicks:
            # From the last frame before the click, when what was clicked is still there.
            frame = max(0, int(click.seconds * RATE))
            xs = {start: x for start, x in xs.items() if start < frame}
            xs |= {frame: round(click.x * scale - ring.width / 2), frame + _CLICK_FRAMES: _OFF_SCREEN}
            ys[frame] = round(click.y * scale - ring.width / 2)
        x, y = (graph.steps(list(steps.items())) for steps in (xs, ys))
        return graph.chain(stream + graph.picture(ring), f"overlay='{x}':'{y}'")


def _shrunk(pane: Pane) -> Size:
    scale = _LARGEST / max(_LARGEST, pane.width, pane.height)
    return max(2, even(pane.width * scale)), max(2, even(pane.height * scale))


def _defects(pane: Pane) -> list[float]:
    return [moment.seconds for moment in pane.moments if moment.kind == "defect"]


def _ring(diameter: int) -> Image.Image:
    shape = stencil(diameter, diameter)
    ImageDraw.Draw(shape).ellipse((0, 0, shape.width - 1, shape.height - 1), 70, 255, shape.width // 10)
    ring = Image.new("RGBA", (diameter, diameter), DIFFERENCE)
    ring.putalpha(shape.resize(ring.size, Image.Resampling.BOX))
    return ring
