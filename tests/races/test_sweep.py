"""A sweep's unasked double click, on a real app."""

from tests.sweep.apps import Swept, app_repo, python_app

SHOP = """
LOCK, sold = threading.Lock(), []
def sell():
    with %s:
        if not sold:
            urlopen(PEER + "/charge", b"", timeout=1).close()
            sold.append(1)
def count():
    return len(sold)
"""
STEPS = """
bank = run.server("bank", "{python} app.py")
shop = run.server("shop", "{python} app.py", env={"PEER": bank.url})
shop.post("/sell")
run.check("sold", shop.get("/count").text, equals="1")
"""


def test_a_double_click_finds_a_lock_that_is_no_longer_shared(tmp_path):
    repo = app_repo(tmp_path, python_app(SHOP % "LOCK"), python_app(SHOP % "threading.Lock()"), STEPS)
    swept = Swept(repo, "--jobs", "4", expect=3)
    [finding] = swept.verdict["findings"]
    assert (finding["kind"], finding["target"]) == ("regression", "app.py:sell")
    assert finding["failure"] == "a double click on POST /sell"
    assert finding["symptom"] == "'sold' is \"2\", which no order of whole actions gives"
    assert "Head, action 2" in (swept.out / "report.md").read_text()
    swept.run_again()


BANK = """
ANN, BOB = threading.Lock(), threading.Lock()
def pay():
    with ANN, BOB:
        pass
def refund():
    with %s:
        pass
"""
TRANSFERS = """
bank = run.server("bank", "{python} app.py")
answers = run.together(lambda: bank.post("/pay"), lambda: bank.post("/refund"))
run.check("answers", [answer.status for answer in answers], equals=[200, 200])
"""


def test_locks_that_are_taken_in_opposite_orders_are_a_deadlock(tmp_path):
    repo = app_repo(tmp_path, python_app(BANK % "ANN, BOB"), python_app(BANK % "BOB, ANN"), TRANSFERS)
    swept = Swept(repo, "--jobs", "4", expect=3)
    assert swept.harms == {("regression", "refund"): ["hang"]}
    swept.run_again()
