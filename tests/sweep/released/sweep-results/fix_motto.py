"""A fix that `proofkit sweep` found. To prove it again, give this file to `proofkit run`."""

import proofkit as pk
from proofkit.effects import Raise

import happy_path

FAULT = pk.Fault(
    "builtins:open",
    Raise("OSError", args=[5, "Input/output error"]),
    server="app",
    when="'r' in mode and not isinstance(file, int)",
    caller="motto",
)


@pk.proof(faults=[FAULT])
def fix_motto(run: pk.Run) -> None:
    """Head withstands a file that cannot be read in app.py:motto."""
    seen = run.observe(happy_path.happy)
    run.check("motto", seen.value("motto"), equals="onward", bug="failed")
