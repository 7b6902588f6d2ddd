"""Starting Chromium under Playwright, with everything that either writes kept in scratch."""

import asyncio
import os
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attrs import frozen
from playwright import sync_api

from proofkit._browser.devtools import HAND_OVER, SAME_PIXELS, DevTools, DevToolsError
from proofkit._browser.event_loops import confine_playwrights_loop
from proofkit._browser.find import REMEDY
from proofkit._cache import cache_dir
from proofkit._errors import MachineryError
from proofkit._processes.loop import Loop

_FLAGS = (
    *SAME_PIXELS,
    "--force-device-scale-factor=1",  # whatever screen a window is on
    "--disable-auto-reload",  # of an error page: a request that the scenario never made
    # All of a page's frames stay in one process, where one DevTools session sees them.
    "--disable-site-isolation-trials",
    "--enable-blink-features=CSSImageAnimation",
    # Painting beyond the viewport lets a full page be captured without a resize, which the app would notice.
    # This switch replaces Playwright's, which gives a headless browser a mouse.
    "--blink-settings=mainFrameClipsContent=false,"
    "primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    # What would go round the guard: name look-ups, and WebRTC's UDP (the shell and Chrome spell it differently).
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE ::1, EXCLUDE localhost",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--proxy-bypass-list=<-loopback>",
)
_LAUNCHER = HAND_OVER.with_name("chromium.sh")
_LONGEST_TMPDIR = 56  # Chrome makes a Unix socket some 45 bytes further down, and its path holds about 100

confine_playwrights_loop()  # on import, so that workers are forked with it done


@frozen
class Chromium:
    playwright: sync_api.Playwright
    browser: sync_api.Browser
    devtools: DevTools


@contextmanager
def launched(executable: Path, folder: Path, loop: Loop, *, headed: bool, proxy: str) -> Iterator[Chromium]:
    """`proxy` takes the traffic that belongs to no page."""
    with ExitStack() as stack:
        folder.mkdir(parents=True, exist_ok=True)
        temporary = Path(tempfile.mkdtemp(prefix="", dir=folder))
        stack.callback(shutil.rmtree, temporary, ignore_errors=True)
        try:
            with _environment(TMPDIR=str(temporary), NODE_COMPILE_CACHE=str(cache_dir() / "driver"), NODE_OPTIONS=""):
                playwright = stack.enter_context(sync_api.sync_playwright())
        except Exception as error:  # a plain one, if the driver has died
            remedy = "`python -m playwright --version` shows why. On a minimal Debian, install libatomic1."
            raise MachineryError(f"Playwright's driver did not start: {error}\n{remedy}") from error
        try:
            address = str(temporary / "s")  # Only this user can enter that folder.
            with socket.create_server(address, family=socket.AF_UNIX) as listener:
                accepted = asyncio.run_coroutine_threadsafe(DevTools.accept(listener), loop.asyncio)
                stack.callback(accepted.cancel)
                launcher = {"PYTHON": sys.executable, "SOCKET": address, "CHROMIUM": str(executable)}
                browser = playwright.chromium.launch(
                    executable_path=_LAUNCHER,
                    headless=not headed,
                    args=[*_FLAGS, f"--proxy-server={proxy}"],
                    env={
                        **os.environ,
                        **_temporary_files(folder),
                        **{f"PROOFKIT_LAUNCH_{name}": value for name, value in launcher.items()},
                    },
                    timeout=60_000,
                )
            devtools = accepted.result(60)
        except (sync_api.Error, DevToolsError, OSError) as error:
            raise MachineryError(f"Chromium ({executable}) did not start: {_cause(error)}\n{REMEDY}") from error
        stack.callback(lambda: loop.call(devtools.close()))
        stack.callback(_close, browser)
        yield Chromium(playwright, browser, devtools)


def _close(browser: sync_api.Browser) -> None:
    with suppress(Exception):  # Playwright raises a plain Exception if its driver has died
        browser.close()


def _temporary_files(folder: Path) -> Mapping[str, str]:
    return {"TMPDIR": str(folder)} if len(os.fsencode(folder)) <= _LONGEST_TMPDIR else {}


def _cause(error: Exception) -> str:
    """What Chromium itself said, without the screenful of switches that Playwright puts round it."""
    said = dict.fromkeys(re.findall(r"\[pid=\d+\]\[err\] (.+)", str(error)))
    return "\n".join(list(said)[-5:]) or str(error).partition("\n")[0]


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Playwright gives its driver this process's environment, and takes no other."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
