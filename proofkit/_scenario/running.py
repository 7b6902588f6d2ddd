"""The line of a scenario that is running."""

import inspect
import os
import traceback
from pathlib import Path

from proofkit._scenario.scenario import last_own_line


def running_line(scenario: Path) -> str:
    """Such as "proof.py:31", from the scenario's folder. Empty on a thread that runs none of the scenario's code."""
    stack = traceback.StackSummary.extract(traceback.walk_stack(inspect.currentframe()), lookup_lines=False)
    file, line = last_own_line(reversed(stack), scenario)
    return f"{os.path.relpath(file, scenario.parent)}:{line}" if line else ""
