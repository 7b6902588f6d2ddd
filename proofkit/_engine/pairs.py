"""The unit of scheduling: base and head of one count and repeat, which share a machine and its load."""

import secrets
import uuid
from datetime import UTC, datetime
from pathlib import Path

from attrs import frozen

from proofkit._engine.request import Request
from proofkit._errors import UsageError
from proofkit._evidence.cell import Cell, cell_id
from proofkit._evidence.journal import Journal
from proofkit._evidence.plan import Plan, Side
from proofkit._evidence.seal import Unsealed
from proofkit._evidence.store import MAX_CELLS

MAX_PLANNED = MAX_CELLS // 5  # leaves room for the attempts that may be set aside


@frozen(kw_only=True)
class Pair:
    proof: str
    defects: int
    repeat: int
    sides: tuple[Side, ...]  # only one with --side, or when one cell is tried again
    serial: bool = False  # its cells run one after the other, and beside nothing else
    starved: bool = False  # it is being run again, with the machine to itself
    retries: int = 0  # after failures of proofkit's own

    @property
    def alone(self) -> bool:
        return self.serial or self.starved

    def task(self, side: Side) -> str:
        """What progress calls one of its cells."""
        return f"{self.proof} {cell_id(side, self.defects, self.repeat)}"


def pairs_of(request: Request) -> list[Pair]:
    """This shard's pairs. Controls come last in each round, since they show the least."""
    planned = sum(len(request.counts(chosen.proof)) for chosen in request.chosen) * request.repeats * 2
    if planned > MAX_PLANNED:
        raise UsageError(
            f"That makes {planned:,} cells, and the limit is {MAX_PLANNED:,}. Ask for fewer repeats or counts."
        )
    pairs = [
        Pair(proof=proof.name, defects=count, repeat=repeat, sides=request.wanted_sides, serial=proof.serial)
        for proof in (chosen.proof for chosen in request.chosen)
        for count in request.counts(proof)
        for repeat in range(1, request.repeats + 1)
    ]
    if request.shard:
        # With `auto`, only a shard that holds all the repeats of a count can tell whether they disagree.
        together = request.repeats if request.repeat == "auto" else 1
        number, of = request.shard.number, request.shard.of
        pairs = [pair for index, pair in enumerate(pairs) if index // together % of == number - 1]
    return sorted(pairs, key=lambda pair: (pair.serial, pair.repeat, pair.defects == 0))


def begin_cell(pair: Pair, side: Side, plan: Plan, run_scratch: Path) -> Unsealed:
    """A cell's heading and empty journal."""
    heading = Cell(
        side=side,
        defects=pair.defects,
        repeat=pair.repeat,
        run=uuid.uuid4().hex,
        fingerprint=plan.fingerprint,
        started=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    scratch = run_scratch / secrets.token_hex(4)  # a name that does not tell the scenario its side
    scratch.mkdir(mode=0o700)
    return Unsealed(pair.proof, heading, Journal.begin(scratch / ".proofkit"), {scratch: "{scratch}"})
