"""Running pairs on Dask workers. This is the client's half; remote.py is the worker's."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from attrs import evolve

from proofkit._engine.background import FrontEnd
from proofkit._engine.pairs import Pair, begin_cell
from proofkit._engine.remote import RemoteProof, Sealed, pack_proof, run_pair
from proofkit._engine.request import Request
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._evidence.plan import Plan, Side
from proofkit._evidence.seal import Unsealed, gather, reopen
from proofkit._judge.outcome import outcome
from proofkit.progress import CellEnded, CellStarted

try:
    import distributed
except ImportError:
    raise UsageError("--cluster needs Dask. Install proofkit again with its `cluster` extra.") from None

_PATIENCE = 60  # seconds without any worker that takes tasks
_LONGEST_PAUSE = 10  # seconds for which a pair waits on a paused worker
_POLL = 0.2


class Cluster:
    """Each pair is pinned to a worker. Left alone, Dask would rerun a lost one without leaving a record."""

    def __init__(
        self, request: Request, plans: Mapping[str, Plan], scratch: Path, stack: ExitStack, front_end: FrontEnd
    ) -> None:
        self.journals: list[Journal] = []  # stays empty: secrets do not leave the workers
        self._request, self._plans, self._scratch, self._front_end = request, plans, scratch, front_end
        self._client = stack.enter_context(_connect(request.options.cluster or ""))
        self._proofs: dict[str, RemoteProof] = {}
        self._sent: dict[tuple[str, str], Any] = {}  # by worker and proof
        self._placed: list[tuple[Pair, str]] = []
        self._last_saw_workers = time.monotonic()
        self._abandon = threading.Event()

    def prepare(self, pairs: Sequence[Pair]) -> None:
        for loaded in self._request.loaded:
            self._proofs[loaded.proof.name] = pack_proof(loaded, self._plans[loaded.proof.name], self._request)

    def place(self, pair: Pair) -> str | None:
        placed, jobs = list(self._placed), self._request.options.jobs
        # A serial proof may share a database across machines, so it is alone on the whole cluster.
        if placed and (any(each.serial for each, _ in (*placed, (pair, ""))) or (jobs and 2 * len(placed) + 2 > jobs)):
            return None
        threads = self._workers()
        loads = {worker: [each for each, at in placed if at == worker] for worker in threads}
        for worker, load in sorted(loads.items(), key=lambda item: len(item[1])):
            rebuilding = self._request.options.rebuild and (worker, pair.proof) not in self._sent
            if not load or not (rebuilding or len(load) >= threads[worker] or any(p.alone for p in (pair, *load))):
                self._placed.append((pair, worker))
                return worker
        return None

    def run(self, pair: Pair, place: str) -> list[Unsealed]:
        for side in pair.sides:
            self._front_end.tell(CellStarted(pair.proof, str(pair.key(side))))
        plan = self._plans[pair.proof]
        cells = {side: begin_cell(pair, side, plan, self._scratch) for side in pair.sides}
        try:
            cells = self._filled(cells, self._await(pair, place))
        except ProofkitError:
            raise
        except Exception as error:  # whatever went wrong with Dask says nothing about the app
            for cell in cells.values():
                cell.journal.add(
                    Breakage(cause="machinery", message=f"The cluster's worker was lost or failed: {error}")
                )
        finally:
            self._placed.remove((pair, place))
        for side in pair.sides:
            ended = CellEnded(pair.proof, str(pair.key(side)), "stopped")
            self._front_end.tell(evolve(ended, result=outcome(gather(cells[side]))) if side in cells else ended)
        return list(cells.values())

    def abandon(self) -> None:
        self._abandon.set()

    def _workers(self) -> dict[str, int]:
        try:
            threads = self._running_workers()
        except Exception as error:
            raise ProofkitError(f"Lost the Dask scheduler at {self._request.options.cluster}: {error}") from None
        if threads or self._placed:  # a paused worker finishes what it has begun
            self._last_saw_workers = time.monotonic()
        elif time.monotonic() - self._last_saw_workers > _PATIENCE:
            raise ProofkitError(
                f"The cluster has had no worker for {_PATIENCE} s, or only ones that are paused for lack of memory. "
                f"Start one: `dask worker {self._request.options.cluster}`."
            )
        return threads

    def _running_workers(self) -> dict[str, int]:
        """With their numbers of threads. Dask pauses a worker that is short of memory, and it then starts no task."""
        threads: dict[str, int] = self._client.sync(self._client.scheduler.ncores_running)
        return threads

    def _await(self, pair: Pair, worker: str) -> list[Sealed]:
        sent = self._sent.get((worker, pair.proof))
        rebuild = self._request.options.rebuild and sent is None
        sent = sent or self._client.scatter([self._proofs[pair.proof]], workers=[worker], hash=False)[0]
        future = self._client.submit(run_pair, sent, pair, rebuild, workers=[worker], pure=False)
        could_run = time.monotonic()
        try:
            while not future.done():
                if self._abandon.wait(_POLL):
                    return []
                if worker not in self._client.nthreads():
                    raise ConnectionError("it left the cluster")
                if worker in self._running_workers() or self._client.call_stack(keys=[future.key]):
                    could_run = time.monotonic()
                elif time.monotonic() - could_run > _LONGEST_PAUSE:
                    raise TimeoutError("it was paused, perhaps for lack of memory, and did not start the pair")
            sealed: list[Sealed] = future.result(timeout=_PATIENCE)
        finally:
            future.cancel()
        self._sent[worker, pair.proof] = sent
        return sealed

    @staticmethod
    def _filled(cells: dict[Side, Unsealed], results: list[Sealed]) -> dict[Side, Unsealed]:
        """The cells are sealed once more with the others, to take out this machine's secrets and paths too."""
        filled = {}
        for sealed in results:
            cell = cells[sealed.cell.side]
            reopen(sealed.cell, sealed.media, cell.journal)
            there = sealed.cell
            heading = evolve(cell.heading, started=there.started, seconds=there.seconds, stall=there.stall)
            filled[there.side] = evolve(cell, heading=heading)
        return filled


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ProofkitError(
            f"No Dask scheduler answered at {address} ({error}). Start one with `dask scheduler`."
        ) from None
