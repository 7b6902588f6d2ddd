"""A mask covers all that can be seen of its element, and nothing else."""

import pytest

from proofkit._browser.stills.picture import PictureTaker
from tests.browser.rig import MAGENTA, where

LIME = (0, 255, 0)
STYLE = """<!doctype html><style>body, p, dialog { margin: 0; padding: 0; border: 0; outline: 0 }
    .m { background: red; color: red; width: 200px; height: 100px } iframe { border: 0; display: block }
    .front { background: lime; color: lime; inset: 20px auto auto 30px; width: 50px; height: 40px }</style>"""
CHART, WHOLE, FRONT = "<div class=m></div>", (0, 0, 200, 100), (30, 20, 80, 60)
BADGE = "content: ''; background: lime; width: 40px; height: 40px; padding: 0 5px"
MODAL = "<dialog id=d class=front></dialog><script>d.showModal()</script>"


def reddish(image):
    return [colour for _, colour in image.getcolors(1 << 20) if colour[0] > colour[2] + 9]


def closed_root(html):
    return f"<div id=h></div><script>h.attachShadow({{mode: 'closed'}}).innerHTML = `{STYLE}{html}`</script>"


IN_FRONT = {
    "a modal dialog": MODAL + CHART,
    "a toast that ignores the pointer": f"<p class=front style=position:fixed;pointer-events:none></p>{CHART}",
    "a toast in a closed root": closed_root("<p class=front style=position:fixed></p>") + CHART,
    "a dialog over a veil": f"""{CHART}<div style="position:fixed;inset:0;background:#0008">
        <p class=front style=position:absolute></div>""",
    "the ::after of what holds it": f"""<div id=g style=position:relative>{CHART}</div>
        <style>#g::after {{ {BADGE}; position: absolute; left: 50%; top: 20px; margin-left: -290px }}</style>""",
    "a centred ::before elsewhere": f"""{CHART}<p id=g style=overflow:hidden>&nbsp;</p><style>#g::before {{ {BADGE};
        position: fixed; left: 55px; top: 40px; transform: translateX(-50%); translate: 0 -50% }}</style>""",
    "the ::before of an empty element": f"""{CHART}<i id=g style=position:fixed;left:30px;top:20px></i>
        <style>#g::before {{ {BADGE}; display: block }}</style>""",
    "a dialog over the mask's frame": f"<iframe srcdoc='{STYLE}{CHART}'></iframe>{MODAL}",
}


@pytest.mark.parametrize("html", IN_FRONT.values(), ids=IN_FRONT)
def test_what_lies_in_front_of_a_masked_element_is_shown(rig, html):
    image = rig.image(rig.still(rig.page(STYLE + html), mask=[".m"]))
    assert (where(image, MAGENTA), where(image, LIME), reddish(image)) == (WHOLE, FRONT, [])


def test_nothing_masked_shows_through_what_lies_in_front_and_the_app_gets_it_back(rig):
    page = rig.page(f"""{STYLE}<div style=height:900px></div><div class=m id=m style="opacity: 1 !important;"></div>
        <p class=front style="position:absolute;top:920px;background:#00ff00d0;border-radius:20px"></p>
        <p style="position:absolute;top:960px;left:99px;color:blue;font-size:30px">█ text</p>
        <script>setInterval(() => m.style.background = `rgb(${{Date.now() % 150 + 99}} 0 0)`, 20)</script>""")
    image = rig.image(rig.still(page, mask=[".m"], full_page=True))
    assert (image.getpixel((55, 940)), bool(where(image, (0, 0, 255)))) == ((47, 255, 47), True)
    assert [colour for colour in reddish(image) if colour[1] < 9] == []
    assert page.evaluate("[getComputedStyle(m).opacity, m.getAnimations().length]") == ["1", 0]


