"""Trying this machine by running small proofs on it, through the same code as any other."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from proofkit._browser.find import REMEDY, find_browser
from proofkit._engine.api import run
from proofkit._errors import ProofkitError
from proofkit._evidence import store
from proofkit._evidence.cell import Cell
from proofkit._judge.outcome import outcome
from proofkit._processes.scratch import owned_scratch

_APP = Path(__file__).with_name("doctor_app")


@frozen
class Diagnosis:
    subject: str
    works: bool | None  # None if it is absent, and only some users need it
    detail: str


def examine(browser: str | None) -> Iterator[Diagnosis]:
    yield _git()
    yield from _media(browser)
    yield _fault("Python", "python_fault", "The app's Python must be 3.9 or newer.")
    if shutil.which("node"):
        yield _fault("Node", "node_fault", "Node must be 20 or newer, and npm must reach a registry the first time.")
    else:
        yield Diagnosis("Node", None, "not on PATH; only proofs of Node apps need it")
    yield system_calls()


def system_calls() -> Diagnosis:
    """Only Linux has what this needs, so elsewhere it is absent rather than broken."""
    cell = _run("system_fault", None)
    if refusal := next((each.message for each in cell.blindness), None):
        rest = "Faults on functions and links work without that; a sweep tries only those, and exits 4."
        return Diagnosis("kernel", False if sys.platform == "linux" else None, f"{refusal}\n{rest}")
    if outcome(cell) != "pass":
        return Diagnosis("kernel", False, _trouble(cell, "Try Linux 5.19 or later, outside any sandbox or emulator."))
    return Diagnosis("kernel", True, "a disk filled and a connection was refused, each exactly twice")


def install_browser() -> None:
    """Fetch Playwright's own Chromium."""
    command = [sys.executable, "-P", "-m", "playwright", "install", "chromium"]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        cause = next(iter(re.findall(r"Error: (.*)", done.stdout)), "no reason given")
        remedy = "Install your system's (on Debian: chromium-headless-shell)."
        raise ProofkitError(f"Playwright could not download Chromium ({cause}). {remedy}")


def _git() -> Diagnosis:
    if not shutil.which("git"):
        return Diagnosis("git", False, "It is not on PATH. Install it.")
    done = subprocess.run(["git", "--version"], capture_output=True, text=True)
    return Diagnosis("git", not done.returncode, (done.stdout or done.stderr).strip())


def _media(browser: str | None) -> Iterator[Diagnosis]:
    try:
        executable = find_browser(browser)
    except ProofkitError as error:
        yield Diagnosis("Chromium", False, str(error))
        return
    cell = _run("media", executable)
    if not cell.views:
        yield Diagnosis("Chromium", False, _trouble(cell, REMEDY))
        return
    yield Diagnosis("Chromium", True, f"{cell.views[0].browser}, at {executable}")
    if not cell.stills:
        yield Diagnosis("still", False, _trouble(cell, REMEDY))
        return
    yield Diagnosis("still", True, f"{cell.stills[0].width}×{cell.stills[0].height}, the same twice")
    if outcome(cell) == "pass" and cell.recordings and not cell.recordings[0].withheld:
        yield Diagnosis("recording", True, f"encoded {cell.recordings[0].seconds:.1f} s as H.264")
    else:
        yield Diagnosis("recording", False, _trouble(cell, "Set IMAGEIO_FFMPEG_EXE to an ffmpeg that has libx264."))


def _fault(runtime: str, proof: str, remedy: str) -> Diagnosis:
    try:
        cell = _run(proof, None)
    except ProofkitError as error:
        return Diagnosis(runtime, False, f"{error}\n{remedy}")
    if outcome(cell) != "pass":
        return Diagnosis(runtime, False, _trouble(cell, remedy))
    return Diagnosis(runtime, True, f"a fault fired exactly twice in {', '.join(cell.watches[0].runtimes)}")


def _run(proof: str, browser: Path | None) -> Cell:
    """The cell with the most defects."""
    with owned_scratch() as scratch:
        app = shutil.copytree(_APP, scratch / "app")
        run(
            f"{app / 'proofs.py'}::{proof}",
            repo=app,
            base_dir=app,
            head_dir=app,
            side="head",
            browser=browser,
            out=scratch / "evidence",
        )
        return store.read(scratch / "evidence").proofs[0].cells[-1]


def _trouble(cell: Cell, remedy: str) -> str:
    said = [
        *(breakage.message for breakage in cell.breakages),
        *(log.text for log in cell.logs),
        *(tally.hook_missing for tally in cell.faults if tally.hook_missing),
        *(f"{check.name}: {check.actual}, not {check.equals}" for check in cell.checks if not check.ok),
    ]
    return "\n".join(said if any(remedy in each for each in said) else [*said, remedy])
