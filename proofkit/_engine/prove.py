"""A whole run, up to its sealed evidence."""

import shutil
import signal
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from attrs import evolve, frozen

from proofkit._engine.executor import Executor
from proofkit._engine.local import Local
from proofkit._engine.pairs import pairs_of
from proofkit._engine.plan import plan_of, redacted
from proofkit._engine.progress import Progress
from proofkit._engine.request import Request
from proofkit._engine.schedule import Schedule
from proofkit._engine.sealer import Sealer
from proofkit._errors import ProofkitError
from proofkit._evidence import store
from proofkit._evidence.plan import Plan
from proofkit._processes.scratch import owned_scratch
from proofkit._secrets.redact import Redactor


@frozen
class Ending:
    interrupted: bool
    kept_scratch: Path | None
    errors: tuple[str, ...]  # that came too late to be worth the evidence: a lost cluster, a process that stays


def prove(request: Request, out: Path, progress: Progress) -> Ending:
    deadline = None if request.budget is None else time.monotonic() + request.budget
    plans = {chosen.proof.name: plan_of(chosen, request) for chosen in request.chosen}
    pairs = pairs_of(request)
    with ExitStack() as stack:
        scratch = stack.enter_context(owned_scratch(keep=request.keep_scratch))
        sealer = Sealer(request, scratch)
        executor = _executor(request, plans, scratch, stack, progress)
        executor.prepare(pairs)
        _write_plans(out, plans.values(), sealer.redactor())
        schedule = Schedule(pairs, executor, progress, auto=request.repeat == "auto", deadline=deadline)
        schedule.run()
        if schedule.error and not schedule.cells:
            for name in plans:
                shutil.rmtree(out / name)  # so that the same --out serves for the next try
            raise schedule.error
        with _interrupts_held() as held:
            redactor = sealer.seal(out, schedule.cells, executor.journals)
            _write_plans(out, (evolve(plan, stopped=schedule.stopped) for plan in plans.values()), redactor)
        errors = [schedule.error]
        try:
            stack.close()
        except ProofkitError as error:
            errors.append(error)
    told = tuple(redactor.without_secrets(str(error)) for error in errors if error)
    return Ending(schedule.stopped == "interrupt" or bool(held), scratch if request.keep_scratch else None, told)


@contextmanager
def _interrupts_held() -> Iterator[list[int]]:
    """A Ctrl-C in the middle of sealing would lose cells that had finished."""
    held: list[int] = []
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda number, _: held.append(number)))
        yield held


def _executor(
    request: Request, plans: Mapping[str, Plan], scratch: Path, stack: ExitStack, progress: Progress
) -> Executor:
    if request.cluster is None:
        return Local(request, plans, scratch, stack, progress)
    from proofkit._engine.cluster import Cluster  # Dask is an extra

    return Cluster(request, plans, scratch, stack, progress)


def _write_plans(out: Path, plans: Iterable[Plan], redactor: Redactor) -> None:
    for plan in plans:
        store.write_plan(out, redacted(plan, redactor))
