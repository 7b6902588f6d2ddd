"""The TypeScript sample: a Die in an Effect function, and an outage on the link between its two servers."""

from tests.support.cli import cells, prove
from tests.support.scenarios import sample_repo
from tests.support.tools import tool


def seen(verdict, proof):
    return {name: (cell["checks"][0]["actual"], cell["fired"]) for name, cell in cells(verdict, proof).items()}


def test_the_fix_is_proven_by_a_die_and_by_a_link_fault(tmp_path):
    tool("npm")

    verdict = prove(sample_repo("effect_relay", tmp_path / "effect-relay"), expect=0)

    assert [each["verdict"] for each in verdict["proofs"]] == ["proven", "proven"]
    controls = {"base-n0-r1": ("done", 0), "head-n0-r1": ("done", 0)}
    assert seen(verdict, 0) == {
        **controls,
        "base-n1-r1": ("running", 1),
        "head-n1-r1": ("done", 1),
        "base-n3-r1": ("running", 1),
        "head-n3-r1": ("failed", 3),
    }
    assert seen(verdict, 1) == {**controls, "base-n2-r1": ("running", 1), "head-n2-r1": ("done", 2)}
    assert cells(verdict, 1)["head-n2-r1"]["notes"] == {
        "parent was told": ["The remote task is over (done). The answer is 42."]
    }
