"""One failure at one place: what each side did, and whether that is a finding."""

from collections.abc import Mapping
from typing import Literal

from attrs import Factory, define, evolve, frozen

from proofkit._cell.observed import NOTE, Observed
from proofkit._evidence.cell import Cell
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import Fate, Kind, Tried
from proofkit._scenario.effects import Exit
from proofkit._scenario.fault import Fault
from proofkit._sweep.failures import Failure
from proofkit._sweep.places import Place
from proofkit._words import listed

A_FEW = 3
Times = Literal["once", "a few times", "for good"]


def observed(cell: Cell) -> Observed | None:
    """None if the cell broke."""
    notes = [Observed(**note.value) for note in cell.notes if note.name == NOTE]
    return notes[0] if notes and not cell.breakages else None


@frozen
class Reaction:
    """What one side did, as far as it differs from its run without the failure."""

    lost: frozenset[str]  # the checks that no longer hold
    values: Mapping[str, object]  # of those
    trouble: str | None
    unreported: tuple[str, ...]  # those of them that failed after a write which had been reported as done
    fired: int
    retried: bool

    @property
    def is_bad(self) -> bool:
        return bool(self.trouble or self.unreported)

    def symptom(self, better: "Reaction | None" = None) -> str:
        names = [repr(name) for name in self.unreported or sorted(self.lost - (better.lost if better else set()))]
        fails = f"the checks {listed(names, 3)} fail" if names[1:] else f"the check {listed(names)} fails"
        return self.trouble or (
            f"it reports success, but the write is lost or doubled: {fails}" if self.unreported else fails
        )


@define
class Trial:
    place: Place
    failure: Failure
    times: Times = "once"
    reactions: dict[Side, Reaction | None] = Factory(dict)  # None if the cell tells nothing

    @property
    def label(self) -> str:
        return self.failure.name if self.times == "once" else f"{self.failure.name}, {self.times}"

    @property
    def urgency(self) -> tuple[int, int]:
        """Lowest first: those nearest to the change, and of them every place's first failure before any second."""
        return self.place.distance, self.place.edge.failures.index(self.failure)

    @property
    def is_over(self) -> bool:
        return self.reactions.keys() == self.place.reaches.keys()

    @property
    def was_retried(self) -> bool:
        """Otherwise further failures would meet no further call, and show nothing new."""
        is_first = self.times == "once" and self.failure == self.place.edge.failures[0]
        return is_first and any(reaction and reaction.retried for reaction in self.reactions.values())

    def fault(self, side: Side) -> Fault:
        times: Literal["all"] | None = "all" if self.times == "for good" else None
        return evolve(self.place.reaches[side].fault, effect=self.failure.effect, at=self.failure.at, times=times)

    def aims(self) -> list[tuple[tuple[Side, ...], Fault, str]]:
        """The sides, a fault and the one test to run. Sides that the same fault suits run together."""
        sides: dict[tuple[Fault, str], list[Side]] = {}
        for side, reach in self.place.reaches.items():
            fault = evolve(self.fault(side), skip=reach.skip_alone) if reach.test else self.fault(side)
            sides.setdefault((fault, reach.test), []).append(side)
        return [(tuple(each), fault, test) for (fault, test), each in sides.items()]

    def take(self, cell: Cell, usual: Observed) -> None:
        seen, reach = observed(cell), self.place.reaches[cell.side]
        first = next((call for tally in cell.faults for call in tally.log if call.fired), None)
        if not (seen and first and first.frames == reach.frames):
            self.reactions[cell.side] = None
            return
        lost = frozenset([reach.test] if reach.test else usual.held) - set(seen.held)
        self.reactions[cell.side] = Reaction(
            lost=lost,
            values={name: seen.value(name) for name in lost},
            trouble=seen.trouble if seen.trouble != usual.trouble else None,
            unreported=tuple(seen.unreported) if self.place.writes or self.place.serves_a_write else (),
            fired=sum(cell.faults[0].armings),
            retried=cell.faults[0].calls > reach.calls,
        )

    def kind(self, *, head_only: bool) -> Kind | None:
        """An error answer during an outage is no finding, unless the other side does better."""
        base, head = self.reactions.get("base"), self.reactions.get("head")
        if not head or (not base and "base" in self.place.reaches):
            return None
        if not base:
            return ("weakness" if head_only else "regression") if self._is_plainly_bad(head) else None
        if base.is_bad and head.is_bad:
            # Only the change says that such a function can fail, and it made no difference.
            return "weakness" if self.place.edge.only_in is None and self._is_plainly_bad(head) else None
        if base.is_bad or head.is_bad:
            return "fix" if base.is_bad else "regression"
        if isinstance(self.failure.effect, Exit):  # which checks a kill cuts off says nothing
            return None
        return "fix" if head.lost < base.lost else "regression" if base.lost < head.lost else None

    def _is_plainly_bad(self, reaction: Reaction) -> bool:
        """A request may start work and answer at once. With no side that does better, only a real write counts."""
        return bool(reaction.trouble or (reaction.unreported and self.place.writes))

    def worse(self, kind: Kind) -> Reaction:
        reaction = self.reactions["base" if kind == "fix" else "head"]
        assert reaction
        return reaction

    def better(self, kind: Kind) -> Reaction | None:
        return None if kind == "weakness" else self.reactions.get("head" if kind == "fix" else "base")

    def symptom(self, kind: Kind) -> str:
        return self.worse(kind).symptom(self.better(kind))

    def told(self) -> Tried:
        bad = [reaction.symptom() for reaction in self.reactions.values() if reaction and reaction.is_bad]
        return Tried(failure=self.label, base=self._fate("base"), head=self._fate("head"), trouble="".join(bad[-1:]))

    def _fate(self, side: Side) -> Fate:
        if side not in self.reactions:
            return "untried" if side in self.place.reaches else "absent"
        if not (reaction := self.reactions[side]):
            return "unknown"
        return "trouble" if reaction.is_bad else "failed" if reaction.lost else "withstood"
