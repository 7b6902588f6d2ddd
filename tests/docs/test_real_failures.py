import re
import sys

import pytest

import proofkit as pk
from proofkit._scenario.fault import _SYSTEM_EFFECTS
from tests.support.cli import ROOT, cells, codes, prove
from tests.support.docs import examples
from tests.support.repos import make_repo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="system calls are monitored on Linux only")

BASE = """
    import contextlib, http.server, os, pathlib, subprocess, urllib.request

    notes, photo, charges = pathlib.Path("notes"), pathlib.Path("photo"), set()

    def post_notes(request):
        notes.write_bytes(request.rfile.read(int(request.headers["Content-Length"])))

    def post_pay(request):
        for attempt in range(2):
            with contextlib.suppress(OSError):
                return urllib.request.urlopen(f"{os.environ['BANK']}/charges?key={attempt}", b"").status

    def get_thumbnail(request):
        with contextlib.suppress(KeyError):
            subprocess.run("true")

    def post_photo(request):
        with photo.open("wb") as file, contextlib.suppress(ConnectionError):
            while file.tell() < 4096:
                file.write(request.rfile.read1())
        assert photo.exists()

    post_charges = lambda request: charges.add(request.path)
    get_charges = lambda request: len(charges)
    get_notes = lambda request: notes.read_text()
    get_photo = lambda request: photo.exists() and photo.stat().st_size

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            work = globals().get(f"{self.command.lower()}_{self.path[1:].partition('?')[0]}", str)
            try:
                status, body = 200, str(work(self))
            except OSError:
                status, body = 500, ""
            self.send_response(status), self.end_headers(), self.wfile.write(body.encode())
        do_POST = do_GET

    http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
HEAD = (
    BASE.replace("notes.write_bytes(", '(draft := pathlib.Path("notes.new")).write_bytes(')
    .replace('Length"])))', 'Length"]))), os.fsync(draft.open()), draft.replace(notes)')
    .replace("key={attempt}", "key=order")
    .replace("KeyError", "OSError")
    .replace("assert photo.exists()", "photo.stat().st_size == 4096 or photo.unlink()")
)
FILE, OTHERS = examples("real-failures.md", "python")
POWER_CUT = """
@pk.proof(faults=[pk.Fault(pk.File("notes"), PowerCut(), step="POST /notes")])
def saved_notes_outlast_a_power_cut(run):
    app = run.server("app", "{python} app.py")
    app.post("/notes", data="milk")
    run.check("notes", app.get("/notes").text, equals="milk", bug="")
"""


def proved(folder, head, scenario, expect):
    repo = make_repo(folder / "repo", {"app.py": BASE}, {"app.py": head})
    (repo / "proof.py").write_text(scenario)
    return prove(repo, expect=expect)


def test_the_examples_and_a_power_cut_are_proven(tmp_path):
    verdict = proved(tmp_path, HEAD, f"{FILE}{OTHERS}from proofkit.effects import PowerCut{POWER_CUT}", expect=0)
    fired = [{name: cell["fired"] for name, cell in cells(verdict, index).items()} for index in range(5)]

    assert [each["verdict"] for each in verdict["proofs"]] == ["proven"] * 5
    assert fired == [{"base-n0-r1": 0, "head-n0-r1": 0, "base-n1-r1": 1, "head-n1-r1": 1}] * 5


def test_a_head_that_only_uses_the_fault_up_elsewhere_is_not_proven(tmp_path):
    logs = """def log():
        with contextlib.suppress(OSError):
            pathlib.Path("notes.log").write_text("saving")

    def post_notes(request):
        log()"""
    verdict = proved(tmp_path, BASE.replace("def post_notes(request):", logs), FILE, expect=4)

    assert cells(verdict)["head-n1-r1"]["outcome"] == "pass"
    assert codes(verdict) == ["fault-misplaced"]


def test_the_table_has_each_target_with_its_effects():
    table = (ROOT / "docs/real-failures.md").read_text().partition("| Target |")[2].partition("\n\n")[0]
    listed = {}
    for targets, effects in re.findall(r"(?m)^\| (`.*?) \|.*\| (.*) \|$", table):
        kind = getattr(pk, re.match(r"`(\w+)", targets)[1])
        for on in re.findall(r'on="(\w+)"', targets) or [getattr(kind("name"), "on", "")]:
            listed.setdefault((kind, on), set()).update(re.findall(r"`(\w+)\(", effects))

    assert listed == {key: {effect.__name__ for effect in effects} for key, effects in _SYSTEM_EFFECTS.items()}
