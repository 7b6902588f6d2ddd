"""The judge's answer: verdict.json."""

from typing import Literal, TypeAlias

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import Side

Outcome: TypeAlias = Literal["pass", "bug", "other", "broken"]
Ruling: TypeAlias = Literal["proven", "unchanged", "refuted", "inconclusive"]


@frozen
class Reason:
    code: str
    cell: str | None
    message: str


@frozen(kw_only=True)
class FaultResult:
    target: str
    quota: int
    calls: int
    fired: int  # before the deciding check


@frozen(kw_only=True)
class CheckResult:
    name: str
    actual: Json
    equals: Json
    ok: bool


@frozen(kw_only=True)
class CellResult:
    id: str
    side: Side
    defects: int
    repeat: int
    outcome: Outcome
    fired: int
    faults: tuple[FaultResult, ...]
    checks: tuple[CheckResult, ...]
    notes: dict[str, Json]


@frozen(kw_only=True)
class ProofVerdict:
    name: str
    verdict: Ruling | None  # None for a part of a run
    reasons: tuple[Reason, ...]
    cells: tuple[CellResult, ...]  # in the order of the evidence's cells
    unverified: tuple[str, ...] = ()


@frozen(kw_only=True)
class Verdict:
    verdict: Ruling | None  # of the proofs together; None for a part of a run, or with no proof
    proofs: tuple[ProofVerdict, ...]
    gates: tuple[GateResult, ...] = ()
