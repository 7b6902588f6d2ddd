"""What a still shows, and that taking it leaves the app as it was."""

import io
import json
import re

import pytest
from PIL import Image, ImageChops

from proofkit._browser.stills.picture import PictureTaker
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import View
from tests.browser.rig import MAGENTA, where
from tests.browser.site import SPINNER, Site

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
SQUARE = '<svg xmlns="http://www.w3.org/2000/svg"><rect id="r" width="99" height="99" fill="{}"/></svg>'
MOBILE = '<meta name="viewport" content="width=device-width">'
TALL = """<body style="margin:0;height:2000px">
    <div id=near style="position:absolute;left:20px;top:30px;width:100px;height:50px;background:red"></div>
    <div id=far style="position:absolute;left:40px;top:1800px;width:60px;height:80px;background:blue"></div>"""
CANVAS = """<canvas id=c width=50 height=50></canvas><script>(function draw(time) {
    c.getContext("2d").fillStyle = `hsl(${time} 90% 50%)`; c.getContext("2d").fillRect(0, 0, 50, 50);
    requestAnimationFrame(draw) })(0)</script>"""
BUSY_APP = """
    <style>input, progress, img { transition: all 900s } @keyframes r { to { rotate: 1turn } }
    @keyframes wait { to { color: red } }
    .spin { animation: r 1.3s linear infinite; width: 40px } #later { animation: wait 1s 900s }</style>
    <body style="height:3000px"><p id=spinner class=spin>x</p><p id=later>later</p><input id=field value=a>
    <video id=video src=/loop.webm autoplay loop muted></video><progress></progress><img src=/spinner.gif>
    <svg id=svg><rect width=9 height=9><animate attributeName=x to=50 dur=900s repeatCount=indefinite /></rect></svg>
    <p id=end style="position:absolute;top:2900px">end</p>
    <script>
    const heard = [];
    field.focus();
    function listen() {
      const types = `resize scroll focus blur pause play playing seeking seeked beginEvent endEvent transitionrun
        animationstart animationend animationcancel visibilitychange`.split(/\\s+/);
      for (const type of types) addEventListener(type, () => heard.push(type), true);
      (window.query = matchMedia("(min-width: 300px)")).onchange = () => heard.push("media");
      new MutationObserver(() => heard.push("mutation"))
        .observe(document, { subtree: true, attributes: true, childList: true });
      new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && heard.push("seen")).observe(end);
    }
    const state = () => ({
      animations: document.getAnimations().map((a) => [a.effect.target.id, a.playState, a.startTime]),
      paused: [video.paused, svg.animationsPaused()],
      page: [innerWidth, innerHeight, devicePixelRatio, screen.width, scrollY, document.adoptedStyleSheets.length],
    });
    </script>"""


def busy_app(rig, extra=""):
    page = rig.page(BUSY_APP + extra)
    page.wait_for_function("video.currentTime > 0 && svg.getCurrentTime() > 0.2")
    # A looping video seeks by itself each time round.
    page.evaluate("video.playbackRate = 0.0625; video.currentTime = 0.01")
    page.wait_for_function("!video.seeking && video.currentTime > 0.02")
    page.evaluate("video.playbackRate = 0; listen()")
    return page


@pytest.mark.parametrize("options", [{}, {"full_page": True}, {"element": "#end"}], ids=str)
def test_the_app_notices_nothing_and_everything_runs_again(rig, options):
    page = busy_app(rig)
    before = page.evaluate("state()")
    rig.still(page, **options)
    assert page.evaluate("state()") == before
    assert page.evaluate("new Promise((resolve) => setTimeout(resolve, 300, heard))") == []
    assert page.evaluate("svg.getCurrentTime()") > 0.2
    page.evaluate("spinner.className = ''")
    assert page.evaluate("spinner.getAnimations().filter((a) => a instanceof CSSAnimation).length") == 0


def test_everything_runs_again_after_an_error(rig):
    page = busy_app(rig, f"<div style='position:fixed;top:0;right:0'>{CANVAS}</div>")
    before = page.evaluate("state()")
    with pytest.raises(ProofkitError, match="Still changing: #c"):
        rig.still(page, timeout=0)
    assert page.evaluate("state()") == before


