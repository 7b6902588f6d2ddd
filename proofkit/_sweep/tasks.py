"""Running a sweep's cells. A task is a generator that yields the cells it needs next, and goes on once they are sealed.

A cell that the folder holds already is never run again, which is all that `--resume` takes.
"""

import shutil
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeAlias

from proofkit._engine.executor import Executor
from proofkit._engine.pairs import Pair, Variant
from proofkit._engine.run import RunSession
from proofkit._engine.scheduler import Scheduler
from proofkit._engine.sealing import Sealer
from proofkit._evidence import store
from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Side
from proofkit._evidence.seal import Unsealed
from proofkit._scenario.schedule import Schedule


class Needed(NamedTuple):
    variant: str
    side: Side
    repeat: int
    schedule: Schedule
    defects: int  # 0 if its faults only count calls
    serial: bool


Task: TypeAlias = Generator[Sequence[Needed], None, None]
_Key: TypeAlias = tuple[str, Side, int]


class Tasks:
    def __init__(
        self,
        session: RunSession,
        executor: Executor,
        sealer: Sealer,
        folder: Path,
        *,
        on_cell: Callable[[Cell], object],
        earlier: Callable[[Needed], Cell | None],
    ) -> None:
        """`earlier` gives a history that need not be made again."""
        self.cells: dict[_Key, Cell] = {}
        self.scheduler: Scheduler | None = None  # the latest
        self._session, self._executor, self._sealer, self._folder = session, executor, sealer, folder
        self._on_cell, self._earlier = on_cell, earlier
        self._waiting: dict[_Key, list[tuple[Task, set[_Key]]]] = {}  # by the cell that is under way
        self._ready: list[Task] = []

    def add(self, cell: Cell) -> None:
        self.cells[cell.variant, cell.side, cell.repeat] = cell
        self._on_cell(cell)

    def start(self, task: Task) -> None:
        """One task may start others, whose cells then come before those that are waiting."""
        self._ready.append(task)

    def run(self, tasks: Iterable[Task], session: RunSession | None = None) -> bool:
        """Returns whether they all came to their end. `session` may have another deadline."""
        self._ready, self._waiting = list(tasks), {}
        if pairs := self._advance():
            with ThreadPoolExecutor(1) as self._tidying:
                self.scheduler = (session or self._session).run(pairs, self._executor, self._after)
            self.scheduler.cells.clear()
        return not self._waiting

    def _after(self, _: Pair, ended: Sequence[Unsealed]) -> list[Pair]:
        for unsealed in ended:
            self.add(cell := self._sealer.seal_next(self._folder, unsealed))
            if not (self._session.request.options.keep_scratch or cell.breakages):  # or it would pile up to the end
                self._tidying.submit(shutil.rmtree, unsealed.journal.folder.parent, ignore_errors=True)
            for task, lacking in self._waiting.pop(key := (cell.variant, cell.side, cell.repeat), ()):
                lacking.remove(key)
                self._ready += [] if lacking else [task]
        return self._advance()

    def _advance(self) -> list[Pair]:
        new: dict[tuple[str, int], dict[Side, Needed]] = defaultdict(dict)
        for task in self._ready:  # it grows as they start others
            for needs in task:
                for each in needs:
                    if not (each[:3] in self.cells or each[:3] in self._waiting) and (cell := self._earlier(each)):
                        store.copy_cell(self._folder, self._session.request.loaded[0].proof.name, cell)
                        self.add(cell)
                if lacking := {each[:3] for each in needs} - self.cells.keys():
                    for each in [each for each in needs if each[:3] in lacking and each[:3] not in self._waiting]:
                        new[each.variant, each.repeat][each.side] = each
                    for key in lacking:
                        self._waiting.setdefault(key, []).append((task, lacking))
                    break
        self._ready = []
        return [self._pair(by_side) for by_side in new.values()]

    def _pair(self, needs: Mapping[Side, Needed]) -> Pair:
        first = next(iter(needs.values()))
        return Pair(
            proof=self._session.request.loaded[0].proof.name,
            variant=Variant(first.variant, schedules={side: each.schedule for side, each in needs.items()}),
            defects=first.defects,
            repeat=first.repeat,
            sides=tuple(sorted(needs, reverse=True)),  # in turn, what base leaves must not help head
            serial=first.serial,
        )
