"""The frame that a comparison's two pictures sit in. Every label is on the frame, and none on a picture."""

import re
from collections.abc import Sequence

from attrs import frozen
from PIL import Image, ImageDraw

from proofkit._evidence.contrast import CLOSE, OPEN, contrasted, literal, shared_start
from proofkit._evidence.events import Check, Json
from proofkit._report.media.canvas import INK, MUTED, PAPER, RULE, TONES, Canvas
from proofkit._report.pairs import MediaPair, Pane
from proofkit._report.phrases import clipped, more

Size = tuple[int, int]

_NARROWEST = 480  # a column has space for its labels, however small its picture


@frozen
class Sheet:
    """Two columns under a title. All measures are even, as 4:2:0 video needs."""

    pictures: Sequence[Size]
    check_lines: int = 0
    footer_units: float = 0

    @property
    def column(self) -> int:
        return even(max(_NARROWEST, *(width for width, _ in self.pictures)))

    def units(self, number: float) -> int:
        """Lettering grows with the sheet, since a comment shrinks every sheet to the same width."""
        return even(number * (self.column / 50 + 6))

    @property
    def top(self) -> int:
        """Of the pictures."""
        return self.units(4.5 + 1.4 * self.check_lines)

    @property
    def bottom(self) -> int:
        return self.top + even(max(height for _, height in self.pictures))

    @property
    def size(self) -> Size:
        return self.left(2), self.bottom + self.units(0.8 + self.footer_units)

    @property
    def right(self) -> int:
        return self.left(1) + self.column

    @property
    def title_line(self) -> int:
        return self.units(1.3)

    def left(self, side: int) -> int:
        return self.units(0.8) + side * (self.column + self.units(0.8))

    def labelled(self, pair: MediaPair, *, corner: int) -> Image.Image:
        """The sheet without its pictures. `corner` pixels stay free at the right of the title."""
        image = Image.new("RGB", self.size, PAPER)
        title = f"{pair.subject} · {pair.title}"
        Canvas(image, self.units(0.9)).text(self.left(0), self.title_line, title, MUTED, until=self.right - corner)
        for side, (pane, (width, height)) in enumerate(zip(pair.panes, self.pictures, strict=True)):
            left = self.left(side)
            self._label(image, left, pane)
            self._checks(image, left, pane.checks)
            ImageDraw.Draw(image).rectangle((left - 2, self.top - 2, left + width + 1, self.top + height + 1), RULE)
        return image

    def _label(self, image: Image.Image, left: int, pane: Pane) -> None:
        y, space, until = self.units(3.1), self.units(0.6), left + self.column
        canvas = Canvas(image, self.units(0.95))
        x = Canvas(image, self.units(1.35)).text(left, y, pane.label.title(), INK, bold=True) + space
        x = canvas.text(x, y, pane.commit, MUTED, until=until) + space
        if pane.status:
            x = canvas.pill(x, y, pane.status, TONES[pane.tone]) + space
        canvas.text(x, y, pane.fired, INK, until=until)

    def _checks(self, image: Image.Image, left: int, checks: Sequence[tuple[Check, Json]]) -> None:
        canvas, until = Canvas(image, self.units(0.95)), left + self.column
        shown = checks if len(checks) <= self.check_lines else checks[: max(0, self.check_lines - 1)]
        for line in range(min(self.check_lines, len(checks))):
            y = self.units(4.75 + 1.4 * line)
            if line == len(shown):
                canvas.text(left, y, more(len(checks) - line, "check"), MUTED)
                continue
            check, unlike = checks[line]
            x = canvas.tick(left, y, check.ok) + self.units(0.4)
            x = canvas.text(x, y, f"{check.name}: {_spelt(check.actual, unlike)}", INK, until=until)
            if not check.ok:
                canvas.text(x, y, f", expected {_spelt(check.equals, check.actual)}", MUTED, until=until)


def _spelt(value: Json, unlike: Json) -> str:
    """In ASCII, since without their accents two values that differ could look the same."""
    text = contrasted(value, unlike, 24).replace(OPEN, "[").replace(CLOSE, "]")
    if len(whole := literal(value)) > 24 and shared_start(whole, literal(unlike)) < 4:  # unlike from the start
        text = clipped(whole, 24)
    return re.sub(r"[^ -~…]", lambda letter: f"\\u{ord(letter[0]):04x}", text)


def even(number: float) -> int:
    return 2 * int(number / 2 + 0.5)
