"""What an app does outside its cell, where it could help another cell. The hooks see most of it, and this the rest."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._evidence.events import Spill
from proofkit._evidence.journal import Journal, Port
from proofkit._faults.records import CodeRoots, Launched

_HOOKED = re.compile(r"(python|pypy)[\d.]*|node")
_PACKAGE_MANAGERS = ("npm", "npx", "pnpm", "pnpx", "yarn")  # they start a shell


@frozen
class Fence:
    """A journal event that has the cell's spills watched. While `closed` exists, the first of them stops the cell."""

    closed: Path | None


@frozen
class Fenced:
    """The cell was stopped before its first spill, so it does not count."""


def hook_config(journal: Journal, roots: CodeRoots) -> dict[str, Any] | None:
    for fence in journal.read(Fence):
        return {
            "inside": [f"{roots.checkout}/", f"{roots.scratch}/"],
            "ours": f"{journal.folder.resolve()}/",
            "ports": str(journal.file(Port)),
            "closed": fence.closed and str(fence.closed),
        }
    return None


def before_starting(journal: Journal, argv: Sequence[str], env: Mapping[str, str], *, loses_hook: bool) -> None:
    name = os.path.basename(argv[0])
    if loses_hook or name in _PACKAGE_MANAGERS or not _HOOKED.fullmatch(_interpreter(argv[0], env) or name):
        _spill(journal, f"the program {name}")


def before_connecting(journal: Journal, port: int) -> None:
    if Port(port) not in journal.read(Port):
        _spill(journal, f"port {port}")


def reported(journal: Journal) -> Iterator[Spill | Fenced]:
    for report in (each for launched in journal.read(Launched) for each in launched.reports()):
        if report["kind"] == "fenced":
            yield Fenced()
        elif report["kind"] == "spill":
            is_left = report["how"] != "unseen" and os.path.lexists(report["what"])  # unlike a draft that was renamed
            yield Spill(kind=report["how"] if is_left else "unseen", what=report["what"], at=journal.at(report["time"]))


def _interpreter(program: str, env: Mapping[str, str]) -> str | None:
    """That a script's first line names. A version manager's `python` is a shell script, and counts as Python."""
    if _HOOKED.fullmatch(os.path.basename(program)):
        return None
    with contextlib.suppress(OSError), open(shutil.which(program, path=env.get("PATH")) or "", "rb") as file:
        if found := re.match(rb"#!\S*/(?:env +)?(\S+)", file.readline(500)):
            return os.fsdecode(found[1])
    return None


def _spill(journal: Journal, what: str) -> None:
    for fence in journal.read(Fence):
        if fence.closed and fence.closed.exists():
            journal.add(Fenced())
            raise ProofkitError("This cell must wait for head's, and will run again.")
        journal.add(Spill(kind="unseen", what=what, at=journal.now()))