def test_a_spinner_that_the_app_keeps_rendering_again_is_held(rig):
    page = rig.page(f"<div id=d></div><script>setInterval(() => d.innerHTML = `{SPINNER}`, 70)</script>")
    assert rig.still(page).gap_ms >= 500


@pytest.mark.parametrize("hint", ["auto", "transform, opacity"])
@pytest.mark.parametrize("later", ["opacity:0", "transform:rotate(45deg)", "scale:2"])
def test_an_animation_is_held_at_its_start_however_far_the_compositor_has_played_it(rig, later, hint):
    """The page has computed only the first step. The second lasts for minutes, and only the compositor knows of it."""
    page = rig.page(f"""
        <style>@keyframes a{{0.1%,to{{{later}}}}}
        body{{margin:0;width:40px;height:40px}}
        p{{margin:0;height:40px;background:red;animation:a 200s steps(1) infinite;will-change:{hint}}}</style><p>""")
    page.evaluate("new Promise((resolve) => setTimeout(resolve, 500))")
    expected = Image.new("RGB", (640, 400), "white")
    expected.paste("red", (0, 0, 40, 40))
    assert not ImageChops.difference(rig.image(rig.still(page)), expected).getbbox()


def test_a_fading_toast_is_reported_and_not_hurried(rig):
    page = rig.page("""<style>@keyframes fade{to{translate:9000px}}</style>
        <p id=toast style="animation:fade 300s linear" onanimationend="this.remove()"><b>Saving failed</b></p>""")
    with pytest.raises(ProofkitError, match=r"#toast \(animated for \d+\.\d s more\)\. Pass mask=\[.#toast.\]"):
        rig.still(page, timeout=0)
    assert page.evaluate("toast.getAnimations()[0].playState") == "running"


def test_text_that_goes_while_the_page_settles_is_reported(rig, monkeypatch):
    page = rig.page("<p>Orders</p><p id=toast>Saving failed</p>")
    take = PictureTaker.take

    def take_and_then_fade(*arguments, **options):
        picture = take(*arguments, **options)
        page.evaluate("window.fade ??= toast.animate({ opacity: [0.5, 0] }, { duration: 900, fill: 'both' })")
        return picture

    monkeypatch.setattr(PictureTaker, "take", take_and_then_fade)
    assert 'lacks text that went while the page settled: "Saving failed".' in rig.cautions(rig.still(page, timeout=60))


def test_each_restless_part_is_named_however_it_is_nested(rig):
    # It never shows one colour twice, so no timing of the pictures can make it look still.
    script = "let n = 0; setInterval(() => b.style.background = `rgb(${++n % 251} ${n % 241} 0)`, 20)"
    restless = f"<p style=height:30px><b id=b>on</b></p><script>{script}</script>"
    page = rig.page(f"<iframe src={rig.site.put(CANVAS)}></iframe><div style='margin:40px'>{restless}</div>")
    masks = []
    while len(masks) < 2:
        with pytest.raises(ProofkitError) as raised:
            rig.still(page, mask=masks, timeout=0)
        masks += json.loads(str(raised.value).partition("mask=")[2].partition("]")[0] + "]")
    assert sorted(masks) in (["#b", "#c"], ["#c", "body > div > p"])
    assert rig.still(page, mask=masks).masked == tuple(masks)


def test_an_image_that_plays_once_shows_its_end(rig):
    first, last = (Image.new("RGB", (40, 40), colour) for colour in (RED, BLUE))
    first.save(gif := io.BytesIO(), "GIF", save_all=True, append_images=[last], duration=50)
    page = rig.page(f"<img src={rig.site.put(gif.getvalue(), 'image/gif')}>")
    assert where(rig.image(rig.still(page)), BLUE)


def test_slow_and_lazy_images_are_waited_for(rig):
    red = rig.site.put(SQUARE.format("red"), "image/svg+xml")
    page = rig.page("<img id=a loading=lazy width=50 height=50><div id=b style=height:50px></div>")
    page.evaluate(f"a.src = '{red}?delay=900'; b.style.background = 'url({red}?delay=1800)'")
    assert where(rig.image(rig.still(page, timeout=60)), RED)[3] > 100


def test_an_image_that_never_comes_is_reported(rig):
    page = rig.page("<img id=a>")
    page.evaluate("a.src = '/logo?hang'")
    assert f'still loading "{rig.site.url}/logo?hang"' in rig.cautions(rig.still(page, timeout=1))


