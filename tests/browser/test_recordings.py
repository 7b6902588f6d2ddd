"""A recording is its block: real frames, in order, from the first state to the last."""

import io
import itertools
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from PIL import Image

from proofkit._browser.recordings import recorder
from proofkit._browser.recordings.encoder import FrameQueue
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Recording
from proofkit._processes.wait import until
from tests.browser.rig import rigged
from tests.browser.site import SPINNER
from tests.browser.video import frames, luma_psnr

COLOURS = {"red": (255, 0, 0), "lime": (0, 255, 0), "blue": (0, 0, 255), "white": (255, 255, 255), "gray": (128,) * 3}
SMALL = {"viewport": (320, 200)}
FLASHES = {
    "flash-for-one-frame": "p.textContent = text; await frame(); await frame(); p.textContent = ''",
    "flash-piece-by-piece": "for (const letter of text) { p.append(letter); await frame() } await wait(); p.remove()",
    "flash-in-a-field": "field.value = text; await wait(); field.value = ''",
    "flash-in-a-frame": "f.contentDocument.body.textContent = text; await wait(); f.remove()",
    "flash-of-hidden-text": "unhidden.hidden = false; await frame(); await frame(); unhidden.hidden = true",
    "stays-in-a-closed-root": "host.attachShadow({ mode: 'closed' }).textContent = text",
}
BURSTS = """<body style="margin:0;background:black"><canvas id=c width=1600 height=1200></canvas><script>
    const context = c.getContext("2d"), noise = new ImageData(1600, 1200);
    noise.data.forEach((_, n) => noise.data[n] = n % 4 === 3 ? 255 : Math.random() * 256);
    let number = 0;
    async function burst(noisy) {
      for (const isNoisy of noisy) {
        context.fillStyle = `rgb(${++number} 0 0)`;
        if (isNoisy) context.putImageData(noise, 0, 0);
        context.fillRect(0, 0, 1600, isNoisy ? 9 : 1200);
        await new Promise((resolve) => setTimeout(resolve, 20));
      }
      return number;
    }</script>"""


