"""Races of real processes, forced and judged."""

import json

import pytest

from proofkit._setup.sample import find_sample, write_repository
from tests.races.generated import App, repository
from tests.support.cli import ROOT, codes, proofkit, prove
from tests.support.docs import examples
from tests.support.repos import commit, make_repo, write_files
from tests.support.tools import tool
from tests.sweep.apps import node_app, python_app

JOBS = ("--jobs", "4")


def test_the_sample_is_proven_and_its_report_draws_the_order(tmp_path):
    assert examples("races.md", "python") == [(ROOT / "scenarios/coupon/proof.py").read_text()]
    write_repository(find_sample("coupon"), tmp_path / "app")
    assert prove(tmp_path / "app", *JOBS, expect=0)["verdict"] == "proven"
    report = (tmp_path / "evidence/report.md").read_text()
    assert "| Base, action 1 | Base, action 2 | Head, action 1 | Head, action 2 |" in report
    assert report.index("is paused") < report.index("goes on")
    assert "redeem (shop.py:18)" in report
    proofkit("verify", tmp_path / "evidence", expect=0)


@pytest.mark.parametrize(
    "app",
    [
        App("waits_in_a_queue", "node", "file", "lock"),
        App("lets_go_between_its_sections", "threads", "redis", "two sections"),
        App("yields_to_its_loop", "loop", "file", "brief await"),
        App("has_a_short_timeout", "processes", "sqlite", "one statement", timeout=0.15),
    ],
    ids=lambda app: app.name,
)
def test_only_a_real_fix_is_proven(tmp_path, app):
    if app.store == "redis":
        tool("redis-server")
    verdict = prove(repository(tmp_path / "app", [app]), *JOBS)
    assert (verdict["verdict"], codes(verdict)[:1]) == (("proven", []) if app.is_fixed else ("refuted", ["head-fails"]))


IN_MEMORY = """
let seats = 1, sold = 0;
async function charge() {}
async function book() { %s }
require("node:http").createServer(async (request, response) => {
  if (request.method === "POST") await book();
  response.end(String(sold));
}).listen(process.env.PORT, "127.0.0.1");
"""
IN_PAGES = """
import proofkit as pk

@pk.proof(pauses=["app.cjs:charge"])
def last_seat(run):
    app = run.server("app", "node app.cjs")
    page = run.page(app)
    page.goto("/")
    book = lambda: page.evaluate("fetch('/', {method: 'POST'}).then((answer) => answer.status)")
    run.check("answers", run.together(book, book), equals=[200, 200])
    run.check("sold", app.get("/").text, equals="1", bug="2")
"""


def test_a_page_meets_a_race_in_memory_at_a_named_function(tmp_path):
    base = {"app.cjs": IN_MEMORY % "if (seats > 0) { await charge(); seats--; sold++; }"}
    head = {"app.cjs": IN_MEMORY % "if (seats-- > 0) { await charge(); sold++; }"}
    write_files(repo := make_repo(tmp_path / "app", base, head), {"proof.py": IN_PAGES})
    assert prove(repo, *JOBS)["verdict"] == "proven"
    assert "the sleep at" not in (tmp_path / "evidence/report.md").read_text()


FALLBACK = """
LOCK, sold = threading.Lock(), []
def reserve():
    with LOCK:
        sold.extend([1] * (not sold))
def sell():
    try:
        reserve()
    except RuntimeError:
        with %s:
            if not sold:
                (HOME / "receipt").write_text("sold")
                sold.append(1)
def count():
    return len(sold)
"""
UNDER_A_FAULT = """
import proofkit as pk
from proofkit.effects import Raise

@pk.proof(faults=[pk.Fault("app.py:reserve", Raise(), times="all")])
def fallback(run):
    app = run.server("app", "{python} app.py")
    answers = run.together(*[lambda: app.post("/sell")] * 2)
    run.check("answers", [answer.status for answer in answers], equals=[200, 200])
    run.check("sold", app.get("/count").text, equals="1", bug="2")
"""


def test_a_race_that_only_a_fault_opens_is_proven(tmp_path):
    repo = make_repo(tmp_path / "app", python_app(FALLBACK % "threading.Lock()"), python_app(FALLBACK % "LOCK"))
    write_files(repo, {"proof.py": UNDER_A_FAULT})
    verdict = prove(repo, *JOBS)
    assert (verdict["verdict"], codes(verdict)) == ("proven", [])
    in_turn = json.loads((tmp_path / "evidence/fallback/cells/head-n1-r1/cell.json").read_text())
    assert (in_turn["checks"][0]["step"], in_turn["checks"][0]["looked_again"]) == ("POST /sell no. 2", False)


MISUSES = {
    "run.together(print)": "takes 2 to 10 actions",
    "run.together(print, 5)": "each action of together",
    "run.together(print, lambda: run.together(print, print))": "cannot call run.together",
    "run.together(print, run.page)": "before run.together",
}


