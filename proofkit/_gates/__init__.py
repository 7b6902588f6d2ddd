"""A test or lint command, run on both commits and compared failure by failure."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds.build import Build, BuildFailed, copied_secrets
from proofkit._builds.sides import Sides
from proofkit._cell.workers import for_run
from proofkit._engine.background import FrontEnd
from proofkit._engine.pairs import Pair
from proofkit._engine.plan import plan_of
from proofkit._engine.request import Options, Request
from proofkit._engine.run import RunSession
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.seal import tail
from proofkit._gates import compare, new_tests, untested
from proofkit._gates.declared import TestFiles
from proofkit._gates.runner import Runner
from proofkit._gates.strategy import NAME, GateStrategy
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.command import refuse_shell_syntax, spelt
from proofkit._scenario.proof import ProofOptions
from proofkit._scenario.select import LoadedProof
from proofkit._secrets import Redactor, environment_secrets
from proofkit._suites import installed_copies
from proofkit._suites.suite import JUNIT, wants_junit


class NotCompared(ProofkitError):
    """A side did not build."""


@frozen(kw_only=True)
class GateRequest:
    command: Sequence[str]
    build: Sequence[Sequence[str]] = ()
    copy: Sequence[str] = ()
    new_tests: Sequence[Path] = ()
    rebuild: bool = False
    timeout: float = 3600


def gate(sides: Sides, request: GateRequest, front_end: FrontEnd) -> GateResult:
    """The comparison, redacted."""
    _validate(sides, request)
    known = [*environment_secrets(), *copied_secrets(sides.root, request.copy)]
    python_path = installed_copies.source_folders(request.command, sides.root)
    with ExitStack() as stack:
        session = _session(sides, request, stack, front_end)
        redactor = Redactor(known, {sides.root: "{repository}", session.scratch: "{scratch}"})
        redactor.learn([list(command) for command in (request.command, *request.build)])
        [loaded] = session.request.loaded
        first = Pair(proof=NAME, defects=0, repeat=1, sides=SIDES)
        try:
            executor = session.executor({NAME: plan_of(loaded, session.request)}, [first])
        except UsageError as mistake:
            raise UsageError(redactor.text(str(mistake))) from None
        builds = _built(session, redactor)
        files = new_tests.files(request.new_tests, sides.root, builds["head"].path)
        runner = Runner(request.command, request.timeout, redactor, sides.root, python_path)
        strategy = GateStrategy(runner, {file: (builds["head"].path / file).read_bytes() for file in files}, front_end)
        if error := session.run(strategy.after(first, ()), executor, strategy.after).error:
            raise error
        base, mixed, head = strategy.results()
        redactor = strategy.runner.redactor

        before, after = (TestFiles(builds[side].path, getattr(sides, side).files()) for side in SIDES)
        reasons = tuple(untested.reasons(base, head, before, after, junit=wants_junit(request.command)))
        tried = (
            tuple(new_tests.outcomes({file: after.text(file) for file in files}, base, mixed, head)) if mixed else ()
        )

    warnings = [*sides.warnings, *compare.warnings(base, head)]
    if python_path:
        warnings.append(
            f"The app is installed from the working tree, so each side's own {', '.join(python_path)} was put on "
            "PYTHONPATH. A module that a side lacks still comes from the working tree; --build can give each its own "
            "environment."
        )
    if files and not tried:
        warnings.append("The command ran no test from the files that --new-tests names.")
    made = GateResult(
        id="",
        command=spelt(request.command),
        base=sides.base.commit,
        head=sides.head.commit,
        by="junit" if wants_junit(request.command) else "output",
        base_returncode=base.returncode,
        head_returncode=head.returncode,
        passed=sum(case.result == "passed" for case in head.cases),
        failures=tuple(compare.failures(spelt(request.command), base, head)),
        new_tests=tried,
        warnings=tuple(warnings),
        untested=reasons,
    )
    return evolve(redactor.record(made), id=secrets.token_hex(6))


def _validate(sides: Sides, request: GateRequest) -> None:
    refuse_shell_syntax(request.command)
    if request.new_tests and not wants_junit(request.command):
        raise UsageError(f"--new-tests reports on each test, so the command must write JUnit XML to {JUNIT}.")
    if request.new_tests and sides.base.commit.supplied:
        raise UsageError("--new-tests would write head's files into your --base-dir. Use --base REF with --build.")


def _session(sides: Sides, request: GateRequest, stack: ExitStack, front_end: FrontEnd) -> RunSession:
    """A gate is a proof with no fault, whose cells run a command in place of a scenario."""
    scratch, workers = stack.enter_context(owned_scratch()), stack.enter_context(for_run())
    declared = ProofOptions(
        name=NAME,
        faults=(),
        defects=(1,),
        claim="unchanged",
        build=tuple(map(tuple, request.build)),
        copy=tuple(request.copy),
        taps=(),
        serial=True,  # test suites share ports and databases
        timeout=request.timeout,
    )
    loaded = LoadedProof(declared, "", ("", 0), scratch / NAME, {})
    asked = Request((loaded,), sides, sides.root, Options(rebuild=request.rebuild))
    return RunSession(asked, scratch, workers, stack, front_end, deadline=None)


def _built(session: RunSession, redactor: Redactor) -> dict[Side, Build]:
    builds = {}
    for side, built in session.builds().items():
        if isinstance(built, BuildFailed):
            sha = getattr(session.request.sides, side).commit.sha[:7]
            label = f"{side} ({sha})" if sha else side
            message = redactor.text(f"Nothing was compared, because {label} did not build. {built}")
            raise NotCompared(f"{message}\n{tail(redactor.text(built.log))}".rstrip())
        builds[side] = built.build
    return builds
