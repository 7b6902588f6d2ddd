"""A sweep's races: an outcome of overlapping actions that no order of whole actions gives is a harm."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofkit._evidence import codec
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Frame
from proofkit._evidence.folder import SWEEP
from proofkit._evidence.overlap import Overlap
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import BASELINE, Finding, Harm, Kind, Sweep
from proofkit._evidence.values import brief
from proofkit._evidence.verdict import Reason
from proofkit._evidence.verdict import ReasonCode as Code
from proofkit._judge import orders
from proofkit._judge.orders import Attempts, described, overlap_in
from proofkit._judge.sweep.findings import identifier
from proofkit._judge.sweep.trials import RUNS
from proofkit._scenario.schedule import Order

_MOST_UNASKED = 8  # pauses in one double click
_MOST_SUSPECTS = 2  # orders that are run again; two that do not repeat are enough to say so
_CONTROL_RUNS = 3


class _Outcome(NamedTuple):
    failed: tuple[tuple[str, str], ...]  # the checks, each with its value
    stopped: bool
    hung: bool
    dead: bool
    errors: bool


class SideRace:
    """One side's orders of one overlap."""

    def __init__(self, side: Side, overlap: Overlap, twice: str, cells: Sequence[Cell], enough: int) -> None:
        self.side, self._twice, cells = side, twice, [cell for cell in cells if cell.side == side]
        whole = orders.whole_orders(overlap, twice)
        self.controls = [Attempts(order, cells, lambda _: False) for order in whole]
        turns = [cell for each in self.controls for cell in each.telling]
        once = [cell for cell in cells if cell.variant == BASELINE and twice]  # an app may turn the second click away
        self._usual = {self._outcome(cell) for cell in (*turns, *once)}
        # Of many actions not every order is run, so theirs must all come out alike.
        self._is_sound = all(each.telling for each in self.controls) and not any(cell.breakages for cell in turns)
        self._is_sound &= overlap.actions <= orders.MOST_PERMUTED or len(self._usual) == 1
        paused = orders.pauses([each.telling[0] for each in self.controls], enough) if self._is_sound else []
        paused = [order for order in paused if not (twice and order.sequence[0])]  # both clicks are the same
        most = _MOST_UNASKED if twice else orders.MOST_PAUSES
        self.pauses = [Attempts(order, cells, self._is_new) for order in paused[:most]]
        self.left_out = len(paused) - len(self.pauses)
        suspects = [each for each in self.pauses if any(map(self._is_new, each.telling))]
        # One that spoils a check says more than one that only gets an error.
        self.suspects = sorted(suspects, key=lambda each: not self._outcome(each.telling[0]).failed)[:_MOST_SUSPECTS]
        self._steady = [each for each in self.suspects if len(set(map(self._outcome, each.telling))) == 1]
        self.confirmed = next((each for each in self._steady if len(each.telling) >= RUNS), None)

    @property
    def untried(self) -> list[str]:
        """Why the absence of a suspect does not clear this side."""
        every = (*self.controls, *self.pauses)
        gaps = [
            f"{described(each.order)}: {each.problem or 'its cell broke, or did not run'}"
            for each in every
            if each.problem or not each.cells or any(cell.breakages for cell in each.telling[:1])
        ]
        return gaps or ["any pause: its outcome depends on which action comes first"] * (not self._is_sound)

    def to_explore(self) -> list[tuple[Order, int]]:
        return [wanted for each in (*self.controls, *self.pauses) for wanted in each.wanted(1)]

    def to_confirm(self) -> list[tuple[Order, int]]:
        repeats = [wanted for each in self._steady[:1] if not self.confirmed for wanted in each.wanted(RUNS)]
        return repeats + [wanted for each in self.controls if self._steady for wanted in each.wanted(_CONTROL_RUNS)]

    def harm(self, cell: Cell) -> Harm:
        outcome = self._outcome(cell)
        if outcome.hung:
            return Harm(kind="hang", symptom="they deadlock, and an action is never answered")
        if outcome.dead:
            return Harm(kind="death", symptom="a server dies")
        usual = {each for known in self._usual for each in known.failed}
        failed = [each for each in outcome.failed if each not in usual] or outcome.failed
        what = " and ".join(f"{name!r} is {value}" for name, value in failed[:3])
        what = what or ("the happy path stops" if outcome.stopped else "a request is answered 500" * outcome.errors)
        symptom = f"{what or 'every check holds'}, which no order of whole actions gives"
        return Harm(kind="wrong value", symptom=symptom, checks=tuple(name for name, _ in failed))

    def _is_new(self, cell: Cell) -> bool:
        outcome = self._outcome(cell)
        return not cell.breakages and any(outcome) and outcome not in self._usual

    def _outcome(self, cell: Cell) -> _Outcome:
        """That a second click gets an error is no harm."""
        overlap, last = overlap_in(cell), {event.server: event.kind for event in cell.servers}
        return _Outcome(
            failed=tuple((check.name, brief(check.actual)) for check in cell.checks if not check.ok),
            stopped=bool(cell.aftermath and cell.aftermath.stopped),
            hung=bool(overlap and overlap.hung),
            dead="exited" in last.values(),
            errors=bool(overlap and not self._twice and 500 in overlap.statuses),
        )


