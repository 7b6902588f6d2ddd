"""The ways in which a program ends, in words; among them, printing too much."""

import os
import signal

MAX_LOG_BYTES = 256 * 2**20
OVERFLOWED = (
    f"printed more than the limit of {MAX_LOG_BYTES // 2**20} MB and was killed. "
    "Look for a loop in its log, or make it log less."
)


def overflowed(descriptor: int, since: int = 0) -> bool:
    return os.fstat(descriptor).st_size - since > MAX_LOG_BYTES


def ending(returncode: int) -> str:
    if returncode >= 0:
        return f"exited with code {returncode}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was ended by {names.get(-returncode, 'a signal')} (exit code {returncode})"
