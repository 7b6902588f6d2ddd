import re
import shlex

import pytest

from proofkit._faults.locate import locate
from proofkit._scenario.fault import Fault
from tests.faults.cell import declared
from tests.support.cli import ROOT, cells, codes, proofkit, prove
from tests.support.docs import examples
from tests.support.repos import make_repo

STORE = """
    class Store:
        def load(self): return 200
        def __flush(self): pass
        @property
        def size(self): pass
        @size.setter
        def size(self, size): pass
"""
WEB = """
    import http.server, os, urllib.request
    from shop import accounts, store

    def retried(work):
        for _ in range(1):
            try:
                return work()
            except Exception:
                pass
        return 500

    def ask_supplier():
        return urllib.request.urlopen(os.environ["SUPPLIER"] + "/item").status

    def make_app():
        def index(self):
            routes = {"/item": store.Store().load, "/stock": ask_supplier, "/code": lambda: accounts.new_code() and 200}
            signing_in = self.path.startswith("/sign-in/")
            status = accounts.sign_in(self.path[9:]) if signing_in else retried(routes.get(self.path, lambda: 200))
            self.send_response(status)
            self.end_headers()
        return type("Handler", (http.server.BaseHTTPRequestHandler,), {"do_GET": index})

    def serve():
        http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), make_app()).serve_forever()
"""
ACCOUNTS = """
    codes = set()

    def new_code():
        codes.add(code := "-".join(["tapped", "sign", "in", "code"]))
        return code

    def sign_in(code):
        known = code in codes
        return 200 if known else 403
"""
EXPORT = """
    import os, pathlib, sys
    pathlib.Path(draft := sys.argv[1] + ".draft").write_text("stock")
    try:
        os.replace(draft, sys.argv[1])
    except KeyError as error:
        sys.exit(error.strerror)
"""
FOLLOW = """
    import contextlib, signal, socket, sys
    for _ in range(1):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as feed:
            print("following", flush=True)
            feed.recv(1)
        print("lost", flush=True)
    signal.pause()
"""
BASE = {
    "shop/export.py": EXPORT,
    "shop/follow.py": FOLLOW,
    "shop/__init__.py": "",
    "shop/__main__.py": "from shop.web import serve\nserve()",
    "shop/store.py": STORE,
    "shop/web.py": WEB,
    "shop/accounts.py": ACCOUNTS,
    "scripts/seed.py": "def main(): pass",
}
HEAD = {
    "shop/export.py": EXPORT.replace("KeyError", "OSError"),
    "shop/follow.py": FOLLOW.replace("range(1)", "range(9)"),
    "shop/web.py": WEB.replace("range(1)", "range(3)"),
    "shop/accounts.py": ACCOUNTS.replace("in codes\n", "in codes\n        codes.discard(code)\n"),
}
FUNCTION, EDGE, TAP, LINK, CUT = examples("faults.md", "python")


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", BASE, HEAD)


def proved(repo, scenario, *options, expect=0):
    (repo / "proof.py").write_text(scenario)
    return prove(repo, *options, expect=expect)


@pytest.mark.parametrize("scenario", [FUNCTION, LINK], ids=["function", "link"])
def test_the_examples_with_a_fault_are_proven(repo, scenario):
    verdict = proved(repo, scenario, "--defects=2")
    counts = {name: (cell["faults"][0]["calls"], cell["fired"]) for name, cell in cells(verdict).items()}
    assert verdict["verdict"] == "proven"
    assert counts == {"base-n0-r1": (1, 0), "head-n0-r1": (1, 0), "base-n2-r1": (1, 1), "head-n2-r1": (3, 2)}


@pytest.mark.parametrize("scenario", [EDGE, CUT], ids=["standard library", "cut"])
def test_the_examples_at_the_edge_of_the_app_are_proven(repo, scenario):
    verdict = proved(repo, scenario)
    fired = {name: cell["fired"] for name, cell in cells(verdict).items()}
    assert (verdict["verdict"], fired) == (
        "proven",
        {"base-n0-r1": 0, "head-n0-r1": 0, "base-n1-r1": 1, "head-n1-r1": 1},
    )


def test_the_tap_example_is_proven_and_its_value_is_in_no_evidence(repo):
    assert proved(repo, TAP)["verdict"] == "proven"
    evidence = b"".join(file.read_bytes() for file in (repo.parent / "evidence").rglob("*") if file.is_file())
    assert b"/sign-in/" in evidence
    assert b"tapped-sign-in-code" not in evidence


def test_a_server_or_link_that_was_never_started_is_explained_in_the_verdict(repo):
    faults = 'pk.Fault("shop.store:Store.load", server="shpo"), pk.Fault(pk.Link("stok"), Respond(503))'
    verdict = proved(repo, LINK.replace("faults=[BUSY]", f"faults=[{faults}]"), expect=4)
    reasons = {reason["code"]: reason["message"] for reason in verdict["proofs"][0]["reasons"]}
    assert codes(verdict)[0] == "hook-missing"
    assert "never started a server named 'shpo'. Did you mean shop?" in reasons["hook-missing"]
    assert "never made a link named 'stok'. Did you mean stock?" in reasons["fault-not-fired"]


def test_the_commands_list_targets(repo):
    [block] = examples("faults.md", "sh")
    in_file, in_module, changed = (
        proofkit(*shlex.split(line)[1:], cwd=repo, expect=0).stdout for line in block.splitlines()
    )
    assert in_file.startswith("shop.store:Store.load\n")
    assert "sqlite3:Connection.commit\n" in in_module
    assert changed == "shop.accounts:sign_in\nshop.web:retried\n"


def test_the_table_of_targets_holds(repo):
    table = (ROOT / "docs/faults.md").read_text().partition("| Python target |")[2].partition("\n\n")[0]
    *single, renamed, kept = re.findall(r"[\w./]+:[\w.]+", table)
    located = locate(declared(*single, Fault([renamed, kept])), repo, "head")
    assert [found.target for found in located.faults] == [*single, kept]


def test_a_server_that_imports_the_working_tree_is_foreign_code_with_no_fault(repo):
    editable = f'"{{python}} -P -m shop", env={{"PYTHONPATH": {str(repo)!r}}}'
    verdict = proved(repo, TAP.replace('"{python} -m shop"', editable), expect=4)
    assert codes(verdict)[0] == "foreign-code"
    assert "shop loaded shop/__init__.py" in verdict["proofs"][0]["reasons"][0]["message"]
