"""A test or lint command, run on both commits and compared failure by failure."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds.build import Build, BuildFailed, built_sides, copied_secrets
from proofkit._builds.sides import Sides
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import SIDES, Side
from proofkit._evidence.seal import tail
from proofkit._gates import compare, new_tests, untested
from proofkit._gates.declared import TestFiles
from proofkit._gates.runner import CommandRun, Runner
from proofkit._processes.scratch import owned_scratch
from proofkit._scenario.command import refuse_shell_syntax, spelt
from proofkit._secrets import Redactor, environment_secrets
from proofkit._suites import installed_copies
from proofkit._suites.suite import JUNIT, wants_junit
from proofkit._suites.test_files import lay_over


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
        redactor.learn([list(command) for command in (request.command, *request.build)])
        builds = _build_both(stack, sides, request, scratch, redactor, say)
        files = new_tests.files(request.new_tests, sides.root, builds["head"].path)
        runner = Runner(request.command, request.timeout, scratch, redactor, sides.root, python_path)

        def run(side: Side, heads_files: Sequence[str] = ()) -> CommandRun:
            # Tests write where they run. In a checkout of the user's, they do as they would if run by hand.
            in_place = getattr(sides, side).commit.supplied
            with nullcontext(builds[side].path) if in_place else builds[side].private_copy(whole=True) as checkout:
                lay_over(checkout, {file: (builds["head"].path / file).read_bytes() for file in heads_files})
                return runner.run(checkout)

        say("Running the command on base.")
        base = run("base")
        if files:
            say("Running it on base with head's tests.")
            mixed = run("base", files)
        say("Running the command on head.")
        head = run("head")

        before, after = (TestFiles(builds[side].path, getattr(sides, side).files()) for side in SIDES)
        reasons = tuple(untested.reasons(base, head, before, after, junit=wants_junit(request.command)))
        tried = (
            tuple(new_tests.outcomes({file: after.text(file) for file in files}, base, mixed, head)) if files else ()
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


def _build_both(
    stack: ExitStack, sides: Sides, request: GateRequest, scratch: Path, redactor: Redactor, say: Callable[[str], None]
) -> dict[Side, Build]:
    shas = {side: getattr(sides, side).commit.sha for side in SIDES}
    labels = {side: f"{side} ({sha[:7]})" if sha else side for side, sha in shas.items()}
    say(f"Preparing {' and '.join(labels.values())}.")
    building = built_sides(sides, request.build, request.copy, rebuild=request.rebuild, logs=scratch / "logs")
    try:
        outcomes = stack.enter_context(building)
    except UsageError as mistake:
        raise UsageError(redactor.text(str(mistake))) from None
    builds = {}
    for side, build in outcomes.items():
        if isinstance(build, BuildFailed):
            message = redactor.text(f"Nothing was compared, because {labels[side]} did not build. {build}")
            raise NotCompared(f"{message}\n{tail(redactor.text(build.log))}".rstrip())
        builds[side] = build
    return builds
