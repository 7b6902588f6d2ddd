"""Secrets on a page: masked in stills when known, and remembered in case they become known."""

import json
from urllib.parse import quote

import pytest

from proofkit._errors import ProofkitError
from proofkit._secrets import Secret
from tests.browser.rig import MAGENTA, rigged, where

KEY = "live-4f9a2c71e0b8"
RED = "color:red;font:20px monospace"
PLACES = {
    "text": f"<p>𝄞 <span style='{RED}'>{KEY}</span>",
    "wrapped": f"<p style='{RED};width:70px;word-break:break-all'>{KEY}",
    "split": f"<p style='{RED}'>{KEY[:5]}<b>{KEY[5:9]}</b>{KEY[9:]}",
    "upper case": f"<p style='{RED};text-transform:uppercase'>{KEY}",
    "encoded": f"<p style='{RED}'>{KEY.encode().hex()}",
    "field": f"<input style='{RED}' value={KEY}><textarea style='{RED}'>{KEY}</textarea>",
    "placeholder": f"<style>::placeholder{{color:red}}</style><input placeholder={KEY}>",
    "menu": f"<select style='{RED}'><option>{KEY}</select>",
    "generated": f"<style>q::after{{content:attr(title);{RED}}}</style><q title={KEY}></q>",
    "frame": f'<iframe style="scale:.8;border:9px solid" height=50 srcdoc="<p style=\'{RED}\'>{KEY}"></iframe>',
    "closed root": f"<p id=h></p><script>h.attachShadow({{mode:'closed'}}).innerHTML=`<p style='{RED}'>{KEY}`</script>",
    "svg": f"<svg height=30><text y=20 fill=red>{KEY}</text></svg>",
}


def reddish(image):
    return [colour for _, colour in image.getcolors(1 << 20) if colour[0] > colour[1] + 90 and colour[2] < 120]


def test_a_known_secret_is_masked_wherever_it_is_legible(rig):
    page = rig.page("".join(f"<div>{html}</div>" for html in PLACES.values()))
    before = rig.still(page, full_page=True)
    assert reddish(rig.image(before))
    assert rig.showed(before, KEY)
    rig.journal.add_secret("api key", KEY)
    after = rig.still(page, full_page=True)
    assert not reddish(rig.image(after))
    assert after.masked == ("the secret 'api key'",)
    assert not rig.showed(after, KEY)


@pytest.mark.parametrize(
    ("style", "context"),
    [
        ("direction:rtl", {}),
        ("direction:rtl", {"device_scale_factor": 2}),
        ("writing-mode:vertical-rl;direction:rtl", {}),
        ("", {"is_mobile": True}),  # which scrolls within its viewport
        ("zoom:1.5", {"is_mobile": True, "device_scale_factor": 2}),
    ],
    ids=str,
)
def test_masks_keep_their_place_however_the_page_is_laid_out_and_scrolled(rig, style, context):
    rig.journal.add_secret("placed", "placed-secret")
    page = rig.page(
        f"""<meta name=viewport content="width=device-width,initial-scale=1">
        <body style="{style};width:700px;height:600px"><div style="margin:250px">
        <p style="{RED}">placed-secret</p><p id=m style="{RED}">user</p><b style=color:blue>kept</b>
        <iframe width=200 height=40 srcdoc="<body style='{RED}'>placed-secret"></iframe></div>""",
        viewport=(400, 300),
        context=context,
    )
    page.evaluate("m.scrollIntoView({ block: 'center', inline: 'center' })")
    for full_page in (False, True):
        image = rig.image(rig.still(page, mask=["#m"], full_page=full_page))
        assert where(image, (0, 0, 255))
        assert where(image, MAGENTA)
        assert not reddish(image)


def test_only_the_secret_is_masked_and_one_from_the_environment_counts(rig, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "0123456789")
    page = rig.page("<body style='margin:0;font:20px/20px monospace'>😀<br>ab 0123456789 cd")
    width = page.evaluate(
        "{ const r = new Range; r.selectNode(document.body.lastChild); r.getBoundingClientRect().width }"
    )
    left, _, right, _ = where(rig.image(rig.still(page)), MAGENTA)
    assert (left, right) == pytest.approx((width * 3 / 16, width * 13 / 16), abs=2)


