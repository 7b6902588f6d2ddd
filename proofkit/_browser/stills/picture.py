"""One exposure of a still: a screenshot, cropped and masked, and where two of them differ."""

import functools
import io
from collections.abc import Sequence

from attrs import frozen
from PIL import Image, ImageChops

from proofkit._browser.box import Box

MASK_COLOUR = (255, 0, 255)
_NEAR = 24  # pixels between changes that count as one


@frozen
class Picture:
    png: bytes
    area: Box  # what it shows, in CSS pixels from the corner of the viewport
    shown: str  # the text in it and just round it
    masked: tuple[str, ...] = ()
    pieces: tuple[str, ...] = ()  # the text in it, piece by piece
    anywhere: frozenset[str] = frozenset()  # those of the whole page
    mutations: int = 0
    caveat: str | None = None  # how it falls short of what was asked for
    withheld: str | None = None


def png_size(png: bytes) -> tuple[int, int]:
    return int.from_bytes(png[16:20]), int.from_bytes(png[20:24])


def developed(png: bytes, shot: Box, area: Box, masks: Sequence[Box]) -> bytes:
    """`area` of a screenshot of `shot`, with the masks painted on: the page itself is never touched for them."""
    if area == shot and not masks:
        return png
    image = _open(png)

    def pixels(box: Box) -> tuple[int, int, int, int]:
        return box.within(shot).moved(-shot.left, -shot.top).scaled(image.width / shot.width).pixels()

    for mask in masks:
        image.paste(MASK_COLOUR, pixels(mask))
    (image if area == shot else image.crop(pixels(area))).save(result := io.BytesIO(), "PNG", compress_level=3)
    return result.getvalue()


def differences(pictures: Sequence[Picture]) -> list[Box]:
    """The separate places in which some pictures differ from the last."""
    last = _open(pictures[-1].png)
    changed = Image.new("L", last.size)
    for picture in pictures[:-1]:
        for band in ImageChops.difference(_open(picture.png).crop((0, 0, *last.size)), last).split():
            changed = ImageChops.lighter(changed, band)
    area = pictures[-1].area
    return [box.scaled(area.width / last.width).moved(area.left, area.top) for box in _regions(changed)]


def _regions(changed: Image.Image) -> list[Box]:
    regions: list[Box] = []
    for top in range(0, changed.height, _NEAR):
        row = changed.crop((0, top, changed.width, top + _NEAR))
        for left in range(0, changed.width, _NEAR) if row.getbbox() else ():
            if found := row.crop((left, 0, left + _NEAR, _NEAR)).getbbox():
                box = Box(*found).moved(left, top)
                near = [region for region in regions if not region.grown(_NEAR).within(box).is_empty]
                regions = [region for region in regions if region not in near]
                regions.append(functools.reduce(Box.joined, near, box))
    return regions


def _open(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png)).convert("RGB")
