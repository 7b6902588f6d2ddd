"""A whole run, from loading the scenarios to the result."""

import contextlib
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve

from proofkit._builds.git import repository_root
from proofkit._builds.sides import Sides
from proofkit._cell.workers import Workers, for_run
from proofkit._engine.background import Caller
from proofkit._engine.executor import Executor
from proofkit._engine.loading import load
from proofkit._engine.local import Local
from proofkit._engine.pairs import Variant, pairs_of
from proofkit._engine.plan import plan_of
from proofkit._engine.request import Options, Request
from proofkit._engine.result import Result, conclude
from proofkit._engine.schedule import Schedule
from proofkit._engine.sealing import Sealer
from proofkit._errors import Cancelled, ProofkitError, UsageError
from proofkit._evidence import store
from proofkit._evidence.plan import Plan
from proofkit._exits import ExitCode
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.select import Chosen
from proofkit.progress import Notice


def prove(
    paths: Sequence[str],
    repo: Path,
    resolve: Callable[[list[Path]], Sides],
    options: Options,
    out: Path | None,
    caller: Caller,
    variants: Sequence[Variant] = (),
) -> Result:
    """`resolve` is given the files that are no part of the app. `variants` are tried beside the declared faults."""
    store.require_empty(out)
    with ExitStack() as stack:
        scratch = stack.enter_context(owned_scratch(keep=options.keep_scratch))
        workers = stack.enter_context(for_run())
        chosen = load(paths, scratch, workers, caller)
        request = Request(chosen, resolve(_not_app(chosen, repo, out)), Path.cwd(), options)
        for warning in request.sides.warnings:
            caller.tell(Notice(warning, warning=True))

        deadline = None if options.budget is None else time.monotonic() + options.budget
        plans = {each.proof.name: plan_of(each, request, variants) for each in chosen}
        pairs, sealer = pairs_of(request, variants), Sealer(request, scratch)
        with _evidence_folder(out, request.sides.root, plans) as folder:
            executor = _executor(request, plans, scratch, stack, workers, caller)
            executor.prepare(pairs)
            if caller.cancelled:
                raise Cancelled
            sealer.write_plans(folder, plans.values())
            schedule = Schedule(request, plans, pairs, executor, caller, deadline)
            caller.uninterrupted(schedule.run)
            if schedule.error and not schedule.cells:
                raise schedule.error

        ended = [evolve(plan, stopped=schedule.stopped) for plan in plans.values()]
        caller.uninterrupted(lambda: sealer.seal(folder, ended, schedule.cells, executor.journals))
        errors = tuple(sealer.without_secrets(str(error)) for error in (schedule.error, _closed(stack)) if error)

    result = conclude(folder, partial=options.part is not None)
    if options.keep_scratch:
        kept = f"Scratch, with raw logs and secrets, is kept in {scratch} until `proofkit clean`."
        result = evolve(result, warnings=(*result.warnings, kept))
    failed = errors or schedule.machinery_failed
    code = ExitCode.INTERRUPTED if caller.cancelled else ExitCode.FAILED if failed else result.exit_code
    return evolve(result, exit_code=int(code), errors=errors)


def _not_app(chosen: Sequence[Chosen], repo: Path, out: Path | None) -> list[Path]:
    """The files whose being uncommitted is no reason for a warning."""
    paths = [*(path for each in chosen for path in each.paths), *([out] if out else [])]
    with contextlib.suppress(UsageError):  # two supplied checkouts need no repository
        paths += [repository_root(repo) / name for each in chosen for name in each.proof.copy]
    return paths


@contextlib.contextmanager
def _evidence_folder(out: Path | None, root: Path, proofs: Iterable[str]) -> Iterator[Path]:
    """If no cell gets to run, it is left as it was found, so that the same --out serves for the next try."""
    existed = out is not None and out.exists()
    folder = store.new_folder(out, root)
    try:
        yield folder
    except BaseException:
        for made in [folder / name for name in proofs] if existed else [folder]:
            shutil.rmtree(made, ignore_errors=True)
        raise


def _executor(
    request: Request, plans: Mapping[str, Plan], scratch: Path, stack: ExitStack, workers: Workers, caller: Caller
) -> Executor:
    if request.options.cluster is None:
        return Local(request, plans, scratch, stack, workers, caller)
    from proofkit._engine.cluster import Cluster  # Dask is an extra

    return Cluster(request, plans, scratch, stack, caller)


def _closed(stack: ExitStack) -> ProofkitError | None:
    try:
        stack.close()
    except ProofkitError as error:
        return error
    return None
