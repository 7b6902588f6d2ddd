"""A weakness that `proofkit sweep` found. To prove it again, give this file to `proofkit run`."""

import proofkit as pk
from proofkit.effects import Raise

import happy_path

FAULT = pk.Fault(
    "builtins:open",
    Raise("OSError", args=[28, "No space left on device"]),
    server="app",
    at="exit",
    when="'r' not in mode and not isinstance(file, int)",
    caller="save",
)


@pk.proof(faults=[FAULT])
def weakness_save(run: pk.Run) -> None:
    """The app withstands a full disk in app.py:save."""
    seen = run.observe(happy_path.happy)
    run.check("trouble", seen.trouble, equals=None, bug="GET /show hangs")
