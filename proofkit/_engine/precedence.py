"""Head meets its defects before any other cell has done anything outside itself, so that nothing can have helped it.

The other cells start all the same. One that is about to reach outside is stopped, and runs again when head has ended.
"""

import threading
from pathlib import Path

from proofkit._engine.pairs import Pair
from proofkit._evidence.journal import Journal
from proofkit._faults.spills import Fence, Fenced


class Precedence:
    """The pairs that lead must be placed before the others."""

    def __init__(self, scratch: Path) -> None:
        self._closed = scratch / "head-is-running"
        self._leading = 0
        self._changed = threading.Condition()

    def placed(self, pair: Pair) -> None:
        self._count(pair.leads)

    def ended(self, pair: Pair) -> None:
        self._count(-pair.leads)

    def fence(self, pair: Pair, journal: Journal) -> None:
        if not (pair.variant and (pair.variant.schedules or pair.variant.work)):  # only a proof's cells
            journal.add(Fence(None if pair.leads else self._closed))

    def has_waited(self, journal: Journal) -> bool:
        """Whether the fence stopped this cell. If so, this returns when it may run again."""
        if not any(journal.read(Fenced)):
            return False
        with self._changed:
            return self._changed.wait_for(lambda: not self._leading)

    def _count(self, change: int) -> None:
        with self._changed:
            if change > 0:
                self._closed.touch()
            self._leading += change
            if change and not self._leading:
                self._changed.notify_all()
                self._closed.unlink(missing_ok=True)
