"""Why a proof is refuted or inconclusive, and what to do about it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from proofkit._evidence.verdict import Reason
from proofkit._report.document import Block, Bullets, Line, code, fold, prose, strong
from proofkit._report.matrix import Row
from proofkit._report.phrases import counted
from proofkit._words import listed

_OPEN = 5
# For the reasons whose message does not always end in a remedy of its own.
REMEDIES = {
    "evidence-altered": "Copy the evidence folder again, or run the proof again.",
    "not-comparable": "Run the whole proof again, with one scenario and one pair of commits.",
    "cell-broken": "The scenario did not reach its end, so that run shows nothing. Mend what broke, and run it again.",
    "checks-differ": "Make the same checks, with the same windows and expected values, on both sides.",
    "hook-missing": "Start the app so that it keeps the environment that proofkit gives it.",
    "fault-not-fired": "Have the scenario reach the target, and call `run.wait_fired()` before it looks at the app.",
    "fault-underfired": "Wait until every defect has fired, or ask for no more defects than head has attempts.",
    "fault-misplaced": "Narrow the fault with `caller=`, `when=` or `run.arm()`, to the one call that matters.",
    "target-bypassed": "Aim the fault at what now does the work. If that is this call, check a value that it gives.",
    "order-not-forced": "Have each action do the same in every run, with no very short timeout and no background work.",
    "flaky": "Find the race, or wait for a condition with `run.until`. More repeats cannot remove a disagreement.",
    "control-failed": "With no defect, base must pass every check and not show the bug. Correct the scenario.",
    "base-already-fails": 'Correct the checks, or if head repairs this, use `claim="fix"` and name the bug.',
    "head-regressed": "The change breaks ordinary behaviour. Fix head, or the check if the new behaviour is meant.",
    "head-fails": "Fix head, or the check if it expects the wrong value.",
    "not-reproduced": "Aim the fault at the call that base does not guard, and check something that it then breaks.",
    "base-failed-differently": "Set `bug=` to what base really shows, if that is the bug which head fixes.",
}


def reason_lines(reasons: Sequence[Reason], rows: Sequence[Row]) -> list[Line]:
    """The deciding reason comes first. Cells that share a reason are told once, and so is each remedy."""
    if not reasons:
        return []
    meanings = {t.cell.id: f"{s.side}, {row.occasion}" for row in rows for s in row.own_sides for t in s.runs}
    alike = defaultdict(list)
    for reason in reasons:
        alike[reason.code, without_ports(reason.message)].append(reason)
    lines: list[Line] = []
    remedies = dict(REMEDIES)
    for group in alike.values():
        name, message = str(group[0].code), group[0].message
        ids = list(dict.fromkeys(each.cell for each in group if each.cell and each.cell not in message))
        meaning = f" ({meanings[ids[0]]})" if len(ids) == 1 and ids[0] in meanings else ""
        line: Line = (code(name), f" in {listed(ids)}{meaning}: " if ids else ": ", *prose(message))
        if len(alike) > 1:
            line = (strong("Also:" if lines else "Deciding reason:"), " ", *line)
        if remedy := remedies.pop(name, None):
            line += ("\n", strong("What to do:"), " ", *prose(remedy))
        lines.append(line)
    return lines


def reasons_section(reasons: Sequence[Reason], rows: Sequence[Row]) -> Iterator[Block]:
    if lines := tuple(reason_lines(reasons, rows)):
        yield Bullets(lines[:_OPEN])
    if rest := lines[_OPEN:]:
        yield from fold(counted(len(rest), "more reason"), [Bullets(rest)], essential=True)


def without_ports(message: str) -> str:
    """Each cell has ports of its own."""
    return re.sub(r"(?:(?<=:)|(?<=port ))\d{5}\b", "", message)
