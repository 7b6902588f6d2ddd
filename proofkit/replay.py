"""The script of a replay agent: turns, and the steps in them."""

from proofkit._spec.transcript import load
from proofkit._spec.turns import AskPermission, CallTool, Crash, Fail, Gate, Pause, Quote, Say, Think, Turn

__all__ = ["AskPermission", "CallTool", "Crash", "Fail", "Gate", "Pause", "Quote", "Say", "Think", "Turn", "load"]
