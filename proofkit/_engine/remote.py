"""What travels to a cluster's worker and back, and what the worker does with it. It shares no disk with the client."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds import packing
from proofkit._builds.sides import Sides
from proofkit._cell.workers import Workers
from proofkit._engine.background import FrontEnd, in_background
from proofkit._engine.local import Local
from proofkit._engine.pairs import Pair
from proofkit._engine.request import Options, Request
from proofkit._engine.sealing import Sealer
from proofkit._errors import ProofkitError
from proofkit._evidence import store
from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Plan
from proofkit._faults.calls import DigestKey
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.select import LoadedProof
from proofkit._version import __version__


@frozen(kw_only=True)
class RemoteProof:
    version: str
    plan: Plan
    loaded: LoadedProof
    files: dict[str, bytes]  # by path from the scenario's folder
    base: bytes
    head: bytes
    jobs: int | None
    digest_key: DigestKey


@frozen
class Sealed:
    cell: Cell
    media: dict[str, bytes]


def pack_proof(loaded: LoadedProof, plan: Plan, request: Request) -> RemoteProof:
    return RemoteProof(
        version=__version__,
        plan=plan,
        loaded=loaded,
        files={name: (loaded.file.parent / name).read_bytes() for name in loaded.files},
        base=packing.pack(request.sides.base, loaded.proof.copy),
        head=packing.pack(request.sides.head, loaded.proof.copy),
        jobs=request.options.jobs,
        digest_key=request.digest_key,
    )


def run_pair(sent: RemoteProof, pair: Pair, rebuild: bool) -> list[Sealed]:
    """The Dask task: a local run of one pair."""
    if sent.version != __version__:
        raise ProofkitError(
            f"A worker has proofkit {__version__}, but this is {sent.version}. Install the same on both."
        )
    is_cancelled = _cancellation()
    with ExitStack() as stack:
        scratch = stack.enter_context(owned_scratch())
        request = _request(sent, pair, scratch / "scenario", rebuild)
        local = Local(request, {pair.proof: sent.plan}, scratch, stack, stack.enter_context(Workers()), FrontEnd())
        local.prepare([pair])
        running = in_background(local.run, pair, local.place(pair) or "")
        while not wait([running], timeout=0.2).done:
            if is_cancelled():
                local.abandon()
        out = scratch / "evidence"
        sealer = Sealer(request, scratch)
        sealer.write_plans(out, [sent.plan])
        sealer.seal(out, [], running.result(), local.journals)  # the client adds the diff: it has both commits
        return [
            Sealed(cell, {file: (out / pair.proof / cell.folder / file).read_bytes() for file in cell.files})
            for cell in store.read(out).proofs[0].stored
        ]


def _request(sent: RemoteProof, pair: Pair, folder: Path, rebuild: bool) -> Request:
    for name, content in sent.files.items():
        store.write_atomically(folder / name, content)
    loaded = evolve(sent.loaded, file=folder / sent.loaded.file.name)
    sides = Sides(root=folder, base=packing.unpack(sent.base), head=packing.unpack(sent.head), warnings=())
    side = None if pair.sides[1:] else pair.sides[0]
    return Request((loaded,), sides, folder, Options(side=side, jobs=sent.jobs, rebuild=rebuild), sent.digest_key)


def _cancellation() -> Callable[[], bool]:
    """Dask cannot interrupt a task. It only marks one whose client has given up or died, so the task has to look."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: bool(task.state == "cancelled")