def test_an_error_page_and_a_dead_server_give_stills(rig):
    page = rig.page()
    page.goto(rig.site.put("<body style=background:red>") + "?status=500")
    assert rig.image(rig.still(page)).getpixel((9, 9)) == RED
    with Site() as dead:
        rig.ports.add(dead.port)
    with pytest.raises(Exception, match="net::ERR_"):
        page.goto(dead.url)
    still = rig.still(page)
    assert rig.image(still).getpixel((9, 9)) != RED
    assert not still.withheld


@pytest.mark.parametrize("by", ["the page", "the scenario"])
def test_a_hung_navigation_gives_a_still_of_the_page_being_left(rig, by):
    page = rig.page(f"<body style=background:blue><p>order-7731-pending</p>{SPINNER}")
    if by == "the page":
        page.evaluate("setTimeout(() => location = '/next?hang')")
    else:
        with pytest.raises(Exception, match="Timeout"):
            page.goto("/next?hang", timeout=500)
    assert rig.until(lambda: rig.site.asked("/next"))
    rig.site.requests.clear()
    still = rig.still(page, full_page=True, timeout=2)
    assert rig.image(still).getpixel((300, 300)) == BLUE
    assert not still.withheld
    assert rig.showed(still, "order-7731-pending")
    assert "shows the viewport" in rig.cautions(still)
    assert "masks could not be placed" in rig.still(page, mask=["p"], timeout=2).withheld


def test_a_navigation_that_comes_to_nothing_leaves_the_page_running(rig):
    page = rig.page(SPINNER)
    page.evaluate("setTimeout(() => location = '/nothing?status=204&delay=4000')")
    assert rig.until(lambda: rig.site.asked("/nothing"))
    rig.still(page, timeout=2)
    page.wait_for_function("document.getAnimations().some((each) => each.animationName === 'spin')")
    assert rig.still(page, mask=["body"]).masked == ("body",)


def test_a_first_navigation_that_hangs_gives_a_blank_still(rig):
    page = rig.page()
    with pytest.raises(Exception, match="Timeout"):
        page.goto("/first?hang", timeout=500)
    still = rig.still(page, timeout=0)
    assert (rig.image(still).getcolors(), still.withheld) == ([(640 * 400, WHITE)], None)


def test_elements_and_the_full_page_are_pictured_wherever_it_is_scrolled(rig):
    page = rig.page(TALL)
    assert rig.image(rig.still(page, element="#near")).getcolors() == [(100 * 50, RED)]
    page.evaluate("scrollTo(0, 700)")
    assert rig.image(rig.still(page, element=page.locator("#far"))).getcolors() == [(60 * 80, BLUE)]
    full = rig.image(rig.still(page, full_page=True, mask=[page.locator("#near")]))
    assert (full.size, where(full, MAGENTA), where(full, BLUE)) == (
        (640, 2000),
        (20, 30, 120, 80),
        (40, 1800, 100, 1880),
    )


CONTENT = "<div style=height:900px></div><div style=height:100px;background:blue></div>"
BAR = "<div style=height:50px;flex:none;background:red></div>"
SHELLS = {
    "a column": f"""<body style="height:100vh;overflow:hidden;display:flex;flex-direction:column">
        <main id=pane style=overflow:auto>{CONTENT}</main>{BAR}""",
    "a fixed grid": f"""<div style="position:fixed;inset:0;display:grid;grid-template-rows:1fr auto;overflow:hidden">
        <div style=min-height:0><main id=pane style=overflow:auto;height:100%>{CONTENT}</main></div>{BAR}""",
    "absolute places": f"""<style>html, body {{ height: 100%; overflow: hidden }}</style>
        <main id=pane style="position:absolute;inset:0 0 50px;overflow:auto">{CONTENT}</main>
        <div style="position:absolute;inset:auto 0 0">{BAR}</div>""",
    "a frame": f"""<iframe id=frame style="display:block;border:0;width:100%;height:350px"
        srcdoc="<!doctype html><body style=margin:0>{CONTENT}"></iframe>{BAR}""",
}


