"""Rectangles."""

import math
from typing import NamedTuple


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def moved(self, x: float, y: float) -> "Box":
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def scaled(self, factor: float) -> "Box":
        return Box(*(edge * factor for edge in self))

    def grown(self, margin: float) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def joined(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def holds(self, other: "Box") -> bool:
        return other.within(self.grown(0.01)) == other

    def pixels(self) -> tuple[int, int, int, int]:
        """The whole pixels that it touches. A hundredth of one is only Chromium's rounding."""
        left, top, right, bottom = self.grown(-0.01)
        return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


EVERYWHERE = Box(-math.inf, -math.inf, math.inf, math.inf)