def record_everything(rig, notes):
    def recording(name, page):
        return rig.browser.recording(name, page, video=True)

    def has_recorded(wanted):
        queue = max((rig.journal.folder / "capture").glob("frames-*"), key=lambda folder: int(folder.name[7:]))
        with suppress(OSError):  # half written
            return any(colour(Image.open(file).convert("RGB")) == wanted for file in queue.glob("*.png"))

    for name, extra in (("quiet", ""), ("spinning", SPINNER)):
        page = rig.page(f"<body style=background:red>{extra}", viewport=(321, 201))
        began = time.time()
        with recording(name, page):
            entered = time.time()
            page.evaluate("setTimeout(() => document.body.style.background = 'lime', 600)")
            assert until(lambda: has_recorded("lime"), 60)  # The scenario blocks, and Playwright with it.
            time.sleep(0.5)  # long enough to keep a slot of its own
            page.evaluate("document.body.style.background = 'blue'")
            left = time.time()
        notes[name] = SimpleNamespace(began=began, entered=entered, left=left)

    page = rig.page("<body style=background:red>", **SMALL)
    with recording("navigating", page):
        for site, name in ((rig.other, "lime"), (rig.site, "blue")):
            page.goto(
                site.url.replace("127.0.0.1", "localhost") + site.put(f"<body style=background:{name}>{name}-page")
            )
            rig.still(page)

    page = rig.page(viewport=(1280, 800))
    page.goto("/scene.html?still")
    with recording("text", page):
        page.evaluate("go([0])")
        notes["text"] = rig.image(rig.still(page))

    tall = "<body style='background:red;margin:0'><p style='margin:900px 0 0;height:200px;background:blue'>"
    page = rig.page(tall, context={"device_scale_factor": 2, "has_touch": True}, **SMALL)
    with recording("stills", page):
        rig.still(page, full_page=True)
        rig.still(page, element="p")  # just the viewport's size
        page.screenshot(full_page=True)

    page = rig.page("<body style=background:red>", **SMALL)
    with recording("resized", page):
        page.set_viewport_size({"width": 100, "height": 200})
        page.wait_for_function("innerWidth === 100")

    button = "<button style='position:absolute;left:20px;top:30px;width:40px;height:20px'></button>"
    frame = f'<iframe style="position:absolute;left:100px;top:70px;border:0" srcdoc="{button}"></iframe>'
    page = rig.page(button + frame, **SMALL)
    with recording("clicks", page):
        page.click("button")
        page.frame_locator("iframe").locator("button").click()

    page = rig.page("""<p id=p></p><input id=field><iframe id=f></iframe><p id=host></p><p hidden>never-shown-text</p>
        <p id=unhidden hidden>flash-of-hidden-text</p><input type=password value=typed-password>""")
    waits = (
        "const frame = () => new Promise(requestAnimationFrame), wait = () => new Promise((r) => setTimeout(r, 400))"
    )
    with recording("flashes", page):
        for text, script in FLASHES.items():
            page.evaluate(f"async (text) => {{ {waits}; {script} }}", text)
    page.evaluate("document.body.append('after-the-block')")

    page = rig.page("there-all-along", **SMALL)
    with recording("outer", page), recording("inner", page):
        pass
    with recording("next", page):
        pass

    page = rig.page("<body style=background:red>", **SMALL)
    with recording("opens", page):
        for features in ("", "width=400,height=300"):
            with page.expect_popup() as popup:
                page.evaluate("([url, how]) => void open(url, '', how)", [rig.site.put("<p>in-the-tab"), features])
            popup.value.wait_for_load_state()
            assert rig.until(lambda: has_recorded("white"))
            popup.value.evaluate("document.body.style.background = 'lime'")
            assert rig.until(lambda: has_recorded("lime"))
        popup.value.close()

    bar = "<p style='position:fixed;inset:auto 0 0;margin:0;height:40px;background:red'>"
    page = rig.page(f"<div id=card style=height:400px;background:blue></div>{bar}", **SMALL)
    with recording("uncovered", page):
        rig.still(page, element="#card")

    page = rig.page("<body style=background:red>leaving-text", **SMALL)
    with recording("hung", page):
        page.evaluate("setTimeout(() => location = '/next?hang')")
        assert rig.until(lambda: rig.site.asked("/next"))

    page = rig.page("<body style=background:red>", **SMALL)
    with recording("closed", page):
        page.close()
    page = rig.page("<body style=background:red>", **SMALL)
    with pytest.raises(KeyError), recording("raised", page):
        raise KeyError
    with rig.browser.recording("control", page, video=False), pytest.raises(UsageError, match="already a recording"):
        recording("control", page).__enter__()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    notes = {}
    with rigged(tmp_path_factory.mktemp("videos")) as rig:
        record_everything(rig, notes)
    recordings = {recording.name: recording for recording in rig.journal.read(Recording)}

    def pictures(name):
        return frames(rig.journal.media(recordings[name].file), (recordings[name].width, recordings[name].height))

    return SimpleNamespace(rig=rig, notes=notes, recordings=recordings, pictures=pictures)


def colour(picture, at=(310, 190)):
    pixel = picture.getpixel(at)
    return next((name for name, rgb in COLOURS.items() if pixel == pytest.approx(rgb, abs=12)), pixel)


def colours(pictures):
    return [name for name, _ in itertools.groupby(map(colour, pictures))]


@pytest.mark.parametrize("name", ["quiet", "spinning"])
def test_a_recording_is_as_long_as_its_block_and_goes_on_while_the_scenario_blocks(recorded, name):
    recording, pictures, moments = recorded.recordings[name], recorded.pictures(name), recorded.notes[name]
    start = recorded.rig.journal.origin + recording.at
    assert colours(pictures) == ["red", "lime", "blue"]
    assert moments.began <= start <= moments.entered + 0.001
    assert len(pictures) / 10 == recording.seconds == pytest.approx(moments.left - start, abs=0.25)
    assert (recording.width, recording.height) == (322, 202)
    assert colour(pictures[0], (321, 201)) == "red"


def test_a_quiet_page_costs_a_frame_for_each_change(recorded):
    assert 3 <= recorded.recordings["quiet"].frames <= 4


def test_the_file_is_h264_that_starts_at_once(recorded):
    video = recorded.rig.journal.media("recordings/quiet.mp4").read_bytes()
    assert b"avc1" in video
    assert video.index(b"moov") < video.index(b"mdat")


def test_navigations_are_followed(recorded):
    assert [each for each in colours(recorded.pictures("navigating")) if each != "white"] == ["red", "lime", "blue"]
    assert recorded.rig.showed(recorded.recordings["navigating"], "lime-page")


