"""Every row of the verdict table, on hand-made evidence."""

import pytest
from attrs import evolve

from proofkit._evidence.events import Breakage, HookedProgram, Still, Window
from proofkit._evidence.folder import Evidence
from proofkit._evidence.plan import Flaw
from proofkit._judge import judge
from proofkit._judge.outcome import outcome
from tests.support.evidence import FAULT, cell, check, plan, proof, tally

CRASH = (Breakage(cause="scenario", message="KeyError: 'x'", where="proof.py:9"),)
ONE = plan(defects=(1,))
PLAIN = plan(faults=())


def judged(evidence):
    verdict = judge(Evidence(proofs=(evidence,))).proofs[0]
    return verdict.verdict, list(dict.fromkeys(reason.code for reason in verdict.reasons))


def plain(side, *checks):
    return cell(side, 0, faults=(), checks=checks)


def both(count, **changes):
    return cell("base", count, **changes), cell("head", count, **changes)


INCONCLUSIVE = {
    "a side is missing": (proof(without=["head-n3-r1"]), "cell-missing"),
    "the controls are missing": (proof(of=plan(counts=(1,))), "cell-missing"),
    "only the controls ran": (proof(of=plan(counts=(0,))), "cell-missing"),
    "a repeat is missing": (proof(of=plan(repeats=2), without=["base-n1-r2"]), "cell-missing"),
    "the budget ran out": (proof(of=plan(stopped="budget"), without=["head-n3-r1"]), "budget-stop"),
    "a hash differs": (proof(altered=(Flaw("stills/a.png does not match"),)), "evidence-altered"),
    "parts differ": (proof(incomparable=(Flaw("other commits"),)), "not-comparable"),
    "one tree": (proof(of=plan(head=evolve(plan().head, tree=plan().base.tree))), "same-code"),
    "foreign code": (proof(cell("base", 0, watches=(HookedProgram(server="app", foreign=("a.py",)),))), "foreign-code"),
    "an exception beside the bug": (proof(cell("base", 1, breakages=CRASH)), "cell-broken"),
    "no check": (proof(cell("head", 1, checks=())), "cell-broken"),
    "other windows": (proof(cell("head", 1, windows=(Window(seconds=30),))), "checks-differ"),
    "another name": (proof(cell("head", 1, checks=(check("other", bug="stuck", fired=(1,)),))), "checks-differ"),
    "another equals": (
        proof(cell("head", 1, checks=(check(actual=1, equals=1, bug="stuck", fired=(1,)),))),
        "checks-differ",
    ),
    "another bug": (proof(cell("head", 1, checks=(check(bug="lost", fired=(1,)),))), "checks-differ"),
    "no bug named": (proof(*both(1, checks=(check(fired=(1,)),)), of=ONE), "no-bug-named"),
    "base not shown alive": (
        proof(plain("base", check(actual="stuck", bug="stuck")), plain("head", check(bug="stuck")), of=PLAIN),
        "no-bug-named",
    ),
    "no hook": (proof(cell("base", 1, faults=(tally(1, 1, hook_missing="python -I"),))), "hook-missing"),
    "base never fired": (proof(cell("base", 1, fired=0)), "fault-not-fired"),
    "head never fired": (proof(cell("head", 1, fired=0)), "fault-not-fired"),
    "fired after the check": (proof(cell("head", 1, checks=(check(bug="stuck", fired=(0,)),))), "fault-not-fired"),
    "head fired 2 of 3": (proof(cell("head", 3, fired=2)), "fault-underfired"),
    "three armings of one": (proof(cell("head", 3, faults=(tally(3, 3, armings=(1, 1, 1)),))), "fault-underfired"),
    "a second fault never fired": (
        proof(
            cell("head", 1, faults=(tally(1, 1), tally(1, 0))),
            of=plan(defects=(1,), faults=(FAULT, FAULT)),
        ),
        "fault-underfired",
    ),
    "head fired in start-up": (proof(cell("head", 1, faults=(tally(1, 1, phase="start-up"),))), "fault-misplaced"),
    "base fired in a command": (proof(cell("base", 1, faults=(tally(1, 1, phase="command"),))), "fault-misplaced"),
    "only head's fault is in an effect": (
        proof(
            cell("base", 1, faults=(tally(1, 1, in_effect=False),)),
            cell("head", 1, faults=(tally(1, 1, in_effect=True),)),
        ),
        "fault-misplaced",
    ),
    "repeats disagree": (proof(cell("head", 1, 2, state="stuck")), "flaky"),
    "base fails its control": (proof(cell("base", 0, state="stuck")), "control-failed"),
    "base already fails": (proof(of=plan(claim="unchanged")), "base-already-fails"),
    "base passes": (proof(cell("base", 1, state="done")), "not-reproduced"),
    "base fails otherwise": (proof(cell("base", 1, state="lost")), "base-failed-differently"),
}


