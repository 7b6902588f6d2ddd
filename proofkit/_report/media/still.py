"""Two stills side by side, with the regions that differ outlined."""

from pathlib import Path

from PIL import Image, ImageDraw

from proofkit._errors import ProofkitError
from proofkit._report.media.canvas import DIFFERENCE, MUTED, Canvas
from proofkit._report.media.regions import Region, differing
from proofkit._report.media.sheet import Sheet
from proofkit._report.pairs import MediaPair
from proofkit._report.phrases import differences

_CHECK_LINES = 3


def compare_stills(pair: MediaPair, folder: Path, png: Path) -> list[Region]:
    """Write `png`, with both stills at their own size, and return the regions."""
    pictures = [_decoded(folder / pane.path) for pane in pair.panes]
    regions = [] if pair.identical else differing(*pictures)
    lines = min(_CHECK_LINES, max(len(pane.checks) for pane in pair.panes))
    sheet = Sheet([picture.size for picture in pictures], check_lines=lines)
    image = sheet.labelled(pair, corner=sheet.units(10))
    pen, legend = Canvas(image, sheet.units(0.9)), differences(len(regions))
    x = sheet.right - pen.width(legend)
    pen.text(x, sheet.title_line, legend, MUTED)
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
    return regions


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
