"""Hand-made evidence. With no arguments it is a proven fix; a test changes the one thing that it is about."""

from attrs import evolve

from proofkit._evidence import store
from proofkit._evidence.cell import Cell, CellKey
from proofkit._evidence.events import Call, Check, HookedProgram, Tally, Window
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import SIDES, Commit, Declaration, DeclaredFault, Plan
from proofkit._evidence.values import same

TARGET = "app:work"
FAULT = DeclaredFault(kind="function", targets=(TARGET,), effect="Raise()")


def plan(*, claim="fix", faults=(FAULT,), defects=(1, 3), **changes):
    made = Plan(
        rules=2,
        name="retries",
        description="The work is retried.",
        scenario="proof.py",
        scenario_files={"proof.py": "5" * 64},
        declaration=Declaration(claim=claim, defects=defects, faults=faults),
        base=Commit(sha="b" * 40, tree="1" * 40, ref="main", subject="Base"),
        head=Commit(sha="e" * 40, tree="2" * 40, ref="HEAD", subject="Head"),
        fingerprint="f" * 64,
        counts=(0, *defects) if faults else (0,),
        command=("proofkit", "run", "proof.py::retries"),
        versions={"proofkit": "0.1.0"},
    )
    return evolve(made, **changes)


def check(name="state", actual="done", *, equals="done", bug=..., fired=(), **changes):
    named = {} if bug is ... else {"names_bug": True, "bug": bug, "shows_bug": same(actual, bug)}
    return Check(name=name, actual=actual, equals=equals, ok=same(actual, equals), fired=fired, **named, **changes)


def tally(quota, fired, *, phase="scenario", **changes):
    log = tuple(Call(number=n, fired=n <= fired, at=n / 2, phase=phase) for n in range(1, fired + 2))
    return evolve(Tally(target=TARGET, quota=quota, calls=len(log), armings=(fired,), log=log), **changes)


def cell(side, defects, repeat=1, *, state=None, fired=None, **changes):
    """Base gets stuck at its first defect and head withstands them all, unless `state` or `fired` say otherwise."""
    stuck = side == "base" and defects > 0
    fired = (1 if stuck else defects) if fired is None else fired
    made = Cell(
        side=side,
        defects=defects,
        repeat=repeat,
        run=f"run-of-{CellKey(side, defects, repeat)}",
        fingerprint="f" * 64,
        checks=(check(actual=state or ("stuck" if stuck else "done"), bug="stuck", fired=(fired,)),),
        windows=(Window(seconds=20),),
        faults=(tally(defects, fired),),
        watches=(HookedProgram(server="app", runtimes=("Python 3.11.7",)),),
    )
    return evolve(made, **changes)


def proof(*replacing, of=None, without=(), **changes):
    """The whole matrix of the plan `of`, with the given cells added or in place of their namesakes."""
    of = of or plan()
    whole = [cell(side, n, repeat) for n in of.counts for repeat in range(1, of.repeats + 1) for side in SIDES]
    cells = {each.id: each for each in (*whole, *replacing) if each.id not in without}
    return ProofEvidence(plan=of, cells=store.in_order(cells.values()), **changes)


def write(out, *proofs):
    """Store proofs as an evidence folder. Any media that their cells name must be in place already."""
    for each in proofs:
        store.write_plan(out, each.plan)
        for one in each.stored:
            store.write_cell(out, each.plan.name, one)
    return out
