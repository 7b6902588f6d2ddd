"""Base's histories from earlier sweeps, so that a further push pays only for head."""

import contextlib
import os
import re
import shutil
import sysconfig
import uuid
from collections.abc import Iterable
from pathlib import Path

from attrs import evolve

from proofkit._builds import cache
from proofkit._builds.conditions import may_be_read, variables_now
from proofkit._engine.builds import BuiltSide
from proofkit._evidence import codec, stored
from proofkit._evidence.cell import Cell, CellKey
from proofkit._evidence.plan import Plan
from proofkit._evidence.sweep import BASELINE
from proofkit._sweep.tasks import Needed


class EarlierRuns:
    """They are kept under all that a history depends on, and under what base has just done with no failure."""

    def __init__(self, plan: Plan, base: BuiltSide | None) -> None:
        """With no `base`, nothing is found or kept."""
        self._plan, self._base = plan, base
        self._folder: Path | None = None
        self._lacking: dict[CellKey, Path] = {}
        self.reused = 0

    def notice(self, cell: Cell) -> None:
        if (cell.side, cell.variant, cell.repeat) != ("base", BASELINE, 1) or not self._base or _looks_outside(cell):
            return
        tests = {name: text and text.hex() for name, text in (self._base.loaded.heads_tests or {}).items()}
        scenario = [self._plan.name, self._plan.scenario_files, tests]
        variables = {name: value for name, value in variables_now().items() if may_be_read(name, ())}
        behaviour = [
            sorted({repr((call.step, call.test, call.access, call.frames)) for call in cell.trace}),
            [(test.name, test.result) for test in cell.tests],
            [watch.runtimes for watch in cell.watches],
        ]
        machine = [self._plan.versions, sorted(variables.items()), _installed()]
        self._folder = cache.keep("sweeps", self._base.build.path, scenario, machine, behaviour) / "cells"

    def find(self, needed: Needed) -> Cell | None:
        """Only a first run. Those that confirm a finding, force an order or take pictures are always new."""
        schedule, is_first = needed.schedule, needed.repeat == (2 if needed.variant == BASELINE else 1)
        if not (self._folder and needed.side == "base" and is_first) or schedule.film or schedule.order:
            return None
        file = self._folder / f"{codec.digest(evolve(schedule, patience=None).as_data())}.json"
        with contextlib.suppress(stored.Damaged):
            cell, is_intact = stored.load(file, Cell)
            if is_intact:
                self.reused += 1
                return evolve(cell, variant=needed.variant, run=uuid.uuid4().hex, fingerprint=self._plan.fingerprint)
        self._lacking[CellKey("base", needed.defects, needed.repeat, needed.variant)] = file
        return None

    def keep(self, cells: Iterable[Cell], *, is_steady: bool) -> None:
        """Once anything has failed to repeat, none of them is to be trusted."""
        if self._folder and not is_steady:
            shutil.rmtree(self._folder, ignore_errors=True)
        with contextlib.suppress(OSError):  # the next sweep is only slower
            for cell in cells if is_steady else ():
                if cell.key in self._lacking and not (cell.breakages or cell.files):
                    stored.save(self._lacking[cell.key], cell, schema=codec.SCHEMA)


def _looks_outside(baseline: Cell) -> bool:
    """At a file or a server that the next sweep might find changed."""
    peers = (call.access.subject for call in baseline.trace if call.access and call.access.kind == "peer")
    return bool(baseline.spared or baseline.blindness) or any(re.search(r":\d+$|^/", peer) for peer in peers)


def _installed() -> list[tuple[str, int]]:
    """The programs, the packages, whose folders name their versions, and proofkit itself."""
    folders = [Path(each) for each in (*os.get_exec_path(), sysconfig.get_path("purelib")) if os.path.isdir(each)]
    files = [*(file for folder in folders for file in folder.glob("*")), *Path(__file__).parents[1].rglob("*.py")]
    return sorted((file.name, file.stat().st_size if os.path.isfile(file) else 0) for file in files)
