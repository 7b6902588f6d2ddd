"""report.html in a real Chromium, opened from disk."""

import io
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from attrs import evolve
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from proofkit._browser.find import find_browser
from proofkit._evidence import events, store
from proofkit._evidence.code import Code, FileDiff, Hunk, ScenarioFile
from proofkit._evidence.gates import GateFailure
from proofkit._processes import wait
from tests.report.folders import (
    BLUE,
    GREEN,
    RED,
    WHITE,
    gate,
    mp4,
    near,
    picture,
    pictured,
    report,
    with_recording,
    with_still,
)
from tests.support.evidence import cell, check, plan, proof, tally, write

PATIENCE = 60_000
MARKUP = "<img src=x onerror=alert(1)></script>"
UNBROKEN = "unbroken" * 40
BASE_SECONDS, HEAD_SECONDS, BEGAN = 2, 3, 10
FIRED_AT = {"base": 8, "head": 9}
SCENARIO = "@proof()\ndef retries(run):  # why\n    run.window(20)\n    run.check('state', state(), bug='stuck')"
HUNK = Hunk(base=7, head=7, lines=(" def attempt():", "-    work()", "+    with retried():", "+        work()"))
CODE = Code(
    scenario=(ScenarioFile(path="proof.py", sha256="5" * 64, on_head="absent", text=SCENARIO),),
    files=(FileDiff(base="app.py", head="app.py", hunks=(HUNK,)),),
)
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}


def eventful(out, side):
    """Each still has a box of its own on white. Base's recording ends before head's."""
    bare = cell(side, 3)
    where = {
        "program": "a-server-with-a-long-name",
        "pid": 412345,
        "frames": (events.Frame("work", "app.py", FIRED_AT[side]),),
    }
    calls = tuple(evolve(call, at=BEGAN + call.number / 2, **where) for call in bare.faults[0].log)
    full = evolve(
        bare,
        faults=(tally(3, bare.faults[0].armings[0], log=calls),),
        checks=(
            evolve(bare.checks[0], at=BEGAN + 1.9, line="proof.py:4"),
            check(UNBROKEN, UNBROKEN, equals=UNBROKEN, at=BEGAN + 9),
        ),
        messages=(events.Message(agent="bot", kind="say", text=MARKUP, at=BEGAN + 0.7),),
        notes=(events.Note(name="long", value=UNBROKEN),),
        windows=(events.Window(seconds=20, at=BEGAN + 1.8, line="proof.py:3"),),
        servers=(events.ServerEvent(server="app", kind="ready", at=1),),
        exchanges=(events.Exchange(kind="request", to="app", method="GET", path=f"/{UNBROKEN}", at=BEGAN + 0.2),),
        page_events=(events.PageEvent(kind="console-error", text="boom", at=BEGAN + 1.7),),
    )
    box, colour, seconds = {
        "base": ((20, 20, 100, 60), RED, BASE_SECONDS),
        "head": ((220, 20, 300, 60), GREEN, HEAD_SECONDS),
    }[side]
    stilled = with_still(out, full, picture(box, (140, 150, 180, 190), colour=BLUE))
    return with_recording(out, stilled, mp4((WHITE, 1), (colour, seconds - 1)), seconds, at=BEGAN)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("évidence #1")
    report(write(out, proof(eventful(out, "base"), eventful(out, "head"), of=plan(code=CODE, rules=1))))
    return out


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(None))


@pytest.fixture
def visit(browser, folder):
    """Opens a report offline. Whatever a test does there, the page may not complain or leave its folder."""
    pages, trouble = [], []

    def opened(place=folder, *, excused=None, **options):
        home = place if isinstance(place, str) else place.as_uri()
        page = browser.new_page(
            offline=home.startswith("file:"), **{"viewport": {"width": 1000, "height": 700}, **options}
        )
        pages.append(page)
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda said: (excused and excused in said.text) or trouble.append(said.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda sent: sent.url.startswith((home, "blob:")) or trouble.append(sent.url))
        page.goto(f"{home}/report.html")
        return page

    expect.set_options(timeout=PATIENCE)
    yield opened
    expect.set_options(timeout=None)
    for page in pages:
        page.close()
    assert trouble == []


