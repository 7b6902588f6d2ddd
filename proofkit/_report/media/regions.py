"""Where two stills differ."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from PIL import Image, ImageChops

_GAP = 24  # differences that are nearer than this many pixels read as one
_MOST = 12
_FAINT = 3  # of 255: as much as the smoothing of one edge varies with what is drawn near it


class Region(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def differing(one: Image.Image, other: Image.Image) -> list[Region]:
    """A few boxes, none overlapping, that hold every pixel that differs or that only one of the images has.

    Differences too faint to see count only if there are no others, so no regions means no difference at all.
    """
    mask, gap = _mask(one, other), _GAP
    if (visible := mask.point(lambda level: level * (level > _FAINT))).getbbox():
        mask = visible
    while len(regions := list(_cut(mask, Region(0, 0, *mask.size), gap))) > _MOST:
        gap *= 2
    return regions


def _mask(one: Image.Image, other: Image.Image) -> Image.Image:
    mask = Image.new("L", (max(one.width, other.width), max(one.height, other.height)))
    for image in (one, other):
        mask.paste(255, (0, 0, *image.size))
    shared = (0, 0, min(one.width, other.width), min(one.height, other.height))
    # Not convert("L"), which rounds a small difference in one channel to none.
    mask.paste(reduce(ImageChops.lighter, ImageChops.difference(one.crop(shared), other.crop(shared)).split()))
    return mask


def _cut(mask: Image.Image, within: Region, gap: int) -> Iterator[Region]:
    """Split along blank rows and columns until none is left."""
    columns, rows = mask.crop(within).getprojection()
    parts = [
        Region(left, top, right, bottom)
        for top, bottom in _runs(rows, within.top, gap)
        for left, right in _runs(columns, within.left, gap)
    ]
    if len(parts) == 1:
        yield parts[0]
    else:
        for part in parts:
            yield from _cut(mask, part, gap)


def _runs(marked: Sequence[int], start: int, gap: int) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for position in (position for position, mark in enumerate(marked, start) if mark):
        first = runs.pop()[0] if runs and position - runs[-1][1] < gap else position
        runs.append((first, position + 1))
    return runs
