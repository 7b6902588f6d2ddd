"""The processes in which the user's code runs. This module is quick to import, so that they can load early."""

import atexit
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from proofkit._processes.standalone.forks import ForkServer
from proofkit._processes.supervised import Forked, Supervised


class Workers(ForkServer):
    """Forks of one process that has imported proofkit and nothing of the user's, so that each starts clean."""

    def __init__(self) -> None:
        super().__init__(preload=["proofkit._cell.warm"])

    def start(
        self,
        function: Callable[..., object] | str,
        *arguments: object,
        cwd: Path,
        stdout: Path,
        env: Mapping[str, str] = os.environ,
        deferred: Path | None = None,
        preload: Sequence[str] = (),
    ) -> Supervised:
        """Call `function` in a new worker, which exits with 0 if it returns. It and its arguments are pickled.

        It may be named as "module:function". The modules in `preload` are imported once, for every later worker too.
        """
        forked = Forked(self, pickle.dumps((function, arguments)), preload)
        return Supervised.start(["a worker"], env=env, cwd=cwd, stdout=stdout, deferred=deferred, forked=forked)


_early: list[Workers] = []


def start_early() -> None:
    """For a process that is about to make a run: the workers load on one processor while it loads on another."""
    _early.append(workers := Workers())
    atexit.register(workers.close)  # if the run never comes to use them


def for_run() -> Workers:
    try:
        return _early.pop()
    except IndexError:
        return Workers()
