"""What a worker is told, and the marks by which it answers. Nothing here names the side."""

from pathlib import Path

from attrs import frozen

from proofkit._evidence.cell import CallAim
from proofkit._faults.locate import Located
from proofkit._scenario.fault import Fault
from proofkit._scenario.schedule import Order, Schedule

KEPT = "kept"  # the folder, in a kept worker's journal, that stays from cell to cell


@frozen(kw_only=True)
class Job:
    scenario: Path
    scenario_files: dict[str, str]  # SHA-256 by path from its folder, as the plan has them
    proof: str
    timeout: float
    defects: int
    checkout: Path
    faults: tuple[Fault, ...]  # in place of the declared ones, by position
    aim: CallAim | None
    schedule: Schedule | None  # for a sweep, whose cells only observe the scenario
    located: Located
    repositories: tuple[Path, ...]  # where the app's code must not come from
    exempt: tuple[Path, ...]  # the files in those that it may load all the same
    browser: Path | None
    headed: bool
    cwd: Path
    order: Order | None = None
    heads_tests: dict[str, bytes | None] | None = None  # both sides get them

    @property
    def overrun(self) -> str:
        return f"The scenario was still running after {self.timeout:g} s. If it needs longer, raise timeout= in @proof."


@frozen
class Reached:
    """A journal event that is never published: the scenario has "returned", or the worker has "finished"."""

    stage: str


@frozen
class Stall:
    """A journal event: the cell waited this long for a processor."""

    seconds: float
