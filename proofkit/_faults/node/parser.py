"""Asking finder/, which parses JavaScript and TypeScript with npm packages that are installed on first use."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from proofkit._cache import cache_dir
from proofkit._errors import ProofkitError

HOOK = Path(__file__).resolve().parents[1] / "hooks" / "node"

_MOST_KEPT = 256
_FINDER = Path(__file__).with_name("finder")
_MANIFESTS = (_FINDER / "package.json", _FINDER / "package-lock.json")
_TIMEOUT = 600


def finder() -> list[str]:
    """The arguments with which Node runs the finder."""
    return [str(_FINDER / "main.cjs"), str(_packages())]


def ask(request: Mapping[str, Any]) -> Any:
    node = program("node")
    done = _run([node, *finder()], input=json.dumps(request))
    if done.returncode:
        version = _run([node, "--version"]).stdout.strip()
        raise ProofkitError(
            f"Looking up functions failed with Node {version} ({node}). It must be Node 20 or later; "
            f"a Link fault needs no Node at all.\n{done.stderr}"
        )
    return json.loads(done.stdout)


def ask_once(request: Mapping[str, Any], reads: Iterable[Path]) -> Any:
    """Like `ask`, but the answer is kept for as long as the files that it `reads` stay the same."""
    key = _digest([*sorted(_FINDER.glob("*.*")), HOOK / "maps.cjs", *reads], json.dumps(request))
    kept = cache_dir() / "node" / "lookups" / f"{key}.json"
    with suppress(OSError, ValueError):
        return json.loads(kept.read_bytes())
    answer = ask(request)
    # A file that was cut short is not JSON, so it is only a miss.
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        for old in sorted(kept.parent.iterdir(), key=lambda file: file.stat().st_mtime)[: 1 - _MOST_KEPT]:
            old.unlink()
        kept.write_text(json.dumps(answer))
    return answer


def _packages() -> Path:
    folder = cache_dir() / "node" / f"parser-{_digest(_MANIFESTS)}"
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


def _run(argv: list[str], *, input: str = "", cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    env = own_environment()
    try:
        return subprocess.run(
            argv, input=input, cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=_TIMEOUT, check=False
        )
    except subprocess.TimeoutExpired:
        raise ProofkitError(f"`{' '.join(argv[:2])}` did not finish in {_TIMEOUT} s. Run this again.") from None


def _digest(files: Iterable[Path], text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for file in files:
        with suppress(OSError):  # the finder says what is wrong with a file that cannot be read
            digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:24]
