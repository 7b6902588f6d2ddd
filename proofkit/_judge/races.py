"""A proof whose scenario has `together`: the orders that are still to run, and the rules on those that have."""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator

from attrs import evolve

from proofkit._evidence.cell import Cell, CellKey
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.overlap import Overlap
from proofkit._evidence.plan import Side
from proofkit._evidence.verdict import Reason
from proofkit._evidence.verdict import ReasonCode as Code
from proofkit._judge import orders, questions, rules
from proofkit._judge.orders import Attempts, described, overlap_in
from proofkit._judge.outcome import outcome
from proofkit._scenario.schedule import Order
from proofkit._words import listed

# The order in which reasons decide: what spoils the evidence, then base's controls, head, and base's bug.
_LATE = (
    *(Code.CONTROL_FAILED, Code.BASE_ALREADY_FAILS, Code.HEAD_REGRESSED, Code.HEAD_FAILS, Code.ORDER_NOT_FORCED),
    *(Code.NOTHING_TRIED, Code.LIMIT_REACHED, Code.NOT_REPRODUCED, Code.BASE_FAILED_DIFFERENTLY),
)


def needs_an_order(proof: ProofEvidence) -> bool:
    """Whether base's bug is one of order. With a fault, base may show its bug in any order."""
    overlapping = [cell for cell in _plain(proof) if cell.overlaps]
    is_the_faults = any(cell.defects and cell.side == "base" and outcome(cell) != "pass" for cell in overlapping)
    return bool(overlapping) and proof.plan.declaration.claim == "fix" and not is_the_faults


def in_turn(proof: ProofEvidence) -> ProofEvidence:
    """For the other rules. Where only an order shows the bug, both sides must pass without one."""
    if not needs_an_order(proof):
        return proof
    return evolve(proof, plan=evolve(proof.plan, declaration=evolve(proof.plan.declaration, claim="unchanged")))


class Race:
    """One call of `together` on one side, at one count of defects."""

    def __init__(self, proof: ProofEvidence, plain: Cell, overlap: Overlap, enough: float) -> None:
        self.plain, self.side, self._plan = plain, plain.side, proof.plan
        self.seeks_bug = self.side == "base" and needs_an_order(proof)
        cells = [cell for cell in proof.orders if (cell.side, cell.defects) == (plain.side, plain.defects)]
        self.controls = [Attempts(order, cells, self._is_excused) for order in orders.whole_orders(overlap)]
        is_sound = all(each.telling and outcome(each.telling[0]) == "pass" for each in self.controls)
        paused = orders.pauses([each.telling[0] for each in self.controls], enough) if is_sound else []
        self.pauses = [Attempts(order, cells, self._is_excused) for order in paused[: orders.MOST_PAUSES]]
        self.left_out, self.has_no_point = len(paused) - len(self.pauses), is_sound and not paused

    @property
    def shown(self) -> Attempts | None:
        """The first order in which the bug repeats, or else in which a check fails."""
        if self.seeks_bug:
            return next((each for each in self.pauses if _all_bug(each) and len(each.telling) >= _runs(each)), None)
        return next((each for each in self.pauses if any(outcome(cell) != "pass" for cell in each.telling)), None)

    def wanted(self) -> list[tuple[Order, int]]:
        """Base is searched one order at a time, until its bug repeats. Head must pass them all."""
        if controls := [each for control in self.controls for each in control.wanted(1)]:
            return controls
        if not self.seeks_bug:
            return [each for pause in self.pauses for each in pause.wanted(self._plan.repeats)]
        runs = ((pause, max(_runs(pause), self._plan.repeats) if _all_bug(pause) else 1) for pause in self.pauses)
        for pause, times in runs:
            if (wanted := list(pause.wanted(times))) or pause is self.shown:
                return wanted
        return []

    def key(self, order: Order, repeat: int) -> CellKey:
        return CellKey(self.side, self.plain.defects, repeat, orders.name_of(order))

    def _is_excused(self, cell: Cell) -> bool:
        """Nothing excuses the named bug on a side that must pass."""
        return outcome(cell) != "pass" and (self.seeks_bug or outcome(cell) != "bug")


