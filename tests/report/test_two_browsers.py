"""What a reader does with report.html, in Chromium and in Firefox."""

import pytest
from attrs import evolve

import proofkit
from proofkit._evidence import events
from tests.report import browsers
from tests.report.folders import RED, WHITE, mp4, picture, report, with_recording, with_still
from tests.support.evidence import cell, check, plan, proof, write
from tests.support.tiny import tiny_repo

BEGAN, SECOND_BEGAN = 10, 30
FILLER = " ".join(f"word{number}" for number in range(200))
WANTED = f"{FILLER} paid {FILLER.upper()} today."
FOCUS_IS_SEEN = """((box) => [box.top + 2, box.bottom - 2].every(
    (y) => document.activeElement.contains(document.elementFromPoint(box.left + 20, y))
))(document.activeElement.getBoundingClientRect())"""
STARLETTE = """
import os, uvicorn
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

def price():
    return "12"

def quote(request):
    print("asking the supplier")
    return PlainTextResponse(price())

uvicorn.run(Starlette(routes=[Route("/quote", quote)]), port=int(os.environ["PORT"]))
"""
SCENARIO = """
@pk.proof(faults=[pk.Fault("shop.py:price")], defects=[1])
def quotes(run):
    shop = run.server("shop", "{python} shop.py", ready=None)
    status = shop.get("/quote").status
    run.until(lambda: status == 200 or "Error: injected" in shop.log(), timeout=60)
    run.command(["sh", "-c", f"exit {3 * (status != 200)}"], expect=None)
    run.check("status", status, equals=200, bug=500)
"""


