"""Exit codes."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    REFUTED = 3
    INCONCLUSIVE = 4
    INTERRUPTED = 130
