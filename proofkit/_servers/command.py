"""A program that is run to its end."""

import time
from pathlib import Path

from attrs import field, frozen

from proofkit._errors import ProofkitError
from proofkit._processes.logs import read_log
from proofkit._processes.standalone.endings import ending
from proofkit._processes.supervised import Running
from proofkit._requests.origin import Interference
from proofkit._requests.wire import LOOK_EVERY


@frozen
class Completed:
    """What `run.command` ran. `returncode` is the negative of a signal's number if one ended it.

    `timed_out` says that it was still running at its timeout and was killed, which only `may_hang` lets pass.
    """

    returncode: int
    stdout: str = field(repr=False)
    stderr: str = field(repr=False)
    timed_out: bool = False


def finish(
    supervised: Running,
    subject: str,
    stdout: Path,
    stderr: Path,
    *,
    timeout: float,
    expect: int | None,
    may_hang: bool,
    interference: Interference,
) -> Completed:
    """Wait for the command. What it leaves running, such as a database that it started, lives on."""
    deadline = time.monotonic() + timeout
    while not supervised.wait(min(LOOK_EVERY, deadline - time.monotonic())):
        if time.monotonic() >= deadline or interference.is_stuck():
            break
    if timed_out := supervised.running:
        supervised.kill()
    if timed_out and not may_hang:
        raise ProofkitError(
            f"{subject} was still running after {timeout:g} s and was killed. "
            "Raise timeout=, pass may_hang=True if a hang is what you came to see, "
            "or start it with run.server() if it is meant to keep running."
        )
    if supervised.cut_short:
        raise ProofkitError(f"{subject} {supervised.cut_short}")
    returncode = supervised.returncode or 0
    if expect is not None and returncode != expect and not (timed_out or interference.excuses()):
        raise ProofkitError(
            f"{subject} {ending(returncode)}, but {expect} was expected. "
            "If that is what you came to see, pass expect=None and check its returncode."
        )
    return Completed(returncode, read_log(stdout), read_log(stderr), timed_out)
