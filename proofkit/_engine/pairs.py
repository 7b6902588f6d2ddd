"""The unit of scheduling: base and head of one variant, count and repeat, which share a machine and its load."""

import secrets
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from attrs import evolve, frozen

from proofkit._cell.job import Job
from proofkit._engine.request import Request
from proofkit._errors import UsageError
from proofkit._evidence.cell import CallAim, Cell, CellKey
from proofkit._evidence.events import MARKER
from proofkit._evidence.journal import Journal
from proofkit._evidence.plan import Plan, Side
from proofkit._evidence.seal import Unsealed
from proofkit._evidence.store import MAX_CELLS
from proofkit._scenario.effects import Respond, Return
from proofkit._scenario.fault import Fault, alternatives, firings
from proofkit._scenario.schedule import Order, Schedule
from proofkit._scenario.target import Link

MAX_PLANNED = MAX_CELLS // 5  # the rest is for the attempts that may be set aside


@frozen
class Variant:
    """Other faults than the declared ones, for the same scenario and builds."""

    name: str
    faults: tuple[Fault, ...] = ()
    aim: CallAim | None = None
    schedules: Mapping[Side, Schedule] | None = None  # of a sweep, which has one for each side in place of `faults`
    order: Order | None = None

    work: Callable[[Job, Journal], None] | None = None  # of a gate: what its cells do in place of a scenario

    @classmethod
    def aimed(cls, aim: CallAim, faults: tuple[Fault, ...], defects: int) -> "Variant":
        fault = faults[aim.fault]
        times = firings(fault, defects)
        fault = evolve(
            fault,
            target=aim.target if alternatives(fault) else fault.target,
            skip=fault.skip if aim.skip is None else aim.skip,
            times=times if times == "all" else max(times - aim.earlier, 1),
        )
        if aim.experiment:
            fault = evolve(fault, times=aim.times or "all")
        if aim.experiment == "replaced":
            fault = evolve(
                fault, effect=Respond(200, body=MARKER) if isinstance(fault.target, Link) else Return(MARKER)
            )
        return cls(aim.name, (*faults[: aim.fault], fault, *faults[aim.fault + 1 :]), aim)


@frozen(kw_only=True)
class Pair:
    proof: str
    variant: Variant | None = None
    defects: int
    repeat: int
    sides: tuple[Side, ...]  # only one with --side, or when one cell is added or tried again
    serial: bool = False  # its cells run one after the other, and beside nothing else
    leads: bool = False  # no other cell may do anything outside itself until this one has ended
    starved: bool = False  # it is being run again, with the machine to itself
    retries: int = 0  # after failures of proofkit's own

    @property
    def alone(self) -> bool:
        return self.serial or self.starved

    def schedule(self, side: Side) -> Schedule | None:
        return self.variant.schedules[side] if self.variant and self.variant.schedules else None

    def order(self, side: Side) -> Order | None:
        holder = self.schedule(side) or self.variant
        return holder.order if holder else None

    def key(self, side: Side) -> CellKey:
        return CellKey(side, self.defects, self.repeat, self.variant.name if self.variant else "")


def pairs_of(request: Request) -> list[Pair]:
    """This shard's pairs. Controls come last in each round, since they show the least."""
    options = request.options
    rows = [(each.proof, count) for each in request.loaded for count in options.counts(each.proof)]
    if (planned := len(rows) * options.repeats * 2) > MAX_PLANNED:
        raise UsageError(
            f"That makes {planned:,} cells, and the limit is {MAX_PLANNED:,}. Ask for fewer repeats or counts."
        )
    # In turn, state that one side leaves may help the next. That must not hide a regression, so there head goes first.
    sides = {
        each.proof.name: options.sides_of(each)[:: 1 if each.proof.claim == "fix" else -1] for each in request.loaded
    }
    pairs = [
        Pair(
            proof=proof.name,
            defects=count,
            repeat=repeat,
            sides=sides[proof.name],
            serial=proof.serial,
        )
        for proof, count in rows
        if sides[proof.name]
        for repeat in range(1, options.repeats + 1)
    ]
    if options.shard:
        # With `auto`, only a shard that holds all the repeats of a count can tell whether they disagree.
        together = options.repeats if options.repeat == "auto" else 1
        number, of = options.shard.number, options.shard.of
        pairs = [pair for index, pair in enumerate(pairs) if index // together % of == number - 1]
    return sorted(pairs, key=lambda pair: (pair.serial, pair.repeat, pair.defects == 0))


def begin_cell(pair: Pair, side: Side, plan: Plan, run_scratch: Path) -> Unsealed:
    """A cell's heading and empty journal."""
    heading = Cell(
        **pair.key(side)._asdict(),
        aim=pair.variant.aim if pair.variant else None,
        order=pair.order(side),
        run=uuid.uuid4().hex,
        fingerprint=plan.fingerprint,
        started=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    scratch = run_scratch / secrets.token_hex(5)  # a name that does not tell the scenario its side
    scratch.mkdir(mode=0o700)
    return Unsealed(pair.proof, heading, Journal.begin(scratch / ".proofkit"), {scratch: "{scratch}"})
