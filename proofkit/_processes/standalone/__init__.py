"""What must keep working after proofkit is killed: the supervisor and the cleaner.

They have to start quickly and whatever the state of site-packages, so on Linux they use the standard library alone.
"""

import os
import sys


def command_line(program: str, *, site: bool = False) -> list[str]:
    """What starts the module named `program` in a process of its own. With `site`, it sees the installed packages."""
    options = ["-P", "-u"] if site or sys.platform != "linux" else ["-I", "-S"]
    return [sys.executable, *options, os.path.join(os.path.dirname(__file__), "__main__.py"), program]
