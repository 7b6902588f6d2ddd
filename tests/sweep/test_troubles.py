"""Each kind of trouble, on an app that has one of each."""

import json

import pytest

from tests.support.cli import proofkit
from tests.support.repos import make_repo, write_files

NODE_APP = """
const fs = require("node:fs");
const file = process.env.HOME + "/note.txt";
let broken = false;

async function readPrice() {
  %s
}
function readNote() {
  try {
    if (!broken) return fs.readFileSync(__filename, "utf8").length > 0;
  } catch {
    broken = true;
  }
  throw new Error("no note");
}
async function charge() {
  %s
}
let charges = 0;
const routes = { "/price": readPrice, "/note": readNote, "/buy": charge,
  "/charge": () => ++charges, "/charges": () => charges };
require("node:http").createServer(async (request, response) => {
  try {
    response.end(String(await (routes[request.url] ?? (() => 42))()));
  } catch {
    response.writeHead(500).end();
  }
}).listen(process.env.PORT, "127.0.0.1");
"""
GET = "(await fetch(process.env.BANK)).text()"
UNHANDLED = "return new Promise((done) => fetch(process.env.BANK).then((answer) => done(answer.text())));"
CHARGE = 'await fetch(process.env.BANK + "/charge", { method: "POST" });'
NODE_PATH = """
import proofkit as pk

@pk.proof(claim="unchanged")
def buys(run):
    bank = run.server("bank", "node app.cjs")
    app = run.server("app", "node app.cjs", env={"BANK": run.link("bank", bank).url})
    run.check("buy", app.post("/buy").status, equals=200)
    run.check("charges", bank.get("/charges").text, equals="1")
    run.check("note", app.get("/note").status, equals=200)
    run.check("price", app.get("/price").text, equals="42")
"""
PYTHON_APP = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

STATE = os.environ["HOME"] + "/state.json"
state = json.load(open(STATE)) if os.path.exists(STATE) else {}

def save():
    with open(STATE, "w") as file:
        json.dump(state, file)

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            self.path == "/save" and save()
            self.send_response(200)
        except OSError:
            self.send_response(500)
        self.end_headers()

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
PYTHON_PATH = """
import proofkit as pk

@pk.proof(claim="unchanged")
def saves(run):
    run.check("saved", run.server("app", "{python} app.py").get("/save").status, equals=%d)
"""
SAVES_LATER = """
import os, threading
from http.server import BaseHTTPRequestHandler, HTTPServer

saved, tried = threading.Event(), threading.Event()

def save():
    for attempt in range(4):
        if attempt == 3:  # after a pause that outlasts the happy path
            tried.set()
            threading.Event().wait()
        try:
            open(os.environ["HOME"] + "/note", "w").close()
            saved.set()
            return tried.set()
        except OSError:
            pass

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/save":
            threading.Thread(target=save, daemon=True).start()
            tried.wait()
        self.send_response(404 if self.path == "/note" and not saved.is_set() else 200)
        self.end_headers()

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
LATER_PATH = """
import proofkit as pk

@pk.proof(claim="unchanged")
def saves(run):
    app = run.server("app", "{python} app.py")
    run.check("saved", app.get("/save").status, equals=200)
    run.check("kept", app.get("/note").status, equals=200)
"""


def sweep(repo, *options, expect):
    proofkit("sweep", "proof.py", "--out", repo.parent / "out", *options, cwd=repo, expect=expect)
    return json.loads((repo.parent / "out/sweep-results/sweep.json").read_text())


def found(record):
    return {(each["kind"], each["target"].rpartition(":")[2]): each["symptom"] for each in record["findings"]}


@pytest.fixture
def python_repo(tmp_path):
    repo = make_repo(tmp_path / "app", {"app.py": PYTHON_APP}, {"README": "An app."})
    write_files(repo, {"proof.py": PYTHON_PATH % 200})
    return repo


def test_node_app_that_dies_stays_broken_or_charges_twice(tmp_path):
    head = NODE_APP % (f"return {GET};", f"try {{ {CHARGE} }} catch {{ {CHARGE} }}")
    repo = make_repo(tmp_path / "app", {"app.cjs": NODE_APP % (UNHANDLED, CHARGE)}, {"app.cjs": head})
    write_files(repo, {"proof.py": NODE_PATH})
    lost = "it reports success, but the write is lost or doubled: the check 'charges' fails"
    assert found(sweep(repo, expect=3)) == {
        ("fix", "readPrice"): "the server app dies",
        ("fix", "charge"): "the checks 'buy' and 'charges' fail",
        ("regression", "charge"): lost,
        ("weakness", "link bank POST /charge"): lost,  # fetch takes a 503 for an answer
        ("weakness", "readNote"): "GET /note still fails after the fault has ended",
    }


def test_head_alone_that_cannot_start_after_a_kill(python_repo):
    assert found(sweep(python_repo, "--head-only", expect=0)) == {
        ("weakness", "save"): "the server app cannot start again"
    }


def test_write_that_is_retried_later_counts_as_lost_only_while_the_failure_lasts(tmp_path):
    repo = make_repo(tmp_path / "app", {"app.py": SAVES_LATER}, {"README": "An app."})
    write_files(repo, {"proof.py": LATER_PATH})
    [finding] = sweep(repo, "--head-only", expect=0)["findings"]
    assert (finding["target"], finding["failure"]) == ("app.py:save", "a full disk, for good")


def test_error_that_no_outage_raises_is_not_tried(tmp_path):
    decoding = "def text():\n    return b'page'.decode()\n\ndef save():\n    %s\n\nclass"
    guarded = "try:\n        text()\n    except (UnicodeError, ConnectionError):\n        pass"
    before, after = PYTHON_APP.partition("def save")[0], PYTHON_APP.partition("class")[2]
    repo = make_repo(tmp_path / "app", *({"app.py": before + decoding % body + after} for body in (guarded, "text()")))
    write_files(repo, {"proof.py": PYTHON_PATH % 200})
    [place] = sweep(repo, expect=3)["places"]
    assert [each["failure"] for each in place["tried"]] == ["the error ConnectionError"]


def test_budget_says_what_was_left_untried(python_repo):
    record = sweep(python_repo, "--budget", "0.01", expect=0)
    assert (record["findings"], record["unverified"]) == (
        [],
        ["2 of 2 failures were left untried, since --budget ran out."],
    )


def test_happy_path_that_fails_is_exit_4(python_repo):
    write_files(python_repo, {"proof.py": PYTHON_PATH % 201})
    assert sweep(python_repo, expect=4)["problem"].endswith("with no fault: 'saved' did not hold.")


def test_scenario_without_one_happy_path_is_refused(python_repo):
    write_files(
        python_repo, {"proof.py": (PYTHON_PATH % 200).replace("claim=", "faults=[pk.Fault('app:save')], claim=")}
    )
    assert "A sweep takes one happy path" in proofkit("sweep", "proof.py", cwd=python_repo, expect=2).stderr