class Race:
    """One call of `together`, or one double click, on each side."""

    def __init__(self, overlap: Overlap, twice: str, sides: Sequence[Side], cells: Sequence[Cell]) -> None:
        self.twice, self.sides = twice, {side: SideRace(side, overlap, twice, cells, orders.ENOUGH) for side in sides}
        if any(orders.is_unlikely(each, its.controls) for its in self.sides.values() for each in its.suspects[:1]):
            self.sides = {side: SideRace(side, overlap, twice, cells, orders.MOST_PAUSES) for side in sides}

    @property
    def suspicion(self) -> tuple[Kind, SideRace] | None:
        """With the worse side. A double click that nobody asked for counts only where the sides differ."""
        head, base = self.sides["head"], self.sides.get("base")
        if head.suspects and base and not (base.suspects or base.untried):
            return "regression", head
        if base and base.suspects and not (head.suspects or head.untried):
            return "fix", base
        return ("weakness", head) if head.suspects and not self.twice else None

    def wanted(self) -> list[tuple[Side, Order, int]]:
        exploring = [(side, *each) for side, race in self.sides.items() for each in race.to_explore()]
        if exploring or not self.suspicion:
            return exploring
        return [(self.suspicion[1].side, *each) for each in self.suspicion[1].to_confirm()]


def races(cells: Sequence[Cell], doubled: Sequence[str], *, head_only: bool) -> list[Race]:
    sides: tuple[Side, ...] = ("head",) if head_only else ("head", "base")
    baseline = next((cell for cell in cells if (cell.variant, cell.side) == (BASELINE, "head")), None)
    asked = [Race(overlap, "", sides, cells) for overlap in (baseline.overlaps if baseline else ())]
    return asked + [Race(Overlap(number=0, actions=2), step, sides, cells) for step in doubled]


def findings(found: Sequence[Race], sweep: Sweep, others: Sequence[Finding]) -> list[Finding]:
    """A double click adds nothing to a function that has a finding of its kind already."""
    made: dict[str, Finding] = {}
    for race in found:
        if race.suspicion and (worse := race.suspicion[1]).confirmed and not worse.to_confirm():
            finding = _finding(race.suspicion[0], worse, worse.confirmed, sweep)
            if not (race.twice and any((each.kind, each.target) == (finding.kind, finding.target) for each in others)):
                made.setdefault(finding.name.casefold(), finding)
    return list(made.values())


def doubts(found: Sequence[Race]) -> Iterator[Reason]:
    """Only of the overlaps that the happy path asks for."""
    for race in [race for race in found if not race.twice]:
        head = race.sides["head"]
        if head.suspects and not head.confirmed and race.suspicion and race.suspicion[0] == "regression":
            cell = head.suspects[0].telling[0]
            seen = f"A race was seen on head with {described(head.suspects[0].order)} ({head.harm(cell).symptom})"
            yield Reason(Code.REGRESSION_UNCONFIRMED, cell.id, f"{seen}, but it did not repeat every time.")
        for side, its in race.sides.items():
            for gap in its.untried[:1] if not its.confirmed else ():
                yield Reason(Code.ORDER_NOT_FORCED, None, f"On {side}, this was not tried: {gap.rstrip('.')}.")


def caveats(found: Sequence[Race]) -> Iterator[str]:
    for race in found:
        head, what = race.sides["head"], f"A double click on {race.twice}" if race.twice else "run.together"
        tried = sum(bool(each.telling) for each in (*head.controls, *head.pauses))
        if not race.twice or head.left_out or head.untried:
            rest = f"{head.left_out + len(head.untried)} more, or " if head.left_out or head.untried else ""
            yield f"{what} ran in {tried} orders on head, but not in {rest}any with two pauses."
        if race.suspicion and not race.suspicion[1].confirmed:
            yield f"{what} looked like a {race.suspicion[0]}, but that was not confirmed."


def _finding(kind: Kind, worse: SideRace, attempts: Attempts, sweep: Sweep) -> Finding:
    cell, order = attempts.telling[0], attempts.order
    held, harm = (overlap := overlap_in(cell)) and overlap.held, worse.harm(cell)
    assert overlap
    assert held
    # The change may as well lie in the action that came between.
    others = (frame for point in reversed(overlap.points) for frame in point.frames if str(frame) in sweep.touched)
    frames = (*held.frames, *others)
    frame = min(frames, key=lambda each: (each.in_library, str(each) not in sweep.touched), default=Frame(""))
    target = f"{frame.file}:{frame.function}" if frame.file else f"{held.access.kind} {held.access.subject}"
    name = identifier(f"{kind} race {frame.function or held.access.subject}")
    identity = codec.digest([kind, "race", target])[:10]
    return Finding(
        kind=kind,
        target=target,
        file=frame.file,
        line=frame.line,
        failure=f"a double click on {order.twice}" if order.twice else "overlapping actions",
        symptom=harm.symptom,
        name=name,
        proof=f"{SWEEP}/{name}.py",
        places=(" from ".join(map(str, held.frames)) or target,),
        id=identity,
        harms=(harm,),
        race=cell.id,
        accepted=sweep.accepted.get(identity, ""),
    )
