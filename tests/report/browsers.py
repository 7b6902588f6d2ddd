"""Chromium and Firefox behind the few verbs that a test of both needs.

Playwright drives only a Firefox of its own build, or a newer one than Debian's. Marionette is Mozilla's own driver.
"""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

from proofkit._browser.find import find_browser
from proofkit._processes import wait

PATIENCE = 60
_QUERIES = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
_PREFERENCES = {
    "marionette.port": 0,
    # Firefox's own services reach nothing.
    "network.dns.disabled": True,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    # One process draws every page, at once.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
    "full-screen-api.transition-duration.enter": "0 0",
    "full-screen-api.transition-duration.leave": "0 0",
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
}
_ANY_WIDTH = ":root { min-width: 0 !important } #navigator-toolbox { display: none !important }"


class _Reader:
    """`ask` takes an expression in JavaScript, in which `$` and `$$` find elements."""

    def open(self, folder, width=1280, height=800):
        self._show((folder / "report.html").as_uri(), width, height)
        self.until(f"innerWidth === {width}")
        return self

    def until(self, condition):
        assert wait.until(lambda: self.ask(f"Boolean({condition})"), PATIENCE), condition

    def texts(self, selector):
        return self.ask(f"$$({json.dumps(selector)}).map((each) => each.textContent)")


class Chromium(_Reader):
    def __init__(self, page):
        self._page = page

    def _show(self, url, width, height):
        self._page.set_viewport_size({"width": width, "height": height})
        self._page.goto("about:blank")
        self._page.goto(url)

    def ask(self, expression):
        return self._page.evaluate(f"() => {{ {_QUERIES} return {expression} }}")

    def press(self, key):
        self._page.keyboard.press(key)

    def click(self, selector):
        self._page.locator(selector).first.click()


class Firefox(_Reader):
    def __init__(self, marionette):
        self._marionette = marionette

    def _show(self, url, width, height):
        self._marionette.navigate("about:blank")
        self._marionette.set_window_rect(width=width, height=height)
        self._marionette.navigate(url)

    def ask(self, expression):
        return self._marionette.execute_script(f"{_QUERIES} return {expression}", sandbox=None)

    def press(self, key):
        code = getattr(Keys, key.upper().replace("ARROW", "ARROW_"))
        self._marionette.actions.sequence("key", "keyboard").send_keys(code).perform()

    def click(self, selector):
        self._marionette.find_element("css selector", selector).click()


@contextmanager
def chromium(_):
    with sync_playwright() as playwright:
        yield Chromium(playwright.chromium.launch(executable_path=find_browser(None)).new_page())


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    preferences = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(preferences))
    (profile / "chrome").mkdir()
    (profile / "chrome/userChrome.css").write_text(_ANY_WIDTH)
    command, port = [program, "--headless", "--marionette", "--profile", profile], profile / "MarionetteActivePort"
    with subprocess.Popen(command, env={"HOME": str(profile), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}) as process:
        try:
            assert wait.until(lambda: port.exists() and port.read_text(), PATIENCE), "Firefox did not start"
            marionette = Marionette("127.0.0.1", int(port.read_text()))
            marionette.start_session()
            yield Firefox(marionette)
            marionette.delete_session()
        finally:
            process.terminate()