def test_whole_matrix_is_proven():
    assert judged(proof()) == ("proven", [])


@pytest.mark.parametrize(("evidence", "code"), INCONCLUSIVE.values(), ids=INCONCLUSIVE)
def test_unmet_requirement_is_inconclusive(evidence, code):
    verdict, codes = judged(evidence)
    assert (verdict, codes[0]) == ("inconclusive", code)


@pytest.mark.parametrize(("count", "code"), [(0, "head-regressed"), (3, "head-fails")])
def test_head_that_fails_is_refuted(count, code):
    assert judged(proof(cell("head", count, state="stuck"))) == ("refuted", [code])


def test_every_reason_is_reported_and_the_first_decides():
    evidence = proof(cell("head", 1, state="stuck"), cell("base", 3, state="done", fired=3))
    assert judged(evidence) == ("refuted", ["head-fails", "not-reproduced"])
    assert judged(evolve(evidence, altered=(Flaw("x"),))) == (
        "inconclusive",
        ["evidence-altered", "head-fails", "not-reproduced"],
    )


def test_rules_about_checks_and_firings_skip_broken_cells():
    assert judged(proof(cell("head", 3, state="stuck", fired=0, windows=(), breakages=CRASH))) == (
        "inconclusive",
        ["cell-broken"],
    )


def test_plain_fix_and_unchanged_claim():
    alive = check("alive")
    sides = plain("base", alive, check(actual="stuck", bug="stuck")), plain("head", alive, check(bug="stuck"))
    assert judged(proof(*sides, of=PLAIN)) == ("proven", [])
    assert judged(proof(cell("base", 1, state="done"), of=plan(claim="unchanged", defects=(1,)))) == ("unchanged", [])


def test_ports_do_not_make_checks_differ():
    def at(side, port):
        url = f"http://127.0.0.1:{port}/x"
        return evolve(cell(side, 0), ports=(port,), checks=(check("url", url, equals=url), *cell(side, 0).checks))

    assert judged(proof(at("base", 20001), at("head", 20002))) == ("proven", [])
    assert judged(proof(at("base", 20001), evolve(at("head", 20002), ports=())))[1] == ["checks-differ"]


def test_firing_counts_up_to_the_last_check_that_names_a_bug():
    late = (check(bug="stuck", fired=(0,)), check("later", fired=(1,)))
    base = cell("base", 1, checks=(check(actual="stuck", bug="stuck", fired=(1,)), late[1]))
    assert judged(proof(base, cell("head", 1, checks=late), of=ONE))[1] == ["fault-not-fired"]


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ((check(), check("b", bug="stuck")), "pass"),
        ((check(), check("b", "stuck", bug="stuck")), "bug"),
        ((check(actual="lost"), check("b", "stuck", bug="stuck")), "other"),
        ((check("a", bug="stuck"), check("b", "stuck", bug="stuck")), "other"),
        ((check(actual="lost"),), "other"),
        ((check(actual=1, equals=True),), "other"),
        ((), "broken"),
    ],
)
def test_outcome(checks, expected):
    assert outcome(cell("base", 1, checks=checks)) == expected


def test_several_proofs_get_the_worst_verdict():
    refuted, doubtful = proof(cell("head", 1, state="stuck")), proof(without=["head-n1-r1"])
    assert judge(Evidence(proofs=(proof(), doubtful, refuted))).verdict == "refuted"
    assert judge(Evidence(proofs=(proof(), doubtful))).verdict == "inconclusive"


def test_what_was_not_verified_stands_beside_the_verdict():
    still = Still(
        name="a", file="stills/a.png", width=1, height=1, sha256="", earlier_sha256="", gap_ms=500, withheld="a secret"
    )
    pending = (check(bug="stuck", fired=(1,), pending=(0,)),)
    head = cell("head", 1, checks=pending, stills=(still,), watches=(HookedProgram(server="db"),))
    verdict = judge(Evidence(proofs=(proof(head, of=plan(counts=(0, 1))),))).proofs[0]
    assert verdict.verdict == "proven"
    expected = ["were not run: 3", "ran only once", "No hook could watch the server db", "still pending", "is withheld"]
    assert [phrase in gap for phrase, gap in zip(expected, verdict.unverified, strict=True)] == [True] * 5