@pytest.mark.parametrize("html", SHELLS.values(), ids=SHELLS)
def test_a_full_page_has_all_of_the_pane_in_which_the_app_scrolls_and_leaves_it_as_it_was(rig, html):
    page = rig.page(f"<!doctype html><style>body {{ margin: 0 }}</style>{html}")
    page.evaluate("(window.pane ??= frame.contentDocument.scrollingElement).scrollTop = 77")
    state = "[pane.scrollTop, pane.clientHeight, document.documentElement.outerHTML, document.getAnimations().length]"
    before = page.evaluate(state)
    still = rig.still(page, full_page=True)
    image = rig.image(still)
    assert (where(image, BLUE), where(image, RED)) == ((0, 900, 640, 1000), (0, 1000, 640, 1050))
    assert (page.evaluate(state), rig.cautions(still)) == (before, "")


def test_a_full_page_leaves_a_small_pane_as_it_is_and_names_a_large_one_that_cannot_grow(rig):
    page = rig.page(f"""<!doctype html><div id=log style=height:99px;overflow:auto>{CONTENT}</div>
        <dialog id=sheet style=width:400px>{CONTENT}</dialog><script>sheet.showModal()</script>""")
    still = rig.still(page, full_page=True)
    assert (still.height, where(rig.image(still), BLUE)) == (400, None)
    assert "shows only the part of #sheet that is scrolled into view" in rig.cautions(still)


def test_what_chromium_puts_off_drawing_is_in_a_full_page_or_an_element(rig):
    image = rig.site.put(SQUARE.format("red"), "image/svg+xml")
    inner = rig.other.url.replace("127.0.0.1", "localhost") + rig.other.put("<body style=background:yellow>")
    lazy = rig.site.put("<body style=background:cyan>")
    page = rig.page(f"""<style>body{{margin:0}} section{{content-visibility:auto;contain-intrinsic-size:auto 50px}}
        iframe{{display:block;border:0}}</style><div style=height:9000px></div>
        <section><section style="content-visibility:auto!important"><div id=late style="height:200px;background:blue">
        </div></section></section><img loading=lazy src={image}?delay=300><img hidden loading=lazy src=/unseen>
        <iframe src={inner}></iframe><iframe loading=lazy src={lazy}></iframe>""")
    assert rig.image(rig.still(page, element="#late")).getcolors() == [(640 * 200, BLUE)]
    assert not rig.site.asked(image)
    still = rig.still(page, full_page=True, timeout=60)
    full = rig.image(still)
    assert where(full, BLUE) == (0, 9000, 640, 9200)
    assert [colour for colour in (RED, (0, 255, 255)) if not where(full, colour)] == []
    assert re.findall(r"may show (\S+) blank", rig.cautions(still)) == [inner]
    assert not rig.site.asked("/unseen")
    styles = "[...document.querySelectorAll('section')].map((each) => getComputedStyle(each).contentVisibility)"
    assert page.evaluate(f"[scrollY, ...{styles}]") == [0, "auto", "auto"]


def test_a_mask_ends_where_its_element_is_cut_off(rig):
    log = "<p class=m style='margin:0;width:300px;height:300px;background:red;{}'></p>".format
    panes = {
        "scrolls": ("overflow:auto", log(""), (50, 40)),
        "clips one way": ("overflow-y:clip;width:300px", log(""), (300, 40)),
        "contains paint": ("contain:paint", log(""), (50, 40)),
        "places": ("overflow:hidden;position:relative", log("position:absolute"), (50, 40)),
        "does not place": ("overflow:hidden", log("position:absolute;height:70px"), (300, 70)),
        "is left": ("overflow:hidden;position:relative", log("position:fixed;height:70px"), (300, 70)),
        "frame": (
            "",
            f'<iframe style="border:0" width=50 height=40 srcdoc="<body style=margin:0>{log("")}">',
            (50, 40),
        ),
    }
    page = rig.page()
    for name, (style, content, size) in panes.items():
        page.goto(rig.site.put(f"<body style=margin:0><div style='width:50px;height:40px;{style}'>{content}"))
        image = rig.image(rig.still(page, mask=[".m"]))
        assert (where(image, MAGENTA), where(image, RED)) == ((0, 0, *size), None), name


