"""Which of a run's cells go first, and which further ones its results call for. The judge says which those are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from attrs import evolve

from proofkit._engine.background import FrontEnd
from proofkit._engine.pairs import Pair, Variant
from proofkit._engine.request import Request
from proofkit._evidence import store
from proofkit._evidence.cell import CallAim, Cell, CellKey
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.overlap import Overlap
from proofkit._evidence.plan import Plan, Side
from proofkit._evidence.seal import Unsealed, gather
from proofkit._judge import races
from proofkit._judge.guards import as_judged
from proofkit._judge.order import base_runs_wanted
from proofkit._judge.reliance import foreseen
from proofkit._judge.same_defect import compare
from proofkit.progress import Notice

_Row = tuple[str, int]
_CONTROLS: _Row = ("", 0)
_AIMED = "head makes other calls than base, so further cells aim the defect at each of them."
_AGAIN = "base runs again, to show that nothing which it left behind can have helped."
_ORDERS = "its actions may overlap, so further cells run them in other orders."
_EXPERIMENT = "an experiment tampers with the call, to see whether the app relies on it. Its checks need not hold."


class ProofStrategy:
    """The cells in which head first meets its defects lead, so that nothing which another leaves can help them."""

    def __init__(self, request: Request, plans: Mapping[str, Plan], pairs: Sequence[Pair], front_end: FrontEnd) -> None:
        self._front_end, self._plans = front_end, plans
        self._proofs = {loaded.proof.name: loaded.proof for loaded in request.loaded}
        self._ended: dict[str, dict[_Row, list[Unsealed]]] = defaultdict(lambda: defaultdict(list))
        self._ordered: dict[str, list[Cell]] = defaultdict(list)
        self._under_way: Counter[tuple[str, Side]] = Counter()  # of the cells that have an order
        self._added: set[tuple[str, CellKey]] = set()
        self._to_end = Counter(pair.proof for pair in pairs if pair.repeat == 1 for _ in pair.sides)
        # On a cluster a pair stays together, since two workers need not be alike.
        split = [] if request.options.cluster else [pair for pair in pairs if self._is_a_first_trial(pair)]
        first = {(pair.proof, pair.key("head")) for pair in split}
        self.opening = [evolve(pair, sides=("head",), leads=True) for pair in split] + [
            evolve(pair, sides=("base",)) if (pair.proof, pair.key("head")) in first else pair for pair in pairs
        ]

    def _is_a_first_trial(self, pair: Pair) -> bool:
        proof = self._proofs[pair.proof]
        is_trial = pair.defects > 0 if proof.faults else proof.claim == "fix"
        return is_trial and pair.repeat == 1 and len(pair.sides) > 1

    def after(self, pair: Pair, cells: Sequence[Unsealed]) -> list[Pair]:
        if cells[0].heading.order:
            self._ordered[pair.proof] += map(gather, cells)
            self._under_way[pair.proof, pair.sides[0]] -= 1
            return self._new(pair.proof, self._orders(pair.proof))
        if pair.repeat > 1:
            return []
        rows, row = self._ended[pair.proof], cells[0].heading.row
        rows[row] += cells
        self._to_end[pair.proof] -= sum(not cell.heading.aim for cell in cells)
        wanted = [each for row in (list(rows) if row == _CONTROLS else [row]) for each in self._wanted(pair.proof, row)]
        if self._plans[pair.proof].part and not self._to_end[pair.proof]:
            wanted += self._experiments(pair.proof, foreseen(races.in_turn(self._evidence(pair.proof, rows))))
        if any(any(cell.journal.read(Overlap)) for cell in cells):
            wanted += self._orders(pair.proof)
        return self._new(pair.proof, wanted)

    def _new(self, name: str, wanted: Sequence[tuple[Pair, str]]) -> list[Pair]:
        keyed = {(added.proof, added.key(added.sides[0])): (added, why) for added, why in reversed(wanted)}
        new = [keyed[key] for key in reversed(keyed) if key not in self._added]
        self._added |= keyed.keys()
        for why in dict.fromkeys(why for _, why in new if why != _ORDERS or not self._ordered[name]):
            self._front_end.tell(Notice(f"{name}: {why}"))
        self._under_way.update((name, added.sides[0]) for added, why in new if why == _ORDERS)
        return [added for added, _ in new]

    def _evidence(self, name: str, rows: Iterable[_Row]) -> ProofEvidence:
        cells = store.in_order(gather(cell) for row in rows for cell in self._ended[name].get(row, ()))
        experiments = tuple(cell for cell in cells if cell.experiment)
        trials = tuple(cell for cell in cells if not cell.experiment)
        ordered = store.in_order(self._ordered[name])
        return as_judged(ProofEvidence(plan=self._plans[name], cells=trials, experiments=experiments, orders=ordered))

    def _orders(self, name: str) -> list[tuple[Pair, str]]:
        """A side's next cells follow from all its earlier ones, so they wait for those."""
        proof, wanted = self._proofs[name], []
        for race in races.races(self._evidence(name, list(self._ended[name]))):
            for order, repeat in () if self._under_way[name, race.side] > 0 else race.wanted():
                key = race.key(order, repeat)
                wanted.append(
                    (evolve(self._pair(name, key), variant=Variant(key.variant, proof.faults, order=order)), _ORDERS)
                )
        return wanted

    def _wanted(self, name: str, row: _Row) -> Iterator[tuple[Pair, str]]:
        evidence = races.in_turn(self._evidence(name, {_CONTROLS, row}))
        comparison, repeats = compare(evidence), range(1, evidence.plan.repeats + 1)
        for count, aim in comparison.wanted:
            yield from ((self._pair(name, CellKey("head", count, repeat), aim), _AIMED) for repeat in repeats)
        for key in base_runs_wanted(evidence) if evidence.plan.repeats == 1 else ():
            if key.row == row:
                yield self._pair(name, key), _AGAIN
        if not (comparison.wanted or comparison.reasons):
            yield from self._experiments(name, comparison.experiments)

    def _experiments(self, name: str, wanted: Iterable[tuple[CellKey, CallAim]]) -> Iterator[tuple[Pair, str]]:
        return ((self._pair(name, key, aim), _EXPERIMENT) for key, aim in wanted)

    def _pair(self, name: str, key: CellKey, aim: CallAim | None = None) -> Pair:
        proof = self._proofs[name]
        variant = Variant.aimed(aim, proof.faults, key.defects) if aim else None
        return Pair(
            proof=name, variant=variant, defects=key.defects, repeat=key.repeat, sides=(key.side,), serial=proof.serial
        )