def until(page, condition):
    """Not wait_for_function, whose eval the page's own policy forbids."""
    script = f"""new Promise(done => {{
        const videos = [...document.querySelectorAll("video")], [base, head] = videos;
        setInterval(() => ({condition}) && done(true), 10);
        setTimeout(done, {PATIENCE}, false);
    }})"""
    assert page.evaluate(script), condition


def times(page):
    until(page, "videos.every(video => video.readyState >= 2 && !video.seeking)")
    return page.locator("video").evaluate_all("videos => videos.map(video => video.currentTime)")


def seen(element, *points):
    """The colours on screen at those points of a 320 by 200 picture."""
    shot = Image.open(io.BytesIO(element.screenshot())).convert("RGB").resize((320, 200))
    return [shot.getpixel(point) for point in points]


def comes_to_show(video, colour):
    """A seek is over a moment before its frame is on screen."""
    return wait.until(lambda: near(*seen(video, (160, 100)), colour), PATIENCE / 1000)


def test_the_verdict_and_the_whole_matrix_are_on_the_first_screen(visit):
    page = visit()
    assert page.title() == "Proven · retries · proofkit"
    expect(page.get_by_role("heading", level=1)).to_have_text("Proven retries")
    expect(page.locator("table").first).to_be_in_viewport(ratio=0.99)
    expect(page.locator("table").first).to_contain_text("bug fired 1 of 3", use_inner_text=True)


def test_stills_compare_side_by_side_with_a_slider_and_as_a_difference_by_keyboard(visit):
    page = visit()
    only_base, only_head, both = (60, 40), (260, 40), (150, 170)
    base, head = (page.get_by_alt_text(f"final, 3 defects: {side}") for side in ("base", "head"))
    assert base.bounding_box()["y"] == head.bounding_box()["y"]
    assert seen(base, only_base, only_head) + seen(head, only_base, only_head) == [BLUE, WHITE, WHITE, BLUE]

    page.get_by_role("radio", name="Side by side").press("ArrowRight")
    assert seen(base, only_base, only_head) == [BLUE, BLUE]
    slider = page.get_by_role("slider", name="How much of base")
    slider.press("End")
    assert seen(base, only_base, only_head) == [BLUE, WHITE]
    slider.press("Home")
    assert seen(base, only_base, only_head) == [WHITE, BLUE]

    page.get_by_role("radio", name="Slider").press("ArrowRight")
    expect(page.get_by_text("Pink: a pixel differs")).to_be_visible()
    expect(page.get_by_text("6,400 pixels of 64,000 differ")).to_be_visible()
    tinted_blue, tinted_white, faded_blue, white = seen(base, only_base, only_head, both, (160, 100))
    assert (near(tinted_blue, BLUE, 60), tinted_white[1] < 230, min(faded_blue) > 180, white) == (
        True,
        True,
        True,
        WHITE,
    )
    assert seen(head, only_head, only_base) == [tinted_blue, tinted_white]


def test_the_difference_of_identical_stills_marks_nothing_however_they_are_scaled(visit, tmp_path):
    lined = picture(*[(0, y, 1280, y + 1) for y in range(0, 800, 7)], size=(1280, 800))
    report(pictured(tmp_path, lined, lined))
    page = visit(tmp_path, viewport={"width": 1280, "height": 800})
    page.get_by_role("radio", name="Difference").check()
    expect(page.get_by_text("No pixel differs between the two files")).to_be_visible()
    shown = Image.open(io.BytesIO(page.locator(".view").first.screenshot())).convert("RGB")
    assert max(red - green for _, (red, green, _) in shown.getcolors(10**6)) < 10


def test_the_slider_follows_the_mouse_and_the_outlines_can_be_hidden(visit):
    page = visit()
    outlines = page.locator("a.frame rect")
    expect(outlines).to_have_count(4)
    page.get_by_label("Outlines").uncheck()
    expect(outlines.first).to_be_hidden()
    page.get_by_role("radio", name="Slider").check()
    slider = page.get_by_role("slider", name="How much of base")
    slider.click(position={"x": 32, "y": 20})
    assert slider.input_value() == "10"


