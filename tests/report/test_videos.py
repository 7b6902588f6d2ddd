"""Recordings side by side."""

import os
import re
import subprocess
import sys

import psutil
import pytest
from PIL import Image, ImageColor, ImageSequence

from proofkit._evidence import store
from proofkit._evidence.events import Call, Click
from proofkit._ffmpeg import ffmpeg
from proofkit._judge import judge
from proofkit._processes.wait import until
from proofkit._report import document
from proofkit._report.content import compose
from proofkit._report.document import pairs_in
from proofkit._report.markdown import markdown
from proofkit._report.media import video
from proofkit._report.media.canvas import DEFECT, DIFFERENCE
from proofkit._report.media.side_by_side import SideBySide
from tests.processes.watch import PATIENCE, assert_all_end, linux_only
from tests.report.folders import BLUE, GREEN, RED, SIZE, WHITE, described, frames, mp4, near, report, with_recording
from tests.report.rendered import on_github, text
from tests.support.cli import PROOFKIT, ROOT
from tests.support.evidence import cell, proof, tally, write

MP4, GIF = "retries/compare/n3-work.mp4", "retries/compare/n3-work.gif"


def recorded(out, data, seconds, **changes):
    cells = [with_recording(out, cell(side, 3), data, seconds, **changes) for side in ("base", "head")]
    return write(out, proof(*cells))


def sheet_of(folder):
    evidence = store.read(folder)
    (pair,) = pairs_in(compose(evidence, judge(evidence), folder))
    return SideBySide(pair).sheet


def pane(frame, sheet, side):
    (width, height), left = sheet.pictures[side], sheet.left(side)
    return frame.crop((left, sheet.top, left + width, sheet.top + height))


def name(colour):
    colours = {"w": WHITE, "r": RED, "g": GREEN, "b": BLUE}
    return next((letter for letter, known in colours.items() if near(colour, known)), "?")


def colours_shown(shown, sheet, side):
    """A letter for the colour of one side in each frame."""
    return "".join(name(pane(frame, sheet, side).getpixel((160, 100))) for frame in shown)


def has(image, colour):
    return any(near(each, ImageColor.getrgb(colour), 40) for _, each in image.getcolors(image.width * image.height))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The two cells began recording at different times. Head's is the longer, and changes in its last moment."""
    out = tmp_path_factory.mktemp("it's a, [folder]; %d")

    def fired_at(at):
        return (tally(3, 3, log=(Call(number=1, fired=True, at=at, phase="scenario"),)),)

    base, head = cell("base", 3, faults=fired_at(10.7)), cell("head", 3, faults=fired_at(51.5))
    clicks = (Click(seconds=0.25, x=60, y=40), Click(seconds=0.3, x=250, y=150))
    base = with_recording(out, base, mp4((WHITE, 0.9), (RED, 0.7)), 1.6, at=10, clicks=clicks)
    head = with_recording(out, head, mp4((WHITE, 0.9), (BLUE, 1.45), (GREEN, 0.05)), 2.4, at=50)
    assert report(write(out, proof(base, head))) == []
    return out


@pytest.fixture(scope="module")
def sheet(folder):
    return sheet_of(folder)


@pytest.fixture(scope="module")
def shown(folder, sheet):
    return frames(folder / MP4, sheet.size)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    file = tmp_path_factory.mktemp("noise") / "noise.mp4"
    source = "color=gray:size=320x200:rate=5:duration=4,noise=alls=100:allf=t"
    ffmpeg("-f", "lavfi", "-i", source, "-preset", "ultrafast", "-pix_fmt", "yuv420p", file)
    return file.read_bytes()


def test_the_mp4_plays_anywhere_and_starts_before_it_is_all_loaded(folder):
    assert re.search(r"Video: h264 .* yuv420p\(tv, bt709/bt709/iec61966-2-1", described(folder / MP4))
    data = (folder / MP4).read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


def test_both_sides_are_on_one_clock_and_end_on_their_final_state(shown, sheet):
    assert [colours_shown(shown, sheet, side) for side in (0, 1)] == ["w" * 9 + "r" * 16, "w" * 9 + "b" * 15 + "g"]


def test_every_frame_of_a_smooth_recording_is_kept(tmp_path):
    report(recorded(tmp_path, mp4(*[(RED, 0.04), (BLUE, 0.04)] * 5), 0.4))
    sheet = sheet_of(tmp_path)
    assert colours_shown(frames(tmp_path / MP4, sheet.size, 25), sheet, 0).startswith("rb" * 5)


def test_a_page_that_stands_still_costs_about_a_frame_a_second(tmp_path):
    report(recorded(tmp_path, mp4((WHITE, 20)), 20))
    assert len(re.findall(rb"(?m)^0,", ffmpeg("-i", tmp_path / MP4, "-c", "copy", "-f", "framecrc", "-"))) < 30


def test_a_defect_is_announced_from_its_moment_under_its_own_side(shown, sheet):
    for side, seconds in enumerate([0.7, 1.5]):
        caption = (sheet.left(side), sheet.bottom + 4, sheet.left(side) + sheet.column, sheet.bottom + sheet.units(1.7))
        announced = [has(frame.crop(caption), DEFECT) for frame in shown]
        assert announced == [number / 10 >= seconds for number in range(len(shown))]


