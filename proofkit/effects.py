"""What a `Fault` does when it fires."""

from proofkit._spec.effects import Delay, Exit, Hold, Raise, Reset, Respond, Return, Truncate

__all__ = ["Delay", "Exit", "Hold", "Raise", "Reset", "Respond", "Return", "Truncate"]
