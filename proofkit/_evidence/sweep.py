"""What a sweep set out to try, and what the judge makes of its cells: sweep-results/sweep.json."""

from typing import Literal, TypeAlias

from attrs import Factory, frozen

from proofkit._evidence.events import Access, Call, Frame, Json
from proofkit._evidence.plan import Side

Kind: TypeAlias = Literal["regression", "fix", "weakness"]
KINDS: tuple[Kind, ...] = ("regression", "fix", "weakness")  # in the order in which they are reported
# "withstood": every check held. "failed": it failed cleanly. "trouble": it did harm.
# "absent": this side has no such place. "unknown": the cell broke, or the failure did not land on the place.
SideResult: TypeAlias = Literal["withstood", "failed", "trouble", "absent", "unknown", "untried"]
HarmKind: TypeAlias = Literal[
    "death",
    "lost",
    "doubled",
    "damaged",
    "wrong value",
    "hang",
    "long wait",
    "endless retries",
    "no recovery",
    "hidden error",
    "unhandled error",
    "leak",
    "stray file",
    "false success",
    "lost input",
    "blank page",
    "endless spinner",
    "uncaught error",
]

BASELINE = ""  # the variant of the cells that run the happy path with no failure


@frozen(kw_only=True)
class Harm:
    """Something that no outage excuses."""

    kind: HarmKind
    symptom: str  # for people: "the server shop dies"
    step: str = ""  # in which it showed
    checks: tuple[str, ...] = ()  # that show it


@frozen(kw_only=True)
class Place:
    """A call at which the app can fail, as each side that has it makes it."""

    calls: dict[Side, Call]
    frame: Frame  # the one that a finding names: of those with a name, the innermost that the change touches
    distance: int  # from the change: 0 in a function that it touches, 1 in a file that it does, else 2
    syncs: bool = False  # the app syncs a file somewhere
    speaks: bool = False  # head has a new line that prints or logs, in one of the functions on its stack
    changed_line: int = 0  # of that frame's file, the nearest that the change touches

    @property
    def call(self) -> Call:
        return self.calls.get("head") or self.calls["base"]

    @property
    def line(self) -> tuple[Side, Frame]:
        """Its frame, with the side whose file that is in."""
        return "head" if "head" in self.calls else "base", self.frame

    @property
    def access(self) -> Access:
        assert self.call.access
        return self.call.access

    @property
    def name(self) -> str:
        """What a finding calls it. The failures of one function have one cause."""
        if self.frame.file:
            return f"{self.frame.file}:{self.frame.function}"
        return ": ".join(filter(None, [self.call.program, f"{self.access.kind} {self.access.subject}"]))


@frozen(kw_only=True)
class Trial:
    """One schedule of failures for each side. Its cells have its name as their variant."""

    name: str
    place: Place  # of its last fault
    failure: str  # "a refused connection"
    extent: str = ""  # "for good", "2 times in a row", "after a full disk"
    schedules: dict[Side, Json]
    kills: bool = False
    is_power_cut: bool = False
    is_lasting: bool = False
    size: int = 1  # how much it takes, so that the smallest schedule can be reported
    rank: int = 0  # of its place and its failure, in the order of planning
    control: str = BASELINE  # the variant that runs the same tests with no failure
    replaces: str = ""  # a trial of fewer tests, which this one makes needless

    @property
    def filmed(self) -> str:
        """The variant of the cells that take its pictures. No verdict rests on them."""
        return f"film{self.name.removeprefix('try')}"

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.failure, self.extent]))


@frozen(kw_only=True)
class Finding:
    """A failure under which head is worse than base, better, or as bad."""

    kind: Kind
    target: str  # the app's function, as "app.py:read_price"; else its program and what it reaches
    file: str  # on head; empty if no hook could say
    line: int
    failure: str  # "a refused connection"
    symptom: str  # what it does to the worse side
    name: str
    proof: str  # its scenario file, from the evidence folder
    places: tuple[str, ...] = ()  # every place with this cause, each as its frames
    id: str = ""  # the same in every sweep that finds it
    harms: tuple[Harm, ...] = ()  # of the worse side; none if it only fails where the other withstands
    trial: str = ""  # the smallest that shows it
    race: str = ""  # in place of a trial, the cell whose order shows it
    reaches: str = ""  # the file, peer or program that failed
    changed_line: int = 0
    accepted: str = ""  # the team's reason, if it has accepted the finding


@frozen(kw_only=True)
class Tried:
    failure: str
    base: SideResult
    head: SideResult
    trouble: str = ""  # head's, or else base's
    kind: Kind | None = None  # of the finding that it belongs to


@frozen(kw_only=True)
class SweptPlace:
    """A row of the map of places and failures."""

    frames: tuple[str, ...]  # on head, innermost first: "read_price (app.py:12)"
    server: str
    target: str  # what it reaches: "peer supplier GET /price"
    tried: tuple[Tried, ...]


@frozen(kw_only=True)
class Sweep:
    rules: int = 2  # release 0.2.0 stored its findings with no trials, so they cannot be judged again
    scenario: str  # the happy path's name
    folder: str = "evidence"  # where it was written, from the repository's root
    code_host: str = ""  # "https://github.com/OWNER/NAME/blob", which a commit and a path follow
    head_only: bool = False
    shard: tuple[int, int] | None = None  # its number, and of how many
    missing_shards: tuple[int, ...] = ()  # of a merged sweep
    trials: tuple[Trial, ...] = ()
    repeats: int = 1  # the fewest runs that confirm a finding, if that is more than usual
    stopped: Literal["budget", "interrupt"] | None = None
    planned: int = 0  # failures at first, some of which may not have become trials yet
    places_elsewhere: int = 0  # in other shards
    left_out: int = 0  # trials far from the change, beyond the number that those get
    reused: int = 0  # cells of base that an earlier sweep ran
    unreached: tuple[str, ...] = ()  # the changed functions that the happy path does not call
    doubled: tuple[str, ...] = ()  # the steps whose request was sent twice together
    touched: tuple[str, ...] = ()  # of the frames at which an action was paused, those that the change touches
    unread: tuple[str, ...] = ()  # the changed files that could not be read
    accepted: dict[str, str] = Factory(dict)  # the team's reason, by a finding's id
    files: dict[str, str] = Factory(dict)  # SHA-256 by path from sweep-results/
    # The rest is the judge's.
    problem: str | None = None  # why it is inconclusive, and what to do
    findings: tuple[Finding, ...] = ()
    unconfirmed: tuple[Finding, ...] = ()  # regressions that were seen, and neither confirmed nor cleared
    places: tuple[SweptPlace, ...] = ()  # nearest to the change first
    tried: int = 0  # failures that landed
    cells: int = 0
    unverified: tuple[str, ...] = ()

    @property
    def regressed(self) -> bool:
        return any(finding.kind == "regression" and not finding.accepted for finding in self.findings)