def test_the_timeline_has_every_kind_of_event_and_a_click_on_one_seeks_both_videos(visit):
    page = visit()
    expect(page.locator(".lane .title")).to_have_text(
        ["Defects", "Agents", "Requests", "Console errors", "Steps", "Checks"]
    )
    page.get_by_title("1.50\xa0s · Defect 3 in app:work").click()
    assert times(page) == [1.5, 1.5]
    base, head = page.locator("video").all()
    assert comes_to_show(base, RED)
    assert comes_to_show(head, GREEN)

    page.get_by_role("list", name="Events on base").get_by_role("button", name=MARKUP).click()
    assert times(page) == pytest.approx([0.7, 0.7], abs=0.001)
    expect(page.locator("[aria-current=true]")).to_have_text([f"0.70 sbot, say: {MARKUP}"] * 2)


def test_after_seeks_in_quick_succession_the_last_ones_frame_is_on_screen(visit):
    page = visit()
    times(page)
    video = page.locator("video").first
    seek = """async (video, times) => {
        for (const at of times) await new Promise(done => Object.assign(video, {onseeked: done, currentTime: at}));
    }"""
    for seconds, colour in [([0.5, 0.2, 1.5], RED), ([1.5, 1.2, 0.5], WHITE)] * 5:
        video.evaluate(seek, seconds)
        assert comes_to_show(video, colour)


