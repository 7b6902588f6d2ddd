"""The judge's answer: verdict.json."""

from enum import StrEnum
from typing import Literal, TypeAlias

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._evidence.gates import GateResult
from proofkit._evidence.plan import Side
from proofkit._evidence.sweep import Finding

Outcome: TypeAlias = Literal["pass", "bug", "other", "broken"]
Ruling: TypeAlias = Literal["proven", "unchanged", "refuted", "inconclusive"]


class ReasonCode(StrEnum):
    """Why a proof is refuted or inconclusive. A code that a later release stored becomes a member too."""

    BUDGET_STOP = "budget-stop"
    CELL_MISSING = "cell-missing"
    EVIDENCE_ALTERED = "evidence-altered"
    NOT_COMPARABLE = "not-comparable"
    SAME_CODE = "same-code"
    FOREIGN_CODE = "foreign-code"
    CELL_BROKEN = "cell-broken"
    REQUEST_WITHHELD = "request-withheld"
    CHECKS_DIFFER = "checks-differ"
    NO_BUG_NAMED = "no-bug-named"
    HOOK_MISSING = "hook-missing"
    FAULT_NOT_FIRED = "fault-not-fired"
    FAULT_UNDERFIRED = "fault-underfired"
    FAULT_MISPLACED = "fault-misplaced"
    FLAKY = "flaky"
    CONTROL_FAILED = "control-failed"
    BASE_ALREADY_FAILS = "base-already-fails"
    HEAD_REGRESSED = "head-regressed"
    HEAD_FAILS = "head-fails"
    NOT_REPRODUCED = "not-reproduced"
    BASE_FAILED_DIFFERENTLY = "base-failed-differently"
    STATE_SHARED = "state-shared"
    TARGET_BYPASSED = "target-bypassed"
    ORDER_NOT_FORCED = "order-not-forced"
    NOTHING_TRIED = "nothing-tried"
    PLACE_UNTRIED = "place-untried"
    LIMIT_REACHED = "limit-reached"
    REGRESSION_UNCONFIRMED = "regression-unconfirmed"

    @classmethod
    def _missing_(cls, value: object) -> "ReasonCode | None":
        if not isinstance(value, str):
            return None
        unknown = str.__new__(cls, value)
        unknown._name_, unknown._value_ = value.upper().replace("-", "_"), value
        return unknown


@frozen
class Reason:
    """One thing that stands in the way of a proof, and the id of the cell in which it was found."""

    code: ReasonCode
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
    """What one run of a scenario showed. `fired` counts the firings that the scenario could have seen."""

    id: str
    side: Side
    defects: int
    repeat: int
    variant: str = ""
    outcome: Outcome
    disregarded: bool = False  # its defect was another than base's, so its outcome decides nothing
    fired: int
    faults: tuple[FaultResult, ...]
    checks: tuple[CheckResult, ...]
    notes: dict[str, Json]


@frozen(kw_only=True)
class ProofVerdict:
    """The verdict on one proof. The first of its reasons decides."""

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
    findings: tuple[Finding, ...] = ()  # of a sweep
