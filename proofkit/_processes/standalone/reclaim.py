"""Taking back a scratch folder: first its processes, then its deferred commands, and only then its files."""

import contextlib
import json
import os
import shutil
import signal
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from proofkit._processes.standalone import deferred, table
from proofkit._processes.standalone.started import StartedProcesses
from proofkit._processes.standalone.tree import GRACE, Tree, survived

_SUPERVISOR_PATIENCE = 300  # a supervisor that is still at work is running deferred commands


class Claim(NamedTuple):
    """A run's note in the cache that a scratch folder is its own. The run holds a lock on the note while it lives."""

    scratch: str
    keep: bool
    epoch: str

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Claim":
        return cls(*json.loads(data))


class Reclaimed(NamedTuple):
    stopped: int  # processes that had lost their supervisor
    failures: list[str]  # of deferred commands, which are not tried again
    obstacle: str | None = None  # why the folder was kept for another try
    freed: int | None = None  # bytes, if the folder was removed


def reclaim(note: Path, claim: Claim) -> Reclaimed:
    """The caller holds the lock on `note`, which is removed together with the folder."""
    scratch = Path(claim.scratch)
    if not _is_ours(scratch, note):
        note.unlink(missing_ok=True)
        return Reclaimed(0, [])
    stopped, survivors = _end_processes(scratch) if claim.epoch == table.epoch() else (0, [])
    failures = [failure for started in StartedProcesses.all_in(scratch) for failure in _run_deferred(started)]
    if survivors:
        return Reclaimed(stopped, failures, f"{survived(survivors)} Until then {scratch} is kept.")
    for started in StartedProcesses.all_in(scratch):
        started.close()
    if claim.keep:
        return Reclaimed(stopped, failures)
    size = disk_usage(scratch)
    try:
        _remove(scratch)
    except OSError as error:
        obstacle = f"{scratch} could not be removed ({error}). Put that right, then run `proofkit clean`."
        return Reclaimed(stopped, failures, obstacle)
    note.unlink(missing_ok=True)
    return Reclaimed(stopped, failures, freed=size)


def disk_usage(folder: Path) -> int:
    """In bytes, without following links."""
    size = 0
    for parent, _, files in os.walk(folder):
        for file in files:
            with contextlib.suppress(OSError):
                size += os.lstat(os.path.join(parent, file)).st_blocks * 512
    return size


def _run_deferred(started: StartedProcesses) -> list[str]:
    tree = Tree(record=started.record)
    return [failure for file in started.deferred() for failure in deferred.run(file, tree, unsealed=True)]


def _is_ours(scratch: Path, note: Path) -> bool:
    """Whether the folder is still the one that was claimed: the temporary folder is open to every user."""
    try:
        return scratch.name == note.name and not scratch.is_symlink() and scratch.stat().st_uid == os.geteuid()
    except FileNotFoundError:
        return False


def _end_processes(scratch: Path) -> tuple[int, list[int]]:
    """How many processes had lost their supervisor, and those that could not be ended."""
    supervisors = {started: _supervisors([started]) for started in StartedProcesses.all_in(scratch)}
    for pid in (pid for pids in supervisors.values() for pid in pids):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)
    orphans = _members(started for started, alive in supervisors.items() if not alive)
    stopped = len(orphans.living())
    survivors = orphans.end(GRACE)
    deadline = time.monotonic() + _SUPERVISOR_PATIENCE
    while _supervisors(StartedProcesses.all_in(scratch)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return stopped, survivors or _members(StartedProcesses.all_in(scratch)).end()


def _supervisors(lists: Iterable[StartedProcesses]) -> list[int]:
    """Those that are still alive."""
    return [
        pid
        for started in lists
        for pid, start in started.processes("supervisor")
        if (process := table.one(pid)) and process.start == start and not process.dead
    ]


def _members(lists: Iterable[StartedProcesses]) -> Tree:
    return Tree(member for started in lists for member in started.processes("member"))


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except PermissionError:
        # Some tools, such as Go, leave folders that nobody may write in.
        for parent, names, _ in os.walk(folder):
            for child in (Path(parent, name) for name in names):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(folder)