def races(proof: ProofEvidence) -> list[Race]:
    """None for a cell that has failed already, nor for base where it has no part in the verdict."""
    plan = proof.plan
    has_base = needs_an_order(proof) or (plan.declaration.claim == "unchanged" and not plan.guard)
    firsts = {(cell.side, cell.defects): cell for cell in reversed(_plain(proof))}
    plain = [cell for cell in firsts.values() if outcome(cell) == "pass" and (has_base or cell.side == "head")]

    def on(side: Side, enough: float) -> list[Race]:
        return [Race(proof, cell, overlap, enough) for cell in plain if cell.side == side for overlap in cell.overlaps]

    on_base = on("base", orders.MOST_PAUSES if needs_an_order(proof) else orders.ENOUGH)
    if any(race.seeks_bug and race.shown and orders.is_unlikely(race.shown, race.controls) for race in on_base):
        return [*on("head", math.inf), *on_base]
    return [*on("head", orders.MOST_PAUSES if plan.guard else orders.ENOUGH), *on_base]


def with_reasons(proof: ProofEvidence, reasons: tuple[Reason, ...]) -> tuple[Reason, ...]:
    """The other rules' reasons, and those of the orders."""
    if needs_an_order(proof):
        reasons = tuple(each for reason in reasons for each in _as_a_control(reason, proof))
    found = races(proof)
    own = [reason for race in found for rule in _RULES for reason in rule(race, proof)]
    own += _base_shows_the_bug([race for race in found if race.seeks_bug])
    if not own:
        return reasons
    return tuple(sorted((*reasons, *own), key=lambda each: _LATE.index(each.code) if each.code in _LATE else -1))


def unverified(proof: ProofEvidence) -> Iterator[str]:
    if not (on_head := [race for race in races(proof) if race.side == "head"]):
        return
    yield (
        "Orders with two pauses, and pauses between two changes to the app's own memory, where it reaches no file, "
        "statement, peer, `threading` lock, or awaited sleep or read."
    )
    if any(len(race.controls[0].order.sequence) > 2 for race in on_head):
        yield "Orders in which the actions that are not paused overlap each other."
    if any(point.nth > 3 for cell in proof.orders for each in cell.overlaps for point in each.points):
        yield "Pauses in the middle of a loop: only its first two calls and its last were tried."
    if hosts := sorted({each.name for cell in proof.orders for each in cell.spared if each.kind == "host"}):
        yield f"Pauses before requests to {listed(hosts)}, outside this machine."


def tried(proof: ProofEvidence, side: Side) -> int:
    """How many orders."""
    every = (each for race in races(proof) if race.side == side for each in (*race.controls, *race.pauses))
    return sum(bool(each.telling) for each in every)


def _plain(proof: ProofEvidence) -> list[Cell]:
    return [cell for cell in proof.cells if not cell.variant and (cell.defects or not proof.plan.declaration.faults)]


def _all_bug(pause: Attempts) -> bool:
    return {outcome(cell) for cell in pause.telling} == {"bug"}


def _runs(pause: Attempts) -> int:
    """Once an action has waited, both run freely after the pause, and chance has a part."""
    return 3 if any((overlap := overlap_in(cell)) and overlap.waited for cell in pause.telling) else 2


def _as_a_control(reason: Reason, proof: ProofEvidence) -> Iterable[Reason]:
    if reason.code != Code.BASE_ALREADY_FAILS:
        return [reason]
    cells = [cell for cell in proof.cells if cell.id == reason.cell]
    return rules.must_pass(Code.CONTROL_FAILED, "base fails with no overlap at all, so this is no race", cells)


def _all_orders_ran(race: Race, proof: ProofEvidence) -> Iterator[Reason]:
    for order, repeat in race.wanted()[:1]:
        command = shlex.join(proof.plan.command_for((race.plain.defects,), proof.plan.repeats, race.side))
        code = Code.BUDGET_STOP if proof.plan.stopped == "budget" else Code.CELL_MISSING
        yield Reason(code, str(race.key(order, repeat)), f"{described(order)} did not run; supply it with: {command}")


