"""What a `Fault` does when it fires."""

from proofkit._scenario.effects import Callback, Delay, Exit, Hold, Raise, Reset, Respond, Return, Truncate

__all__ = ["Callback", "Delay", "Exit", "Hold", "Raise", "Reset", "Respond", "Return", "Truncate"]
