"""The matrix of outcomes and checks, with k of n where there are repeats, and what its words mean."""

from collections.abc import Iterator, Sequence
from itertools import islice

from attrs import evolve

from proofkit._evidence.contrast import contrast, literal
from proofkit._evidence.events import Check
from proofkit._evidence.plan import SIDES, Plan
from proofkit._report.content.source import scenario_anchor
from proofkit._report.document import (
    Block,
    Line,
    Paragraph,
    Span,
    Table,
    code,
    fold,
    joined,
    jump,
    status,
    strong,
    table,
    tick,
)
from proofkit._report.matrix import Repeats, Row
from proofkit._report.phrases import counted, more, short

_MATRIX_CHECKS = 5
_LONG_VALUE = 300  # characters, in the table of every check
_MOST_REPEATS = 20  # of one outcome
_OUTCOMES = {
    "pass": "every check held.",
    "bug": "the checks show the very bug that the scenario names.",
    "other": "a check failed, but not in the way that the scenario names as the bug.",
    "broken": "the scenario did not reach its end.",
}


def matrix_section(plan: Plan, rows: Sequence[Row]) -> Iterator[Block]:
    header = [(f"{side.title()} ", code(short(plan.commit(side)))) for side in SIDES]
    body = tuple(((strong(row.occasion),), *(_entry(row, side) for side in row.sides)) for row in rows)
    yield Table((("Injected",), *header), body, "matrix")
    yield from (Paragraph(line, "caption") for line in _explanations(rows))


def _explanations(rows: Sequence[Row]) -> Iterator[Line]:
    """Of the words that this matrix uses, and of no others."""
    sides = [side for row in rows for side in row.sides]
    examples = ((row, side.shown) for row in reversed(rows) for side in reversed(row.own_sides) if side.shown)
    terms = {"Base": "is the code before the change, and", "head": "the code with it."}
    for row, cell in islice(examples, 1):
        example = f"{cell.id} is {cell.side}’s run in the row “{row.occasion}”, repeat {cell.repeat}"
        terms["A cell"] = f"is one run of the scenario on one side: {example}."
    if any(row.occasion == "control" for row in rows):
        terms["The control"] = "has no defect, and shows that the scenario passes without one."
    seen = {run.result.outcome for side in sides for run in side.runs}
    terms |= {f"{outcome.title()}:": meaning for outcome, meaning in _OUTCOMES.items() if outcome in seen}
    if "bug" in seen and any(c.is_test and not c.names_bug for row in rows for c in row.failed_checks.values()):
        terms["Bug:"] = "a test failed while a defect fired."
    yield joined(((strong(term), f" {meaning}") for term, meaning in terms.items()), " ")
    if base := next((row.sides[0] for row in rows if _stopped_early(*row.sides)), None):
        yield (
            strong(f"“{base.fired}” on base is fair."),
            " A defect fires only when the app calls the target, and base made no more calls after it had failed."
            " Only a side that passes must withstand every defect.",
        )
    if any(row.aim or row.sides[1].disregarded for row in rows):
        yield (
            strong("Head makes other calls of the target than base does,"),
            " so a defect could be used up by a call that base never failed in. Each row that is “aimed at” a call"
            " tries head again with the defect on that call alone, and head must pass every such row that counts.",
        )


def _stopped_early(base: Repeats, head: Repeats) -> bool:
    if not (base.runs and head.runs) or base.passed or not head.passed:
        return False
    shown = base.one_of_each_outcome[0]
    all_seen = shown.result.fired == sum(sum(tally.armings) for tally in shown.cell.faults)
    return all_seen and shown.result.outcome != "broken" and 0 < shown.result.fired < head.runs[0].result.fired


def _entry(row: Row, side: Repeats) -> Line:
    """One place in the matrix. It names only the checks that tell the sides apart, or that fail on both."""
    outcomes = joined(((status(*each),) for each in side.statuses), " ")
    lines = [joined([outcomes, (side.fired,) if side.fired else ()], " · ")]
    if side.disregarded:
        lines.append(("does not count: the defect missed the call in which base met it",))
    varied_first = sorted(side.readings, key=lambda name: len(side.readings[name]) < 2)
    shown = [name for name in varied_first if name in row.failed_checks][:_MATRIX_CHECKS]
    lines += [_brief(row, side.readings[name]) for name in shown]
    if rest := side.readings.keys() - set(shown):
        noun = "test" if all(side.readings[name][0][0].is_test for name in rest) else "check"
        how_many = counted(len(rest), f"more {noun}" if shown else noun)
        holding = (tick(True), f" {how_many} {'holds' if len(rest) == 1 else 'hold'}")
        failed = [name for name in row.checks if name in rest and name in row.failed_checks]
        lines.append((jump(more(len(rest), noun), _anchor(row, failed[0]), code=False),) if failed else holding)
    return joined(lines)


