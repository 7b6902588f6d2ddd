"""Reading a video back."""

import math

from PIL import Image, ImageChops, ImageStat

from proofkit._ffmpeg import ffmpeg


def frames(path, size):
    """Its frames at 10 a second, whatever rate it was written at."""
    raw = ffmpeg("-i", path, *["-vf", "fps=10", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
    length = size[0] * size[1] * 3
    assert raw
    assert len(raw) % length == 0
    return [Image.frombytes("RGB", size, raw[start : start + length]) for start in range(0, len(raw), length)]


def luma_psnr(one, other):
    (error,) = ImageStat.Stat(ImageChops.difference(one.convert("L"), other.convert("L"))).rms
    return 20 * math.log10(255 / error) if error else math.inf
