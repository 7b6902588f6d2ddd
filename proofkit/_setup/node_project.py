"""How a Node project is probably installed and tested."""

import itertools
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from attrs import frozen

from proofkit._scenario.command import spelt
from proofkit._scenario.settings import Settings
from proofkit._setup.checkout import Checkout, Words, folders_by_tests
from proofkit._suites.test_files import is_test_file

_MANIFEST = re.compile(r"(^|/)package\.json$")
_SOURCE = re.compile(r"\.[cm]?[jt]sx?$")
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
_PNPM_FOR_LOCK = {"5": "7", "6": "8", "9": "9"}
_PACKAGES = {name: name for name in ("vitest", "jest", "mocha", "ava", "tap")} | {"@playwright/test": "playwright test"}
_RUNNER = re.compile(
    r"(?:^|[ /])(vitest|jest|(?:_|ts-)?mocha|ava|tap|borp|(?:playwright|react-scripts)(?= test\b))(?:\.[cm]?js)?(?: |$)"
    r"|\b(node|tsx) .*--test\b"
)
# These have no reporter, so all that they run is one test.
_OTHER_RUNNER = re.compile(r"(?:^|[ /])(tape|uvu|jasmine|lab|qunit|brittle|(?:node|tsx)(?= .*(?:test|spec)))(?: |$)")
_RUNS_NO_TEST = re.compile(r"\S*(lint|prettier|standard|biome|xo|tsc|tsd|echo|exit|true|npm|pnpm|yarn|rm|rimraf)\b|$")
_NOT_A_TEST_RUN = re.compile(r"\b(watch|ui|bench\w*|update|debug)\b")
_COMPILES = re.compile(r"\b(build|compile|dist)\b|\btsc\b(?!.*--noEmit)")
_NODE_PINS = (".nvmrc", ".node-version", ".tool-versions")


@frozen
class Runner:
    name: str
    words: Words  # its own part of the script, without the linters and wrappers around it
    script: str | None = None  # the name of a script that does nothing else
    patterns: Words = ()  # those of its words that the shell expands


def suites(repository: Checkout) -> Iterator[Settings]:
    """Guesses, without the project's own build step and with it."""
    folders = folders_by_tests(repository.matching(_MANIFEST), tests_in(repository))
    top = repository.within("" if "package.json" in repository.files or not folders else folders[0])
    inner = [repository.within(folder) for folder in folders if folder != top.folder]
    packages = [(package, runner) for package in inner if (runner := _runner(package))]
    if not _has_workspaces(top):  # each is installed by itself, and is the project only if the top has no tests
        top, packages = packages[0][0] if packages and not _runner(top) else top, []
    runner = _runner(top, declared_only=bool(packages))
    if runner and not (packages and runner.name == "playwright"):
        command = _command(top, top, runner)
    elif packages:
        command = _in_each(top, packages)
    elif not all(map(_RUNS_NO_TEST.match, _parts(_scripts(top).get("test", "")))):  # a runner that has no name here
        command = top.here(("npm", "run", "test"))
    else:
        return
    builds = [install(top), [*install(top), *_compile(top)]]
    if _COMPILES.search(" ".join(_scripts(top).get(name, "") for name in ("pretest", "test"))):
        builds.reverse()
    elif not all(map(_RUNS_NO_TEST.match, _parts(_scripts(top).get("pretest", "")))):  # it may make the tests' files
        builds.insert(0, [*install(top), (*_program(top), "run", "pretest")])
    for build in dict.fromkeys(map(tuple, builds)):
        yield Settings(tests=command, build=tuple(map(top.here, build)))


def tests_in(checkout: Checkout) -> list[str]:
    return [name for name in checkout.matching(_SOURCE) if is_test_file(name)]


def wanted_version(checkout: Checkout) -> tuple[int, str] | None:
    """The major version of Node that the team uses, or else the oldest that it supports; and the file that says so."""
    texts = {name: checkout.text(name) for name in _NODE_PINS}
    texts["package.json"] = str(checkout.table("package.json", "engines").get("node", ""))
    found = ((re.search(r"(?m)^(?:node(?:js)? +)?[v^~>= ]*(\d+)", text), name) for name, text in texts.items())
    return next(((int(version[1]), name) for version, name in found if version), None)


