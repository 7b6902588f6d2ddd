"""What a sweep tried and found: sweep-results/sweep.json, beside a scenario file for each finding."""

from typing import Literal, TypeAlias

from attrs import Factory, frozen

Kind: TypeAlias = Literal["regression", "fix", "weakness"]
KINDS: tuple[Kind, ...] = ("regression", "fix", "weakness")  # in the order in which they are reported
# "withstood": every check held. "failed": some did not, as is to be expected in an outage. "trouble": worse than that.
# "absent": this side has no such place. "unknown": the cell broke, or the failure did not land on the place.
Fate: TypeAlias = Literal["withstood", "failed", "trouble", "absent", "unknown", "untried"]
ONE_SHARD = "This is one shard"


@frozen(kw_only=True)
class Finding:
    """A failure under which head is worse than base, better, or as bad. Its proof was run, and gave that verdict."""

    kind: Kind
    target: str  # the app's function, as "app.py:read_price", or the link
    file: str  # on head; empty for a link
    line: int
    failure: str  # "a refused connection"
    symptom: str  # what it does to the worse side
    name: str  # of its proof, whose evidence is in the folder
    proof: str  # its scenario file, from the evidence folder
    places: tuple[str, ...] = ()  # every place with this cause, each as its frames


@frozen(kw_only=True)
class Tried:
    failure: str
    base: Fate
    head: Fate
    trouble: str = ""  # head's, or else base's


@frozen(kw_only=True)
class SweptPlace:
    """Where the app can fail: one call of its own code, or one kind of request on a link."""

    frames: tuple[str, ...]  # on head, innermost first: "read_price (app.py:12)"
    server: str
    target: str  # what it calls: "socket:socket.connect"
    tried: tuple[Tried, ...]


@frozen(kw_only=True)
class Sweep:
    scenario: str  # the happy path's name
    head_only: bool = False
    shard: tuple[int, int] | None = None  # its number, and of how many
    problem: str | None = None  # why nothing could be swept: the happy path fails, or is not steady
    findings: tuple[Finding, ...] = ()
    places: tuple[SweptPlace, ...] = ()  # nearest to the diff first
    cells: int = 0
    unverified: tuple[str, ...] = ()  # what was left untried, and what was seen once but not confirmed
    files: dict[str, str] = Factory(dict)  # SHA-256 by path from sweep-results/
