"""Lettering and small shapes, in Pillow's own font so that no machine's fonts change a picture."""

import re
import unicodedata
from functools import cache

from attrs import frozen
from PIL import Image, ImageDraw, ImageFont

from proofkit._report.phrases import Tone

PAPER, RULE, MUTED, INK = "#171c24", "#3d4756", "#a3aebd", "#f2f5f9"
DIFFERENCE, DEFECT = "#ff2d95", "#ffa63d"
TONES: dict[Tone, str] = {"good": "#5ad584", "bad": "#ff8078", "doubt": "#f2c94c", "neutral": MUTED}

_NOT_IN_THE_FONT = re.compile(r"[^ -~·…’“”]")
_LONGEST = 200
_OVERSAMPLING = 4


@frozen
class Canvas:
    """Writes from left to right. Each method takes the left end and the vertical middle, and returns the right end."""

    image: Image.Image
    size: int

    def width(self, words: str) -> int:
        return round(_font(self.size).getlength(lettered(words)))

    def text(self, x: int, y: int, words: str, colour: str, *, until: int | None = None, bold: bool = False) -> int:
        space = (self.image.width if until is None else until) - x
        shown = self._fitted(lettered(words), space)
        stroke = self.size / 45 if bold else 0
        draw = ImageDraw.Draw(self.image)
        draw.text((x, y), shown, colour, _font(self.size), "lm", stroke_width=stroke, stroke_fill=colour)
        return x + self.width(shown)

    def pill(self, x: int, y: int, words: str, colour: str) -> int:
        padding, height = round(self.size * 0.6), round(self.size * 1.55)
        shape = stencil(self.width(words) + 2 * padding, height)
        ImageDraw.Draw(shape).rounded_rectangle((0, 0, shape.width - 1, shape.height - 1), shape.height // 2, 255)
        right = self.stamp(x, y, shape, colour)
        self.text(x + padding, y, words, PAPER, bold=True)
        return right

    def tick(self, x: int, y: int, ok: bool) -> int:
        shape = stencil(round(self.size * 0.75), round(self.size * 0.75))
        strokes = [[(5, 55), (37, 87), (95, 15)]] if ok else [[(12, 12), (88, 88)], [(12, 88), (88, 12)]]
        for stroke in strokes:
            points = [(across * shape.width / 100, down * shape.width / 100) for across, down in stroke]
            ImageDraw.Draw(shape).line(points, 255, shape.width // 6, "curve")
        return self.stamp(x, y, shape, TONES["good" if ok else "bad"])

    def diamond(self, x: int, y: int, colour: str) -> int:
        shape = stencil(self.size, self.size)
        ImageDraw.Draw(shape).regular_polygon((shape.width / 2, shape.width / 2, shape.width / 2), 4, 45, 255)
        return self.stamp(x, y, shape, colour)

    def stamp(self, x: int, y: int, shape: Image.Image, colour: str) -> int:
        mask = shape.reduce(_OVERSAMPLING)
        self.image.paste(colour, (x, y - mask.height // 2), mask)
        return x + mask.width

    def _fitted(self, words: str, space: int) -> str:
        if self.width(words) <= space:
            return words
        while words and self.width(words + "…") > space:
            words = words[:-1]
        return words and words + "…"


def stencil(width: int, height: int) -> Image.Image:
    """A blank mask for `Canvas.stamp`. It is larger than it will be, since Pillow draws shapes with jagged edges."""
    return Image.new("L", (width * _OVERSAMPLING, height * _OVERSAMPLING))


def lettered(words: str) -> str:
    """The font has little more than ASCII: accents are dropped, and other letters are given by their code."""
    plain = unicodedata.normalize("NFD", " ".join(words[:_LONGEST].split()))
    plain = unicodedata.normalize("NFC", re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", plain))
    return _NOT_IN_THE_FONT.sub(lambda match: match[0].encode("unicode_escape").decode(), plain)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(size)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font
