"""The judge of races, on cells that a model of an app makes for whichever orders it asks for."""

import random

import pytest
from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Access, Aftermath, Blindness, Breakage, Frame
from proofkit._evidence.folder import Evidence, ProofEvidence
from proofkit._evidence.overlap import Overlap, Point
from proofkit._evidence.sweep import Sweep
from proofkit._judge import judge, orders, races
from proofkit._judge.sweep import races as swept
from tests.support import evidence as made

PLAN = made.plan(faults=(), rules=3)
RACY = {"2": "bug"}


def point(action, line, **changes):
    access, frames = Access("file", "write", "db", writes=True), (Frame("redeem", "app.py", line),)
    if line == 99:  # nobody else touches it
        access = evolve(access, subject=f"receipt {action}")
    return Point(action=action, access=access, frames=frames, **changes)


def cell(side, does, order=None, repeat=1, defects=0):
    """`does` says what comes of a pause before each of five lines, and under "" and "turned" of whole actions."""
    line = order.pause.removesuffix(")").rpartition(":")[2] if order else ""
    what = does.get(line or ("turned" if order and order.sequence[0] else ""), "pass")
    what = what(order, repeat) if callable(what) else what
    lines = [*range(1, does.get("points", 5) + 1), *[99] * ("99" in does)]
    points = [point(action, n) for action in (0, 1) for n in lines] if order else []
    points += [point(order.sequence[0], int(line), stage="held")] if line and what != "unreached" else []
    points += [point(order.sequence[1], 1, stage="during", nth=nth) for nth in (1, 2, 4) if "polled" in what]
    points += [Point(action=0, access=Access("function", "end", "a sleep"), stage="during", nth=9)] * ("ticked" in what)
    value = next((word for word in ("bug", "other") if word in what), "pass")
    overlap = Overlap(
        number=order.overlap if order else 1,
        actions=2,
        points=tuple(points),
        ended=0.4,
        waited=(1,) * ("waited" in what),
        gave_up="late" in what,
        hung=what == "hung",
    )
    return Cell(
        side=side,
        defects=defects,
        repeat=repeat,
        variant=orders.name_of(order) if order else "",
        order=order,
        run="",
        fingerprint="",
        checks=(made.check("credit", value, equals="pass", bug="bug", fired=(defects,)),),
        faults=(made.tally(defects, 0 if what == "spared" else defects),),
        overlaps=(overlap,),
        blindness=(Blindness(cause="kernel", message="The kernel refuses."),) * (what == "blind" and bool(order)),
        breakages=(Breakage(cause="scenario", message="It raised."),) * (what == "broken"),
        aftermath=Aftermath(),
    )


def proved(base, head, plan=PLAN):
    sides = {"base": base, "head": head}
    plain = [
        cell(side, sides[side] if n or not plan.declaration.faults else {}, defects=n)
        for side in sides
        for n in plan.counts
    ]
    proof = ProofEvidence(plan=plan, cells=tuple(plain))
    while wanted := [(race.plain, *each) for race in races.races(proof) for each in race.wanted()]:
        new = (cell(its.side, sides[its.side], order, repeat, its.defects) for its, order, repeat in wanted)
        proof = evolve(proof, orders=(*proof.orders, *new))
    return proof


def ruling(proof):
    [verdict] = judge(Evidence(proofs=(proof,))).proofs
    return verdict.reasons[0].code if verdict.reasons else verdict.verdict


def until_hasty(late):
    return lambda order, _: "pass" if order.is_hasty else late


