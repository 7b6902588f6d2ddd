"""What must keep working after proofkit is killed: the supervisor and the cleaner.

They have to start quickly and whatever the state of site-packages, so these modules use the standard library alone.
"""

import os
import sys


def command_line(program: str) -> list[str]:
    """What starts the module named `program` in a process of its own."""
    return [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "__main__.py"), program]
