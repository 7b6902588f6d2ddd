"""The recipe in docs/django.md, on a real PostgreSQL. Django and its driver are installed from the package index."""

from tests.support.cli import cells, prove
from tests.support.docs import examples
from tests.support.scenarios import SCENARIOS, sample_repo
from tests.support.tools import tool


def test_the_page_shows_the_whole_proof():
    assert examples("django.md", "python") == [(SCENARIOS / "django_postgres/proof.py").read_text()]


def test_an_order_is_placed_once_despite_deadlocks(tmp_path):
    tool("pg_config")
    install = f"{tool('uv')} pip install --compile-bytecode --python .venv"
    cheaper = {"-m venv": "-m venv --without-pip", ".venv/bin/pip install": install}
    repo = sample_repo("django_postgres", tmp_path / "shop", {"proof.py": cheaper})

    verdict = prove(repo, expect=0)

    assert verdict["verdict"] == "proven"
    seen = {
        name: (cell["fired"], [check["actual"] for check in cell["checks"]]) for name, cell in cells(verdict).items()
    }
    placed = [["4", "1"], "Stock", ["3", "2"]]
    assert seen == {
        "base-n0-r1": (0, placed),
        "head-n0-r1": (0, placed),
        "base-n2-r1": (1, [["4", "1"], "Server error", ["4", "1"]]),
        "head-n2-r1": (2, placed),
    }
    compared = tmp_path / "evidence/order_survives_deadlock/compare"
    assert {"n2-after-ordering.png", "n2-order.mp4"} <= {file.name for file in compared.iterdir()}
