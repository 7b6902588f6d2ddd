"""The processes in which the user's code runs. This module is quick to import, so that they can load early."""

import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from proofkit._processes.standalone.forks import ForkServer
from proofkit._processes.supervised import Forked, Supervised


class Workers(ForkServer):
    """Forks of one process that has imported proofkit and nothing of the user's, so that each starts clean."""

    def __init__(self) -> None:
        super().__init__(preload=["proofkit._cell.worker", "proofkit._cell.launch"])

    def start(
        self,
        function: Callable[..., object],
        *arguments: object,
        cwd: Path,
        stdout: Path,
        env: Mapping[str, str] = os.environ,
        deferred: Path | None = None,
        preload: Sequence[str] = (),
    ) -> Supervised:
        """Call `function` in a new worker, which exits with 0 if it returns. Both it and its arguments are pickled.

        The modules in `preload` are imported once, for this worker and every later one.
        """
        forked = Forked(self, pickle.dumps((function, arguments)), preload)
        return Supervised.start(["a worker"], env=env, cwd=cwd, stdout=stdout, deferred=deferred, forked=forked)
