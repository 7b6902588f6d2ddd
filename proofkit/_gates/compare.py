"""Base's failures against head's, by test and signature. No count decides anything."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from proofkit._evidence.gates import GateFailure
from proofkit._gates.runner import CommandRun
from proofkit._suites import signature
from proofkit._suites.results import TestCase, enclosing
from proofkit._words import listed

_LONGEST_SHOWN = 400


def failures(command: str, base: CommandRun, head: CommandRun) -> list[GateFailure]:
    before, after = _by_id(base), _by_id(head)
    # A runner reports a test under its own name, or under its file's or suite's when that fails as a whole.
    ran = {name for case in head.cases if case.result != "skipped" for name in (*enclosing(case.id), *case.containers)}
    found = [each for test in sorted({*before, *after}) for each in _one_test(test, before[test], after[test], ran)]
    regressed = any(failure.status in ("new", "changed") for failure in found)
    # Where the failed tests are base's own, another exit status is the only sign of, say, a crash after them.
    ends_otherwise = bool(base.returncode and head.returncode) and base.returncode != head.returncode and not regressed
    if base.unexplained or head.unexplained or ends_otherwise:
        found += _whole_command(command, base, head)
    return found


def warnings(base: CommandRun, head: CommandRun) -> Iterator[str]:
    if base.unusable:
        yield f"On base the command {base.unusable}, so every failure on head counts as new."
    ran = {case.id for case in head.cases if case.result != "skipped"}
    if lost := sorted({case.id for case in base.cases if case.result == "passed"} - ran):
        yield f"Head does not run these tests, which pass on base: {listed(lost)}."
    if retried := sorted({case.id for case in head.cases if case.retried}):
        yield f"These tests failed on head, and passed when the runner retried them: {listed(retried)}."


def shown(lines: Sequence[str], unlike: Sequence[str] = ()) -> str:
    """A signature on one short line. Of a long one, what tells it from `unlike`."""
    text = " ".join(lines)
    if len(text) > _LONGEST_SHOWN and (own := Counter(lines) - Counter(unlike)):
        text = " ".join(own)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]} …"


def _by_id(run: CommandRun) -> dict[str, list[TestCase]]:
    grouped = defaultdict(list)
    for case in run.cases:
        grouped[case.id].append(case)
    return grouped


def _one_test(test: str, base: list[TestCase], head: list[TestCase], ran: set[str]) -> Iterator[GateFailure]:
    """Several tests may have one name."""
    before, after = (Counter(case.signature for case in side if case.result == "failed") for side in (base, head))
    told = {case.signature: case.shown for case in (*base, *head)}
    for same in (before & after).elements():
        yield GateFailure(test=test, status="shared", base=shown(told[same]), head=shown(told[same]))
    for old, new in itertools.zip_longest((before - after).elements(), (after - before).elements()):
        if old is None:
            yield GateFailure(test=test, status="new", head=shown(told[new]))
        elif new is not None:
            yield _changed(test, told[old], told[new])
        else:
            passes = any(case.result == "passed" for case in head) if head else test in ran
            yield GateFailure(test=test, status="fixed" if passes else "gone", base=shown(told[old]))


def _whole_command(command: str, base: CommandRun, head: CommandRun) -> Iterator[GateFailure]:
    before, after = _ending(base), _ending(head)
    if not (head.returncode or head.unusable):
        yield GateFailure(test=command, status="fixed", base=shown(before))
    elif not (base.returncode or base.unusable):
        yield GateFailure(test=command, status="new", head=shown(after))
    # In any order, as tools that work in parallel print.
    elif before[0] == after[0] and Counter(base.signature) == Counter(head.signature):
        yield GateFailure(test=command, status="shared", base=shown(before), head=shown(after))
    else:
        yield _changed(command, before, after)


def _changed(test: str, before: Sequence[str], after: Sequence[str]) -> GateFailure:
    hidden = " (It differs from base's in a value that is not shown.)" if Counter(before) == Counter(after) else ""
    return GateFailure(test=test, status="changed", base=shown(before, after), head=shown(after, before) + hidden)


def _ending(run: CommandRun) -> list[str]:
    how = f"The command {run.unusable}." if run.unusable else f"Exit status {run.returncode}."
    return [how, *signature.of_output(run.output)]
