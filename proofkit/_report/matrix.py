"""A proof's cells as a reviewer reads them: a row for each set of defects, with each side's repeats taken together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from attrs import frozen

from proofkit._evidence.cell import CallAim, Cell
from proofkit._evidence.contrast import literal
from proofkit._evidence.events import Check, Json, Tally
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import DeclaredFault, Plan, Side
from proofkit._evidence.verdict import CellResult, Outcome, ProofVerdict
from proofkit._report.phrases import OUTCOME_TONES, Tone, counted


@frozen
class CellRun:
    cell: Cell
    result: CellResult
    altered: bool


@frozen
class Repeats:
    """Every run of one side in one row. There are none if it was not run."""

    side: Side
    runs: tuple[CellRun, ...]

    @property
    def outcomes(self) -> list[tuple[Outcome, int]]:
        """The commonest first, but "broken" last: a broken cell has the least to show."""
        tally = Counter(run.result.outcome for run in self.runs)
        return sorted(tally.items(), key=lambda item: (item[0] == "broken", -item[1]))

    @cached_property
    def one_of_each_outcome(self) -> list[CellRun]:
        return [next(run for run in self.runs if run.result.outcome == outcome) for outcome, _ in self.outcomes]

    @property
    def shown(self) -> Cell | None:
        """The repeat that stands for the others in pictures and conversations."""
        return self.one_of_each_outcome[0].cell if self.runs else None

    @property
    def passed(self) -> bool:
        return all(run.result.outcome == "pass" for run in self.runs)

    @property
    def disregarded(self) -> bool:
        return bool(self.runs) and all(run.result.disregarded for run in self.runs)

    @property
    def statuses(self) -> list[tuple[str, Tone]]:
        """Such as "bug", or with repeats "bug 4 of 5" and "pass 1 of 5"."""
        total, counts = len(self.runs), not self.disregarded
        return [
            (f"{outcome} {times} of {total}" if total > 1 else outcome, OUTCOME_TONES[outcome] if counts else "neutral")
            for outcome, times in self.outcomes
        ] or [("not run", "neutral")]

    @property
    def fired(self) -> str:
        """Such as "fired 1 of 3", with a part for each fault."""
        by_cell = [list(zip(t.cell.faults, (each.fired for each in t.result.faults), strict=True)) for t in self.runs]
        parts = [_firings(tallies) for tallies in zip(*filter(None, by_cell), strict=False)]
        return "fired " + ", ".join(parts) if parts else ""

    @cached_property
    def readings(self) -> dict[str, list[tuple[Check, int]]]:
        """By name, each value that a check had, and in how many repeats. With more than one, the check varied."""
        alike: dict[str, dict[tuple[bool, str], list[Check]]] = defaultdict(lambda: defaultdict(list))
        for run in self.runs:
            for check in run.cell.checks:
                alike[check.name][check.ok, literal(check.actual)].append(check)
        return {
            name: sorted(((checks[0], len(checks)) for checks in values.values()), key=lambda reading: -reading[1])
            for name, values in alike.items()
        }


@frozen
class Row:
    variant: str
    count: int
    occasion: str  # what was to be injected: "3 defects", "control", or "no fault"
    sides: tuple[Repeats, Repeats]
    aim: CallAim | None = None  # with one, base's cells are those of an earlier row

    @property
    def name(self) -> str:
        """The middle of its cells' ids."""
        return f"{self.variant}-n{self.count}".removeprefix("-")

    @property
    def own_sides(self) -> tuple[Repeats, ...]:
        return self.sides[1:] if self.aim else self.sides

    @property
    def passed_control(self) -> bool:
        """A control that passed has to be there, but a reviewer has no need to read it."""
        return self.occasion == "control" and all(side.passed for side in self.sides)

    @property
    def checks(self) -> list[str]:
        return list(self.sides[0].readings | self.sides[1].readings)

    @cached_property
    def failed_checks(self) -> dict[str, Check]:
        """By name, the first failure of each check that did not hold somewhere."""
        readings = ((name, side.readings.get(name, ())) for name in self.checks for side in reversed(self.sides))
        return {name: check for name, values in readings for check, _ in reversed(values) if not check.ok}

    def unlike(self, check: Check) -> Json:
        """The value from which a reviewer needs to tell this one."""
        failed = self.failed_checks.get(check.name)
        return failed.actual if check.ok and failed else check.equals


def rows(proof: ProofEvidence, verdict: ProofVerdict) -> list[Row]:
    runs: dict[tuple[str, int, Side], list[CellRun]] = defaultdict(list)
    altered, plan = {flaw.cell for flaw in proof.altered}, proof.plan
    for cell, result in zip(proof.cells, verdict.cells, strict=True):
        runs[cell.variant, cell.defects, cell.side].append(CellRun(cell, result, cell.id in altered))
    aims = {cell.key.row: cell.aim for cell in proof.cells if cell.aim}
    keys = {*(("", count) for count in plan.counts), *(cell.key.row for cell in proof.cells)}
    found = []
    for variant, count in keys:
        aim = aims.get((variant, count))
        parent = aim.variant if aim else variant
        base, head = tuple(runs[parent, count, "base"]), tuple(runs[variant, count, "head"])
        occasion = "one after another" if proof.orders and not plan.declaration.faults else _occasion(plan, count)
        words = [parent, occasion, f"aimed at {_aimed_at(aim)}" if aim else ""]
        row = Row(variant, count, ", ".join(filter(None, words)), (Repeats("base", base), Repeats("head", head)), aim)
        found.append(((parent, count, bool(aim), len(variant), variant), row))
    return [row for _, row in sorted(found, key=lambda each: each[0])]


def _aimed_at(aim: CallAim) -> str:
    return str(aim.frames[0]) if aim.frames else aim.target


def _occasion(plan: Plan, count: int) -> str:
    faults = plan.declaration.faults
    if not count:
        return "control" if faults else "no fault"
    each = list(dict.fromkeys(_times(fault, count) for fault in faults))
    if each in ([], [counted(count, "defect")]):
        return counted(count, "defect")
    # times= overrides the count, which then only tells the rows apart.
    return " and ".join(each) + f" (n{count})" * (len(plan.counts) > 2)


def _times(fault: DeclaredFault, count: int) -> str:
    times = fault.options.get("times", str(count))
    return counted(int(times), "defect") if times.isdecimal() else "a defect on every call"


def _firings(repeats: Sequence[tuple[Tally, int]]) -> str:
    """Of one fault: in each repeat its tally, and the firings that the checks could have seen."""
    low, high = min(fired for _, fired in repeats), max(fired for _, fired in repeats)
    fired, quota = str(low) if low == high else f"{low} to {high}", repeats[0][0].quota
    if any(firings > quota for tally, _ in repeats for firings in tally.armings):  # times="all"
        return f"{fired} time{'s' * (high != 1)}"
    if (armings := max(_armings_used(tally, seen) for tally, seen in repeats)) > 1:
        return f"{fired} of {quota * armings} over {armings} armings"
    return f"{fired} of {quota}" if quota else fired


def _armings_used(tally: Tally, fired: int) -> int:
    used = 0
    for firings in tally.armings:
        used += firings > 0 and fired > 0
        fired -= firings
    return used
