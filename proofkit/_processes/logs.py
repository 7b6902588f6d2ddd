"""Programs' raw logs. They stay in scratch; only parts of them are offered to sealing."""

import re
import secrets
from pathlib import Path

from attrs import frozen

from proofkit._evidence import excerpts
from proofkit._evidence.events import LogTail, Tally
from proofkit._evidence.journal import Journal
from proofkit._lines import read_lines
from proofkit._processes.standalone import deferred

DEFERRED = "deferred.jsonl"
TAIL_BYTES = 128 * 1024  # far more than is published, so that sealing sees whole secrets before it clips
_LINES_AFTER = 40
_ROUNDING, _SOON = 0.001, 0.1  # seconds
_TROUBLE = re.compile(rb"(?i)traceback|error|exception|panic")
_LONGEST_SEARCH = 2**22


@frozen
class Log:
    """Never published: it tells the parent where a log is, even if the worker was killed."""

    name: str
    file: str  # from the journal's folder
    command: str = ""


def new_log(journal: Journal, name: str, command: str = "") -> Path:
    log = Log(name, f"logs/{secrets.token_hex(8)}.log", command)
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
    """Add the end of each log that is not blank, and of a server's log also the lines around its first firing."""
    logs = [(log.name, journal.folder / log.file, log.command) for log in journal.read(Log)]
    firings = sorted((call for tally in journal.read(Tally) for call in tally.log if call.fired), key=lambda c: c.at)
    for name, file, command in [*logs, ("deferred commands", deferred.log_of(journal.folder / DEFERRED), "")]:
        if not file.exists():
            continue
        if (text := _text_before(file, file.stat().st_size)).strip():
            journal.add(LogTail(name=name, text=text, command=command))
        # A firing on a link names no process, and any server may have felt it.
        own = (call for call in firings if call.program in ("", name))
        if (first := next(own, None)) and (end := _end_of_aftermath(file, journal.origin + first.at)):
            later = f"\n{excerpts.LATER}" * (end + 1 < file.stat().st_size)
            journal.add(LogTail(name=name, text=_text_before(file, end) + later, around="firing"))


def _end_of_aftermath(log: Path, fired: float) -> int | None:
    """Where the lines that follow a firing end. None if nothing was printed since, or this is not a server's log."""
    if not (sizes := list(read_lines(growth_of(log)))):
        return None
    start = max((size for seen, size in sizes if seen < fired - _ROUNDING), default=0)
    soon = min((size for seen, size in sizes if seen > fired + _SOON), default=log.stat().st_size)
    with log.open("rb") as file:
        file.seek(start)
        # The size is noted only now and then, and in between a talkative server prints pages.
        if trouble := _TROUBLE.search(file.read(min(soon - start, _LONGEST_SEARCH))):
            start += trouble.start()
        file.seek(start)
        lines = file.read(TAIL_BYTES).split(b"\n")
    whole = lines if sum(map(len, lines)) + len(lines) <= TAIL_BYTES else lines[:-1]  # half a secret would not be known
    texts = [line.decode(errors="replace") for line in whole]
    # A stack trace says more than a line that only mentions an error, if it is as close to the firing.
    stack = excerpts.first_stack(texts) or 0
    skipped = stack if stack > _LINES_AFTER - 2 and start + len(b"\n".join(whole[:stack])) < soon else 0
    kept = b"\n".join(whole[: skipped + excerpts.opening(texts[skipped:], _LINES_AFTER)])
    return start + len(kept) if kept.strip() else None


def _text_before(file: Path, end: int) -> str:
    start = max(0, end - TAIL_BYTES)
    with file.open("rb") as log:
        log.seek(start)
        tail = log.read(end - start)
    if start:
        # The line that was cut may begin with half a secret, which redaction would not know.
        tail = tail.partition(b"\n")[2].strip(b"\n") or b"(The last line is too long to show.)"
    return f"{excerpts.EARLIER}\n" * bool(start) + tail.decode(errors="replace")
