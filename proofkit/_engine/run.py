"""A whole run, from loading the scenarios to the result."""

import contextlib
import functools
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds.build import BuildFailed
from proofkit._builds.git import repository_root
from proofkit._cell.workers import Workers, for_run
from proofkit._engine.background import FrontEnd
from proofkit._engine.builds import Builder, BuiltSide
from proofkit._engine.early_media import EarlyMedia
from proofkit._engine.executor import Executor
from proofkit._engine.guards import former_guards, is_gone, unmatched, with_guards
from proofkit._engine.loading import load
from proofkit._engine.local import Local
from proofkit._engine.pairs import Pair, pairs_of
from proofkit._engine.plan import plan_of
from proofkit._engine.proof_strategy import ProofStrategy
from proofkit._engine.request import Invocation, Request
from proofkit._engine.result import Result, conclude
from proofkit._engine.scheduler import AddsPairs, Scheduler
from proofkit._engine.sealing import Sealer
from proofkit._engine.suites import with_suites
from proofkit._errors import Cancelled, ProofkitError, UsageError
from proofkit._evidence import store
from proofkit._evidence.plan import Plan, Side
from proofkit._exits import ExitCode
from proofkit._faults.runtimes import RUNTIMES
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.select import LoadedProof, declares_proof
from proofkit.progress import Notice


def prove(invocation: Invocation) -> Result:
    with ExitStack() as stack:
        session = RunSession.begin(invocation, stack)
        request, front_end = session.request, session.front_end
        plans = {loaded.proof.name: plan_of(loaded, request) for loaded in request.loaded}
        pairs, sealer = pairs_of(request), Sealer(request, session.scratch)
        with evidence_folder(invocation.out, request.sides.root, plans) as folder:
            executor = session.executor(plans, pairs)
            sealer.write_plans(folder, plans.values())
            early = stack.enter_context(EarlyMedia(session.scratch, plans, sealer.seal_on_trial))
            strategy = ProofStrategy(request, plans, pairs, front_end)
            scheduler = session.run(strategy.opening, executor, early.watching(strategy.after))

        ended = [evolve(plan, stopped=scheduler.stopped) for plan in plans.values()]
        front_end.uninterrupted(lambda: sealer.seal(folder, ended, scheduler.cells, executor.journals))
        scheduler.cells.clear()  # the folder has them now
        executor.journals.clear()
        result = conclude(folder, partial=request.options.part is not None, drafts=early.drafts())
        return session.finish(result, scheduler, sealer)


@frozen
class RunSession:
    """What every cell of a run needs. It lasts until `stack` closes."""

    request: Request
    scratch: Path
    workers: Workers
    stack: ExitStack
    front_end: FrontEnd
    deadline: float | None

    @classmethod
    def begin(cls, invocation: Invocation, stack: ExitStack, *, resumes: bool = False) -> "RunSession":
        options, front_end = invocation.options, invocation.front_end
        if not resumes:
            store.require_empty(invocation.out)
        scratch = stack.enter_context(owned_scratch(keep=options.keep_scratch))
        workers = stack.enter_context(for_run())
        for runtime in RUNTIMES.values():
            stack.callback(runtime.forget)
        present = [each for each in invocation.paths if not (options.guard and is_gone(each))]
        loaded = load(present, scratch, workers, front_end)
        sides = invocation.resolve(not_app=_not_app(loaded, invocation.repo, invocation.out))
        loaded = with_suites(loaded, sides, scratch)
        if options.guard:
            reader = functools.partial(load, scratch=scratch, workers=workers, front_end=front_end)
            former, unread = former_guards(invocation.paths, loaded, sides, scratch, reader)
            if mistaken := unmatched((each for each in invocation.paths if each not in present), former, sides.root):
                loaded = (*loaded, *reader(mistaken))  # which says what is wrong with them
            sides = evolve(sides, warnings=(*sides.warnings, *unread))
            loaded = with_guards([*loaded, *with_suites(former, sides, scratch)], sides, every=options.guard == "every")
        for warning in sides.warnings:
            front_end.tell(Notice(warning, warning=True))
        deadline = None if options.budget is None else time.monotonic() + options.budget
        return cls(Request(loaded, sides, Path.cwd(), options), scratch, workers, stack, front_end, deadline)

    def executor(self, plans: Mapping[str, Plan], pairs: Sequence[Pair]) -> Executor:
        """One that is ready for these pairs: here, both sides are built and the targets found."""
        if self.request.options.cluster is None:
            executor: Executor = Local(self.request, plans, self.scratch, self.stack, self.workers, self.front_end)
        else:
            from proofkit._engine.cluster import Cluster  # Dask is an extra

            executor = Cluster(self.request, plans, self.scratch, self.stack, self.front_end)
        executor.prepare(pairs)
        if self.front_end.cancelled:
            raise Cancelled
        return executor

    def builds(self) -> dict[Side, BuiltSide | BuildFailed]:
        """Those that an executor has just made for the session's one proof, so none is made again."""
        request = evolve(self.request, options=evolve(self.request.options, rebuild=False))
        builds = Builder(request, self.scratch, self.stack, FrontEnd()).ready(request.loaded)
        return {side: built for (_, side), built in builds.items()}

    def run(self, pairs: Sequence[Pair], executor: Executor, further: AddsPairs) -> Scheduler:
        scheduler = Scheduler(self.request.options, pairs, executor, further, self.front_end, self.deadline)
        self.front_end.uninterrupted(scheduler.run)
        if scheduler.error and not scheduler.cells:
            raise scheduler.error
        return scheduler

    def finish(self, result: Result, scheduler: Scheduler | None, sealer: Sealer) -> Result:
        """Close the session, and add to the result what went wrong with the run itself."""
        late = (scheduler and scheduler.error, _closed(self.stack))
        errors = tuple(sealer.without_secrets(str(error)) for error in late if error)
        if self.request.options.keep_scratch:
            kept = f"Scratch, with raw logs and secrets, is kept in {self.scratch} until `proofkit clean`."
            result = evolve(result, warnings=(*result.warnings, kept))
        failed = errors or (scheduler and scheduler.machinery_failed)
        code = ExitCode.INTERRUPTED if self.front_end.cancelled else ExitCode.FAILED if failed else result.exit_code
        return evolve(result, exit_code=int(code), errors=errors)


def _not_app(loaded: Sequence[LoadedProof], repo: Path, out: Path | None) -> list[Path]:
    """The files whose being uncommitted is no reason for a warning."""
    paths = [*(path for each in loaded for path in each.paths), *([out] if out else [])]
    with contextlib.suppress(UsageError):  # two supplied checkouts need no repository
        paths += [repository_root(repo) / name for each in loaded for name in each.proof.copy]
        paths += filter(declares_proof, repository_root(repo).glob("*.py"))  # as `init` leaves one
    return paths


@contextlib.contextmanager
def evidence_folder(out: Path | None, root: Path, proofs: Iterable[str]) -> Iterator[Path]:
    """If no cell gets to run, it is left as it was found, so that the same --out serves for the next try."""
    existed = out is not None and out.exists()
    folder = store.new_folder(out, root)
    try:
        yield folder
    except BaseException:
        for made in [folder / name for name in proofs] if existed else [folder]:
            shutil.rmtree(made, ignore_errors=True)
        raise


def _closed(stack: ExitStack) -> ProofkitError | None:
    try:
        stack.close()
    except ProofkitError as error:
        return error
    return None
