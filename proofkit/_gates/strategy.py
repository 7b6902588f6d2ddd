"""A gate's cells, one after another: base, then base with head's tests if asked, then head."""

import functools
import pickle
from collections.abc import Mapping, Sequence

from attrs import evolve

from proofkit._cell.job import Job, Reached
from proofkit._engine.background import FrontEnd
from proofkit._engine.pairs import Pair, Variant
from proofkit._errors import Cancelled, ProofkitError
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._evidence.plan import Side
from proofkit._evidence.seal import Unsealed
from proofkit._gates.runner import CommandRun, Runner
from proofkit._suites.test_files import lay_over
from proofkit.progress import Notice

NAME = "gate"
_RESULT = "result.pickle"  # not in the journal, since failures are compared before they are redacted


class GateStrategy:
    def __init__(self, runner: Runner, heads_tests: Mapping[str, bytes], front_end: FrontEnd) -> None:
        self.runner, self._front_end = runner, front_end
        self._runs: list[CommandRun] = []
        self._cells: list[tuple[Side, Mapping[str, bytes]]] = [("base", {}), ("head", {})]
        self._cells[1:1] = [("base", heads_tests)] if heads_tests else []

    def after(self, _: Pair, ended: Sequence[Unsealed]) -> list[Pair]:
        """Each cell gets the secrets that the earlier ones gave away."""
        for journal in (cell.journal for cell in ended):
            for breakage in journal.read(Breakage):
                raise ProofkitError(self.runner.redactor.text(breakage.message))
            if isinstance(result := pickle.loads((journal.folder / _RESULT).read_bytes()), ProofkitError):
                raise result
            self._runs.append(result[0])
            self.runner = evolve(self.runner, redactor=result[1])
        for side, files in self._cells[len(self._runs) :][:1]:
            self._front_end.tell(Notice(f"Running the command on {side}{' with the tests of head' * bool(files)}."))
            variant = Variant("tests" * bool(files), work=functools.partial(_run_command, self.runner, files))
            return [Pair(proof=NAME, variant=variant, defects=0, repeat=1, sides=(side,), serial=True)]
        return []

    def results(self) -> tuple[CommandRun, CommandRun | None, CommandRun]:
        if len(self._runs) < len(self._cells):
            raise Cancelled
        base, *mixed, head = self._runs
        return base, next(iter(mixed), None), head


def _run_command(runner: Runner, heads_tests: Mapping[str, bytes], job: Job, journal: Journal) -> None:
    """In the cell's worker."""
    result: object
    try:
        lay_over(job.checkout, heads_tests)
        result = runner.run(job.checkout, journal.folder.parent / NAME), runner.redactor
    except ProofkitError as error:
        result = error
    (journal.folder / _RESULT).write_bytes(pickle.dumps(result))
    journal.add(Reached("finished"))