def test_nothing_is_drawn_on_a_side_without_clicks(shown, sheet):
    for frame in shown:
        inside = pane(frame, sheet, 1).crop((6, 6, SIZE[0] - 6, SIZE[1] - 6))
        assert all(high - low < 30 for low, high in inside.getextrema())


def test_clicks_are_ringed_where_and_when_they_happened_even_at_once(shown, sheet):
    for x, y, first in [(60, 40, 2), (250, 150, 3)]:
        ringed = [has(pane(frame, sheet, 0).crop((x - 20, y - 20, x + 20, y + 20)), DIFFERENCE) for frame in shown]
        assert [number for number, ring in enumerate(ringed) if ring] == list(range(first, first + 6))


def test_the_gif_keeps_time_and_passing_colours_and_rests_on_the_final_state(folder, sheet):
    with Image.open(folder / GIF) as gif:
        shown = [frame.convert("RGB").resize(sheet.size) for frame in ImageSequence.Iterator(gif)]
    assert [frame.info["duration"] for frame in shown] == [400] * 6 + [2500]
    assert [colours_shown(shown, sheet, side) for side in (0, 1)] == ["wwwrrrr", "wwwbbbg"]


def test_the_comment_shows_the_gif_unless_the_mp4_will_play(folder):
    evidence = store.read(folder)
    previewed = on_github((folder / "report.md").read_text())
    assert [(link.get("href"), link[0].get("src")) for link in previewed.iterfind(".//a[img]")] == [(MP4, GIF)]
    host = "https://media.invalid/"
    played = on_github(markdown(evidence, judge(evidence), folder=folder, url=host.__add__, plays=lambda path: True))
    assert host + MP4 in map(text, played.iterfind("p"))
    assert played.find(".//img") is None


@pytest.mark.parametrize(("size", "seconds"), [((1002, 334), 0.5), ((390, 1690), 0.5), ((16, 16), 0.02)])
def test_any_shape_and_the_shortest_block_can_be_compared(tmp_path, size, seconds):
    assert report(recorded(tmp_path, mp4((RED, seconds), size=size), seconds, size=size)) == []
    sheet = sheet_of(tmp_path)
    assert name(pane(frames(tmp_path / MP4, sheet.size)[-1], sheet, 1).getpixel((8, 8))) == "r"
    assert sheet.pictures[0][0] / sheet.pictures[0][1] == pytest.approx(size[0] / size[1], rel=0.01)


def test_hundreds_of_clicks_and_defects_fit_in_one_graph(tmp_path):
    clicks = tuple(Click(seconds=number / 40, x=number % 320, y=50) for number in range(1000))
    cells = [cell(side, 3, faults=(tally(3, 200),)) for side in ("base", "head")]
    cells = [with_recording(tmp_path, each, mp4((WHITE, 25)), 25, clicks=clicks) for each in cells]
    assert report(write(tmp_path, proof(*cells))) == []


def test_busy_recordings_are_squeezed_under_the_limits(tmp_path, noise, monkeypatch):
    report(recorded(tmp_path, noise, 4))
    limits = {file: (tmp_path / file).stat().st_size // 3 for file in (MP4, GIF)}
    monkeypatch.setattr(video, "MP4_LIMIT", limits[MP4])
    monkeypatch.setattr(video, "GIF_LIMIT", limits[GIF])
    assert report(tmp_path) == []
    assert all((tmp_path / file).stat().st_size < limit for file, limit in limits.items())


def test_an_mp4_that_cannot_be_squeezed_enough_is_explained(folder, monkeypatch):
    evidence = store.read(folder)
    assert "over GitHub" not in (folder / "report.md").read_text()
    monkeypatch.setattr(document, "MP4_LIMIT", 1000)
    assert "would be illegible in less" in markdown(evidence, judge(evidence), folder=folder, url=str)


def test_memory_stays_flat_on_a_recording_ten_times_as_long(tmp_path):
    def peak(seconds):
        out = recorded(tmp_path / str(seconds), mp4((WHITE, 1), (RED, seconds - 1)), seconds)
        script = "import sys, pathlib, tests.report.folders as f; assert not f.report(pathlib.Path(sys.argv[1]))"
        with subprocess.Popen([sys.executable, "-c", script, out], cwd=ROOT) as child:
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        return usage.ru_maxrss

    assert peak(260) < 1.3 * peak(26)


@linux_only
def test_an_interrupt_does_not_wait_for_the_encoder_or_leave_it_running(tmp_path):
    recorded(tmp_path, mp4((WHITE, 1)), 100 * 3600)
    with psutil.Popen([*PROOFKIT, "report", tmp_path], stdout=subprocess.DEVNULL) as child:
        started = until(lambda: any(tmp_path.glob("retries/compare/*/*.mp4")), PATIENCE)
        encoders = child.children()
        child.terminate()
        assert (started, child.wait(PATIENCE)) == (True, 130)
    assert_all_end(encoders)
    assert list(tmp_path.glob("retries/compare/*")) == []
