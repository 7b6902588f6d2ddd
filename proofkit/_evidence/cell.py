"""One run of a scenario: cell.json."""

from typing import Literal, NamedTuple, TypeAlias

from attrs import Factory, frozen

from proofkit._evidence import events
from proofkit._evidence.overlap import Overlap
from proofkit._evidence.plan import Side
from proofkit._scenario.schedule import Order

# What an experiment does to a call: it returns MARKER in place of its result, or it meets the defect every time.
Experiment: TypeAlias = Literal["replaced", "always"]


class CellKey(NamedTuple):
    """Which cell it is. The judge, merging and reports all go by this."""

    side: Side
    defects: int
    repeat: int
    variant: str = ""  # empty for the declared faults

    def __str__(self) -> str:
        return "-".join(filter(None, [self.side, self.variant, f"n{self.defects}", f"r{self.repeat}"]))

    @property
    def row(self) -> tuple[str, int]:
        return self.variant, self.defects


@frozen(kw_only=True)
class CallAim:
    """How a further cell aims one fault at one call: on head, at one that might be the counterpart of base's."""

    name: str  # the cell's variant
    variant: str  # of the cells that it is compared with
    fault: int
    target: str
    frames: tuple[events.Frame, ...] | None = None  # of the call; None if only the target is another
    skip: int | None = None
    earlier: int = 0  # the defects that base had met before this call, which the cell leaves out
    uncounted: tuple[tuple[events.Frame, ...], ...] = ()  # the frames of the calls that are not counted
    experiment: Experiment | None = None  # then the cell only shows whether its side relies on that call
    times: int | None = None  # the calls in a row that the experiment affects; all if None


@frozen(kw_only=True)
class SetAside:
    """Why an attempt does not count. It is decided without looking at the attempt's checks."""

    cause: Literal["starved", "machinery"]
    message: str


@frozen(kw_only=True)
class Cell:
    side: Side
    defects: int
    repeat: int
    variant: str = ""
    aim: CallAim | None = None
    order: Order | None = None  # in which its overlapping actions are to run
    run: str  # unique to this run of the cell, so that a merge counts it once
    fingerprint: str  # its plan's
    started: str = ""  # ISO 8601, UTC
    seconds: float = 0
    stall: float = 0  # the longest that it waited for a processor
    set_aside: SetAside | None = None
    ports: tuple[int, ...] = ()
    breakages: tuple[events.Breakage, ...] = ()
    logs: tuple[events.LogTail, ...] = ()
    cautions: tuple[events.Caution, ...] = ()
    checks: tuple[events.Check, ...] = ()
    tests: tuple[events.TestRun, ...] = ()  # in the order run
    notes: tuple[events.Note, ...] = ()
    windows: tuple[events.Window, ...] = ()
    faults: tuple[events.Tally, ...] = ()  # in the declaration's order
    watches: tuple[events.HookedProgram, ...] = ()
    servers: tuple[events.ServerEvent, ...] = ()
    commands: tuple[events.CommandEnd, ...] = ()
    exchanges: tuple[events.Exchange, ...] = ()
    outputs: tuple[events.Output, ...] = ()
    messages: tuple[events.Message, ...] = ()
    views: tuple[events.View, ...] = ()
    page_events: tuple[events.PageEvent, ...] = ()
    page_states: tuple[events.PageState, ...] = ()
    stills: tuple[events.Still, ...] = ()
    recordings: tuple[events.Recording, ...] = ()
    attachments: tuple[events.Attachment, ...] = ()
    steps: tuple[events.Step, ...] = ()
    overlaps: tuple[Overlap, ...] = ()
    trace: tuple[events.Call, ...] = ()  # where the app reached outside itself, if the cell was observed
    blindness: tuple[events.Blindness, ...] = ()
    spared: tuple[events.Spared, ...] = ()
    spills: tuple[events.Spill, ...] = ()
    aftermath: events.Aftermath | None = None
    files: dict[str, str] = Factory(dict)  # SHA-256 by path from the cell's folder

    @property
    def key(self) -> CellKey:
        return CellKey(self.side, self.defects, self.repeat, self.variant)

    @property
    def row(self) -> tuple[str, int]:
        """What the cells that are compared with each other share."""
        return self.aim.variant if self.aim else self.variant, self.defects

    @property
    def experiment(self) -> Experiment | None:
        return self.aim.experiment if self.aim else None

    @property
    def id(self) -> str:
        return str(self.key)

    @property
    def folder(self) -> str:
        """Its folder, from its proof's."""
        return f"attempts/{self.id}-{self.run[:8]}" if self.set_aside else f"cells/{self.id}"
