"""What a `Fault` does when it fires."""

from proofkit._scenario.effects import Delay, Exit, Hold, Raise, Reset, Respond, Return, Truncate

__all__ = ["Delay", "Exit", "Hold", "Raise", "Reset", "Respond", "Return", "Truncate"]
