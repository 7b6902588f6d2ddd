"""What passes between the server and a browser's worker."""

from pathlib import Path
from typing import TypeAlias

from attrs import frozen

from proofkit._browser.guard.policy import Loopback
from proofkit._evidence.events import Still
from proofkit._evidence.journal import Journal

VIEWPORTS = ("desktop", "mobile")
MOST_SETTLE_MS = 30_000
NO_PAGE = "No page is open. Call local_browser_open first."


@frozen(kw_only=True)
class WorkerSettings:
    """What a worker is started with."""

    socket: Path
    journal: Journal
    executable: Path
    reach: Loopback


@frozen(kw_only=True)
class TakeStill:
    name: str
    url: str
    viewport: str
    wait_for: str | None
    settle: float
    mask: tuple[str, ...]
    full_page: bool


@frozen
class Open:
    url: str
    viewport: str | None  # None keeps the one that the tab has


@frozen
class ClickElement:
    target: str


@frozen
class Fill:
    target: str
    value: str


@frozen
class Press:
    key: str


@frozen
class Snapshot:
    pass


@frozen
class Screenshot:
    pass


Action: TypeAlias = Open | ClickElement | Fill | Press | Snapshot | Screenshot
BrowserRequest: TypeAlias = TakeStill | Action


@frozen(kw_only=True)
class ActionResult:
    error: str = ""
    browser_lost: bool = False
    url: str = ""
    title: str = ""
    notes: tuple[str, ...] = ()
    tree: str = ""
    png: bytes = b""
    still: Still | None = None