def test_a_token_that_nobody_registered_is_masked_by_its_shape(rig):
    image = rig.image(rig.still(rig.page(f"<p style='{RED}'>ghp_{'aB3dE6gH9jK2mN5pQ8' * 2}")))
    assert where(image, MAGENTA)
    assert not reddish(image)


def test_what_nobody_could_read_does_not_withhold_a_still(rig):
    page = rig.page("""<p>visible-words</p><p hidden>hidden-attribute</p><input type=password value=typed-password>
        <input type=hidden value=hidden-field><script>const inScript = "within-script"</script>
        <details><summary>more</summary>folded-details</details><p id=m>under-the-mask</p>
        <p style="margin-top:900px">below-the-fold</p>""")
    still = rig.still(page, mask=["#m"])
    assert rig.showed(still, "visible-words")
    unread = "hidden-attribute typed-password hidden-field within-script folded-details under-the-mask below-the-fold"
    assert not [text for text in unread.split() if rig.showed(still, text)]


def test_cookies_and_stored_values_become_secrets(rig):
    session = json.dumps({"user": "a-plain-name", "access_token": "inner-token-8812"})
    page = rig.page()
    page.goto(rig.site.put("", Set_Cookie=f"csrf={quote('a/b+c=1234567')}; HttpOnly"))
    page.evaluate("(session) => { localStorage.session = session; sessionStorage.tab = 'tab-value-5521' }", session)
    assert rig.browser.cookie(page, "csrf") == quote("a/b+c=1234567")
    assert rig.browser.stored(page, "session") == session
    assert rig.browser.stored(page, "tab") == "tab-value-5521"
    values = {secret.value for secret in rig.journal.read(Secret)}
    assert {"a/b+c=1234567", session, "inner-token-8812", "tab-value-5521"} <= values
    assert "a-plain-name" not in values


def test_a_missing_cookie_or_value_names_those_that_exist(rig):
    page = rig.page("<script>document.cookie = 'csrftoken=1'</script>")
    with pytest.raises(ProofkitError, match=r"no cookie named 'csrf_token'\. Did you mean csrftoken"):
        rig.browser.cookie(page, "csrf_token")
    with pytest.raises(ProofkitError, match=r"no stored value named 'jwt'\. It has none"):
        rig.browser.stored(page, "jwt")


def test_what_is_typed_into_a_password_field_becomes_a_secret(rig):
    form = "<label>Passwords <input type=password id=p></label><input id=user><div id=h></div>"
    shadow = "<script>h.attachShadow({mode:'open'}).innerHTML = '<input id=n autocomplete=new-password>'</script>"
    page = rig.page(f"{form}{shadow}<iframe src={rig.site.put(form)}></iframe>")
    before = set(rig.journal.read(Secret))
    page.fill("#user", "an-ordinary-name")
    page.locator("#p").press_sequentially("Passwords12")
    page.evaluate("p.type = 'text'")
    page.fill("#p", "once-revealed")
    page.fill("#n", "in-a-shadow-root")
    page.frame_locator("iframe").locator("#p").fill("in-a-frame")
    with page.expect_popup() as popup:
        page.evaluate("(url) => void open(url)", rig.site.put(form))
    popup.value.fill("#p", "in-a-popup")
    typed = {secret.value for secret in set(rig.journal.read(Secret)) - before}
    assert typed == {"Passwords1", "Passwords12", "once-revealed", "in-a-shadow-root", "in-a-frame", "in-a-popup"}
    assert rig.still(page).masked == ("the secret 'p'", "the secret 'n'")


def test_cookies_that_sign_a_page_in_become_secrets_unasked(tmp_path):
    def registered():
        return {secret.value for secret in rig.journal.read(Secret)}

    with rigged(tmp_path) as rig:
        signed_out = rig.page("<p>one</p>")
        signed_out.context.add_cookies(
            [{"name": "x", "value": "only-http-sees-it", "url": rig.site.url, "httpOnly": True}]
        )
        signed_out.reload()
        assert rig.until(registered)
        signed_out.context.close()

        page = rig.page("<p>two</p>")
        for cookie in ("connect.sid=s%3Ajust-before-the-end", "theme=high-contrast", "token=short"):
            page.evaluate("cookie => document.cookie = cookie", cookie)
    assert registered() == {"only-http-sees-it", "s%3Ajust-before-the-end", "s:just-before-the-end"}
