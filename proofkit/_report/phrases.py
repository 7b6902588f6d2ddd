"""Wording that the text, the pictures and the JUnit file share."""

import signal
from typing import Literal, TypeAlias

from proofkit._evidence.events import CommandEnd, ServerEvent
from proofkit._evidence.plan import Commit, Plan
from proofkit._evidence.verdict import Outcome, Ruling

Tone: TypeAlias = Literal["good", "bad", "doubt", "neutral"]

RULINGS: dict[Ruling | None, tuple[str, Tone]] = {
    "proven": ("Proven", "good"),
    "unchanged": ("Unchanged", "good"),
    "refuted": ("Refuted", "bad"),
    "inconclusive": ("Inconclusive", "doubt"),
    None: ("No verdict yet", "neutral"),
}
OUTCOME_TONES: dict[Outcome, Tone] = {"pass": "good", "bug": "bad", "other": "doubt", "broken": "doubt"}
PAGE_EVENTS = {"refused": "refused request", "console-error": "console error", "request-failed": "failed request"}
# Those whose numbers are the same on every system, since the report may be rebuilt on another.
_SIGNALS = {int(signal.Signals[name]): name for name in ("SIGINT", "SIGABRT", "SIGKILL", "SIGSEGV", "SIGTERM")}


def ruling(plan: Plan, verdict: Ruling | None) -> tuple[str, Tone]:
    words, tone = RULINGS[verdict]
    of_guards = {"unchanged": "Guard holds", "refuted": "Guard fails"} if plan.guard else {}
    return of_guards.get(verdict or "", words), tone


def clipped(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def more(number: int, noun: str = "") -> str:
    """What ends a list of rows that was cut short. `listed` does the same within a sentence."""
    return "and " + (counted(number, f"more {noun}") if noun else f"{number:,} more")


def differences(regions: int) -> str:
    return {0: "no pixel differs", 1: "1 region differs"}.get(regions, f"{regions} regions differ")


def server_change(change: ServerEvent) -> str:
    return change.kind if change.kind != "exited" or change.returncode is None else _exit(change.returncode)


def command_end(end: CommandEnd) -> str:
    return "was killed at its timeout" if end.timed_out else _exit(end.returncode)


def _exit(code: int) -> str:
    return f"exited with status {code}" if code >= 0 else f"died of {_SIGNALS.get(-code, f'signal {-code}')}"


def short(commit: Commit) -> str:
    return (commit.sha[:7] or "folder") + ("+changes" if commit.dirty else "")
