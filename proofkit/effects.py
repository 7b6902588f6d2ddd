"""What a `Fault` does when it fires."""

from proofkit._scenario.effects import (
    Callback,
    Deadlock,
    Delay,
    DiskError,
    DiskFull,
    Exit,
    Hold,
    Locked,
    PowerCut,
    Raise,
    Refuse,
    Reset,
    Respond,
    Return,
    Silence,
    Truncate,
)

__all__ = [
    "Callback",
    "Deadlock",
    "Delay",
    "DiskError",
    "DiskFull",
    "Exit",
    "Hold",
    "Locked",
    "PowerCut",
    "Raise",
    "Refuse",
    "Reset",
    "Respond",
    "Return",
    "Silence",
    "Truncate",
]
