from tests.support.cli import cells, prove
from tests.support.scenarios import sample_repo


def test_double_refund_after_a_counted_rate_limit_is_proven_fixed(tmp_path):
    verdict = prove(sample_repo("model_api", tmp_path / "desk"), expect=0)

    assert verdict["verdict"] == "proven"
    assert {name: (cell["checks"][1]["actual"], cell["fired"]) for name, cell in cells(verdict).items()} == {
        "base-n0-r1": ([1042], 0),
        "head-n0-r1": ([1042], 0),
        "base-n1-r1": ([1042, 1042], 1),
        "head-n1-r1": ([1042], 1),
        "base-n2-r1": ([1042, 1042], 2),
        "head-n2-r1": ([1042], 2),
    }
    assert "Please refund order 1042." in (tmp_path / "evidence" / "report.md").read_text()