def _orders_are_sound(race: Race, proof: ProofEvidence) -> Iterator[Reason]:
    cells = [cell for each in (*race.controls, *race.pauses) for cell in each.telling]
    # On its way to the bug, base may go wrong in other ways.
    counted = [cell for cell in cells if not race.seeks_bug or outcome(cell) == "bug" or not _pause_of(cell)]
    # That one pause broke the scenario does not spoil another, in which a check fails.
    fails = not race.seeks_bug and any(outcome(cell) in ("bug", "other") for cell in cells)
    yield from rules.none_broken(evolve(proof, cells=() if fails else tuple(counted)))
    for cell in counted:
        if outcome(cell) != "broken" and (how := questions.difference(race.plain, cell)):
            yield Reason(Code.CHECKS_DIFFER, cell.id, how)


def _passes_in_every_order(race: Race, proof: ProofEvidence) -> Iterator[Reason]:
    for each in (*race.controls, *([] if race.seeks_bug else race.pauses)):
        on_base = Code.BASE_ALREADY_FAILS if each.order.pause else Code.CONTROL_FAILED
        code = Code.HEAD_FAILS if race.side == "head" else on_base
        hint = "" if each.order.pause else ", though the checks must hold whichever action comes first"
        completed = [cell for cell in each.telling if outcome(cell) != "broken"]
        yield from rules.must_pass(code, f"{race.side} fails with {described(each.order)}{hint}", completed)


def _orders_were_forced(race: Race, proof: ProofEvidence) -> Iterator[Reason]:
    for each in (*race.controls, *([] if race.seeks_bug and race.shown else race.pauses)):
        if each.problem:
            message = f"{described(each.order)} was not tried on {race.side}: {each.problem}"
            yield Reason(Code.ORDER_NOT_FORCED, each.cells[0].id, message)
    if race.has_no_point and not race.seeks_bug:
        message = (
            f"on {race.side} the actions reach no file, statement, peer or lock, so neither could be paused; "
            "name a function that they call in @proof(pauses=[…])"
        )
        yield Reason(Code.NOTHING_TRIED, race.plain.id, message)
    called = {
        point.access.subject
        for cell in proof.orders
        if cell.side == race.side
        for each in cell.overlaps
        for point in each.points
    }
    for name in proof.plan.declaration.pauses if race.pauses and not race.seeks_bug else ():
        if not called & set(name.split(" or ")):
            yield Reason(Code.ORDER_NOT_FORCED, race.plain.id, f"no action on {race.side} was seen to call {name}")
    if race.left_out and not race.seeks_bug:
        message = f"{race.left_out} more pauses than the limit of {orders.MOST_PAUSES}; overlap smaller actions"
        yield Reason(Code.LIMIT_REACHED, race.plain.id, message)


_RULES: tuple[Callable[[Race, ProofEvidence], Iterator[Reason]], ...] = (
    _all_orders_ran,
    _orders_are_sound,
    _passes_in_every_order,
    _orders_were_forced,
)


def _base_shows_the_bug(on_base: list[Race]) -> Iterator[Reason]:
    if not on_base or any(race.shown for race in on_base):
        return
    plain, cells = on_base[0].plain, [cell for race in on_base for each in race.pauses for cell in each.telling]
    failing = sorted((cell for cell in cells if outcome(cell) != "pass"), key=lambda cell: outcome(cell) != "bug")
    if not failing:
        message = f"base passes with each of {len(cells)} pauses, so there is no race for head to fix"
        yield Reason(Code.NOT_REPRODUCED, plain.id, f"{message}; if it is in memory, name a function in pauses=[…]")
    for cell in failing[:1]:
        assert cell.order
        if outcome(cell) == "bug":
            yield Reason(Code.FLAKY, cell.id, f"base shows the bug with {described(cell.order)}, but not every time")
        elif outcome(cell) == "broken":
            message = f"with {described(cell.order)}, the scenario broke: {cell.breakages[0].message[:500]}"
            yield Reason(Code.BASE_FAILED_DIFFERENTLY, cell.id, message)
        else:
            named = any(check.names_bug for check in cell.checks)
            code, how = (Code.BASE_FAILED_DIFFERENTLY, "not as") if named else (Code.NO_BUG_NAMED, "no check has")
            yield from rules.must_pass(code, f"base fails with {described(cell.order)}, but {how} bug= says", [cell])


def _pause_of(cell: Cell) -> str:
    return cell.order.pause if cell.order else ""
