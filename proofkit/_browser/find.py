"""Finding a Chromium to drive."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from proofkit._errors import ProofkitError, UsageError

REMEDY = (
    "Run `proofkit doctor --install` to fetch one, install your system's (on Debian: chromium-headless-shell), "
    "or name one with --browser or PROOFKIT_BROWSER."
)

# The shell comes first because it starts for a quarter of the CPU time.
_SHELLS = ("chromium-headless-shell", "chrome-headless-shell", "/usr/lib64/chromium-browser/headless_shell")
_FULL = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/opt/google/chrome/chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find_browser(explicit: str | Path | None, *, headed: bool = False) -> Path:
    for source, named in (("--browser", explicit), ("PROOFKIT_BROWSER", os.environ.get("PROOFKIT_BROWSER"))):
        if named:
            return _named(source, os.path.expanduser(named), headed)
    installed = filter(None, map(shutil.which, _FULL if headed else _SHELLS + _FULL))
    found = next((Path(each).absolute() for each in installed if not _is_snap(Path(each))), None)
    if found := found or _playwrights_own(headed):
        return found
    raise ProofkitError(f"No Chromium{' with a window (--headed)' if headed else ''} was found. {REMEDY}")


def _named(source: str, named: str, headed: bool) -> Path:
    found = shutil.which(named) or shutil.which(os.path.abspath(named))
    if not found:
        raise UsageError(f"{source} names {named}, which is not a program. Give the path of Chromium's executable.")
    if headed and "headless" in Path(found).name:
        raise UsageError(f"{source} names a headless shell, which has no window. Name a full Chromium for --headed.")
    return Path(found).absolute()


def _is_snap(program: Path) -> bool:
    """A snap has a /tmp of its own, so it cannot keep its profile in scratch. Ubuntu's chromium-browser starts one."""
    try:
        with program.open("rb") as file:
            return program.resolve().name == "snap" or b"/snap/bin/" in file.read(4096)
    except OSError:
        return False


def _playwrights_own(headed: bool) -> Path | None:
    folders = _playwrights_folders()
    shells = () if headed else ("*/chrome-headless-shell", "*/headless_shell")
    patterns = (*shells, "*/chrome", "*/*.app/Contents/MacOS/*")
    return next((program for pattern in patterns for folder in folders for program in folder.glob(pattern)), None)


def _playwrights_folders() -> list[Path]:
    # Playwright's API tells only where the full browser is, and cannot start on a thread that runs an event loop.
    command = [sys.executable, "-P", "-m", "playwright", "install", "--dry-run", "chromium"]
    listing = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    return [Path(line.partition(":")[2].strip()) for line in listing.splitlines() if "Install location:" in line]