SHAPES = {
    "in front of a layer": (
        "<div class=m style=position:relative;z-index:2></div><p class=front style=position:fixed;z-index:1>",
        WHOLE,
    ),
    "in front of a ::before": (
        f"<style>body::before {{ {BADGE}; position: absolute }}</style><div class=m style=position:relative></div>",
        WHOLE,
    ),
    "with an ::after outside it": (
        f"<style>.m::after {{ {BADGE}; position: absolute; left: 200px; top: 0; background: red }}</style>{CHART}",
        (0, 0, 250, 100),
    ),
    "hidden": ("<div class=m style=visibility:hidden>menu</div>", None),
    "transparent": (f"<div style=opacity:0>{CHART}</div>", None),
    "in a closed fold": (f"<details><summary></summary>{CHART}</details>", None),
    "in a hidden frame": (f"<iframe style=visibility:hidden srcdoc='{STYLE}{CHART}'></iframe>", None),
    "hidden, but not its child": (
        "<div class=m style=visibility:hidden><p style='visibility:visible;background:red;height:9px'></div>",
        (0, 0, 200, 9),
    ),
    "taken out of its pane by a closed root": (
        "<div style=height:9px;overflow:hidden>"
        + closed_root("<div style=position:fixed><slot></slot></div>").replace("</div>", f"{CHART}</div>", 1),
        WHOLE,
    ),
    "without a box": (
        "<div class=m style=display:contents><div style=display:contents><p style='background:red;height:9px'>",
        (0, 0, 640, 9),
    ),
    "without a height": (
        "<div class=m style=height:0><p class=front style=position:absolute;background:red></div>",
        FRONT,
    ),
}


@pytest.mark.parametrize(("html", "painted"), SHAPES.values(), ids=SHAPES)
def test_a_mask_has_the_shape_of_what_can_be_seen(rig, html, painted):
    image = rig.image(rig.still(rig.page(STYLE + html), mask=[".m"]))
    assert (where(image, MAGENTA), where(image, LIME), reddish(image)) == (painted, None, [])


def test_masked_text_is_covered_line_by_line_with_or_without_a_box(rig):
    page = rig.page(f"""{STYLE}<p style="font:20px/30px monospace;color:lime">█ <span class=m>one<br>two</span> █<br>
        <span class=m style=display:contents>three</span>""")
    image = rig.image(rig.still(page, mask=[".m"]))
    assert (where(image, LIME)[0], where(image, LIME)[3] > 50, reddish(image)) == (0, True, [])


def test_a_page_without_scripts_is_masked_too(rig):
    page = rig.page(STYLE + MODAL.replace("id=d", "open") + CHART, context={"java_script_enabled": False})
    image = rig.image(rig.still(page, mask=[".m"]))
    assert (where(image, MAGENTA), where(image, LIME), reddish(image)) == (WHOLE, FRONT, [])


def test_a_dialog_that_is_part_of_the_masked_element_is_masked_and_named(rig):
    still = rig.still(rig.page(f"{STYLE}<div class=m style=height:9px>{MODAL}</div>"), mask=[".m"])
    assert not where(rig.image(still), LIME)
    assert "hides #d, which is part of the masked .m" in rig.cautions(still)


@pytest.mark.parametrize(("shown", "painted"), [([True], None), ([True, False, True], WHOLE)], ids=["closes", "blinks"])
def test_a_mask_outlasts_its_element_only_if_that_blinks(rig, monkeypatch, shown, painted):
    page, take, states = rig.page(STYLE + CHART), PictureTaker.take, iter(shown)

    def toggle_and_take(*arguments, **options):
        page.locator(".m").evaluate("(chart, shown) => { chart.hidden = !shown }", next(states, False))
        return take(*arguments, **options)

    monkeypatch.setattr(PictureTaker, "take", toggle_and_take)
    assert where(rig.image(rig.still(page, mask=[".m"])), MAGENTA) == painted


@pytest.mark.parametrize(
    ("style", "is_solid"), [("", True), ("opacity:.9", False), ("clip-path:circle(9px)", False), ("z-index:-1", False)]
)
def test_a_secrets_mask_gives_way_only_to_what_is_solid(rig, style, is_solid):
    rig.journal.add_secret("behind", "behind-a-dialog")
    page = rig.page(f"""{STYLE}<p style="padding-top:28px;font:20px monospace;color:red">behind-a-dialog</p>
        <p class=front style="position:fixed;{style}"></p>""")
    image = rig.image(rig.still(page))
    assert (image.getpixel((55, 40)), reddish(image)) == (LIME if is_solid else MAGENTA, [])
