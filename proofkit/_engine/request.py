"""What the user asked for, checked."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from attrs import Factory, frozen

from proofkit._builds.sides import Sides
from proofkit._engine.background import FrontEnd
from proofkit._errors import UsageError
from proofkit._evidence.plan import SIDES, Side
from proofkit._faults.calls import DigestKey
from proofkit._scenario import require
from proofkit._scenario.proof import MAX_DEFECTS, ProofOptions
from proofkit._scenario.select import LoadedProof

AUTO_REPEATS = 3
AUTO_MORE = 2

PathLike: TypeAlias = str | os.PathLike[str]


@frozen
class Shard:
    number: int  # from 1
    of: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", require.text("shard", text))
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"The shard {text!r} is not K/N with K from 1 to N, such as 2/3.")
        return cls(int(match[1]), int(match[2]))


@frozen(kw_only=True)
class Options:
    """Which cells run, and how."""

    defects: tuple[int, ...] | None = None
    guard: bool | Literal["every"] = False  # "every" is for pytest, where a proof that base lacks is a guard too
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

    def __attrs_post_init__(self) -> None:
        for count in self.defects or ():
            require.integer("each of defects", count, most=MAX_DEFECTS)
        if self.guard != "every":
            require.flag("guard", self.guard)
        require.one_of("side", self.side, *SIDES, None)
        if self.repeat != "auto":
            require.integer('repeat, unless it is "auto",', self.repeat, least=1)
        if self.budget is not None:
            require.seconds("budget", self.budget, zero=False)
        if self.jobs is not None:
            require.integer("jobs", self.jobs, least=1)
        if self.cluster is not None and not require.text("cluster", self.cluster).startswith(("tcp://", "tls://")):
            raise UsageError(f"A cluster is a Dask scheduler's address, such as tcp://HOST:8786, not {self.cluster!r}.")
        for flag in ("headed", "rebuild", "keep_scratch"):
            require.flag(flag, getattr(self, flag))

    @property
    def wanted_sides(self) -> tuple[Side, ...]:
        return (self.side,) if self.side else SIDES

    def sides_of(self, loaded: LoadedProof) -> tuple[Side, ...]:
        return tuple(side for side in self.wanted_sides if side == "head" or loaded.compared or not loaded.guard)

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

    def counts(self, proof: ProofOptions) -> tuple[int, ...]:
        if not proof.faults:
            return (0,)
        return tuple(sorted({0, *(proof.defects if self.defects is None else self.defects)}))


@frozen(kw_only=True)
class Invocation:
    """One call of a front end, before anything is loaded."""

    paths: Sequence[str]
    repo: Path
    resolve: Callable[..., Sides]  # takes `not_app`
    out: Path | None
    options: Options
    front_end: FrontEnd


@frozen
class Request:
    """The options, with the scenarios loaded and both sides decided."""

    loaded: tuple[LoadedProof, ...]
    sides: Sides
    cwd: Path  # of the scenarios
    options: Options
    digest_key: DigestKey = Factory(DigestKey)


def as_path(what: str, given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in os.fspath(given):
        require.refuse(what, "a path", given)
    return Path(given)


def as_folder(what: str, given: PathLike) -> Path:
    if not as_path(what, given).is_dir():
        raise UsageError(f"{what} names {given}, which is not a folder.")
    return Path(given)


def as_paths(given: PathLike | Iterable[PathLike]) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) else require.items("path", given)
    if not paths:
        raise UsageError("No scenario was named. Give the path of a scenario file, or of a folder of them.")
    return [str(as_path("a scenario's path", path)) for path in paths]