def with_a_timeout(seconds, hastily="waited"):
    """Nothing says that it gave up. It fails after a pause that ends just in time, too."""
    return lambda order, _: hastily if order.is_hasty else "other" if order.idle > seconds else "waited other"


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        (RACY, {}, "proven"),
        (RACY, {"5": "bug"}, "head-fails"),
        (RACY, {"1": "other"}, "head-fails"),
        (RACY, {"1": "broken"}, "cell-broken"),
        (RACY, {"1": "broken", "2": "bug"}, "head-fails"),
        (RACY, {"turned": "other"}, "head-fails"),
        (RACY, {"3": until_hasty("late other")}, "proven"),
        (RACY, {"3": until_hasty("late bug")}, "head-fails"),
        (RACY, {"3": "late other"}, "order-not-forced"),
        (RACY, {"3": until_hasty("polled other")}, "proven"),
        (RACY, {"3": with_a_timeout(0.3)}, "proven"),
        (RACY, {"3": with_a_timeout(0.3, hastily="waited other")}, "order-not-forced"),
        (RACY, {"3": with_a_timeout(5)}, "head-fails"),
        (RACY, {"3": "polled waited other"}, "head-fails"),
        (RACY, {"3": lambda _, repeat: "waited other" if repeat == 1 else "waited"}, "head-fails"),
        (RACY, {"3": lambda order, n: "pass" if order.is_hasty else "late " * (n > 1) + "other"}, "proven"),
        (RACY, {"3": "unreached"}, "order-not-forced"),
        (RACY, {"": "blind"}, "order-not-forced"),
        (RACY, {"points": 0}, "nothing-tried"),
        (RACY, {"points": 31}, "limit-reached"),
        ({"99": "bug"}, {"99": "pass"}, "proven"),
        ({"99": "bug", "points": 1}, {"99": "bug"}, "head-fails"),
        ({"2": "ticked bug"}, {}, "proven"),
        ({}, {}, "not-reproduced"),
        ({"2": until_hasty("late bug")}, {}, "not-reproduced"),
        ({"2": "other"}, {}, "base-failed-differently"),
        ({"2": lambda _, repeat: "bug" if repeat == 1 else "pass"}, {}, "flaky"),
        ({"": "bug", "2": "bug"}, {}, "control-failed"),
        ({"turned": "bug", "2": "bug"}, {}, "control-failed"),
    ],
)
def test_the_verdict(base, head, expected):
    assert ruling(proved(base, head)) == expected


def test_a_guard_and_a_claim_of_no_change_hold_head_to_every_order():
    unchanged = made.plan(faults=(), rules=3, claim="unchanged")
    assert ruling(proved({}, {}, unchanged)) == "unchanged"
    assert ruling(proved(RACY, {}, unchanged)) == "base-already-fails"
    assert ruling(proved(RACY, RACY, evolve(unchanged, guard=True, compared=True))) == "head-fails"
    assert ruling(proved({}, {"99": "bug"}, evolve(unchanged, guard=True))) == "head-fails"


def test_with_a_fault_the_defect_must_fire_in_every_order():
    plan = made.plan(defects=(1,), rules=1)
    assert ruling(proved(RACY, {}, plan)) == "proven"
    assert ruling(proved(RACY, {"4": "spared"}, plan)) == "order-not-forced"
    assert ruling(proved({"": "bug"}, RACY, plan)) == "head-fails"


@pytest.mark.parametrize("seed", range(10))
def test_a_proof_takes_at_most_15_cells_a_side_and_needs_each_of_heads(seed):
    chance = random.Random(seed)
    proof = proved({str(chance.randint(1, 5)): "bug"}, {})
    on_head = [each for each in proof.orders if each.side == "head"]
    assert (ruling(proof), len(on_head)) == ("proven", 12)
    assert len(proof.orders) - len(on_head) < 15
    lost = chance.choice(on_head)
    assert ruling(evolve(proof, orders=tuple(each for each in proof.orders if each is not lost))) == "cell-missing"


def found(base, head, doubled=()):
    sides = {"base": base, "head": head}
    cells = [evolve(cell(side, {}), overlaps=()) if doubled else cell(side, {}) for side in sides]
    while wanted := [each for race in swept.races(cells, doubled, head_only=False) for each in race.wanted()]:
        cells += [cell(side, sides[side], order, repeat) for side, order, repeat in wanted]
    raced = swept.races(cells, doubled, head_only=False)
    findings = swept.findings(raced, Sweep(scenario="happy"), [])
    return [*(f"{each.kind}: {each.harms[0].kind}" for each in findings), *(each.code for each in swept.doubts(raced))]


@pytest.mark.parametrize(
    ("base", "head", "asked", "unasked"),
    [
        ({}, {}, [], []),
        ({}, RACY, ["regression: wrong value"], ["regression: wrong value"]),
        ({}, {"3": "hung"}, ["regression: hang"], ["regression: hang"]),
        (RACY, {}, ["fix: wrong value"], ["fix: wrong value"]),
        (RACY, {"4": "other"}, ["weakness: wrong value"], []),
        ({}, {"turned": "bug", "2": "bug"}, [], []),
        ({}, {"2": until_hasty("late bug")}, [], []),
        ({}, {"2": lambda _, repeat: "bug" if repeat < 4 else "pass"}, ["regression-unconfirmed"], []),
        ({"99": "bug", "points": 1}, {"99": "bug"}, ["weakness: wrong value"], []),
        ({}, {"2": with_a_timeout(0.3)}, [], []),
        ({}, {"2": "waited other"}, ["regression: wrong value"], ["regression: wrong value"]),
        ({}, {"2": "unreached"}, ["order-not-forced"], []),
    ],
)
def test_what_a_sweep_reports(base, head, asked, unasked):
    assert found(base, head) == asked
    assert found(base, head, ["POST /redeem"]) == unasked
