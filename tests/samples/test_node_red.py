"""A fix that was not written for proofkit. Node-RED itself is installed from the npm registry."""

import pytest

from tests.support.cli import cells, codes, prove
from tests.support.scenarios import sample_repo
from tests.support.tools import tool


def seen(verdict, proof):
    return {name: (cell["outcome"], cell["fired"]) for name, cell in cells(verdict, proof).items()}


@pytest.mark.timeout(1200)
def test_the_released_fix_is_proven_at_one_defect_and_refuted_at_two(tmp_path):
    tool("npm")

    verdict = prove(sample_repo("node_red", tmp_path / "node-red"), expect=3)

    assert [(each["name"], each["verdict"]) for each in verdict["proofs"]] == [
        ("one_defect", "proven"),
        ("two_defects", "refuted"),
    ]
    controls = {"base-n0-r1": ("pass", 0), "head-n0-r1": ("pass", 0)}
    assert seen(verdict, 0) == {**controls, "base-n1-r1": ("bug", 1), "head-n1-r1": ("pass", 1)}
    assert seen(verdict, 1) == {**controls, "base-n2-r1": ("bug", 1), "head-n2-r1": ("bug", 2)}
    assert codes(verdict, 1) == ["head-fails"]
