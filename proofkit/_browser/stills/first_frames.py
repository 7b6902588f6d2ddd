"""Still copies of animated images, told by their content and not their URL."""

import base64
import io
import re

from PIL import Image

FINITE = "finite"

_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_SMIL = re.compile(rb"(?s)<(animate\w*|set)\b[^>]*?(?:/>|>.*?</\1\s*>)")
_PAUSED = b"<style>*{animation-play-state:paused!important}</style>"


def still_copy(image: bytes) -> str | None:
    """A data: URL of the image standing still; FINITE if it comes to rest by itself; None if it does not move."""
    return _still_svg(image) if _XML.match(image) else _first_frame(image)


def _still_svg(svg: bytes) -> str | None:
    if not re.search(rb"indefinite|infinite|\.end\b", svg):
        return None
    before, end, after = _SMIL.sub(b"", svg).rpartition(b"</svg")
    return _url("svg+xml", before + _PAUSED + end + after)


def _first_frame(image: bytes) -> str | None:
    try:
        with Image.open(io.BytesIO(image), formats=("GIF", "PNG", "WEBP", "AVIF")) as opened:
            if not getattr(opened, "is_animated", False):
                return None
            if opened.info.get("loop", opened.format == "GIF"):  # 0 is for ever, and a GIF without it plays once
                return FINITE
            opened.convert("RGBA").save(png := io.BytesIO(), "PNG", compress_level=1)
            return _url("png", png.getvalue())
    except (OSError, KeyError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError):
        return None


def _url(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
