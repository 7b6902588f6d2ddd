from proofkit._secrets.secret import Secret
from tests.browser.rig import rigged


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