def test_an_element_is_pictured_without_the_bars_over_it_but_with_a_toast(rig):
    page = rig.page("""<body style=margin:0><header style="position:sticky;top:0;height:80px;background:red"></header>
        <footer style="position:fixed;inset:auto 0 0;height:50px;background:red;opacity:1!important"></footer>
        <div id=card style="height:500px;margin:900px 0;background:blue"><p style="position:sticky;top:0;margin:0;
        height:9px;background:white"></div>
        <div id=toast hidden style="position:fixed;top:99px;right:9px;padding:30px;background:lime"></div>
        <div style=height:30px;overflow:auto><p id=long style=height:90px;margin:0;background:blue></div>""")
    page.evaluate("card.scrollIntoView()")
    still = rig.still(page, element="#card")
    assert sorted(rig.image(still).getcolors()) == [(640 * 9, WHITE), (640 * 491, BLUE)]
    assert not rig.cautions(still)
    page.evaluate("toast.hidden = false")
    still = rig.still(page, element="#card")
    assert where(rig.image(still), (0, 255, 0))
    assert "is partly covered by #toast" in rig.cautions(still)
    assert where(rig.image(rig.still(page)), RED) == (0, 9, 640, 400)
    still = rig.still(page, element="#long")
    assert rig.image(still).getcolors() == [(640 * 30, BLUE)]
    assert "only the part of its element that is in view" in rig.cautions(still)


@pytest.mark.parametrize(
    "html",
    [
        "<style>@layer a { #f { caret-color: red !important; transition: all 900s } }</style><input id=f>",
        "<textarea id=f style='caret-color: red !important;'></textarea>",
        "<style>b { caret-color: red }</style><div id=f contenteditable><b>bold</b></div>",
    ],
    ids=["style sheet", "attribute", "editor"],
)
def test_the_caret_is_hidden_however_it_is_coloured(rig, html):
    page = rig.page(f"<style>* {{ caret-animation: manual }}</style>{html}")
    page.press("#f", "ArrowRight")
    state = "[f.outerHTML, getComputedStyle(f).caretColor, f.getAnimations().length]"
    before = page.evaluate(state)
    assert where(Image.open(io.BytesIO(page.screenshot(caret="initial"))).convert("RGB"), RED)
    assert not where(rig.image(rig.still(page)), RED)
    assert page.evaluate(state) == before


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("html", ["<input id=f>", "<div id=f contenteditable></div>"], ids=["field", "editor"])
def test_the_caret_is_hidden_in_forced_colours(rig, html, theme):
    style = "<style>#f { border: 0; outline: 0; font-size: 40px }</style>"
    page = rig.page(style + html, theme=theme, context={"forced_colors": "active"})
    page.focus("#f")
    assert len(rig.image(rig.still(page)).getcolors()) == 1
    assert page.evaluate("f.outerHTML") == html.replace("=f", '="f"').replace("editable", 'editable=""')


def test_a_slow_video_is_waited_for_and_one_that_never_comes_is_reported(rig):
    page = rig.page("<video id=v width=99></video><video preload=none src=/loop.webm?hang></video>")
    page.evaluate("v.src = '/loop.webm?delay=1500'")
    assert not rig.cautions(rig.still(page, timeout=60))
    assert page.evaluate("v.readyState") >= 2
    page.evaluate("v.src = '/never?hang'")
    assert f'still loading "{rig.site.url}/never?hang"' in rig.cautions(rig.still(page, timeout=1))


@pytest.mark.parametrize(
    "html", ["<object data={}></object>", "<svg><use href={}#r /></svg>", "<video poster={}></video>"]
)
def test_other_slow_content_is_waited_for(rig, html):
    page = rig.page("")
    url = rig.site.put(SQUARE.format("red"), "image/svg+xml") + "?delay=1200&icons.svg"
    page.evaluate("(html) => { document.body.innerHTML = html }", html.format(url))
    assert where(rig.image(rig.still(page, timeout=60)), RED)


def test_the_viewport_can_change_after_a_full_page_still(rig):
    page = rig.page(TALL)
    rig.still(page, full_page=True)
    page.set_viewport_size({"width": 500, "height": 300})
    page.wait_for_function("innerWidth === 500")
    page.goto(rig.other.url.replace("127.0.0.1", "localhost") + rig.other.put(TALL))
    assert page.evaluate("[innerWidth, innerHeight]") == [500, 300]
    assert rig.image(rig.still(page)).size == (500, 300)


