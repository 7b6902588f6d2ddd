"""How the app in a repository is probably built and started, judged by its committed files."""

import json
import re
import shlex
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

from attrs import evolve, frozen

from proofkit._builds.git import Git
from proofkit._errors import UsageError
from proofkit._scenario.command import spelt
from proofkit._suites.test_files import is_test_file

_VENV = "{python} -m venv .venv"
_VENV_PYTHON = ".venv/bin/python"
_FRAMEWORK = re.compile(r"(?m)^(?P<name>\w+)(?: *:[^=\n]+)? *= *(?:\w+\.)?(?P<kind>FastAPI|Starlette|Quart|Flask)\(")
_FLASK_FACTORY = re.compile(r"(?ms)^def create_app\(.*\bFlask\(")
_SERVES = re.compile(r"\b(serve_forever|run_app|uvicorn\.run|app\.run|serve)\(")
_ASIDE = re.compile(r"(^|/)(docs?|examples?|proofs?|node_modules|\.[^/]*)/")
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_RUNNER = re.compile(r"^[^&|;]*(\b(playwright test|vitest|jest)| --test)( [^&|;]*)?$")
_LOCKS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
}


@frozen(kw_only=True)
class App:
    kind: str  # as it is told to the user
    language: Literal["python", "node"]
    command: tuple[str, ...]
    build: tuple[str, ...] = ()
    takes_port: bool = True  # as far as its files tell


@frozen
class Checkout:
    root: Path
    files: Collection[str]  # that git tracks: no other is in a side's checkout

    @classmethod
    def at(cls, root: Path) -> Self:
        return cls(root, frozenset(Git(root).records("ls-files", "-z")))

    def text(self, name: str) -> str:
        path = self.root / name
        data = path.read_bytes() if name in self.files and path.is_file() else b""
        return data.decode(json.detect_encoding(data), "replace")

    def table(self, name: str) -> dict[str, Any]:
        """package.json or pyproject.toml, or nothing if there is none."""
        try:
            data = (json.loads if name.endswith(".json") else tomllib.loads)(self.text(name)) if self.text(name) else {}
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.root / name} cannot be read: {error}. Mend it, then run this again.") from None
        return data if isinstance(data, dict) else {}

    def python_sources(self) -> Iterator[tuple[str, str]]:
        """The nearest to the root first."""
        for name in sorted(self.files, key=lambda name: (name.count("/"), name)):
            if name.endswith(".py") and not (_ASIDE.search(name) or is_test_file(name)):
                yield name, self.text(name)


def find_app(checkout: Checkout, command: str | None) -> App:
    app = _python_framework(checkout) or _node(checkout) or _python_script(checkout)
    if command is not None:
        try:
            words = tuple(shlex.split(command))
        except ValueError as error:
            raise UsageError(f"--command cannot be split into words: {error}.") from None
        if not words:
            raise UsageError("--command is empty. Give the command that starts the app, with {port} for its port.")
        app = app or App(kind="app", language="python", command=(), build=_python_build(checkout))
        return evolve(app, command=words, takes_port=True)
    if app is None:
        raise UsageError(
            f"Found no Python or Node server among the committed files of {checkout.root}. "
            "Say how it starts, as in: proofkit init --command '{python} -m myapp --port {port}'"
        )
    return app


def find_suite(checkout: Checkout) -> str | None:
    """The end of a `prove` or `sweep` command that runs the project's tests."""
    scripts = [name for name, script in _scripts(checkout).items() if _RUNNER.search(str(script))]
    if any(map(_PYTHON_TEST.search, checkout.files)):
        build = _python_build(checkout, "pytest")
        command = [_VENV_PYTHON if build else "{python}", "-m", "pytest"]
    elif scripts:
        build, command = _node_build(checkout), ["npm", "run", "test" if "test" in scripts else scripts[0]]
    elif any(name.startswith("playwright.config.") for name in checkout.files):
        build, command = _node_build(checkout), ["npx", "playwright", "test"]
    else:
        return None
    return " ".join([*(f"--build {shlex.quote(each)}" for each in build), "--", spelt(command)])


