"""Making a test runner say all that proofkit needs to know."""

import contextlib
import itertools
import json
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from proofkit._suites.junit import SEPARATOR

JUNIT = "{junit}"

_REPORTERS = Path(__file__).with_name("reporters")
_NODE_REPORTER = (_REPORTERS / "node.mjs").as_uri()
_JEST_JUNIT = {"JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true", "JEST_JUNIT_ADD_FILE_ATTRIBUTE": "true"}
_SETTING = re.compile(r"\w+=")
_SHELL_SETTING = re.compile(r"(?<![\w'\"])PYTHONPATH=")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn")
# For each runner, the user's options that give way, and ours: one test at a time, all of them, and our reporter.
_OPTIONS = {
    "playwright": (
        ("--reporter", "--workers", "-j"),
        (f"--reporter=list,{_REPORTERS / 'playwright.cjs'}", "--workers=1", "--max-failures=0"),
    ),
    "vitest": (
        ("--reporter", "--bail"),
        ("--run", "--reporter=default", f"--reporter={_REPORTERS / 'vitest.mjs'}", "--no-file-parallelism", "--bail=0"),
    ),
    "jest": (
        ("--reporters", "--maxWorkers", "-w"),
        ("--reporters=default", f"--reporters={_REPORTERS / 'jest.cjs'}", "--runInBand", "--bail=0"),
    ),
}
_NODE_OPTIONS = ("--test-reporter", "--test-reporter-destination", "--test-concurrency")


def for_a_gate(command: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command writes to {junit} as before, but also what the runner would leave out."""
    joined = re.sub(r"(?<=--test-reporter[= \0])junit\b", lambda _: _NODE_REPORTER, "\0".join(command))
    # Otherwise one file that cannot be imported would keep pytest from running any test.
    pytest = f"--continue-on-collection-errors {env.get('PYTEST_ADDOPTS', '')}"
    return joined.split("\0"), {**env, **_JEST_JUNIT, "PYTEST_ADDOPTS": pytest}


def for_a_proof(
    command: Sequence[str], env: Mapping[str, str], checkout: Path, records: Sequence[Path], only: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The command also writes to the two files `records`, if it starts a runner that proofkit knows."""
    # A command that set PYTHONPATH or NODE_OPTIONS itself would lose both the reporter and the fault's hook.
    if command[0] == "env" and (settings := list(itertools.takewhile(_SETTING.match, command[1:-1]))):
        command, env = command[1 + len(settings) :], {**env, **dict(each.split("=", 1) for each in settings)}
    command = [_SHELL_SETTING.sub(r'\g<0>"$PYTHONPATH":', word) if "-c" in command else word for word in command]
    ours = {
        "PROOFKIT_TESTS": str(records[0]),
        "PYTEST_PLUGINS": ",".join(filter(None, [env.get("PYTEST_PLUGINS"), "proofkit_pytest_reporter"])),
        "PYTHONPATH": os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(_REPORTERS)])),
    }
    if only:
        ours["PROOFKIT_ONLY_TESTS"] = str(listed := records[0].with_name("only.json"))
        listed.write_text(json.dumps(list(only)))
    files = sorted({name.partition(SEPARATOR)[0] for name in only})
    return _with_reporter(command, checkout, records[1], files), {**env, **_JEST_JUNIT, **ours}


def _with_reporter(command: list[str], checkout: Path, destination: Path, files: list[str]) -> list[str]:
    script, rest = _script(command, checkout)
    if "--test" in (words := script or command):
        ours = [
            *("--test-reporter=spec", "--test-reporter-destination=stdout", "--test-concurrency=1"),
            *(f"--test-reporter={_NODE_REPORTER}", f"--test-reporter-destination={destination}"),
            f"--require={_REPORTERS / 'node_times.cjs'}",
        ]
        words = _without(words, _NODE_OPTIONS)
        # Node takes no option after a file, so they cannot be appended to a script's command.
        before, after = words[: words.index("--test") + 1], words[words.index("--test") + 1 :]
        if not script:
            return [*before, *ours, *after, *files]
        return [
            "sh",
            "-c",
            " ".join(
                ['PATH="$PWD/node_modules/.bin:$PATH"', *before, shlex.join(ours), *after, shlex.join(rest + files)]
            ),
        ]
    programs = [re.sub(r"(@.*|\.[cm]?js)$", "", Path(word).name) for word in script or command]
    if not (runner := next((name for name in programs if name in _OPTIONS), None)) or "pytest" in programs:
        return command
    theirs, options = _OPTIONS[runner]
    separator = ["--"] if command[0] == "npm" and "--" not in command else []
    return [*_without(command, theirs), *separator, *files, *options]


def _script(command: list[str], checkout: Path) -> tuple[list[str], list[str]]:
    """The words of the script in package.json that the command runs, and the arguments that it adds."""
    if command[0] in _PACKAGE_MANAGERS:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            name, *rest = (word for word in command[1:] if word not in ("run", "run-script", "--", "-s", "--silent"))
            scripts = json.loads((checkout / "package.json").read_bytes())["scripts"]
            if not re.search(r"[&|;]", script := scripts["test" if name == "t" else name]):
                return script.split(), rest
    return [], []


def _without(words: list[str], options: Sequence[str]) -> list[str]:
    """Each of the `options` takes one value."""
    previous = ["", *words]
    return [
        word
        for word, before in zip(words, previous, strict=False)
        if word.partition("=")[0] not in options and (before not in options or word.startswith("-"))
    ]
