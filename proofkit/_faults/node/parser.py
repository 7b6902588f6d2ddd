"""Asking finder/, which parses JavaScript and TypeScript with npm packages that are installed on first use."""

import atexit
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from proofkit._cache import cache_dir
from proofkit._errors import ProofkitError

HOOK = Path(__file__).resolve().parents[1] / "hooks" / "node"

_FINDER = Path(__file__).with_name("finder")
_MANIFESTS = (_FINDER / "package.json", _FINDER / "package-lock.json")
_TIMEOUT = 600

_finders: dict[tuple[str, ...], subprocess.Popen[str]] = {}
_in_turn = threading.Lock()


def finder() -> list[str]:
    """The arguments with which Node runs the finder."""
    return [str(_FINDER / "main.cjs"), str(_packages())]


def ask(request: Mapping[str, Any]) -> Any:
    """One process answers them all, since a sweep looks up hundreds of functions. It ends with its input."""
    command = (node := program("node"), *finder())
    with _in_turn:
        if command not in _finders:
            pipes: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            _finders[command] = subprocess.Popen(command, env=own_environment(), encoding="utf-8", **pipes)
        process = _finders.pop(command)  # so that an interrupt leaves no answer for the next to read
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=process.stdin, flush=True)
        with suppress(ValueError):
            answer = json.loads(process.stdout.readline())
            _finders[command] = process
            return answer
    version = _run([node, "--version"]).stdout.strip()
    raise ProofkitError(
        f"Looking up functions failed with Node {version} ({node}). It must be Node 20 or later; "
        f"a Link fault needs no Node at all.\n{process.communicate()[1]}"
    )


@atexit.register
def close() -> None:
    with _in_turn:
        while _finders:
            _finders.popitem()[1].communicate()


def _packages() -> Path:
    version = hashlib.sha256(b"".join(map(Path.read_bytes, _MANIFESTS))).hexdigest()[:24]
    folder = cache_dir() / "node" / f"parser-{version}"
    if folder.is_dir():
        return folder
    npm = program("npm")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            staged = Path(temporary, "parser")
            staged.mkdir()
            for manifest in _MANIFESTS:
                shutil.copyfile(manifest, staged / manifest.name)
            done = _run([npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"], cwd=staged)
            if done.returncode:
                raise ProofkitError(
                    f"npm could not install the JavaScript parser into {folder.parent}. This is needed once. "
                    f"Check that npm reaches its registry, then run this again.\n{done.stderr.strip()}"
                )
            staged.rename(folder)
    except OSError as error:
        if not folder.is_dir():  # otherwise another run was first
            raise ProofkitError(
                f"The JavaScript parser cannot be installed into {folder.parent}: {error.strerror}. "
                "Set PROOFKIT_CACHE_DIR to a folder that you can write."
            ) from None
    return folder


def program(name: str) -> str:
    found = shutil.which(name)
    if not found:
        raise ProofkitError(f"{name} is not on PATH. Functions in JavaScript and TypeScript need Node 20 or later.")
    return found


def own_environment() -> dict[str, str]:
    """The user's NODE_OPTIONS are meant for the app, and may preload what only its folder has."""
    return {name: value for name, value in os.environ.items() if name != "NODE_OPTIONS"}


def _run(argv: list[str], *, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    env = own_environment()
    try:
        return subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            cwd=cwd,
            env=env,
            capture_output=True,
            encoding="utf-8",
            timeout=_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ProofkitError(f"`{' '.join(argv[:2])}` did not finish in {_TIMEOUT} s. Run this again.") from None