def version_trouble(checkout: Checkout) -> str:
    """What to say if the tests fail under a Node that the project does not ask for."""
    if not (wanted := wanted_version(checkout)) or not shutil.which("node"):
        return ""
    (major, file), own = wanted, subprocess.run(["node", "-v"], capture_output=True, text=True).stdout.strip()
    found = int(number[0]) if (number := re.search(r"\d+", own)) else major
    is_wrong = found < major or (found > major and file in _NODE_PINS)
    return f"{file} asks for Node {major}, but the one on PATH is {own}. Switch to that one." if is_wrong else ""


def app_build(checkout: Checkout) -> list[Words]:
    return [*install(checkout), *([("npm", "run", "build")] if "build" in _scripts(checkout) else [])]


def install(checkout: Checkout) -> list[Words]:
    package, manager = checkout.table("package.json"), _manager(checkout)
    is_locked = any(lock in checkout.files for lock, owner in _LOCKS.items() if owner == manager)
    if manager == "npm":
        is_needed = package.get("dependencies") or package.get("devDependencies") or _has_workspaces(checkout)
        return [("npm", "ci")] if is_locked else [("npm", "install")] if is_needed else []
    if _is_modern_yarn(checkout):  # its Plug'n'Play would leave no node_modules for the runner
        immutable = ("--immutable",) if is_locked else ()
        return [("env", "YARN_NODE_LINKER=node-modules", *_program(checkout), "install", *immutable)]
    return [(*_program(checkout), "install", *(["--frozen-lockfile"] if is_locked else []))]


def _manager(checkout: Checkout) -> str:
    named = str(checkout.table("package.json").get("packageManager")).partition("@")[0]
    by_files = (owner for name, owner in (_LOCKS | {"pnpm-workspace.yaml": "pnpm"}).items() if name in checkout.files)
    return named if named in _LOCKS.values() else next(by_files, "npm")


def _pinned_version(checkout: Checkout) -> str:
    return str(checkout.table("package.json").get("packageManager")).partition("@")[2].partition("+")[0]


def _is_modern_yarn(checkout: Checkout) -> bool:
    is_modern = "__metadata:" in checkout.text("yarn.lock")[:500] or _pinned_version(checkout)[:2] not in ("", "1.")
    return _manager(checkout) == "yarn" and is_modern


def _program(checkout: Checkout) -> Words:
    """The package manager. Where it is not on PATH, npx fetches the version that the project uses."""
    manager, version = _manager(checkout), _pinned_version(checkout)
    if _is_modern_yarn(checkout) and "yarnPath" not in checkout.text(".yarnrc.yml"):  # the yarn on PATH may be 1
        return ("npx", "--yes", f"--package=@yarnpkg/cli-dist@{version or 4}", "yarn")
    if manager == "npm" or shutil.which(manager):
        return (manager,)
    if manager == "yarn":
        return ("npx", "--yes", "yarn@1")
    lock = re.search(r"lockfileVersion: \D?(\d+)", checkout.text("pnpm-lock.yaml"))
    return ("npx", "--yes", f"pnpm@{version or _PNPM_FOR_LOCK.get(lock[1] if lock else '9', 'latest')}")


def _has_workspaces(checkout: Checkout) -> bool:
    return "workspaces" in checkout.table("package.json") or "packages:" in checkout.text("pnpm-workspace.yaml")


def _scripts(checkout: Checkout) -> dict[str, str]:
    return {name: str(script) for name, script in checkout.table("package.json", "scripts").items()}


