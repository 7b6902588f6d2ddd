"""Outcomes and checks, with k of n where there are repeats."""

from proofkit._evidence.events import Check, Json
from proofkit._report.document import Block, Line, Span, code, fold, joined, status, strong, table, tick
from proofkit._report.matrix import Repeats, Row
from proofkit._report.phrases import clipped, counted, literal, more

_MATRIX_CHECKS = 5
_MATRIX_CHARACTERS = 80


def entry(row: Row, side: Repeats) -> Line:
    """One place in the matrix. It names only the checks that tell the sides apart, or that fail on both."""
    outcomes = joined(((status(*each),) for each in side.statuses), " ")
    lines = [joined([outcomes, (side.fired,) if side.fired else ()], " · ")]
    failed = row.failed_checks
    named = [name for name in row.checks if side.readings(name)]
    varied_first = sorted(named, key=lambda name: len(side.readings(name)) < 2)
    shown = [name for name in varied_first if name in failed][:_MATRIX_CHECKS]
    lines += [_brief(name, side) for name in shown]
    if rest := [name for name in named if name not in shown]:
        how_many = counted(len(rest), "more check" if shown else "check")
        holding = (tick(True), f" {how_many} {'holds' if len(rest) == 1 else 'hold'}")
        lines.append((more(len(rest), "check"),) if set(rest) & set(failed) else holding)
    return joined(lines)


def every_check(rows: list[Row]) -> list[Block]:
    body: list[list[Line | str]] = [
        [row.occasion, name, _wanted(row, name), *(_readings(side, name) for side in row.sides)]
        for row in rows
        for name in row.checks
    ]
    return fold("Every check", table(["Injected", "Check", "Expected", "Base", "Head"], body))


def every_cell(rows: list[Row]) -> list[Block]:
    """Without repeats, the matrix has said it all."""
    if all(len(side.trials) < 2 for row in rows for side in row.sides):
        return []
    alone = [Repeats(side.side, (trial,)) for row in rows for side in row.sides for trial in side.trials]
    body = [
        (cell.id, status(*one.statuses[0]), one.fired, failed_checks(cell.checks))
        for one in alone
        if (cell := one.shown)
    ]
    return fold(f"Every repeat ({counted(len(body), 'cell')})", table(["Cell", "Outcome", "Fault", "Checks"], body))


def failed_checks(checks: tuple[Check, ...]) -> Line:
    failed = [(tick(False), f" {check.name}: ", _value(check.actual)) for check in checks if not check.ok]
    return joined(failed) or ((tick(True), " all hold") if checks else ("none made",))


def _brief(name: str, side: Repeats) -> Line:
    readings = side.readings(name)
    if len(readings) > 1:
        values = joined(((_value(check.actual), f" ×{times}") for check, times in readings[:3]), ", ")
        rest = f" {more(len(readings) - 3)}" if readings[3:] else ""
        return (tick(all(check.ok for check, _ in readings)), f" {name} ", strong("varied"), ": ", *values, rest)
    check = readings[0][0]
    wanted: Line = () if check.ok else (", expected ", _value(check.equals))
    return (tick(check.ok), f" {name}: ", _value(check.actual), *wanted)


def _wanted(row: Row, name: str) -> Line:
    """One expectation, unless the sides or the repeats were held to different ones."""
    checks = [check for side in reversed(row.sides) for check, _ in side.readings(name)]
    lines: list[Line] = [(code(literal(check.equals)),) for check in checks]
    lines += [("bug: ", code(literal(check.bug))) for check in checks if check.names_bug and row.occasion != "control"]
    return joined(dict.fromkeys(lines))


def _readings(side: Repeats, name: str) -> Line:
    total = len(side.trials)
    return joined(
        (tick(check.ok), " ", code(literal(check.actual)), f" in {times} of {total}" if total > 1 else "")
        for check, times in side.readings(name)
    ) or ("not made" if total else "not run",)


def _value(value: Json) -> Span:
    return code(clipped(literal(value), _MATRIX_CHARACTERS))
