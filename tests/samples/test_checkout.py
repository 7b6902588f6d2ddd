import json

from tests.support.cli import cells, prove
from tests.support.scenarios import sample_repo


def test_double_charge_after_a_lost_answer_is_proven_fixed(tmp_path):
    verdict = prove(sample_repo("checkout", tmp_path / "shop"), expect=0)

    assert verdict["verdict"] == "proven"
    charges = {name: len(cell["checks"][1]["actual"]) for name, cell in cells(verdict).items()}
    assert charges == {f"base-n{n}-r1": n + 1 for n in range(3)} | {f"head-n{n}-r1": 1 for n in range(3)}
    [stored] = (tmp_path / "evidence").glob("*/**/head-n1-r1/cell.json")
    exchanges = json.loads(stored.read_text())["exchanges"]
    assert [(each["status"], each["inferred"]) for each in exchanges] == [(201, True), (200, True)]
