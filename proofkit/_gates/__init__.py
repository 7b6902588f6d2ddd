"""A test or lint command, run on both commits and compared failure by failure."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds.build import Build, BuildFailed, built, copied_secrets
from proofkit._builds.sides import Sides
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.gates import GateResult, NewTest
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.seal import tail
from proofkit._gates import compare, installed_copies, new_tests
from proofkit._gates.runner import JUNIT, CommandRun, Runner
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.command import refuse_shell_syntax, spelt
from proofkit._secrets.redact import Redactor, environment_secrets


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


def gate(sides: Sides, request: GateRequest, say: Callable[[str], None]) -> GateResult:
    """The comparison, redacted. The sides run one after the other, since test suites share ports and databases."""
    _validate(sides, request)
    known = [*environment_secrets(), *copied_secrets(sides.root, request.copy)]
    python_path = installed_copies.source_folders(request.command, sides.root)
    with ExitStack() as stack:
        scratch = stack.enter_context(owned_scratch())
        redactor = Redactor(known, {sides.root: "{repository}", scratch: "{scratch}"})
        builds = {side: _build(stack, sides, side, request, scratch, redactor, say) for side in SIDES}
        files = new_tests.files(request.new_tests, sides.root, builds["head"].path)
        runner = Runner(request.command, request.timeout, scratch, known, sides.root, python_path)

        say("Running the command on base.")
        base = runner.run(builds["base"].path)
        if files:
            say("Running it on base with head's tests.")
            builds["base"].restore()
            new_tests.lay_over(files, builds["head"].path, builds["base"].path)
            mixed = runner.run(builds["base"].path)
            sources = {file: (builds["head"].path / file).read_text(errors="replace") for file in files}
        say("Running the command on head.")
        head = runner.run(builds["head"].path)

    _require_results(base, head)
    tried: tuple[NewTest, ...] = tuple(new_tests.outcomes(sources, base, mixed, head)) if files else ()
    warnings = [*sides.warnings, *compare.doubts(base, head)]
    if python_path:
        warnings.append(
            f"The app is installed from the working tree, so each side's own {', '.join(python_path)} was put on "
            "PYTHONPATH. A module that a side lacks still comes from the working tree; --build can give each its own "
            "environment."
        )
    if runner.wants_junit and not (head.cases or head.unusable):
        warnings.append("The command ran no test on head.")
    if files and not tried:
        warnings.append("The command ran no test from the files that --new-tests names.")
    made = GateResult(
        id="",
        command=spelt(request.command),
        base=sides.base.commit,
        head=sides.head.commit,
        by="junit" if runner.wants_junit else "output",
        base_returncode=base.returncode,
        head_returncode=head.returncode,
        passed=sum(case.result == "passed" for case in head.cases),
        failures=tuple(compare.failures(spelt(request.command), base, head)),
        new_tests=tried,
        warnings=tuple(warnings),
    )
    return evolve(redactor.record(made), id=secrets.token_hex(6))


def _validate(sides: Sides, request: GateRequest) -> None:
    refuse_shell_syntax(request.command)
    if request.new_tests and not any(JUNIT in word for word in request.command):
        raise UsageError(f"--new-tests reports on each test, so the command must write JUnit XML to {JUNIT}.")
    if request.new_tests and sides.base.commit.supplied:
        raise UsageError("--new-tests would write head's files into your --base-dir. Use --base REF with --build.")


def _build(
    stack: ExitStack,
    sides: Sides,
    side: Side,
    request: GateRequest,
    scratch: Path,
    redactor: Redactor,
    say: Callable[[str], None],
) -> Build:
    source = sides.base if side == "base" else sides.head
    label = f"{side} ({source.commit.sha[:7]})" if source.commit.sha else side
    say(f"Preparing {label}.")
    # Exclusive, because tests write where they run.
    making = built(source, request.build, request.copy, rebuild=request.rebuild, exclusive=True, logs=scratch / "logs")
    try:
        return stack.enter_context(making)
    except BuildFailed as failure:
        message = redactor.text(f"Nothing was compared, because {label} did not build. {failure}")
        raise NotCompared(f"{message}\n{tail(redactor.text(failure.log))}".rstrip()) from None
    except UsageError as mistake:
        raise UsageError(redactor.text(str(mistake))) from None


def _require_results(base: CommandRun, head: CommandRun) -> None:
    """A command that gave no result on either side has not failed "as base does": it has tested nothing."""
    if base.unusable and head.unusable:
        raise UsageError(f"The command {head.unusable}, on base as on head.\n{tail(head.output)}".rstrip())
