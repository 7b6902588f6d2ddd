import json
import shlex

from tests.support.cli import proofkit
from tests.support.docs import examples
from tests.support.repos import make_repo

STORE = """
    def read(name):
        with open(name) as file:
            return file.read()

    def motto():
        return read("motto.txt")

    def price():
        %s
"""
TESTS = """
    import os, store

    def ran(name):
        with open(os.environ["RAN"], "a") as log:
            log.write(name + " ")

    def test_motto():
        ran("motto")
        assert store.motto() == "fresh"

    def test_price():
        ran("price")
        assert store.price() == "42"

    def test_price_again():
        ran("again")
        assert store.price() == "42"
"""


def test_each_place_is_tried_with_the_one_test_that_first_reaches_it(tmp_path):
    files = {"test_store.py": TESTS, "motto.txt": "fresh", "price.txt": "42"}
    retried = 'try: return read("price.txt")\n        except OSError: return "42"'
    base, head = ({"store.py": STORE % body} for body in ('return read("price.txt")', retried))
    repo = make_repo(tmp_path / "app", files | base, head)
    _, command, *words = shlex.split(examples("sweep.md", "sh")[1])
    env = {"RAN": str(tmp_path / "ran"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    verdict = json.loads(proofkit(command, "--json", *words, cwd=repo, env=env, expect=0).stdout)
    assert [(each["kind"], each["target"]) for each in verdict["findings"]] == [("fix", "store.py:price")]
    ran = (tmp_path / "ran").read_text().split()
    assert ran.count("motto") == ran.count("again") + 4  # two places, on two sides, without the other tests
