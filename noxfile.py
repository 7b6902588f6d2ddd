"""`nox` runs lint, types and tests. `nox -s matrix` and `bench` are too slow for every push."""

import os
import shutil
import subprocess
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
IN_PARALLEL = ("--numprocesses=3", "--dist=loadfile", "--no-loadscope-reorder")
APP_PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
APP_NODES = ("node", "node22", "node24", "node26")


def install(session: nox.Session, group: str) -> None:
    session.env["PYTHONDONTWRITEBYTECODE"] = None  # thousands of Pythons start, and each would compile all it imports
    session.install("--editable", ".[cluster,mcp,s3]", *nox.project.dependency_groups(PROJECT, group))


@nox.session
def lint(session: nox.Session) -> None:
    """Style on all code; strict types and the import rules on the source."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    """Every test. Arguments go to pytest."""
    install(session, "test")
    session.run("pytest", *IN_PARALLEL, *session.posargs)


@nox.session(default=False)
def matrix(session: nox.Session) -> None:
    """The hooks on every Python and Node that is on PATH or in .tools/bin."""
    install(session, "test")
    env = {
        "PROOFKIT_TEST_PYTHONS": found(session, [f"python{version}" for version in APP_PYTHONS]),
        "PROOFKIT_TEST_NODES": found(session, list(APP_NODES)),
    }
    session.run("pytest", *IN_PARALLEL, "tests/faults", *session.posargs, env=env)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """The figures of docs/figures.md. Name some to run only those: nox -s bench -- matrix recording."""
    install(session, "test")
    for name in session.posargs or sorted(script.stem for script in Path("benchmarks").glob("[a-z]*.py")):
        session.run("python", "-m", f"benchmarks.{name}")


def found(session: nox.Session, names: list[str]) -> str:
    paths = {name: shutil.which(name, path=f"{Path('.tools/bin').absolute()}:{os.environ['PATH']}") for name in names}
    # A version manager has a shim for every version, which fails unless that one is selected.
    working = {name: path for name, path in paths.items() if path and runs(path)}
    if missing := [name for name in names if name not in working]:
        session.warn(f"Not installed, so not tested: {', '.join(missing)}")
    return ":".join(map(os.path.realpath, working.values()))  # tests also start the `python3` or `npm` beside each


def runs(program: str) -> bool:
    return subprocess.run([program, "--version"], capture_output=True).returncode == 0