def test_a_misuse_is_explained(tmp_path):
    proofs = "".join(f"@pk.proof()\ndef misuse{number}(run):\n    {call}\n" for number, call in enumerate(MISUSES))
    write_files(
        repo := make_repo(tmp_path / "app", {"a": "1"}, {"a": "2"}), {"proof.py": f"import proofkit as pk\n{proofs}"}
    )
    for proof, advice in zip(prove(repo, *JOBS)["proofs"], MISUSES.values(), strict=True):
        assert advice in json.dumps(proof["reasons"])


TWO_SEATS = """
import proofkit as pk

@pk.proof(pauses=["app.cjs:charge"])
def two_seats(run):
    app = run.server("app", "node app.cjs")
    answers = run.together(*[lambda: app.post("/")] * 3)
    run.check("answers", [answer.status for answer in answers], equals=[200] * 3)
    run.check("sold", app.get("/").text, equals="2", bug="3")
"""


def test_a_race_that_takes_three_actions_is_proven(tmp_path):
    app = IN_MEMORY.replace("seats = 1", "seats = 2")
    base = {"app.cjs": app % "if (seats > 0) { await charge(); seats--; sold++; }"}
    head = {"app.cjs": app % "if (seats-- > 0) { await charge(); sold++; }"}
    write_files(repo := make_repo(tmp_path / "app", base, head), {"proof.py": TWO_SEATS})
    assert prove(repo, *JOBS)["verdict"] == "proven"


def test_as_a_guard_it_holds_a_later_change_to_every_order(tmp_path):
    fixed, undone = (App("app", "threads", "file", design) for design in ("lock", "two sections"))
    merged = {"app.py": fixed.source("head"), "proof.py": f"import proofkit as pk\n{fixed.proof()}"}
    repo = make_repo(tmp_path / "app", merged, {"NEWS": "."})
    assert prove(repo, "--guard", *JOBS, expect=0)["verdict"] == "unchanged"
    commit(repo, {"app.py": undone.source("head")})
    assert codes(prove(repo, "--guard", *JOBS, out=tmp_path / "later"))[:1] == ["head-fails"]


RETRY = """
LOCK, sold = threading.Lock(), []
def sell():
    with LOCK:
        if sold:
            return
        try:
            urlopen(PEER + "/charge", b"").close()
        except OSError:
            %s
        sold.append(1)
def count():
    return len(sold)
"""
UNDER_AN_OUTAGE = """
import proofkit as pk
from proofkit.effects import Reset

@pk.proof(faults=[pk.Fault(pk.Peer("bank", on="request"), Reset(), server="app")], defects=[1])
def retry(run):
    app = run.server("app", "{python} app.py", env={"PEER": run.server("bank", "{python} app.py").url})
    answers = run.together(*[lambda: app.post("/sell")] * 2)
    run.check("answers", [answer.status for answer in answers], equals=[200, 200])
    run.check("sold", app.get("/count").text, equals="1", bug="2")
"""


def test_a_race_in_the_retry_after_a_real_failure_is_proven(tmp_path):
    again = 'urlopen(PEER + "/charge", b"").close()'
    base, head = (python_app(RETRY % each) for each in (f"LOCK.release(); {again}; LOCK.acquire()", again))
    write_files(repo := make_repo(tmp_path / "app", base, head), {"proof.py": UNDER_AN_OUTAGE})
    verdict = prove(repo, *JOBS)
    assert (verdict["verdict"], codes(verdict)) == ("proven", [])


CACHE = """
let cached, version = 0;
routes.price = async () => {
  const seen = version, price = cached ?? String(await %s);
  if (%s) cached = price;
  return price;
};
routes.raise = async () => { await %s; cached = undefined; version++; };
routes.stored = () => routes.value ?? 1;
routes.store = () => (routes.value = 2);
"""
STALE = """
import proofkit as pk

@pk.proof()
def stale(run):
    app = run.server("app", "node app.cjs", env={"PEER": run.server("store", "node app.cjs").url})
    run.check("raised", run.together(lambda: app.get("/price"), lambda: app.post("/raise"))[1].status, equals=200)
    run.check("price", app.get("/price").text, equals="2", bug="1")
"""
STORES = {
    "file": (
        'fs.promises.readFile("price")',
        'fs.promises.writeFile("new", "2").then(() => fs.renameSync("new", "price"))',
    ),
    "peer": ('(await fetch(PEER + "/stored")).text()', 'fetch(PEER + "/store", { method: "POST" })'),
}


@pytest.mark.parametrize("store", STORES)
def test_a_cache_that_is_filled_with_a_stale_read_is_proven(tmp_path, store):
    read, write = STORES[store]
    base, head = (node_app(CACHE % (read, condition, write)) for condition in ("true", "seen === version"))
    write_files(repo := make_repo(tmp_path / "app", {**base, "price": "1"}, head), {"proof.py": STALE})
    verdict = prove(repo, *JOBS)
    assert (verdict["verdict"], codes(verdict)) == ("proven", [])
