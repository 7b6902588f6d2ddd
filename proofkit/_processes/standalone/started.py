"""What each supervisor has started, written in scratch so that it can be ended even if the supervisor is killed."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from proofkit._lines import append_line, read_lines
from proofkit._processes.standalone.table import Process

FOLDER = ".proofkit-started"


class StartedProcesses(NamedTuple):
    """One supervisor's file. The supervisor removes it once nothing of its own is left."""

    file: Path

    @classmethod
    def all_in(cls, scratch: Path) -> list["StartedProcesses"]:
        try:
            return [cls(file) for file in sorted((scratch / FOLDER).iterdir())]
        except FileNotFoundError:
            return []

    def begin(self, supervisor: Process, deferred: str | None) -> None:
        append_line(self.file, {"supervisor": [supervisor.pid, supervisor.start], "deferred": deferred})

    def record(self, process: Process) -> None:
        with contextlib.suppress(OSError):  # on a full disk the supervisor still knows, and must carry on
            append_line(self.file, {"member": [process.pid, process.start]})

    def processes(self, role: str) -> list[tuple[int, str]]:
        """The pid and start time of its "supervisor", or of each "member"."""
        return [(entry[role][0], entry[role][1]) for entry in read_lines(self.file) if role in entry]

    def deferred(self) -> list[Path]:
        return [Path(entry["deferred"]) for entry in read_lines(self.file) if entry.get("deferred")]

    def close(self) -> None:
        self.file.unlink(missing_ok=True)
