"""One run of a test command in a checkout: what to start it with, and what it gave."""

import itertools
import json
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from attrs import evolve, frozen

from proofkit._scenario.command import fill
from proofkit._secrets import Redactor
from proofkit._suites import junit, records, signature
from proofkit._suites.results import Problem, Results, TestCase, enclosing

JUNIT = "{junit}"

_REPORTERS = Path(__file__).with_name("reporters")
_PRELOAD = _REPORTERS / "node" / "preload.cjs"
_JEST_JUNIT = {"JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true", "JEST_JUNIT_ADD_FILE_ATTRIBUTE": "true"}
_SETTING = re.compile(r"\w+=")
_SHELL_SETTING = re.compile(r"(?<![\w'\"])PYTHONPATH=")
_NODES_JUNIT = re.compile(r"--test-reporter[= ]junit\b")
# What differs from run to run in a test's name. Python and JavaScript must read these alike.
CHANGING = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"  # a UUID
    r"|(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?"  # a time
    r"|(?<=at )0x[0-9a-f]+"  # an address
)
_MAY_BE_RANDOM = (
    r"\d*\.\d{6,}(?:e-\d+)?"  # a fraction
    r"|(?<![\w-])(?=(?:[\w-]*?[A-Z]){3})(?=[\w-]*[a-z])[\w-]{16,}"  # Base64
    r"|(?<![A-Za-z0-9])(?:[a-f]{6,}|(?=[A-Za-z]*\d)[A-Za-z0-9]{6,})(?![A-Za-z0-9])"  # digits, or a token with some
)


@frozen
class Suite:
    argv: tuple[str, ...]
    env: Mapping[str, str]
    folder: Path  # for what the runner reports

    @classmethod
    def prepared(
        cls,
        command: Sequence[str],
        env: Mapping[str, str],
        *,
        checkout: Path,
        scratch: Path,
        folder: Path,
        source_folders: Sequence[str],
        only: Collection[str] = (),
        forks: Path | None = None,
        is_swept: bool = False,
        as_is: bool = False,
    ) -> "Suite":
        """Under faults the tests run one at a time, in one order. `as_is` leaves all that to the user's command.

        `scratch` holds the command's temporary files. `source_folders` are those that Python must look in first.
        """
        # A command that set PYTHONPATH or NODE_OPTIONS itself would lose both the reporter and the fault's hook.
        if not as_is:
            command, env = _without_settings(command, env)
        folder.mkdir(parents=True, exist_ok=True)
        settings = {
            "records": str(folder / "tests.jsonl"),
            "checkout": str(checkout.resolve()),
            "noise": "|".join([re.escape(f"{scratch}/") + r"[^\s\]'\"]*", CHANGING, _MAY_BE_RANDOM]),
            "only": list(only) or None,
            "around": list({outer for name in only for outer in enclosing(name)}),
            "forks": forks and str(forks),
            "cache": None if as_is else str(scratch.parent / ".runner_cache"),  # named so that it is never failed
            "swept": is_swept,
            "asIs": as_is,
        }
        (folder / "settings.json").write_text(json.dumps(settings))
        python_path = [str(checkout / each) for each in source_folders]
        ours = dict(_JEST_JUNIT) if not as_is or wants_junit(command) else {}
        if not as_is or _NODES_JUNIT.search(" ".join(command)):  # that XML leaves failures out
            ours["PROOFKIT_TESTS"] = str(folder / "settings.json")
            ours["NODE_OPTIONS"] = _joined(" ", f"--require {json.dumps(str(_PRELOAD))}", env.get("NODE_OPTIONS"))
        if not as_is:
            python_path.insert(0, str(_REPORTERS / "python"))
            ours["PROOFKIT_TESTS_PRELOAD"] = str(_PRELOAD)  # the fault's hook loads it where NODE_OPTIONS was replaced
            ours["PYTEST_PLUGINS"] = _joined(",", env.get("PYTEST_PLUGINS"), "proofkit_pytest_reporter")
            ours["npm_config_update_notifier"] = "false"  # in a new home it would ask the registry at every run
            ours["PYTHONHASHSEED"] = env.get("PYTHONHASHSEED", "0")  # tests may be made from a set
        elif wants_junit(command):
            ours["PYTEST_ADDOPTS"] = _joined(" ", "--continue-on-collection-errors", env.get("PYTEST_ADDOPTS"))
        if python_path:
            ours["PYTHONPATH"] = _joined(os.pathsep, *python_path, env.get("PYTHONPATH"))
        ours |= _activation(command, env, checkout)
        report = {"junit": folder / "junit.xml"}
        filled = {name: fill(value, report) for name, value in {**env, **ours}.items()}
        return cls(tuple(fill(word, report) for word in command), filled, folder)

    def results(self, redactor: Redactor, paths: Mapping[Path, str], *, timed_out: bool = False) -> Results:
        """Raises junit.Unreadable if the runner reported nothing. `paths` say what to call the run's own folders."""
        results = records.read(self.folder / "tests.jsonl", timed_out=timed_out)
        if not results.cases:
            results = junit.read(self.folder / "junit.xml")
        redactor.learn([[each.message, each.details] for case in results.cases for each in case.problems])
        redactor = redactor.with_paths(paths)
        return evolve(results, cases=tuple(_described(case, redactor, paths) for case in results.cases))


