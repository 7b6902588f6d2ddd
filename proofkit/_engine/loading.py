"""Running scenario files in a process of their own, so that they can neither change nor hang the caller's."""

import io
import json
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from proofkit._cell.workers import Workers
from proofkit._engine.background import FrontEnd
from proofkit._errors import UsageError
from proofkit._processes.standalone.endings import ending
from proofkit._scenario.select import LoadedProof, select


def load(paths: Sequence[str], scratch: Path, workers: Workers, front_end: FrontEnd) -> tuple[LoadedProof, ...]:
    answer = scratch / "scenarios.pickle"
    # What they print may hold a secret that is not registered yet. Each cell prints it again, into its own log.
    with workers.start(_answer, answer, paths, cwd=Path.cwd(), stdout=scratch / "loading.log") as loader:
        front_end.wait(loader.wait)
    if not answer.exists():
        raise UsageError(f"Python {ending(loader.returncode or 0)} while it loaded {' and '.join(paths)}.")
    loaded: tuple[LoadedProof, ...] | UsageError = pickle.loads(answer.read_bytes())
    if isinstance(loaded, UsageError):
        raise loaded
    return loaded


class _PlainPickler(pickle.Pickler):
    """A declaration may hold a value of the scenario's own class, such as an enum's. Only this process knows those."""

    def reducer_override(self, value: Any) -> Any:
        if callable(value) or attrs.has(type(value)) or isinstance(value, Path | UsageError):
            return NotImplemented
        return json.loads, (json.dumps(value, default=dict),)


def _answer(file: Path, paths: Sequence[str]) -> None:
    pickled = io.BytesIO()
    try:
        _PlainPickler(pickled).dump(tuple(select(paths)))
    except UsageError as error:
        pickle.dump(error, pickled)
    file.write_bytes(pickled.getvalue())