@pytest.fixture(scope="module", params=[browsers.chromium, browsers.firefox], ids=["chromium", "firefox"])
def reader(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Two recordings of a desktop page with many events, and a tall still."""
    out, size, cells = tmp_path_factory.mktemp("pictures"), (1280, 800), []
    said = [events.Message(agent="bot", kind="say", text="word " * 9 * (n % 4), at=BEGAN + n / 10) for n in range(20)]
    said.append(events.Message(agent="bot", kind="say", text="again", at=SECOND_BEGAN + 1.5))
    for side, box in [("base", (0, 0, 99, 99)), ("head", (0, 0, 50, 50))]:
        each = with_still(out, cell(side, 3, messages=tuple(said)), picture(box, size=(1280, 3000)))
        each = with_recording(out, each, mp4((WHITE, 1), (RED, 1), size=size), 2, size=size, at=BEGAN)
        cells.append(evolve(each, recordings=(*each.recordings, evolve(*each.recordings, name="b", at=SECOND_BEGAN))))
    report(write(out, proof(*cells)))
    return out


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    checks = [
        check("price", "10\N{NO-BREAK SPACE}€", equals="10 €"),
        check("the «greeting»", "dites «oui»", equals="dites «non»"),
        check("receipt", WANTED.replace("paid", "void").replace("today", "never"), equals=WANTED),
        *(check(f"count {number}", number, equals=0) for number in range(1, 6)),
    ]
    out = tmp_path_factory.mktemp("values")
    head = cell("head", 3, checks=tuple(evolve(each, fired=(3,)) for each in checks))
    report(write(out, proof(head), proof(of=plan(name="another"))))
    return out


@pytest.mark.parametrize("width", [1280, 390])
def test_the_event_that_the_keyboard_chooses_is_in_sight(reader, pictures, width):
    reader.open(pictures, width, 720).ask("$('.axis input').focus()")
    for key in ("Tab", *["ArrowDown"] * 3, "End", "ArrowUp", "Home", "Tab", "ArrowDown", "End"):
        reader.press(key)
        assert reader.ask("document.activeElement.matches('.log button')"), key
        reader.until(FOCUS_IS_SEEN)
        assert key == "Tab" or reader.ask("document.activeElement.ariaCurrent") == "true"


def test_the_focus_goes_with_a_video_into_full_screen_and_comes_back_to_its_button(reader, pictures):
    reader.open(pictures).until("$('video').readyState >= 2")
    reader.ask("$('.full-screen').focus()")
    reader.press("Enter")
    reader.until("document.fullscreenElement === $('video') && document.activeElement === $('video')")
    reader.ask("void document.exitFullscreen()")
    reader.until("!document.fullscreenElement && document.activeElement === $('.full-screen')")


def test_in_a_second_recording_the_events_and_the_clock_count_from_one_start(reader, pictures):
    second = ".recording ~ .recording"
    reader.open(pictures).until("$$('video').every((video) => video.readyState >= 1)")
    reader.ask(f"$('{second} .log [data-at=\"1.5\"]').focus()")
    reader.press("Enter")
    assert reader.texts(f"{second} .clock") == ["1.50 s"]
    assert reader.texts(f"{second} [aria-current=true]") == ["1.50\xa0sbot, say: again"] * 2
    reader.until(f"$$('{second} video').every((video) => video.currentTime === 1.5)")


def test_a_tall_still_fills_its_column_and_the_slider_can_show_it_at_actual_size(reader, pictures):
    widths = "$$('.still .frame > img').map((image) => image.width)"
    assert min(reader.open(pictures).ask(widths)) > 550
    reader.click("[value=slider]")
    assert min(reader.ask(widths)) > 900
    reader.click(".still .zoom input")
    assert reader.ask(widths) == [1280, 1280]
    reader.ask("$('.divider').scrollIntoView()")
    # Away from the handle, the pointer reaches a picture and so can scroll it.
    left, top = reader.ask("((box) => [box.left, box.top])($('.divider').getBoundingClientRect())")
    at = f"document.elementFromPoint({left + 99}, {top} + {{}}).localName"
    assert reader.ask(at.format(272)) == "input"
    assert reader.ask(at.format(99)) != "input"
    reader.ask("$('.still .view').scrollTo(200, 900)")
    reader.until("$$('.still .view')[1].scrollLeft === 200 && $$('.still .view')[1].scrollTop === 900")


def test_a_no_break_space_is_spelt_out(reader, values):
    assert r'price: "10\u00a0€", expected "10 €"' in "".join(reader.open(values).texts("#section-2 .matrix"))


def test_every_difference_is_marked_and_the_apps_own_quotation_marks_are_not(reader, values):
    assert reader.open(values).texts(".matrix mark") == ["«vo»", "«never»", "«pa»", "«today»"]
    assert 'the «greeting»: "dites «oui»"' in "".join(reader.texts("#section-2 .matrix"))
    assert not {"«greeting»", "«oui»", "«non»"} & set(reader.texts("mark"))


def test_the_checks_that_the_matrix_leaves_out_are_a_link_away(reader, values):
    link = "#section-2 .matrix a[href*='check/']"
    assert reader.open(values).texts(link) == ["and 3 more checks"]
    reader.click(link)
    assert "count 3" in reader.texts("tr:has(:target)")[0]
    box = "$('tr:has(:target)').getBoundingClientRect()"
    reader.until(f"{box}.height && {box}.top > $('nav').offsetHeight && {box}.bottom < innerHeight")


def test_the_table_of_every_check_cuts_a_long_value_to_its_differences(reader, values):
    receipt = "#section-2 tr:has([id$='/receipt'])"
    assert reader.open(values).texts(f"{receipt} mark") == ["«pa»", "«today»", "«vo»", "«never»"]
    assert len(reader.texts(receipt)[0]) < 700


def test_on_a_phone_a_columns_title_is_not_cut(reader, values):
    reader.open(values, 390, 720)
    title = "getComputedStyle($('[data-title=\"Deciding reason\"]'), '::before')"
    assert reader.ask(f"[{title}.overflowX, {title}.whiteSpace]") == ["visible", "normal"]
    assert reader.ask(f"parseFloat({title}.height) <= $('[data-title=\"Deciding reason\"]').clientHeight")
    assert reader.ask("document.documentElement.scrollWidth") <= 390


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    home = tmp_path_factory.mktemp("crashed")
    repo = tiny_repo(home, SCENARIO, base={"shop.py": STARLETTE})
    proofkit.run(repo / "proof.py", repo=repo, out=home / "out", side="base")
    return home / "out"


def test_why_base_failed_has_the_print_the_apps_frame_the_error_and_the_commands_status(reader, crashed):
    words = reader.open(crashed).ask("$('main').innerText").partition("Why base failed")[2].partition("Not verified")[0]
    in_order = ["(sh) exited with status 3", "asking the", "library frames left out", "in quote", "Error: injected"]
    assert sorted(in_order, key=words.index) == in_order
