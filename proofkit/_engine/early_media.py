"""Making a pair's comparison media while other cells are still running.

Only the final sealing knows all of a run's secrets. So a finished pair is sealed on trial, in scratch, and drawn from
that. The report uses such a draft only if the final evidence would give the very same pictures and words.
"""

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

from proofkit._engine.pairs import Pair
from proofkit._engine.scheduler import AddsPairs
from proofkit._errors import ProofkitError
from proofkit._evidence import store
from proofkit._evidence.events import Recording, Still
from proofkit._evidence.plan import SIDES, Plan
from proofkit._evidence.seal import Unsealed
from proofkit._judge import judge
from proofkit._report import matrix, media
from proofkit._report.pairs import row_pairs

MAX_BYTES = 64 * 2**20  # of drafts, which wait in memory
_NICENESS = 5


class EarlyMedia:
    def __init__(
        self, scratch: Path, plans: Mapping[str, Plan], seal_on_trial: Callable[[Path, Plan, Sequence[Unsealed]], None]
    ) -> None:
        self._scratch, self._plans, self._seal = scratch, plans, seal_on_trial
        self._pool = ThreadPoolExecutor(media.AT_ONCE, initializer=_let_cells_go_first)
        self._offered: list[Future[None]] = []
        self._ended: dict[tuple[str, tuple[str, int]], list[Unsealed]] = {}
        self._drafts: list[media.Draft] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def watching(self, further: AddsPairs) -> AddsPairs:
        """`further`, which the schedule calls as each pair ends, with that pair's drawing begun as well."""

        def after(pair: Pair, cells: Sequence[Unsealed]) -> Sequence[Pair]:
            self._offer(cells)
            return further(pair, cells)

        return after

    def _offer(self, cells: Sequence[Unsealed]) -> None:
        # A serial proof's cells are promised a quiet machine.
        wanted = not any(plan.declaration.serial for plan in self._plans.values())
        if wanted and cells[0].heading.repeat == 1 and all(map(_has_media, cells)):
            both = self._ended.setdefault((cells[0].proof, cells[0].heading.key.row), [])  # head's may end first, alone
            both += cells
            if len(both) == len(SIDES) and not (cells[0].heading.experiment or cells[0].heading.order):
                self._offered.append(self._pool.submit(self._draw, both))

    def drafts(self) -> list[media.Draft]:
        """Waits for those that were offered."""
        for future in self._offered:
            with contextlib.suppress(ProofkitError, OSError):  # the report tries again, and says what is wrong
                future.result()
        return self._drafts

    def _draw(self, cells: Sequence[Unsealed]) -> None:
        if sum(len(content) for draft in self._drafts for content in draft.contents) > MAX_BYTES:
            return
        with tempfile.TemporaryDirectory(dir=self._scratch) as trial:
            folder = Path(trial)
            self._seal(folder, self._plans[cells[0].proof], cells)
            evidence = store.read(folder)
            (proof,), (verdict,) = evidence.proofs, judge(evidence, partial=True).proofs
            pairs = (pair for row in matrix.rows(proof, verdict) for pair in row_pairs(folder, proof.plan, row))
            self._drafts.extend(filter(None, [media.draft(folder, pair) for pair in pairs if pair.complete]))


def _has_media(cell: Unsealed) -> bool:
    return any(cell.journal.read(Still)) or any(cell.journal.read(Recording))


def _let_cells_go_first() -> None:
    if sys.platform == "linux":  # where a thread has a priority of its own, which its ffmpeg inherits
        with contextlib.suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
