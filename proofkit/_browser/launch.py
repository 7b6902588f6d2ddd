"""Starting Chromium under Playwright, with everything that either writes kept in scratch."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attrs import frozen
from playwright import sync_api

from proofkit._browser.find import REMEDY
from proofkit._cache import cache_dir
from proofkit._errors import MachineryError
from proofkit._processes.wait import until

_FLAGS = (
    # Without these two, one page gives different pixels on every load.
    "--disable-gpu",
    "--disable-partial-raster",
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
    "--remote-debugging-port=0",
)
_PORT_PATIENCE = 20
_LONGEST_TMPDIR = 56  # Chrome makes a Unix socket some 45 bytes further down, and its path holds about 100


@frozen
class Chromium:
    playwright: sync_api.Playwright
    browser: sync_api.Browser
    debugging_port: int
    debugging_url: str


@contextmanager
def launched(executable: Path, folder: Path, *, headed: bool, proxy: str) -> Iterator[Chromium]:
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
            browser = playwright.chromium.launch(
                executable_path=executable,
                headless=not headed,
                args=[*_FLAGS, f"--proxy-server={proxy}"],
                env={**os.environ, **_temporary_files(folder)},
                timeout=60_000,
            )
            stack.callback(_close, browser)
            # Playwright talks over a pipe, which may answer before the port is open and written down.
            if not until(lambda: _debugging_address(temporary), _PORT_PATIENCE):
                raise OSError("it opened no debugging port")
            port, path = _debugging_address(temporary)
        except (sync_api.Error, OSError) as error:
            raise MachineryError(f"Chromium ({executable}) did not start: {_cause(error)}\n{REMEDY}") from error
        yield Chromium(playwright, browser, int(port), f"ws://127.0.0.1:{port}{path}")


def _debugging_address(temporary: Path) -> list[str]:
    """The port and the path, once both are there."""
    written = [word for file in temporary.glob("*/DevToolsActivePort") for word in file.read_text().split()]
    return written if len(written) == 2 else []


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