def _compile(top: Checkout) -> list[Words]:
    program = _program(top)
    if _is_modern_yarn(top):
        program = ("env", "YARN_NODE_LINKER=node-modules", *program)
    if name := next((name for name in ("build", "compile", "pretest") if name in _scripts(top)), None):
        return [(*program, "run", name)]
    if not _has_workspaces(top) or not any('"build"' in top.text(name) for name in top.matching(_MANIFEST)):
        return []
    if _is_modern_yarn(top):
        return [(*program, "workspaces", "foreach", "--all", "--topological-dev", "run", "build")]
    if _manager(top) == "pnpm":
        return [(*program, "--recursive", "run", "build")]
    return [("npm", "run", "build", "--workspaces", "--if-present")]


def _runner(package: Checkout, *, declared_only: bool = False) -> Runner | None:
    """The runner in the scripts, those for unit tests first; or else, unless `declared_only`, one that is installed."""
    scripts = _scripts(package)
    names = (name for name in scripts if not _NOT_A_TEST_RUN.search(name))
    ordered = sorted(names, key=lambda name: (name != "test", "unit" not in name, "test" not in name))
    for pattern, name in itertools.product((_RUNNER, _OTHER_RUNNER), ordered):
        for part in _parts(scripts[name]):
            if (found := pattern.search(part)) and (words := _own_words(part, pattern)):
                is_plain = words == _split(scripts[name]) and not {f"pre{name}", f"post{name}"} & set(scripts)
                patterns = tuple(word for word in part.split() if "*" in word and word in words)
                return Runner(found[1] or "node", words, name if is_plain else None, patterns)
    installed = [] if declared_only else [*package.table("package.json", "devDependencies")]
    if not declared_only and any(name.startswith("playwright.config.") for name in package.files):
        installed.append("@playwright/test")
    commands = (tuple(command.split()) for name, command in _PACKAGES.items() if name in installed)
    return next((Runner(words[0], words) for words in commands), None)


def _parts(script: str) -> list[str]:
    return [part.strip() for part in re.split(r"&&|\|\||[;|]", script)]


def _split(script: str) -> Words:
    try:
        return tuple(shlex.split(script))
    except ValueError:
        return ()


def _own_words(part: str, runner: re.Pattern[str]) -> Words:
    """The variables that it sets, and then the runner with its arguments."""
    words = _split(part)
    starts = (at for at, word in enumerate(words) if word in ("node", "tsx") or runner.search(f"{word} test"))
    if (start := next(starts, None)) is None:
        return ()
    variables = [word for word in words[:start] if re.match(r"\w+=", word)]
    return (*variables, *words[start:])


def _by_npm(top: Checkout, runner: Runner) -> str | None:
    """The script, if npm can run it as it is. npm refuses a project whose devEngines name another package manager."""
    return None if "devEngines" in top.table("package.json") else runner.script


def _command(top: Checkout, package: Checkout, runner: Runner) -> Words:
    if script := _by_npm(top, runner):
        return package.here(("npm", "run", script))
    variables = tuple(itertools.takewhile(lambda word: re.match(r"\w+=", word), runner.words))
    program, *arguments = runner.words[len(variables) :]
    if program == "node" or "/" in program:
        start: Words = (program,)
    elif _manager(top) == "pnpm" or package == top:  # pnpm links a program only where it is declared
        owner = package if f'"{program}":' in package.text("package.json") else top
        up = PurePosixPath(*[".."] * (len(package.root.parts) - len(owner.root.parts)))
        start = (str(up / "node_modules/.bin" / program),)
    else:
        start = ("npx", "--no-install", program)
    words = (*(("env", *variables) if variables else ()), *start, *arguments)
    if runner.patterns:
        words = ("sh", "-c", " ".join(word if word in runner.patterns else spelt([word]) for word in words))
    return package.here(words)


def _in_each(top: Checkout, packages: Sequence[tuple[Checkout, Runner]]) -> Words:
    """One command for all the workspaces. The top's own script may go through a task runner, which caches results."""
    if "workspaces" in top.table("package.json") and all(_by_npm(top, runner) == "test" for _, runner in packages):
        return top.here(("npm", "run", "test", "--workspaces", "--if-present"))
    return ("sh", "-c", "; ".join(spelt(_command(top, *each)) for each in packages))
