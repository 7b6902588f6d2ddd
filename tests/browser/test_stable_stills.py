"""A page gives the same still every time, or an error that says which mask it needs."""

import hashlib
import io
import json
import re

import pytest
from PIL import Image

from proofkit._errors import ProofkitError
from tests.browser.rig import rigged, where
from tests.browser.site import PAGES, SPINNER

RESTLESS = {"blink_js": "#b", "raf_canvas": "#c"}
MASKS = RESTLESS | {"clock": "#t"}
NAMES = sorted(page.stem for page in PAGES.glob("*.html"))
RED, BLUE = (255, 0, 0), (0, 0, 255)
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40">{}</svg>'


def animated(kind):
    frames = [Image.new("RGB", (40, 40), colour) for colour in (RED, BLUE, "green", "yellow", "gray")]
    frames[0].save(
        data := io.BytesIO(), kind, save_all=True, append_images=frames[1:], duration=70, loop=0, lossless=True
    )
    return data.getvalue()


def mixed_page(rig):
    """Every other kind of endless movement, on one page."""
    gif, apng, webp = (rig.site.put(animated(kind), "application/octet-stream") for kind in ("GIF", "PNG", "WEBP"))
    smil = '<rect width="9" height="9"><animate attributeName="y" to="30" dur="1.3s" repeatCount="indefinite"/></rect>'
    css = '<style>@keyframes a{to{translate:0 30px}}rect{animation:a 1.3s infinite}</style><rect width="9" height="9"/>'
    smil, css = (rig.site.put(SVG.format(each), "image/svg+xml") for each in (smil, css))
    shadow = f"h.attachShadow({{mode:'closed'}}).innerHTML = `{SPINNER}<img src={rig.site.url}{gif}>`"
    inner = f"http://localhost:{rig.other.port}" + rig.other.put(f"<div id=h></div><script>{shadow}</script>")
    return f"""
        <style>i{{display:inline-block;width:40px;height:40px}} #before::before{{content:url({gif})}}
        html{{background:url({webp}) no-repeat right bottom;height:100%}}</style>
        <img src={gif}><img src={apng}><img srcset="{webp} 2x"><img src={smil}><img src={css}><img id=blob>
        <input type=image src={gif}><video poster={gif}></video><i id=before></i>
        <i style="background:url({apng})"></i><i style="background:url({smil})"></i>
        <i style="background:red;mask:url({css})"></i><i style="border:9px solid;border-image:url({gif}) 9"></i>
        <ul style="list-style:url({gif}) inside"><li>item</ul>
        <div id=deep></div><iframe sandbox srcdoc='{SPINNER}' width=99 height=70></iframe>
        <script>
        fetch("{gif}").then((r) => r.blob()).then((b) => blob.src = URL.createObjectURL(b));
        let at = deep;
        for (let n = 0; n < 200; n++) at = at.appendChild(document.createElement("div"));
        for (const mode of ["closed", "open", "closed"]) {{
          at = at.attachShadow({{mode}}).appendChild(document.createElement("div"));
        }}
        at.innerHTML = '<iframe src="{inner}" height=120></iframe>';
        </script>"""


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    """By page, its still in each of two launches, or its error."""
    taken = {}
    for launch in range(2):
        with rigged(tmp_path_factory.mktemp("launch")) as rig:
            page = rig.page()

            def take(name, rig=rig, page=page, **options):
                try:
                    still = rig.still(page, **options)
                    outcome = still, rig.journal.media(still.file).read_bytes()
                except ProofkitError as error:
                    outcome = str(error)
                taken.setdefault(name, []).append(outcome)

            for name in NAMES:
                page.goto(f"/{name}.html?other=localhost:{rig.other.port}")
                page.evaluate("window.done")
                if name in RESTLESS and launch == 0:
                    take(f"{name} unmasked", timeout=1)
                take(name, mask=[MASKS[name]] if name in MASKS else [], timeout=60)
            page.goto(rig.site.put(mixed_page(rig)))
            page.wait_for_function("blob.naturalWidth")
            take("mixed", timeout=20)
    return taken


@pytest.mark.parametrize("name", [*NAMES, "mixed"])
def test_a_page_gives_the_same_bytes_in_every_launch(launches, name):
    assert not [outcome for outcome in launches[name] if isinstance(outcome, str)]
    (first, png), (second, _) = launches[name]
    assert first.sha256 == second.sha256 == first.earlier_sha256 == hashlib.sha256(png).hexdigest()
    assert first.gap_ms >= 500
    assert (first.width, first.height) == (640, 400)
    assert first.masked == ((MASKS[name],) if name in MASKS else ())


@pytest.mark.parametrize("name", RESTLESS)
def test_what_a_script_keeps_changing_is_named_with_the_mask_that_fixes_it(launches, name):
    (message,) = launches[f"{name} unmasked"]
    assert f"Still changing: {RESTLESS[name]}." in message
    assert json.loads(re.search(r"mask=(\[.*\])", message)[1]) == [RESTLESS[name]]


def test_something_that_blinks_by_css_is_shown_lit(launches):
    image = Image.open(io.BytesIO(launches["blink_css"][0][1])).convert("RGB")
    assert where(image, (204, 0, 0))


def test_animated_images_show_their_first_frame(launches):
    image = Image.open(io.BytesIO(launches["mixed"][0][1])).convert("RGB")
    assert where(image, RED)
    assert not where(image, (255, 255, 0))
