"""Frames land in the video when they were captured, however they are spaced and however far the encoder lags."""

import asyncio
import io
import os
import tracemalloc

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from proofkit._browser.recordings.encoder import FrameQueue, encode
from proofkit._errors import ProofkitError
from proofkit._ffmpeg import ffmpeg
from tests.browser.video import frames

SIZE = (32, 32)
STEP = 15  # between the grey levels that number the frames


def png(number, mode="RGB", size=SIZE):
    Image.new("RGB", size, (STEP * number,) * 3).convert(mode).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


async def encoding_of(folder, shots, lagging=False):
    """A queue that has been given `shots`, and its encoding."""
    queue = FrameQueue(folder / "frames")
    encoding = asyncio.create_task(encode(queue, SIZE, folder / "video.mp4"))
    for seconds, picture in shots:
        queue.add(picture, seconds)
        if not lagging:
            await until(lambda: len(os.listdir(folder / "frames")) <= 5)
    return queue, encoding


def recorded(folder, shots, seconds, lagging=False):
    """The number of the frame in each slot."""

    async def record():
        queue, encoding = await encoding_of(folder, shots, lagging)
        queue.end(seconds)
        await encoding

    asyncio.run(record())
    return [round(frame.getpixel((16, 16))[0] / STEP) for frame in frames(folder / "video.mp4", SIZE)]


def encoders():
    return [child for child in psutil.Process().children() if "ivf" in child.cmdline()]


@settings(max_examples=25)
@given(gaps=st.lists(st.floats(0.001, 3), max_size=16), tail=st.floats(-0.2, 30), lagging=st.booleans())
def test_each_moment_shows_the_frame_captured_about_then(tmp_path_factory, gaps, tail, lagging):
    times = [sum(gaps[:count]) for count in range(len(gaps) + 1)]
    seconds = max(0, times[-1] + tail)  # The last frame may be taken just after the block has ended.
    shots = [(moment, png(number)) for number, moment in enumerate(times)]
    shown = recorded(tmp_path_factory.mktemp("queue"), shots, seconds, lagging)
    assert len(shown) / 10 == pytest.approx(seconds, abs=0.2)
    assert (shown[0], shown[-1]) == (0, len(gaps))
    for slot, number in enumerate(shown[1:-1], 1):
        assert times[number] - 0.051 <= slot / 10 <= [*times, 99][number + 1] + 0.051


def test_a_seek_lands_on_what_was_shown_then(tmp_path):
    recorded(tmp_path, [(0, png(0)), (2, png(5)), (3, png(9))], 5)
    first = ["-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "gray", "-"]
    expected = {0: 0, 0.7: 0, 1.85: 0, 2: 5, 2.5: 5, 3.2: 9, 4.9: 9}
    assert {
        at: round(ffmpeg("-ss", str(at), "-i", tmp_path / "video.mp4", *first)[0] / STEP) for at in expected
    } == expected


@pytest.mark.parametrize("odd", [{"mode": "RGBA"}, {"mode": "L"}, {"size": (64, 48)}], ids=str)
def test_a_frame_of_another_kind_costs_none_of_its_neighbours(tmp_path, odd):
    shots = [(0, png(0)), (1, png(1)), (2, png(2, **odd)), (3, png(3))]
    assert recorded(tmp_path, shots, 4) == [slot // 10 for slot in range(40)]


def test_a_cancelled_encoding_leaves_no_process(tmp_path):
    async def cancel():
        _, encoding = await encoding_of(tmp_path, [(number, png(number)) for number in range(9)])
        assert encoders()
        encoding.cancel()
        await asyncio.wait([encoding])

    asyncio.run(cancel())
    assert not encoders()


def test_an_encoder_that_dies_halfway_is_an_error(tmp_path):
    async def kill():
        queue, encoding = await encoding_of(tmp_path, [(number, png(number)) for number in range(9)])
        encoders()[0].kill()
        queue.end(10)
        await encoding

    with pytest.raises(ProofkitError, match="ffmpeg exited with -9"):
        asyncio.run(kill())


def test_frames_are_not_kept_in_memory(tmp_path):
    queue = FrameQueue(tmp_path / "frames")
    tracemalloc.start()
    try:
        for number in range(300):
            queue.add(bytes([number % 2]) * 100_000, number / 5)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