def _python_framework(checkout: Checkout) -> App | None:
    for name, source in checkout.python_sources():
        if PurePosixPath(name).name == "manage.py" and "django" in source:
            return _python(checkout, "Django app", [name, "runserver", "127.0.0.1:{port}", "--noreload"], "django")
        made = _FRAMEWORK.search(source)
        if made and made["kind"] != "Flask":
            folder, module = _module(name)
            words = [
                "-m",
                "uvicorn",
                f"{module}:{made['name']}",
                "--port",
                "{port}",
                *(folder and ["--app-dir", folder]),
            ]
            return _python(checkout, f"{made['kind']} app", words, made["kind"].lower(), "uvicorn")
        if made or _FLASK_FACTORY.search(source):
            target = f"{name}:{made['name']}" if made else name
            return _python(checkout, "Flask app", ["-m", "flask", "--app", target, "run", "--port", "{port}"], "flask")
    return None


def _python_script(checkout: Checkout) -> App | None:
    for name, source in checkout.python_sources():
        if _SERVES.search(source):
            package = f"{PurePosixPath(name).parent}/__main__.py"
            start = ["-m", _module(package)[1].removesuffix(".__main__")] if package in checkout.files else [name]
            has_option = "--port" in source + checkout.text(package)
            app = _python(checkout, "Python app", [*start, *(["--port", "{port}"] if has_option else [])])
            return evolve(app, takes_port=has_option or bool(re.search(r"[\"']PORT[\"']", source)))
    return None


def _python(checkout: Checkout, kind: str, arguments: list[str], *needs: str) -> App:
    build = _python_build(checkout, *needs)
    return App(kind=kind, language="python", command=(_VENV_PYTHON if build else "{python}", *arguments), build=build)


def _python_build(checkout: Checkout, *needs: str) -> tuple[str, ...]:
    """`needs` are the packages that starting it takes, which its own lists may leave out."""
    declared = (checkout.text("requirements.txt") + checkout.text("pyproject.toml")).lower()
    packages = [name for name in needs if name not in declared]
    if "uv.lock" in checkout.files:
        return ("uv sync --frozen", *([f"uv pip install {shlex.join(packages)}"] if packages else []))
    project = checkout.table("pyproject.toml")
    if "requirements.txt" in checkout.files:
        packages += ["-r", "requirements.txt"]
    elif "project" in project or "build-system" in project or "setup.py" in checkout.files:
        packages += ["-e", "."]  # in place, so that a fault's file is the one that runs
    return (_VENV, f".venv/bin/pip install {shlex.join(packages)}") if packages else ()


def _module(name: str) -> tuple[str, str]:
    """The folder that a file is imported from, and its dotted name there."""
    dotted = name.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return "src" if name.startswith("src/") else "", dotted


def _scripts(checkout: Checkout) -> dict[str, Any]:
    scripts = checkout.table("package.json").get("scripts")
    return scripts if isinstance(scripts, dict) else {}


def _node_build(checkout: Checkout) -> tuple[str, ...]:
    package = checkout.table("package.json")
    build = [command for lock, command in _LOCKS.items() if lock in checkout.files][:1]
    if not build and (package.get("dependencies") or package.get("devDependencies")):
        build = ["npm install"]
    return (*build, "npm run build") if "build" in _scripts(checkout) else tuple(build)


def _node(checkout: Checkout) -> App | None:
    package, scripts, build = checkout.table("package.json"), _scripts(checkout), _node_build(checkout)
    mains = [str(package.get("main")).removeprefix("./")]
    mains += [f"{stem}.{suffix}" for stem in ("server", "app", "index") for suffix in ("js", "mjs", "cjs")]
    main = next((name for name in mains if ".listen(" in checkout.text(name)), None)
    command: tuple[str, ...]
    if "start" in scripts:
        command = ("npm", "start")
    elif main:
        command = ("node", main)
    elif "vite" in str(scripts.get("preview")):
        command = ("npm", "run", "preview", "--", "--port", "{port}")
    else:
        return None
    fixed_port = main is not None and not re.search(r"\bPORT\b|argv", checkout.text(main))
    return App(kind="Node app", language="node", command=command, build=build, takes_port=not fixed_port)
