"""Frames land in the video when they were captured, however they are spaced."""

import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from proofkit._capture.reel import Reel
from proofkit._ffmpeg import ffmpeg
from tests.capture.film import frames

SIZE = (32, 32)


def png(level):
    Image.new("RGB", SIZE, (level,) * 3).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


@settings(max_examples=25)
@given(gaps=st.lists(st.floats(0.001, 3), max_size=9), tail=st.floats(-0.2, 30))
def test_each_moment_shows_the_frame_captured_about_then(tmp_path_factory, gaps, tail):
    folder = tmp_path_factory.mktemp("reel")
    reel, times = Reel(folder / "frames", SIZE), [sum(gaps[:count]) for count in range(len(gaps) + 1)]
    for number, seconds in enumerate(times):
        reel.add(png(25 * number), seconds)
    seconds = max(0, times[-1] + tail)  # The last frame may be taken just after the block has ended.
    reel.encode(seconds, folder / "video.mp4")
    shown = [round(frame.getpixel((9, 9))[0] / 25) for frame in frames(folder / "video.mp4", SIZE)]
    assert len(shown) / 10 == pytest.approx(seconds, abs=0.2)
    assert (shown[0], shown[-1]) == (0, len(gaps))
    for slot, number in enumerate(shown[1:-1], 1):
        assert times[number] - 0.051 <= slot / 10 <= [*times, 99][number + 1] + 0.051


@pytest.mark.parametrize(("moment", "number"), [(0, 0), (0.7, 0), (1.85, 0), (2, 1), (2.5, 1), (3.2, 2), (4.9, 2)])
def test_a_seek_lands_on_what_was_shown_then(tmp_path, moment, number):
    reel = Reel(tmp_path / "frames", SIZE)
    for level, seconds in enumerate([0, 2, 3]):
        reel.add(png(100 * level), seconds)
    reel.encode(5, tmp_path / "video.mp4")
    first = ["-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "gray", "-"]
    assert round(ffmpeg("-ss", str(moment), "-i", tmp_path / "video.mp4", *first)[0] / 100) == number


def test_frames_are_not_kept_in_memory(tmp_path):
    reel = Reel(tmp_path / "frames", SIZE)
    tracemalloc.start()
    try:
        for number in range(300):
            reel.add(bytes([number % 2]) * 100_000, number / 5)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
