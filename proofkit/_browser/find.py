"""Finding a Chromium to drive."""

import json
import os
import shutil
from importlib.resources import files
from pathlib import Path

import platformdirs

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
    # Playwright is tested with the build that it pins. The user's own updates itself, and obeys company policies.
    if found := _playwrights_own(headed) or _installed(_FULL if headed else _SHELLS + _FULL):
        return found
    raise ProofkitError(f"No Chromium{' with a window (--headed)' if headed else ''} was found. {REMEDY}")


def _named(source: str, named: str, headed: bool) -> Path:
    found = shutil.which(named) or shutil.which(os.path.abspath(named))
    if not found:
        raise UsageError(f"{source} names {named}, which is not a program. Give the path of Chromium's executable.")
    if headed and "headless" in Path(found).name:
        raise UsageError(f"{source} names a headless shell, which has no window. Name a full Chromium for --headed.")
    return Path(found).absolute()


def _installed(names: tuple[str, ...]) -> Path | None:
    programs = (Path(found).absolute() for name in names if (found := shutil.which(name)))
    return next((program for program in programs if not _is_snap(program)), None)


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
    """Where the pinned builds are, if they are whole. Asking Playwright would take as long as starting Chromium."""
    package = Path(str(files("playwright"))) / "driver" / "package"
    named = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    home = package / ".local-browsers" if named == "0" else Path(named or platformdirs.user_cache_path("ms-playwright"))
    builds = json.loads((package / "browsers.json").read_bytes())["browsers"]
    wanted = (build for build in builds if build["name"] in ("chromium", "chromium-headless-shell"))
    folders = (home.absolute() / f"{build['name'].replace('-', '_')}-{build['revision']}" for build in wanted)
    return [folder for folder in folders if (folder / "INSTALLATION_COMPLETE").exists()]