def every_check(rows: Sequence[Row]) -> list[Block]:
    readings = (each for row in rows for side in row.sides for each in side.readings.items())
    unlisted = {name for name, values in readings if values[0][0].is_test}
    unlisted -= {name for row in rows for name in row.failed_checks}
    body: list[list[Line | Span | str]] = [
        [
            row.occasion,
            evolve(_name(checks[0]), place=_anchor(row, name)),
            _wanted(row, checks),
            *(_readings(row, side, name) for side in row.sides),
        ]
        for row in rows
        for name in row.checks
        for checks in [[check for side in reversed(row.sides) for check, _ in side.readings.get(name, ())]]
        if name not in unlisted
    ]
    rest = [Paragraph((f"Not listed: {counted(len(unlisted), 'test')} that passed in every cell.",))] * bool(unlisted)
    return fold("Every check", [*table(["Injected", "Check", "Expected", "Base", "Head"], body), *rest])


def every_cell(rows: Sequence[Row]) -> list[Block]:
    """Without repeats, the matrix has said it all."""
    if all(len(side.runs) < 2 for row in rows for side in row.sides):
        return []
    body: list[Sequence[Line | Span | str]] = []
    sides = [side for row in rows for side in row.own_sides]
    for side in sides:
        for outcome, times in side.outcomes:
            for run in islice((each for each in side.runs if each.result.outcome == outcome), _MOST_REPEATS):
                one = Repeats(side.side, (run,))
                body.append((run.cell.id, status(*one.statuses[0]), one.fired, failed_checks(run.cell.checks)))
            if times > _MOST_REPEATS:
                body.append((more(times - _MOST_REPEATS), status(*one.statuses[0]), "", ""))
    title = f"Every repeat ({counted(sum(len(side.runs) for side in sides), 'cell')})"
    return fold(title, table(["Cell", "Outcome", "Fault", "Checks"], body))


def failed_checks(checks: Sequence[Check]) -> Line:
    failed: list[Line] = [
        (tick(False), " ", _name(check), ": ", _value(check.actual, check.equals)) for check in checks if not check.ok
    ]
    failed[_MOST_REPEATS:] = [(more(len(failed) - _MOST_REPEATS),)] * (len(failed) > _MOST_REPEATS)
    return joined(failed) or ((tick(True), " all hold") if checks else ("none made",))


def _brief(row: Row, readings: Sequence[tuple[Check, int]]) -> Line:
    check = readings[0][0]
    opening = (tick(all(each.ok for each, _ in readings)), " ", _name(check))
    if len(readings) > 1:
        values = joined(((_value(each.actual, row.unlike(each)), f" ×{times}") for each, times in readings[:3]), ", ")
        return (*opening, " ", strong("varied"), ": ", *values, f" {more(len(readings) - 3)}" if readings[3:] else "")
    wanted: Line = () if check.ok or check.is_test else (", expected ", _value(check.equals, check.actual))
    if not check.ok and literal(check.actual) == literal(check.equals):
        wanted += (" (they differ in a part that was redacted)",)
    return (*opening, ": ", _value(check.actual, row.unlike(check)), *wanted)


def _wanted(row: Row, checks: Sequence[Check]) -> Line:
    """One expectation, unless the sides or the repeats were held to different ones."""
    lines: list[Line] = [(_value(check.equals, check.actual, _LONG_VALUE),) for check in _by_expectation(checks)]
    bugs = [check for check in checks if check.names_bug and row.occasion != "control"]
    lines += [("bug: ", _value(check.bug, check.equals, _LONG_VALUE)) for check in bugs]
    return joined(dict.fromkeys(lines))


def _by_expectation(checks: Sequence[Check]) -> list[Check]:
    """One for each expected value, and one that failed if any did."""
    return list({literal(check.equals): check for check in sorted(checks, key=lambda check: not check.ok)}.values())


def _readings(row: Row, side: Repeats, name: str) -> Line:
    total, readings = len(side.runs), side.readings.get(name, [])
    lines: list[Line] = [
        (tick(check.ok), " ", value, f" in {times} of {total}" if total > 1 else "")
        for check, times in readings[:_MOST_REPEATS]
        for value in [_value(check.actual, row.unlike(check), _LONG_VALUE)]
    ]
    if rest := readings[_MOST_REPEATS:]:
        lines.append((more(len(rest), "value"),))
    return joined(lines) or ("not made" if total else "not run",)


def _name(check: Check) -> Span:
    return jump(check.name, scenario_anchor(check.line), code=False)


def _anchor(row: Row, name: str) -> str:
    """Of a check's line in the table of every check."""
    return f"check/{row.name}/{name}"


def _value(value: object, unlike: object, limit: int = 80) -> Span:
    text, marks = contrast(value, unlike, limit)
    return Span(text, "code", marks=marks)
