"""Programs' raw logs. They stay in scratch; only their tails are offered to sealing."""

import os
import secrets
from pathlib import Path

from attrs import frozen

from proofkit._evidence.events import LogTail
from proofkit._evidence.journal import Journal
from proofkit._processes.standalone import deferred

DEFERRED = "deferred.jsonl"
TAIL_BYTES = 128 * 1024  # far more than is published, so that sealing sees whole secrets before it clips


@frozen
class Log:
    """Never published: it tells the parent where a log is, even if the worker was killed."""

    name: str
    file: str  # from the journal's folder


def new_log(journal: Journal, name: str) -> Path:
    log = Log(name, f"logs/{secrets.token_hex(8)}.log")
    path = journal.folder / log.file
    path.parent.mkdir(exist_ok=True)
    path.touch(mode=0o600)
    journal.add(log)
    return path


def growth_of(log: Path) -> Path:
    """Where a server's supervisor notes when its log grew, since the lines themselves carry no time."""
    return log.with_suffix(".growth")


def read_log(file: Path) -> str:
    return file.read_bytes().decode(errors="replace")


def log_tails(journal: Journal) -> None:
    """Add the end of each log that is not blank: the servers', the commands' and the deferred commands'."""
    logs = [(log.name, journal.folder / log.file) for log in journal.read(Log)]
    for name, file in [*logs, ("deferred commands", deferred.log_of(journal.folder / DEFERRED))]:
        if file.exists() and (text := _tail(file)).strip():
            journal.add(LogTail(name=name, text=text))


def _tail(file: Path) -> str:
    with file.open("rb") as log:
        start = max(0, log.seek(0, os.SEEK_END) - TAIL_BYTES)
        log.seek(start)
        tail = log.read(TAIL_BYTES)
    if start:
        # The line that was cut may begin with half a secret, which redaction would not know.
        tail = tail.partition(b"\n")[2].strip(b"\n") or b"(The last line is too long to show.)"
    return tail.decode(errors="replace")
