"""A proof's cells as a reviewer reads them: a row for each defect count, with each side's repeats taken together."""

from collections import Counter, defaultdict

from attrs import frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Check
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import Side
from proofkit._evidence.verdict import CellResult, Outcome, ProofVerdict
from proofkit._report.phrases import OUTCOME_TONES, Tone, counted, literal


@frozen
class Trial:
    cell: Cell
    result: CellResult
    altered: bool


@frozen
class Repeats:
    """Every run of one side at one count. There are none if it was not run."""

    side: Side
    trials: tuple[Trial, ...]

    @property
    def outcomes(self) -> list[tuple[Outcome, int]]:
        """The commonest first, but "broken" last: a broken cell has the least to show."""
        tally = Counter(trial.result.outcome for trial in self.trials)
        return sorted(tally.items(), key=lambda item: (item[0] == "broken", -item[1]))

    @property
    def one_of_each_outcome(self) -> list[Trial]:
        """The first repeat with each outcome."""
        return [next(t for t in self.trials if t.result.outcome == outcome) for outcome, _ in self.outcomes]

    @property
    def shown(self) -> Cell | None:
        """The repeat that stands for the others in pictures and conversations."""
        return self.one_of_each_outcome[0].cell if self.trials else None

    @property
    def passed(self) -> bool:
        return all(trial.result.outcome == "pass" for trial in self.trials)

    @property
    def statuses(self) -> list[tuple[str, Tone]]:
        """Such as "bug", or with repeats "bug 4 of 5" and "pass 1 of 5"."""
        total = len(self.trials)
        return [
            (f"{outcome} {times} of {total}" if total > 1 else outcome, OUTCOME_TONES[outcome])
            for outcome, times in self.outcomes
        ] or [("not run", "neutral")]

    @property
    def fired(self) -> str:
        """Such as "fired 1 of 3", with a part for each fault."""
        results = [trial.result for trial in self.trials if trial.result.faults]
        parts = []
        for tallies in zip(*(result.faults for result in results), strict=False):
            low, high = min(tally.fired for tally in tallies), max(tally.fired for tally in tallies)
            fired = str(low) if low == high else f"{low} to {high}"
            parts.append(f"{fired} of {tallies[0].quota}" if results[0].defects else fired)
        return "fired " + ", ".join(parts) if parts else ""

    def readings(self, name: str) -> list[tuple[Check, int]]:
        """Each value that a check had, and in how many repeats. With more than one, the check varied."""
        alike = defaultdict(list)
        for trial in self.trials:
            for check in trial.cell.checks:
                if check.name == name:
                    alike[check.ok, literal(check.actual)].append(check)
        return sorted(((checks[0], len(checks)) for checks in alike.values()), key=lambda reading: -reading[1])


@frozen
class Row:
    count: int
    occasion: str  # "3 defects", "control", or "no fault"
    sides: tuple[Repeats, Repeats]

    @property
    def passed_control(self) -> bool:
        """It has to be there, but a reviewer has no need to read it."""
        return self.occasion == "control" and all(side.passed for side in self.sides)

    @property
    def checks(self) -> list[str]:
        cells = [trial.cell for side in self.sides for trial in side.trials]
        return list(dict.fromkeys(check.name for cell in cells for check in cell.checks))

    @property
    def failed_checks(self) -> list[str]:
        """Those that did not hold somewhere."""
        return [
            name for name in self.checks if not all(check.ok for side in self.sides for check, _ in side.readings(name))
        ]


def rows(proof: ProofEvidence, verdict: ProofVerdict) -> list[Row]:
    trials = defaultdict(list)
    altered = {flaw.cell for flaw in proof.altered}
    for cell, result in zip(proof.cells, verdict.cells, strict=True):
        trials[cell.side, cell.defects].append(Trial(cell, result, cell.id in altered))
    at_zero = "control" if proof.plan.declaration.faults else "no fault"
    return [
        Row(
            count,
            counted(count, "defect") if count else at_zero,
            (Repeats("base", tuple(trials["base", count])), Repeats("head", tuple(trials["head", count]))),
        )
        for count in sorted({*proof.plan.counts, *(cell.defects for cell in proof.cells)})
    ]
