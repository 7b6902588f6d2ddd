"""The Next.js sample: one fault in a server chunk, and one in the page's, both named as the source has them."""

import pytest

from tests.support.cli import cells, prove
from tests.support.scenarios import sample_repo
from tests.support.tools import tool


def seen(verdict, proof):
    return {name: (cell["outcome"], cell["fired"]) for name, cell in cells(verdict, proof).items()}


@pytest.mark.timeout(1200)
def test_the_fix_is_proven_on_the_server_and_in_the_page(tmp_path):
    tool("npm")

    verdict = prove(sample_repo("next_shop", tmp_path / "next-shop"), expect=0)

    controls = {"base-n0-r1": ("pass", 0), "head-n0-r1": ("pass", 0)}
    assert seen(verdict, 0) == seen(verdict, 1) == {**controls, "base-n2-r1": ("bug", 1), "head-n2-r1": ("pass", 2)}
