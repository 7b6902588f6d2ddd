"""How the app in a repository is probably built and started, judged by its committed files."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from attrs import evolve, frozen

from proofkit._errors import UsageError
from proofkit._scenario.command import spelt
from proofkit._setup import node_project, python_project
from proofkit._setup.checkout import Checkout, Words

_FRAMEWORK = re.compile(r"(?m)^(?P<name>\w+)(?: *:[^=\n]+)? *= *(?:\w+\.)?(?P<kind>FastAPI|Starlette|Quart|Flask)\(")
_FLASK_FACTORY = re.compile(r"(?ms)^def create_app\(.*\bFlask\(")
_SERVES = re.compile(r"\b(serve_forever|run_app|uvicorn\.run|app\.run|serve)\(")


@frozen(kw_only=True)
class App:
    kind: str  # as it is told to the user
    language: Literal["python", "node"]
    command: tuple[str, ...]
    build: tuple[str, ...] = ()
    takes_port: bool = True  # as far as its files tell


def find_app(checkout: Checkout, command: str | None = None, build: Sequence[Words] = ()) -> App | None:
    """The server, if there is one. The user's `command` and `build` take the place of the guesses."""
    app = _python_framework(checkout) or _node(checkout) or _python_script(checkout)
    if command is not None:
        try:
            words = tuple(shlex.split(command))
        except ValueError as error:
            raise UsageError(f"--command cannot be split into words: {error}.") from None
        if not words:
            raise UsageError("--command is empty. Give the command that starts the app, with {port} for its port.")
        app = evolve(app or _python(checkout, "app", []), command=words, takes_port=True)
    return evolve(app, build=tuple(map(spelt, build))) if app and build else app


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
    """`needs` are the packages that starting it takes, which its own lists may leave out."""
    build = tuple(map(spelt, python_project.app_build(checkout, *needs)))
    python = python_project.VENV_PYTHON if build else "{python}"
    return App(kind=kind, language="python", command=(python, *arguments), build=build)


def _module(name: str) -> tuple[str, str]:
    """The folder that a file is imported from, and its dotted name there."""
    dotted = name.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return "src" if name.startswith("src/") else "", dotted


def _node(checkout: Checkout) -> App | None:
    package, scripts = checkout.table("package.json"), checkout.table("package.json", "scripts")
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
    build = tuple(map(spelt, node_project.app_build(checkout)))
    return App(kind="Node app", language="node", command=command, build=build, takes_port=not fixed_port)
