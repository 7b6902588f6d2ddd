"""Which Chromium is started, and that nobody else can drive it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from proofkit._browser.find import find_browser
from proofkit._browser.launch import launched
from proofkit._errors import MachineryError, ProofkitError
from tests.browser.rig import rigged


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\necho no display >&2; exit 1")
    path.chmod(0o755)
    return path


def test_the_build_that_playwright_pins_is_preferred_once_it_is_whole(tmp_path, monkeypatch):
    monkeypatch.delenv("PROOFKIT_BROWSER", raising=False)
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "playwright"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    listing = subprocess.check_output(
        [sys.executable, "-m", "playwright", "install", "--dry-run", "chromium"], text=True
    )
    full, shell = map(Path, re.findall(r"Install location: +(.+/chromium.+)", listing))
    pinned = [program(shell / "linux/chrome-headless-shell"), program(full / "linux/chrome")]
    own = [program(tmp_path / "bin" / name) for name in ("chromium-headless-shell", "google-chrome")]
    assert [find_browser(None), find_browser(None, headed=True)] == own
    for folder in (full, shell):
        (folder / "INSTALLATION_COMPLETE").touch()
    assert [find_browser(None), find_browser(None, headed=True)] == pinned
    assert find_browser("google-chrome") == own[1]


def test_a_browser_that_does_not_start_is_quoted(tmp_path, loop):
    broken = program(tmp_path / "a browser")
    with (
        pytest.raises(MachineryError, match="did not start: no display"),
        launched(broken, tmp_path, loop, headed=False, proxy="127.0.0.1:1"),
    ):
        pass


def test_chromium_listens_nowhere_and_its_end_is_explained(tmp_path):
    before = psutil.Process().children(recursive=True)
    with rigged(tmp_path) as rig:
        page = rig.page("")
        started = [each for each in psutil.Process().children(recursive=True) if each not in before]
        chromium = [each for each in started if "--remote-debugging-pipe" in each.cmdline()]
        assert chromium
        assert not [each for process in started for each in process.net_connections() if each.status == "LISTEN"]
        (socket,) = [path for path in tmp_path.rglob("s") if path.is_socket()]
        assert os.stat(socket.parent).st_mode & 0o077 == 0
        for process in chromium:
            process.kill()
        with pytest.raises(ProofkitError, match="Chromium has ended"):
            rig.still(page)
