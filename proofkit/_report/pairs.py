"""Stills and recordings, paired across the two sides."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from attrs import evolve, frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.codec import file_digest
from proofkit._evidence.events import Attachment, Check, Click, Json, Recording, Still
from proofkit._evidence.plan import Plan
from proofkit._report.matrix import Repeats, Row
from proofkit._report.phrases import Tone, short
from proofkit._report.timeline import Moment, moments

COMPARE = "compare"
MP4_LIMIT = 10_000_000  # the most that GitHub takes as an attachment, in bytes
GIF_LIMIT = 5_000_000  # the most that it shows from another host


@frozen(kw_only=True)
class Pane:
    """One side of a pair."""

    label: str  # "base", "head", "before" or "after"
    commit: str
    status: str = ""
    tone: Tone = "neutral"
    fired: str = ""
    repeat: int | None = None  # which one is shown, if there are several
    checks: tuple[tuple[Check, Json], ...] = ()  # those that failed on either side, and what to contrast each with
    path: str = ""  # in the evidence folder; empty if there is nothing to show
    absent: str = ""  # why not
    sha256: str = ""
    width: int = 0
    height: int = 0
    masked: tuple[str, ...] = ()
    seconds: float = 0
    clicks: tuple[Click, ...] = ()
    moments: tuple[Moment, ...] = ()


@frozen(kw_only=True)
class MediaPair:
    kind: Literal["still", "recording"]
    subject: str  # the proof or the page
    name: str
    occasion: str
    panes: tuple[Pane, Pane]
    stem: str  # of its comparison files, in the evidence folder

    @property
    def complete(self) -> bool:
        return all(pane.path for pane in self.panes)

    @property
    def identical(self) -> bool:
        return self.complete and self.panes[0].sha256 == self.panes[1].sha256

    @property
    def seconds(self) -> float:
        return max(pane.seconds for pane in self.panes)

    @property
    def size(self) -> tuple[int, int]:
        """Large enough for either picture."""
        return max(1, *(pane.width for pane in self.panes)), max(1, *(pane.height for pane in self.panes))

    @property
    def files(self) -> tuple[str, ...]:
        return (f"{self.stem}.png",) if self.kind == "still" else (f"{self.stem}.mp4", f"{self.stem}.gif")

    @property
    def comparison(self) -> str:
        """The PNG or the MP4."""
        return self.files[0]

    def compared(self, folder: Path) -> bool:
        return self.complete and (folder / self.comparison).is_file()

    @property
    def title(self) -> str:
        return f"{self.name}, {self.occasion}"


def row_pairs(folder: Path, plan: Plan, row: Row) -> Iterator[MediaPair]:
    """The stills of one count, then its recordings."""
    kinds: tuple[Literal["still", "recording"], ...] = ("still", "recording")
    for kind in kinds:
        base, head = (_media(side.shown, kind) for side in row.sides)
        for name, medium in (base | head).items():
            yield MediaPair(
                kind=kind,
                subject=plan.name,
                name=name,
                occasion=row.occasion,
                panes=(
                    _pane(folder, plan, row, row.sides[0], base.get(name)),
                    _pane(folder, plan, row, row.sides[1], head.get(name)),
                ),
                stem=f"{plan.name}/{COMPARE}/{row.name}-{PurePosixPath(medium.file).stem}",
            )


def showing(pane: Pane, medium: Still | Recording, folder: Path, home: str, files: Mapping[str, str]) -> Pane:
    """The pane with its picture, which is shown only if it is the very file that was sealed in `home`."""
    if why := why_not_shown(medium, folder / home, files):
        return evolve(pane, absent=why)
    masked = medium.masked if isinstance(medium, Still) else ()
    path, sha256 = f"{home}/{medium.file}", files[medium.file]
    return evolve(pane, path=path, sha256=sha256, width=medium.width, height=medium.height, masked=masked)


def why_not_shown(medium: Still | Recording | Attachment, home: Path, files: Mapping[str, str]) -> str:
    if medium.withheld:
        return f"withheld: {medium.withheld}"
    if not (file := home / medium.file).is_file():
        return "its file is missing"
    return "" if file_digest(file) == files.get(medium.file) else "its file was altered after the run"


def _media(cell: Cell | None, kind: str) -> dict[str, Still | Recording]:
    media = () if cell is None else cell.stills if kind == "still" else cell.recordings
    return {medium.name: medium for medium in media}


def _pane(folder: Path, plan: Plan, row: Row, side: Repeats, medium: Still | Recording | None) -> Pane:
    # A picture is of one cell, so it tells of the repeats only if they disagree.
    status, tone = (side if side.outcomes[1:] else Repeats(side.side, side.runs[:1])).statuses[0]
    pane = Pane(label=side.side, commit=short(plan.commit(side.side)), status=status, tone=tone)
    if (cell := side.shown) is None:
        return evolve(pane, absent="this side was not run")
    run, failed = side.one_of_each_outcome[0], row.failed_checks
    checks = tuple((check, row.unlike(check)) for check in cell.checks if check.name in failed)
    pane = evolve(pane, fired=Repeats(side.side, (run,)).fired, checks=checks)
    if side.disregarded:
        pane = evolve(pane, fired=f"{pane.fired}, but in another call")
    if len(side.runs) > 1:
        pane = evolve(pane, repeat=cell.repeat)
    if medium is None:
        return evolve(pane, absent="the cell broke without it" if cell.breakages else "the scenario did not take it")
    if run.altered:
        return evolve(pane, absent="its cell was altered after the run")
    if isinstance(medium, Recording):
        pane = evolve(pane, seconds=medium.seconds, clicks=medium.clicks, moments=moments(cell, medium))
    return showing(pane, medium, folder, f"{plan.name}/{cell.folder}", cell.files)
