"""The script of a replay agent: turns, and the steps in them."""

from proofkit._scenario.transcript import load
from proofkit._scenario.turns import AskPermission, CallTool, Crash, Fail, Gate, Pause, Quote, Say, Think, Turn

__all__ = ["AskPermission", "CallTool", "Crash", "Fail", "Gate", "Pause", "Quote", "Say", "Think", "Turn", "load"]
