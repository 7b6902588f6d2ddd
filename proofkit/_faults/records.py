"""What the worker leaves in the journal for `collect`. None of it is published as it is."""

from pathlib import Path
from typing import Any

from attrs import frozen

from proofkit._evidence.events import Access, Frame
from proofkit._evidence.journal import Journal
from proofkit._faults.ledger import DETAILED, Ledger
from proofkit._lines import read_lines


def faults_folder(journal: Journal) -> Path:
    return journal.folder.resolve() / "inject"


@frozen(kw_only=True)
class Injection:
    """A fault or a tap, as it applies to this cell."""

    id: str
    target: str
    runtime: str | None = None  # None for a link
    place: str = ""  # the file or module as the target has it, or the link's name
    name: str = ""  # the function's
    server: str | None = None
    doubt: str = ""

    def reaches(self, server: str | None) -> bool:
        return self.runtime is not None and self.server in (None, server)


@frozen(kw_only=True)
class InjectedFault(Injection):
    skip: int
    times: int | None  # None for every call
    quota: int
    others: tuple[str, ...] = ()
    uncounted: tuple[tuple[Frame, ...], ...] = ()
    detailed: int = DETAILED
    on_system: bool = False
    in_effect: bool | None = None
    step: str | None = None

    def ledger(self, journal: Journal) -> Ledger:
        return Ledger(
            faults_folder(journal) / self.id,
            self.skip,
            "all" if self.times is None else self.times,
            self.uncounted,
            self.detailed,
        )


@frozen(kw_only=True)
class InjectedTap(Injection):
    def file(self, journal: Journal) -> Path:
        return faults_folder(journal) / f"{self.id}.jsonl"


@frozen(kw_only=True)
class CodeRoots:
    """Whose code is whose. Links are resolved."""

    checkout: Path
    scratch: Path
    repositories: tuple[Path, ...]
    scenario_files: tuple[Path, ...]


@frozen(kw_only=True)
class Launched:
    """One start of a server, or of a command."""

    folder: Path
    server: str | None
    label: str  # the server's name, or "the command migrate.py"
    faults: bool  # if not, the hook only watches whose code runs
    page: bool = False  # the browser's pages, which count as one launch

    @property
    def starting(self) -> Path:
        return self.folder / "starting"

    @property
    def reports_file(self) -> Path:
        return self.folder / "reports.jsonl"

    def reports(self) -> list[dict[str, Any]]:
        return list(read_lines(self.reports_file))


@frozen(kw_only=True)
class TracedAccess:
    access: Access
    frames: tuple[Frame, ...]  # those of libraries, and then the app's own
    launch: Path | None
    pid: int
    has_hook: bool
    time: float  # Unix time
    step: str
    number: int  # among the same accesses of its server in its step
    starting: bool


@frozen(kw_only=True)
class HookLost:
    """A process of this launch ran without its runtime's hook."""

    folder: Path
    runtime: str
    reason: str


@frozen
class LinkOpened:
    name: str


@frozen
class LinkUsed:
    """One of the first different requests through a link."""

    name: str
    request: str  # "GET /events"


def own_frames(stack: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """The app's; or its libraries', if it has none."""
    return tuple(frame for frame in stack if not frame.in_library) or stack
