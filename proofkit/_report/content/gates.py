"""A test or lint command, compared across both commits."""

from collections import Counter
from collections.abc import Iterator

from proofkit._evidence.gates import GateFailure, GateResult, NewTest
from proofkit._report.content.method import commit_line, facts
from proofkit._report.document import (
    Block,
    Bullets,
    Heading,
    Line,
    Paragraph,
    Span,
    code,
    fold,
    prose,
    status,
    table,
    titled,
)
from proofkit._report.phrases import Tone, counted

# In the order that a reviewer cares about them.
FAILURES: dict[str, tuple[str, Tone]] = {
    "new": ("new failure", "bad"),
    "changed": ("changed failure", "bad"),
    "shared": ("fails the same way on base", "doubt"),
    "gone": ("failed on base, not run on head", "doubt"),
    "fixed": ("fixed", "good"),
}
ON_BASE: dict[str, tuple[str, Tone]] = {
    "fails": ("fails on base", "good"),
    "import-error": ("import error on base (weaker)", "doubt"),
    "passes": ("passes on base too", "neutral"),
    "skipped": ("skipped on base", "neutral"),
}


def gate_status(gate: GateResult) -> Span:
    if gate.regressed:
        return status("New or changed failures", "bad")
    if gate.untested:
        return status("Not tested", "doubt")
    if any(failure.status == "shared" for failure in gate.failures):
        return status("Fails as base does", "doubt")
    return status("No new failures", "good")


def new_test_status(gate: GateResult, new: NewTest) -> Span:
    """A test that head fails too shows no fix."""
    on_head = {failure.test for failure in gate.failures if failure.status in ("new", "changed", "shared")}
    if new.on_base == "fails" and new.test in on_head:
        return status("fails on base and on head", "doubt")
    return status(*ON_BASE[new.on_base])


def gate_section(gate: GateResult) -> Iterator[Block]:
    yield Heading(2, (gate_status(gate), " · ", code(gate.command)))
    yield Paragraph((_summary(gate),))
    if gate.untested:
        yield Bullets(tuple(map(prose, gate.untested)))
    failures = sorted(gate.failures, key=lambda failure: list(FAILURES).index(failure.status))
    yield from table(["Test", "Result", "On base", "On head"], map(_failure, failures))
    new_tests = [(code(new.test), new_test_status(gate, new), code(new.detail)) for new in gate.new_tests]
    yield from titled(("Head’s tests, run on base",), table(["Test", "Result", "Detail"], new_tests))
    if gate.warnings:
        yield from titled(("Warnings",), [Bullets(tuple(map(prose, gate.warnings)))])
    compared = "test and failure signature, from JUnit XML" if gate.by == "junit" else "exit status and output"
    made: dict[str, Line] = {"Base": commit_line(gate.base), "Head": commit_line(gate.head), "Compared by": (compared,)}
    yield from fold("How it was made", facts((name, [line]) for name, line in made.items()), essential=True)


def _summary(gate: GateResult) -> str:
    # A command that fails with no failed test, such as on a coverage threshold, is listed under its own name.
    tally = Counter[str](failure.status for failure in gate.failures if failure.test != gate.command)
    parts = [f"The command exits {gate.base_returncode} on base and {gate.head_returncode} on head."]
    if gate.by == "junit":
        failing = tally["new"] + tally["changed"] + tally["shared"]
        parts.append(f"Of the {counted(gate.passed + failing, 'test')} that head ran, {failing or 'none'} failed.")
    return " ".join(parts)


def _failure(failure: GateFailure) -> tuple[Span | Line, ...]:
    return code(failure.test), status(*FAILURES[failure.status]), code(failure.base or ""), code(failure.head or "")
