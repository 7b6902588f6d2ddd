"""A regression that `proofkit sweep` found. To prove it again, give this file to `proofkit run`."""

import proofkit as pk
from proofkit.effects import Raise

import happy_path

FAULT = pk.Fault(
    "builtins:open",
    Raise("OSError", args=[28, "No space left on device"]),
    server="app",
    at="exit",
    when="'r' not in mode and not isinstance(file, int)",
    caller="order",
)


@pk.proof(faults=[FAULT], claim="unchanged")
def regression_order(run: pk.Run) -> None:
    """Head still withstands a full disk in app.py:order."""
    seen = run.observe(happy_path.happy)
    run.check("wrong after reported success", seen.unreported, equals=[])
