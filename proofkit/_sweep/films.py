"""One more run of each confirmed finding, for its pictures. Filming changes timing, so no verdict rests on it."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import Harm
from proofkit._judge.sweep.findings import causes
from proofkit._judge.sweep.trials import Trials, worse_side
from proofkit._scenario.schedule import Film, Schedule
from proofkit._sweep.tasks import Needed, Task


def films(
    judged: Trials, schedules: Mapping[tuple[str, Side], Schedule], sides: Sequence[Side], serial: bool
) -> Iterator[Task]:
    """A side that has no such place is filmed with no failure."""
    for cause in [cause for cause in causes(judged) if cause.standing == "confirmed"]:
        trial, worse = cause.trial, worse_side(cause.kind)
        schedule, cell = schedules[trial.name, worse], judged.cells(trial.name, worse)[0]
        has_page = any(each.page_states for each in judged.cells(trial.control, worse))
        if has_page and (film := _film(schedule, cell, judged.reactions(trial, worse)[0].harms[:1])):
            own = {side: schedules.get((trial.name, side), Schedule(tests=schedule.tests)) for side in sides}
            yield _asking([Needed(trial.filmed, s, 1, evolve(own[s], film=film, repeats=0), 1, serial) for s in sides])


def _film(schedule: Schedule, cell: Cell, harms: Sequence[Harm]) -> Film | None:
    shown_in = [harm.step for harm in harms if not harm.checks]
    if cell.tests:
        return next((Film(state.step, *shown_in) for state in cell.page_states if state.is_after_failure), None)
    wrong = [check.name for check in cell.checks if not check.ok and (check.step in shown_in or not shown_in)]
    return Film(schedule.faults[0].step or "", *wrong[:1])


def _asking(needs: Sequence[Needed]) -> Task:
    yield needs
