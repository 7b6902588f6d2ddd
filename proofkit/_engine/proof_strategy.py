"""The cells that results call for. The judge says which; this asks it as soon as a row and its controls have ended."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from proofkit._engine.background import FrontEnd
from proofkit._engine.pairs import Pair, Variant
from proofkit._engine.request import Request
from proofkit._evidence import store
from proofkit._evidence.cell import CellKey
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import Plan
from proofkit._evidence.seal import Unsealed, gather
from proofkit._judge.order import base_runs_wanted
from proofkit._judge.same_defect import compare
from proofkit.progress import Notice

_Row = tuple[str, int]
_CONTROLS: _Row = ("", 0)


class ProofStrategy:
    def __init__(self, request: Request, plans: Mapping[str, Plan], pairs: Sequence[Pair], front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._proofs = {loaded.proof.name: loaded.proof for loaded in request.loaded}
        self._plans = plans
        self._variants = {pair.variant.name: pair.variant for pair in pairs if pair.variant}
        self._ended: dict[str, dict[_Row, list[Unsealed]]] = defaultdict(lambda: defaultdict(list))
        self._added: set[tuple[str, CellKey]] = set()

    def after(self, pair: Pair, cells: Sequence[Unsealed]) -> list[Pair]:
        if pair.repeat > 1:
            return []
        rows, row = self._ended[pair.proof], cells[0].heading.row
        rows[row] += cells
        wanted = [each for row in (list(rows) if row == _CONTROLS else [row]) for each in self._wanted(pair.proof, row)]
        keyed = {(added.proof, added.key(added.sides[0])): (added, why) for added, why in reversed(wanted)}
        new = [keyed[key] for key in reversed(keyed) if key not in self._added]
        self._added |= keyed.keys()
        for why in dict.fromkeys(why for _, why in new):
            self._front_end.tell(Notice(f"{pair.proof}: {why}"))
        return [added for added, _ in new]

    def _wanted(self, name: str, row: _Row) -> Iterator[tuple[Pair, str]]:
        proof, plan, rows = self._proofs[name], self._plans[name], self._ended[name]
        cells = (gather(cell) for each in {_CONTROLS, row} for cell in rows.get(each, ()))
        evidence = ProofEvidence(plan=plan, cells=store.in_order(cells))
        variant = self._variants.get(row[0])
        for count, aim in compare(evidence).wanted:
            aimed = Variant.aimed(aim, (variant or proof).faults, count)
            for repeat in range(1, plan.repeats + 1):
                pair = Pair(
                    proof=name, variant=aimed, defects=count, repeat=repeat, sides=("head",), serial=proof.serial
                )
                yield pair, "head makes other calls than base, so further cells aim the defect at each of them."
        for key in base_runs_wanted(evidence) if plan.repeats == 1 else ():
            if key.row == row:
                pair = Pair(
                    proof=name,
                    variant=variant,
                    defects=key.defects,
                    repeat=key.repeat,
                    sides=("base",),
                    serial=proof.serial,
                )
                yield pair, "base runs again after head, to show that their order made no difference."
