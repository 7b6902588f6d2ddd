"""What the side-by-side video shows: both recordings on one clock, with their defects and clicks."""

import math
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw

from proofkit._ffmpeg import BT709
from proofkit._report.media.canvas import DEFECT, DIFFERENCE, INK, MUTED, PAPER, RULE, Canvas, stencil
from proofkit._report.media.graph import MILLISECONDS, Graph, steps
from proofkit._report.media.sheet import Sheet, Size, even
from proofkit._report.pairs import MediaPair, Pane
from proofkit._report.timeline import Moment, ticks

_LARGEST = 960  # a picture's longer edge
_TICK = 100  # milliseconds. What is drawn here changes in step with the recordings, so that it adds few frames.
_RING_TICKS = 6
_RINGS = 3  # on screen at once, for each side
_MOST_CLICKS = 300  # keeps the graph within the length of a command line
_OFF_SCREEN = -999


class SideBySide:
    """A video with a frame whenever either recording has one, or a label changes. Whole numbers are milliseconds."""

    def __init__(self, pair: MediaPair) -> None:
        self._pair = pair
        self.sheet = Sheet([_shrunk(pane) for pane in pair.panes], footer_units=4.9)
        self.end = max(_TICK, _next_tick(pair.seconds))
        self._seconds = max(pair.seconds, _TICK / 1000)
        self._track = (self.sheet.left(0) + self.sheet.units(2.6), self.sheet.right - self.sheet.units(0.5))

    def compose(self, graph: Graph, folder: Path) -> str:
        sheet, clock = self.sheet, self.sheet.units(6)
        rings = [list(self._ring_paths(side)) for side in (0, 1)]
        step = next((step for step in (100, 200, 500) if self.end <= 30 * step), self.end)  # of the playhead
        last = self.end + _TICK  # a file's last frame has no length, so a player may not show it
        times = [*range(0, self.end, step), self.end, last, *(time for side in rings for xs, _ in side for time in xs)]
        layers = [(graph.repeated(self._backdrop(clock), times), 0, 0)]
        layers.append((self._clock(graph, clock), sheet.right - clock, sheet.title_line - sheet.units(0.7)))
        for side, pane in enumerate(self._pair.panes):
            layers.append((self._recording(graph, folder, side), sheet.left(side), sheet.top))
            layers.append((self._captions(graph, pane), sheet.left(side), sheet.bottom + sheet.units(0.3)))
        stack = f"xstack=inputs={len(layers)}:layout={'|'.join(f'{x}_{y}' for _, x, y in layers)}"
        stream = graph.chain("".join(stream for stream, _, _ in layers), stack, f"trim=end_pts={last + 1}")
        for xs, ys in (*rings[0], *rings[1]):
            ring = graph.picture(_ring(sheet.units(2)))
            stream = graph.chain(stream + ring, f"overlay='{steps('1000*t', xs)}':'{steps('1000*t', ys)}'")
        playhead = graph.picture(Image.new("RGBA", (4, sheet.units(2.3)), INK))
        start, end = self._track
        x = f"{start - 2}+{end - start}*min(1,t/{self._seconds:g})"
        return graph.chain(stream + playhead, f"overlay='{x}':{sheet.bottom + sheet.units(2)}")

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
            for defect in _defects(pane):
                if defect.seconds <= self._seconds:
                    canvas.diamond(self._x(max(0, defect.seconds)) - canvas.size // 2, y, DEFECT)
        canvas = Canvas(image, sheet.units(0.7))
        for seconds in ticks(self._seconds):
            words = f"{seconds:g} s"
            canvas.text(self._x(seconds) - canvas.width(words) // 2, sheet.bottom + sheet.units(4.9), words, MUTED)
        return image

    def _clock(self, graph: Graph, width: int) -> str:
        """Whole seconds, but fewer of them for a very long recording."""
        slides = {}
        for seconds in range(0, int(self._seconds) + 1, math.ceil(self._seconds / 600)):
            canvas, words = self._slide(width), f"{seconds // 60}:{seconds % 60:02}"
            canvas.text(width - canvas.width(words), canvas.image.height // 2, words, INK)
            slides[1000 * seconds] = canvas.image
        return graph.slides(slides)

    def _captions(self, graph: Graph, pane: Pane) -> str:
        """Under a recording: its latest defect, and whether it has ended while the other goes on."""
        defects = {max(0, _next_tick(moment.seconds)): moment for moment in _defects(pane)}
        ends, latest, slides = _next_tick(pane.seconds) + _TICK, None, {}
        for time in sorted(time for time in {0, *defects, ends} if time <= self.end):
            canvas = self._slide(self.sheet.column)
            x, y = 0, canvas.image.height // 2
            if latest := defects.get(time, latest):
                x = canvas.diamond(0, y, DEFECT) + canvas.size // 3
                when = f"at {latest.time}" if latest.seconds >= 0 else "before this recording"
                x = canvas.text(x, y, f"{latest.text.partition(' in ')[0]} fired {when}", DEFECT) + canvas.size
            if time >= ends:
                canvas.text(x, y, "This recording has ended", MUTED)
            slides[time] = canvas.image
        return graph.slides(slides)

    def _slide(self, width: int) -> Canvas:
        return Canvas(Image.new("RGB", (width, self.sheet.units(1.4)), PAPER), self.sheet.units(0.95))

    def _recording(self, graph: Graph, folder: Path, side: int) -> str:
        width, height = self.sheet.pictures[side]
        source = graph.input("mp4", folder / self._pair.panes[side].path)
        scaled = f"scale={width}:{height}:flags=bilinear:{BT709}"
        return graph.chain(source, MILLISECONDS, "setpts=PTS-STARTPTS", scaled, "format=yuv420p", "setsar=1")

    def _ring_paths(self, side: int) -> Iterator[tuple[dict[int, int], dict[int, int]]]:
        """For each ring that marks this side's clicks, its x and its y from each time on."""
        sheet, pane = self.sheet, self._pair.panes[side]
        clicks = sorted(pane.clicks, key=lambda click: click.seconds)[:_MOST_CLICKS]
        scale, radius = sheet.pictures[side][0] / max(1, pane.width), sheet.units(2) / 2
        for ring in range(min(_RINGS, len(clicks))):
            xs, ys = {0: _OFF_SCREEN}, {}
            for click in clicks[ring::_RINGS]:
                # From the last frame before the click, when what was clicked is still there.
                time = max(0, int(click.seconds * 1000) // _TICK * _TICK)
                xs = {start: x for start, x in xs.items() if start < time}
                xs[time] = round(sheet.left(side) + click.x * scale - radius)
                xs[time + _RING_TICKS * _TICK] = _OFF_SCREEN
                ys[time] = round(sheet.top + click.y * scale - radius)
            yield xs, ys


def _next_tick(seconds: float) -> int:
    return math.ceil(round(seconds * 1000) / _TICK) * _TICK


def _shrunk(pane: Pane) -> Size:
    scale = _LARGEST / max(_LARGEST, pane.width, pane.height)
    return max(2, even(pane.width * scale)), max(2, even(pane.height * scale))


def _defects(pane: Pane) -> list[Moment]:
    return [moment for moment in pane.moments if moment.kind == "defect"]


def _ring(diameter: int) -> Image.Image:
    shape = stencil(diameter, diameter)
    ImageDraw.Draw(shape).ellipse((0, 0, shape.width - 1, shape.height - 1), 70, 255, shape.width // 10)
    ring = Image.new("RGBA", (diameter, diameter), DIFFERENCE)
    ring.putalpha(shape.resize(ring.size, Image.Resampling.BOX))
    return ring
