"""Two stills side by side, with the regions that differ outlined."""

import io
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

from PIL import Image, ImageChops, ImageColor, ImageDraw

from proofkit._errors import ProofkitError
from proofkit._report.media import SQUARE, Drawn, Region
from proofkit._report.media.canvas import DIFFERENCE, MUTED, Canvas
from proofkit._report.media.sheet import Sheet
from proofkit._report.pairs import MediaPair
from proofkit._report.phrases import differences

_CHECK_LINES = 3
_GAP = 24  # differences that are nearer than this many pixels read as one
_MOST = 12
_FAINT = 3  # of 255: as much as the smoothing of one edge varies with what is drawn near it


def compare_stills(pair: MediaPair, folder: Path, png: Path) -> Drawn:
    """Write `png`, with both stills at their own size, and say where they differ."""
    pictures = [_decoded(folder / pane.path) for pane in pair.panes]
    mask = Image.new("L", (1, 1)) if pair.identical else difference_mask(*pictures)
    regions = differing(mask)
    lines = min(_CHECK_LINES, max(len(pane.checks) for pane in pair.panes))
    sheet = Sheet([picture.size for picture in pictures], check_lines=lines)
    image = sheet.labelled(pair, corner=sheet.units(10))
    canvas, legend = Canvas(image, sheet.units(0.9)), differences(len(regions))
    x = sheet.right - canvas.width(legend)
    canvas.text(x, sheet.title_line, legend, MUTED)
    stroke = max(2, sheet.units(1) // 8)
    if regions:
        half = sheet.units(0.35)
        key = (x - 3 * half, sheet.title_line - half, x - half, sheet.title_line + half)
        ImageDraw.Draw(image).rectangle(key, outline=DIFFERENCE, width=stroke)
    for side, picture in enumerate(pictures):
        image.paste(picture, (sheet.left(side), sheet.top))
        for region in regions:
            _outline(image, region, (sheet.left(side), sheet.top), picture.size, stroke)
    image.save(png, "PNG", compress_level=3)
    changed = mask.point(lambda level: 255 * (level > 0))
    return Drawn(regions=tuple(regions), pixels=changed.histogram()[255], overlay=_overlay(changed) if regions else b"")


def _overlay(changed: Image.Image) -> bytes:
    """One pixel for each square. Tinting single pixels would write one side's words over the other's."""
    squares = changed.reduce(SQUARE).point(lambda level: level > 0)
    squares.putpalette([255, 255, 255, *ImageColor.getrgb(DIFFERENCE)])
    squares.save(data := io.BytesIO(), "PNG", transparency=bytes([190, 45]))
    return data.getvalue()


def _outline(image: Image.Image, region: Region, at: tuple[int, int], size: tuple[int, int], stroke: int) -> None:
    """Around the region, so that the line never hides a pixel that differs."""
    if region.left >= size[0] or region.top >= size[1]:
        return
    (x, y), margin = at, stroke + 4
    right, bottom = min(region.right, size[0]) - 1, min(region.bottom, size[1]) - 1
    box = (x + region.left - margin, y + region.top - margin, x + right + margin, y + bottom + margin)
    ImageDraw.Draw(image).rounded_rectangle(box, margin, outline=DIFFERENCE, width=stroke)


def _decoded(file: Path) -> Image.Image:
    try:
        with Image.open(file, formats=["PNG"]) as image:
            return image.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ProofkitError(f"{file} cannot be read as a PNG: {error}") from error


def differing(mask: Image.Image) -> list[Region]:
    """A few boxes, none overlapping, that hold every pixel that differs or that only one of the images has.

    Differences too faint to see count only if there are no others, so no regions means no difference at all.
    """
    gap = _GAP
    if (visible := mask.point(lambda level: level * (level > _FAINT))).getbbox():
        mask = visible
    while len(regions := list(_cut(mask, Region(0, 0, *mask.size), gap))) > _MOST:
        gap *= 2
    return regions


def difference_mask(one: Image.Image, other: Image.Image) -> Image.Image:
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
