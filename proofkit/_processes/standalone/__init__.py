"""What must keep working after proofkit is killed: the supervisor and the cleaner.

One supervisor runs for each command, so it has to start quickly and whatever the state of site-packages. These modules
therefore use the standard library alone, and import each other relatively.
"""

import os
import sys


def command_line(program: str) -> list[str]:
    """What starts the module named `program` in a process of its own."""
    return [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "__main__.py"), program]