def test_the_events_are_one_tab_stop_and_the_arrows_seek_among_them(visit):
    page = visit()
    page.get_by_role("slider", name="Time in both").focus()
    for key in ("Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.get_by_role("list", name="Events on head").locator(":focus")).to_contain_text("Defect 1")
    assert times(page) == [0.5, 0.5]
    page.keyboard.press("End")
    assert times(page) == pytest.approx([BASE_SECONDS, HEAD_SECONDS], abs=0.02)
    page.keyboard.press("Home")
    assert times(page) == [0, 0]


def test_the_videos_play_in_step_and_the_shorter_waits_on_its_last_frame(visit):
    page = visit()
    times(page)
    page.get_by_role("button", name="Play").press("Enter")
    until(page, "head.currentTime > 0")
    expect(page.locator(".clock")).to_have_text("3.00 s")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    assert times(page) == pytest.approx([BASE_SECONDS, HEAD_SECONDS], abs=0.02)
    assert page.locator("video").evaluate_all("videos => videos.map(video => video.played.length > 0)") == [True] * 2


def test_a_video_that_strays_is_pulled_back_and_pausing_leaves_both_at_one_time(visit):
    page = visit()
    times(page)
    page.locator("video").evaluate_all("videos => videos.forEach(video => video.playbackRate = 0)")
    scrubber = page.get_by_role("slider", name="Time in both")
    for key in ("ArrowRight", "ArrowRight", "Space"):
        scrubber.press(key)
    page.locator("video").first.evaluate("video => video.currentTime = 1.8")
    until(page, "!base.paused && Math.abs(base.currentTime - 0.2) < 0.01")
    page.get_by_role("button", name="Pause").click()
    assert times(page) == pytest.approx([0.2, 0.2], abs=0.01)


LOWEST_CONTRAST = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (layers) => {
        for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const grounds = (node) => (node ? [...grounds(node.parentElement), getComputedStyle(node).backgroundColor] : []);
    const worded = [...document.querySelectorAll("body *")].filter(
        (node) => node.checkVisibility() && [...node.childNodes].some((child) => child.nodeValue?.trim()),
    );
    return Math.min(...worded.map((node) => {
        const ratio = luminance([getComputedStyle(node).color]) / luminance(grounds(node));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


def unfolded(page):
    page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
    return page


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_it_follows_the_theme_and_all_its_text_is_legible(visit, theme):
    page = unfolded(visit(color_scheme=theme))
    assert (min(seen(page.locator("footer"), (2, 2))[0]) > 128) == (theme == "light")
    assert 4.5 <= page.evaluate(LOWEST_CONTRAST) < 21


@pytest.mark.parametrize("width", [320, 390, 720])
def test_nothing_is_wider_than_a_small_screen(visit, width):
    page = unfolded(visit(viewport={"width": width, "height": 700}))
    for mode in ("Side by side", "Slider", "Difference"):
        page.get_by_role("radio", name=mode).check()
        assert page.evaluate("document.documentElement.scrollWidth") == width
    spilling = "t => t.getBoundingClientRect().right > t.parentElement.getBoundingClientRect().right - 8"
    assert page.locator("table").evaluate_all(f"tables => tables.filter({spilling}).map(t => t.innerText)") == []


def test_without_scripts_the_videos_have_their_own_controls(visit):
    page = visit(java_script_enabled=False)
    expect(page.locator("video[controls]")).to_have_count(2)
    expect(page.locator(".timeline")).to_be_hidden()


def test_a_damaged_video_is_said_to_be_so_and_the_other_still_plays(visit, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "retries/cells/head-n3-r1/recordings/work.mp4").write_text("not a video")
    page = visit(copy)
    expect(page.get_by_text("head-n3-r1/recordings/work.mp4 is missing or damaged")).to_be_visible()
    page.get_by_role("button", name="Play").click()
    until(page, "base.ended")


def test_with_several_results_a_bar_leads_to_each(visit, tmp_path):
    store.write_gate(write(tmp_path, proof()), gate(GateFailure(test="t", status="new")))
    report(tmp_path)
    page = visit(tmp_path)
    page.get_by_role("navigation").get_by_role("link", name="pytest").click()
    expect(page.get_by_role("heading", name="New or changed failures pytest")).to_be_in_viewport()


def test_a_flood_of_requests_does_not_crowd_the_defects_off_the_timeline(visit, tmp_path):
    polls = tuple(events.Exchange(kind="request", to="app", method="GET", path="/", at=n / 2000) for n in range(2000))
    report(write(tmp_path, proof(with_recording(tmp_path, cell("head", 3, exchanges=polls), mp4((RED, 2)), 2))))
    log = visit(tmp_path).locator(".log")
    expect(log.get_by_text("Defect")).to_have_count(3)
    expect(log.get_by_text("Requests: and 1,800 more")).to_have_count(1)


def test_events_seek_on_a_server_that_ignores_range_requests(visit, folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{server.server_port}")
        page.get_by_title("Defect 3").click()
        until(page, "videos.every(video => video.currentTime === 1.5 && !video.seeking)")
        assert comes_to_show(page.locator("video").last, GREEN)
        server.shutdown()


def test_without_its_folder_the_page_says_that_the_files_are_missing(visit, folder, tmp_path):
    shutil.copy(folder / "report.html", tmp_path)
    page = visit(tmp_path, excused="ERR_FILE_NOT_FOUND")
    expect(page.get_by_text("needs the rest of its evidence folder").filter(visible=True)).to_have_count(4)
    expect(page.get_by_text("This browser cannot play").filter(visible=True)).to_have_count(0)


def test_checks_steps_and_firings_link_to_their_lines_even_in_a_closed_fold(visit):
    page = visit()
    target = page.locator(".code-line:has(:target)")
    for link, line in [
        (page.locator(".matrix").get_by_role("link", name="state").last, "run.check('state'"),
        (page.get_by_role("list", name="Events on head").get_by_role("link", name="line 3"), "run.window(20)"),
        (page.get_by_role("link", name="work (app.py:8)"), "On base the defect fired here"),
        (page.get_by_role("link", name="work (app.py:9)"), "On head the defect fired here"),
    ]:
        page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = false)")
        link.click()
        expect(target).to_contain_text(line)
        expect(target).to_be_in_viewport()
    expect(page.locator(".python .keyword")).to_have_text(["@proof", "def"])
    expect(page.locator(".python .comment")).to_have_text("# why")


def test_the_part_in_which_long_values_differ_is_marked(visit, tmp_path):
    wrong = check("body", "x" * 200 + "left" + "y" * 200, equals="x" * 200 + "rung" + "y" * 200, fired=(3,))
    report(write(tmp_path, proof(cell("head", 3, checks=(wrong,)))))
    expect(visit(tmp_path).locator(".matrix mark")).to_have_text(["«left»", "«rung»"])


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    out, name = tmp_path_factory.mktemp("several"), "the_queue_survives_a_failure_of_the_{}_while_it_is_draining"
    proofs = [proof(of=plan(name=name.format(part))) for part in ("cache", "disk")]
    report(write(out, *proofs, proof(cell("head", 3, state="stuck"), of=plan(name=name.format("network")))))
    return out


def test_the_overview_counts_what_is_refuted_and_leads_to_it_first(visit, several):
    page = visit(several)
    expect(page.get_by_role("heading", level=1)).to_have_text("Refuted 1 of 3 proofs")
    first = page.locator("tbody tr").first
    expect(first).to_contain_text("head-fails")
    first.get_by_role("link").click()
    assert page.url.endswith("#section-2")
    expect(page.locator("#section-2 h2")).to_contain_text("network")
    links = page.get_by_role("navigation").get_by_role("link")
    expect(links).to_contain_text(["Overview", "network", "cache", "disk"])
    assert links.evaluate_all("links => links.every(link => link.scrollWidth <= link.clientWidth)")


def test_going_back_with_the_keyboard_never_leaves_the_focus_under_the_bar(visit, several):
    page = visit(several, viewport={"width": 720, "height": 500})
    page.locator("summary").last.focus()
    for _ in range(page.locator("summary").count()):
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").bounding_box()["y"] >= page.locator("nav").bounding_box()["height"]


def test_a_video_goes_full_screen_and_the_other_follows_where_it_was_left(visit):
    page = visit()
    times(page)
    page.get_by_role("button", name="Full screen: head").click()
    until(page, "document.fullscreenElement === head && head.controls")
    page.evaluate("() => { document.fullscreenElement.currentTime = 1.5; return document.exitFullscreen(); }")
    until(page, "base.currentTime === 1.5 && !head.controls")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Twenty seconds of a desktop page. One defect came before the recording, and three close together."""
    out, size = tmp_path_factory.mktemp("wide"), (1280, 800)
    log = tuple(events.Call(number=n, fired=True, at=at, phase="scenario") for n, at in enumerate([4, 11, 11.4, 11.8]))
    said = (events.Message(agent="bot", kind="say", text="word " * 100 + "end", at=25),)
    cells = [cell(side, 3, faults=(tally(4, 4, log=log),), messages=said) for side in ("base", "head")]
    video = mp4((WHITE, 1), (RED, 19), size=size)
    report(write(out, proof(*(with_recording(out, each, video, 20, size=size, at=BEGAN) for each in cells))))
    return out


def test_on_a_phone_a_tap_chooses_its_own_defect_and_the_videos_stay_on_screen(visit, wide):
    page = visit(wide, **PHONE)
    for number, clock in [(3, "1.40 s"), (2, "1.00 s"), (4, "1.80 s")]:
        mark = page.locator(".track[data-side=head]").get_by_title(f"Defect {number}")
        mark.evaluate("mark => mark.scrollIntoView({block: 'end'})")
        box = mark.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2 + 4, box["y"] + box["height"] / 2 - 3)
        expect(page.locator(".clock")).to_have_text(clock)
    long = page.get_by_role("list", name="Events on head").get_by_role("button", name="bot, say")
    long.focus()
    long.press("Enter")
    assert long.locator(".text").evaluate("text => text.scrollHeight <= text.clientHeight && text.clientHeight > 100")
    for video in page.locator("video").all():
        expect(video).to_be_in_viewport(ratio=0.99)


def test_on_a_phone_both_videos_can_be_read_at_their_actual_size(visit, wide):
    page = visit(wide, **PHONE)
    page.get_by_label("Actual size").check()
    assert [video.bounding_box()["width"] for video in page.locator("video").all()] == [1280, 1280]
    page.locator(".view").first.evaluate("view => view.scrollTo(500, 300)")
    until(page, "head.closest('.view').scrollLeft === 500 && head.closest('.view').scrollTop === 300")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_defect_from_before_the_recording_has_a_mark_and_the_videos_say_what_they_show(visit, wide):
    page = visit(wide)
    page.locator(".track[data-side=head]").get_by_title("\N{MINUS SIGN}6.00\xa0s · Defect 1").click()
    expect(page.locator(".outside").last).to_have_text(
        "Defect 1 in app:work: before this recording began. This is its first frame."
    )
    page.get_by_title("Defect 2").first.click()
    expect(page.locator(".outside").last).to_be_hidden()
