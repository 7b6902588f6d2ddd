"""One more run of each confirmed finding, for its pictures. Filming changes timing, so no verdict rests on it."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import BASELINE
from proofkit._judge.sweep.findings import causes
from proofkit._judge.sweep.trials import Trials, worse_side
from proofkit._scenario.schedule import Film, Schedule
from proofkit._sweep.tasks import Needed, Task


def films(
    judged: Trials, schedules: Mapping[tuple[str, Side], Schedule], sides: Sequence[Side], serial: bool
) -> Iterator[Task]:
    """A side that has no such place is filmed with no failure."""
    if not any(cell.views for cell in judged.cells(BASELINE, "head")):
        return
    for cause in [cause for cause in causes(judged) if cause.standing == "confirmed"]:
        trial, worse = cause.trial, worse_side(cause.kind)
        harms, cell = judged.reactions(trial, worse)[0].harms, judged.cells(trial.name, worse)[0]
        shown_in = {harm.step for harm in harms[:1] if not harm.checks}
        wrong = [check.name for check in cell.checks if not check.ok and (check.step in shown_in or not shown_in)]
        own = {side: schedules.get((trial.name, side), Schedule()) for side in sides}
        film = Film(own[worse].faults[0].step or "", *wrong[:1])
        yield _asking([Needed(trial.filmed, s, 1, evolve(own[s], film=film, repeats=0), 1, serial) for s in sides])


def _asking(needs: Sequence[Needed]) -> Task:
    yield needs
