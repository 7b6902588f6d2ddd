"""An evidence folder as it was read: all that the judge and the report know."""

from attrs import frozen

from proofkit._evidence.captures import Captures
from proofkit._evidence.cell import Cell
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import Flaw, Plan
from proofkit._evidence.sweep import Sweep

GATES = "test-gates"  # the hyphen keeps these apart from any proof's folder
CAPTURES = "visual-evidence"
SWEEP = "sweep-results"


@frozen(kw_only=True)
class ProofEvidence:
    plan: Plan
    cells: tuple[Cell, ...]  # by count, repeat and side
    experiments: tuple[Cell, ...] = ()  # on whether a side relies on a call; their checks need not hold
    orders: tuple[Cell, ...] = ()  # in which overlapping actions ran in an order of proofkit's choice
    attempts: tuple[Cell, ...] = ()  # set aside: shown, never judged
    altered: tuple[Flaw, ...] = ()
    incomparable: tuple[Flaw, ...] = ()

    @property
    def stored(self) -> tuple[Cell, ...]:
        """Every cell that has a folder."""
        return (*self.cells, *self.experiments, *self.orders, *self.attempts)


@frozen(kw_only=True)
class Evidence:
    proofs: tuple[ProofEvidence, ...] = ()
    gates: tuple[GateResult, ...] = ()
    captures: Captures | None = None
    sweep: Sweep | None = None
    altered: tuple[Flaw, ...] = ()  # among the gates, the captures and the sweep