def wants_junit(command: Sequence[str]) -> bool:
    return any(JUNIT in word for word in command)


def without_paths(paths: Mapping[Path, str], text: str) -> str:
    for path in sorted(paths, key=lambda path: -len(str(path))):
        text = text.replace(str(path), paths[path]).replace(quote(os.fsencode(path)), paths[path])
    return text


def _described(case: TestCase, redactor: Redactor, paths: Mapping[Path, str]) -> TestCase:
    def lines(clean: Callable[[str], str]) -> tuple[str, ...]:
        """Cleaned first, since removing noise could leave part of a secret."""
        problems = (Problem(clean(each.message), clean(each.details)) for each in case.problems)
        return tuple(line for problem in problems for line in signature.of_problem(problem))

    place, *names = (
        without_paths(paths, part).replace("{checkout}/", "") if "/" in part else part
        for part in (case.place, *case.names)
    )
    return evolve(
        case,
        place=place,
        names=tuple(names),
        signature=lines(lambda text: without_paths(paths, text)),
        shown=lines(redactor.text),
    )


def _without_settings(command: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], Mapping[str, str]]:
    if command[0] == "env" and (settings := list(itertools.takewhile(_SETTING.match, command[1:-1]))):
        command, env = command[1 + len(settings) :], {**env, **dict(each.split("=", 1) for each in settings)}
    return [_SHELL_SETTING.sub(r'\g<0>"$PYTHONPATH":', word) if "-c" in command else word for word in command], env


def _activation(command: Sequence[str], env: Mapping[str, str], checkout: Path) -> dict[str, str]:
    """If the command runs from a virtualenv or from node_modules, the programs that its tests start by name do too."""
    folder = checkout / command[2] if tuple(command[:2]) == ("env", "-C") and command[2:] else checkout
    if programs := re.search(r"[\w./]*node_modules/\.bin(?=/)", " ".join(command)):
        return {"PATH": _joined(os.pathsep, str(folder / programs[0]), env.get("PATH", os.defpath))}
    program = next((word for word in command if "/bin/" in word and not _SETTING.match(word)), "")
    venv = (folder / fill(program, {"checkout": checkout})).parent.parent
    if not (program and venv.is_relative_to(checkout) and os.path.isfile(venv / "pyvenv.cfg")):
        return {}
    return {"VIRTUAL_ENV": str(venv), "PATH": _joined(os.pathsep, str(venv / "bin"), env.get("PATH", os.defpath))}


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