def test_text_is_as_sharp_as_in_a_still(recorded):
    assert luma_psnr(recorded.pictures("text")[-1], recorded.notes["text"]) >= 44


def test_stills_put_no_wrong_frame_in_the_video(recorded):
    seen = {colour(picture, at) for picture in recorded.pictures("stills") for at in ((2, 2), (160, 100), (317, 197))}
    assert seen == {"red"}


def test_a_bar_that_a_still_leaves_out_stays_in_the_video(recorded):
    assert colours(recorded.pictures("uncovered")) == ["red"]


@pytest.mark.parametrize(("name", "width"), [("opens (tab 2)", 320), ("opens (tab 3)", 400)])
def test_a_tab_that_opens_gets_a_recording_of_its_own(recorded, name, width):
    assert colours(recorded.pictures("opens")) == ["red"]
    assert colours(recorded.pictures(name))[-1] == "lime"
    assert recorded.recordings[name].width == width
    assert recorded.rig.showed(recorded.recordings[name], "in-the-tab")


def test_a_changed_viewport_is_fitted_into_the_video(recorded):
    last = recorded.pictures("resized")[-1]
    assert (colour(last), colour(last, (160, 100))) == ("gray", "red")


def test_clicks_are_placed_in_the_videos_pixels(recorded):
    recording = recorded.recordings["clicks"]
    assert [(click.x, click.y) for click in recording.clicks] == [(40, 40), (140, 110)]
    assert 0 <= recording.clicks[0].seconds < recording.clicks[1].seconds


@pytest.mark.parametrize("text", FLASHES)
def test_whatever_was_legible_is_remembered_for_sealing(recorded, text):
    assert recorded.rig.showed(recorded.recordings["flashes"], text)


@pytest.mark.parametrize("name", ["outer", "inner", "next"])
def test_each_recording_of_a_page_remembers_what_was_there_before_it(recorded, name):
    assert recorded.rig.showed(recorded.recordings[name], "there-all-along")


@pytest.mark.parametrize("text", ["never-shown-text", "typed-password", "after-the-block"])
def test_what_was_not_legible_withholds_nothing(recorded, text):
    assert not recorded.rig.showed(recorded.recordings["flashes"], text)


@pytest.mark.parametrize("name", ["hung", "closed", "raised"])
def test_a_block_that_ends_badly_keeps_its_video(recorded, name):
    assert colours(recorded.pictures(name)) == ["red"]
    assert not recorded.recordings[name].withheld


def test_a_control_is_not_recorded_and_no_raw_frame_or_profile_is_left(recorded):
    assert "control" not in recorded.recordings
    assert not list((recorded.rig.journal.folder / "capture").iterdir())


def test_a_failed_encode_is_an_error_and_leaves_no_file(tmp_path, monkeypatch):
    def record():
        with rigged(tmp_path) as rig, rig.browser.recording("lost", rig.page("", **SMALL), video=True):
            journals.append(rig.journal)

    journals = []
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", "/bin/false")
    with pytest.raises(ProofkitError, match="The recording 'lost' could not be encoded: ffmpeg exited with 1"):
        record()
    assert not list(journals[0].read(Recording))
    assert not list(tmp_path.rglob("*.mp4"))


def test_a_chromium_with_no_flow_control_gives_frames_in_order_and_the_last_one(rig, monkeypatch):
    """Noise is slow to encode, so plain frames overtake it, and the last comes while three are being encoded."""
    monkeypatch.setattr(recorder, "FLOW_CONTROL_SINCE", 9999)
    monkeypatch.setattr(recorder, "_BUSY_SECONDS", 0)  # Timed screenshots would hide both faults.
    kept, add = [], FrameQueue.add
    monkeypatch.setattr(FrameQueue, "add", lambda queue, png, at: kept.append(png) or add(queue, png, at))
    page = rig.page(BURSTS, viewport=(1600, 1200))

    def numbers():
        return [Image.open(io.BytesIO(png)).getpixel((0, 0))[0] for png in kept]

    with rig.browser.recording("bursts", page, video=True):
        for noisy in ([1, 0, 0], [1, 1, 1, 1, 0], [1, 0, 1, 1, 1, 0]):
            last = page.evaluate("burst", noisy)
            assert until(lambda last=last: Image.open(io.BytesIO(kept[-1])).getpixel((0, 0))[0] == last, 20)
    assert numbers() == sorted(numbers())
