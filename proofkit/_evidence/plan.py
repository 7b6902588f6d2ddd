"""What a run set out to do: plan.json."""

from typing import Literal, TypeAlias

from attrs import Factory, frozen

from proofkit._evidence.code import Code

Side: TypeAlias = Literal["base", "head"]
SIDES: tuple[Side, Side] = ("base", "head")
OTHER_SIDE: dict[Side, Side] = {"base": "head", "head": "base"}
FaultKind: TypeAlias = Literal["function", "link", "file", "peer", "client", "child", "page"]


@frozen(kw_only=True)
class Commit:
    """What one side was."""

    sha: str  # empty for a supplied folder that is no git checkout
    tree: str  # of the files that really ran, so it differs from the commit's when `dirty`
    ref: str  # as the user or the default named it
    subject: str = ""
    dirty: bool = False  # uncommitted changes were included
    supplied: bool = False  # the user built it: --base-dir or --head-dir


@frozen(kw_only=True)
class DeclaredFault:
    kind: FaultKind
    targets: tuple[str, ...]
    effect: str  # as a user would write it: Raise(message='boom')
    options: dict[str, str] = Factory(dict)  # the keyword arguments that differ from their defaults, as written


@frozen(kw_only=True)
class Declaration:
    claim: Literal["fix", "unchanged"]
    defects: tuple[int, ...]
    faults: tuple[DeclaredFault, ...] = ()
    build: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    taps: tuple[str, ...] = ()
    pauses: tuple[str, ...] = ()
    serial: bool = False
    timeout: float = 300


@frozen
class Flaw:
    """A stored file that does not match its hash, or a plan that does not match the one it was merged with."""

    message: str
    cell: str | None = None


@frozen(kw_only=True)
class Plan:
    rules: int = 1  # the judge's rules for which its cells hold the facts; it is also the file's schema
    name: str
    description: str  # the scenario's docstring
    scenario: str  # its file, from the repository's root
    scenario_files: dict[str, str]  # SHA-256 by path from the scenario's folder
    declaration: Declaration
    base: Commit
    head: Commit
    fingerprint: str  # of the scenario files, the declaration and the commits, taken before redaction
    inputs: dict[str, str] = Factory(dict)  # what else must match between parts: copy files, variables and tools
    only_scenarios_differ: bool = False  # between base and head
    guard: bool = False  # base holds this proof already, so it claims "unchanged"
    compared: bool = False  # a guard runs on base as well, so that head is held to base's calls and tests
    guard_change: Literal["edited", "removed"] | None = None  # what head did to this guard, which ran as base has it
    changed: tuple[str, ...] = ()  # for a guard, the files of base that head changes or removes
    counts: tuple[int, ...]  # requested, with 0 for the control or for a proof without faults
    repeats: int = 1  # that each cell must have
    in_turn: bool = False  # what one side's cells left behind could reach the other's; before rules 3, they ran in turn
    part: str | None = None  # "--side base" or "--shard 1/3" when this is not the whole matrix
    command: tuple[str, ...] = ()  # runs the whole matrix again, from the repository's root
    versions: dict[str, str] = Factory(dict)
    warnings: tuple[str, ...] = ()
    stopped: Literal["budget", "interrupt"] | None = None
    altered: tuple[Flaw, ...] = ()  # found in the folders that were merged into this one, so a merge hides nothing
    incomparable: tuple[Flaw, ...] = ()
    code: Code | None = None  # the scenario and the diff

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("head",) if self.guard and not self.compared else SIDES

    def commit(self, side: Side) -> Commit:
        return self.base if side == "base" else self.head

    def command_for(self, counts: tuple[int, ...], repeats: int, side: Side | None = None) -> tuple[str, ...]:
        """The command that runs these cells."""
        words = [word for word in self.command if not word.startswith(("--defects=", "--repeat="))]
        defects = tuple(count for count in counts if count)
        if self.declaration.faults and defects != self.declaration.defects:
            words.append(f"--defects={','.join(map(str, defects)) or 0}")
        if repeats > 1:
            words.append(f"--repeat={repeats}")
        if side:
            words.append(f"--side={side}")
        return tuple(words)
