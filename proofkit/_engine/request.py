"""What the user asked for."""

from pathlib import Path
from typing import Literal

from attrs import frozen

from proofkit._builds.sides import Sides
from proofkit._evidence.plan import SIDES, Side
from proofkit._scenario.proof import Proof
from proofkit._scenario.select import Chosen

AUTO_REPEATS = 3
AUTO_MORE = 2


@frozen
class Shard:
    number: int  # from 1
    of: int


@frozen(kw_only=True)
class Request:
    chosen: tuple[Chosen, ...]
    sides: Sides
    cwd: Path  # of the scenarios
    defects: tuple[int, ...] | None = None
    side: Side | None = None
    repeat: int | Literal["auto"] = 1
    budget: float | None = None
    jobs: int | None = None
    shard: Shard | None = None
    cluster: str | None = None
    browser: Path | None = None
    headed: bool = False
    rebuild: bool = False
    keep_scratch: bool = False

    @property
    def wanted_sides(self) -> tuple[Side, ...]:
        return (self.side,) if self.side else SIDES

    @property
    def repeats(self) -> int:
        """That every cell gets."""
        return AUTO_REPEATS if self.repeat == "auto" else self.repeat

    @property
    def part(self) -> str | None:
        """The options that make this less than the whole matrix."""
        options = [f"--side {self.side}"] if self.side else []
        options += [f"--shard {self.shard.number}/{self.shard.of}"] if self.shard else []
        return " ".join(options) or None

    def counts(self, proof: Proof) -> tuple[int, ...]:
        if not proof.faults:
            return (0,)
        return tuple(sorted({0, *(proof.defects if self.defects is None else self.defects)}))