def test_a_dark_touch_device_is_pictured_in_its_own_pixels(rig):
    dark = "<style>@media (prefers-color-scheme: dark) and (pointer: coarse) { body { background: black } }</style>"
    page = rig.page(MOBILE + dark + TALL, device="iPhone 13", theme="dark", viewport=(1280, 800))
    device = "[innerWidth, devicePixelRatio, screen.height, navigator.maxTouchPoints, matchMedia('(hover)').matches]"
    before = page.evaluate(device)
    image = rig.image(rig.still(page, mask=["#near"]))
    assert (image.size, image.getpixel((0, 0)), where(image, MAGENTA)) == ((1170, 1992), (0, 0, 0), (60, 90, 360, 240))
    assert page.evaluate(device) == before
    view = list(rig.journal.read(View))[-1]
    assert (view.width, view.height, view.theme, view.device) == (390, 664, "dark", "iPhone 13")


@pytest.mark.parametrize("density", [1, 2])
def test_masks_fit_a_page_that_a_phone_shrinks(rig, density):
    page = rig.page(TALL, viewport=(490, 400), context={"is_mobile": True, "device_scale_factor": density})
    image = rig.image(rig.still(page, mask=["#near"]))
    assert image.size == (490 * density, 400 * density)
    assert where(image, MAGENTA) == tuple(edge * density // 2 for edge in (20, 30, 120, 80))
    assert not where(image, RED)


def test_a_desktop_page_has_a_mouse(rig):
    assert rig.page("").evaluate("matchMedia('(hover: hover) and (pointer: fine)').matches")


def test_popups_and_pages_without_scripts_give_stills(rig):
    page = rig.page("<a href=/css_spinner.html target=_blank>open</a>", context={"java_script_enabled": False})
    with page.context.expect_page() as opened:
        page.click("a")
    opened.value.wait_for_load_state()
    assert rig.showed(rig.still(opened.value), "Waiting for the remote worker")


def test_a_strict_content_policy_neither_hinders_a_still_nor_hears_of_it(rig):
    html = "<img src=/spinner.gif><progress></progress><input autofocus>"
    page = rig.page()
    page.goto(rig.site.put(html, Content_Security_Policy="default-src 'self'; img-src 'self' data:"))
    before = rig.events("console-error")
    rig.still(page)
    assert rig.events("console-error") == before


def test_bad_arguments_are_explained(rig):
    page = rig.page("<p>a</p><p>b</p><div style='height:20px;overflow:auto'><hr style=margin:99px><b>deep</b></div>")
    for options, error, message in [
        ({"mask": [3]}, UsageError, "each of mask must be a selector or a Playwright locator, not 3"),
        ({"mask": ["p["]}, UsageError, r"'p\[' is not a selector"),
        ({"element": "p", "full_page": True}, UsageError, "only one of the two"),
        ({"timeout": "5"}, UsageError, "timeout must be"),
        ({"element": "p", "timeout": 0}, ProofkitError, "matches 2 visible elements"),
        ({"element": "b", "timeout": 0}, ProofkitError, "scroll_into_view_if_needed"),
    ]:
        with pytest.raises(error, match=message):
            rig.still(page, **options)
    with pytest.raises(UsageError, match="no slash"):
        rig.browser.still("../out", page)
    with pytest.raises(UsageError, match=r"a page from run\.page"):
        rig.browser.still("name", "page")
    assert rig.browser.still("twice: why?", page).file.startswith("stills/twice_ why_-")
    with pytest.raises(UsageError, match="already a still named"):
        rig.browser.still("twice: why?", page)
    page.close()
    with pytest.raises(ProofkitError, match="the page is closed"):
        rig.still(page)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"viewport": (0, 10)}, "the viewport's width must be"),
        ({"viewport": "800x600"}, r"viewport must be \(width, height\)"),
        ({"theme": "night"}, "theme must be 'light' or 'dark'"),
        ({"device": "iPhone13"}, "Did you mean iPhone 13"),
        ({"allow": "cdn.test"}, "allow must be a list"),
        ({"context": {"proxy": {"server": "http://proxy.test"}}}, "context cannot set proxy"),
        ({"context": {"timezoneId": "UTC"}}, "Did you mean timezone_id"),
        ({"headers": {"X-Key": "a\r\nb"}}, "a value of one line"),
    ],
)
def test_a_page_refuses_bad_options(rig, options, message):
    with pytest.raises(UsageError, match=message):
        rig.page(**options)
