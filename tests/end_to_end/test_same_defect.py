"""Head must withstand the defect that broke base, where the scenario can see it."""

import textwrap

import pytest

import proofkit
from tests.support.repos import make_repo, write_files

APP = """
import os, sys, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

def fetch(what="price"):
    return "ok"

def ping():
    return "42"

def directly():
    return "42"

def guarded(action, tries=1):
    for _ in range(tries):
        try:
            return action()
        except RuntimeError:
            pass
%s
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = guarded(lambda: work() or "done") if self.path == "/work" else "up"
        self.send_response(200 if answer else 500)
        self.end_headers()
        self.wfile.write(str(answer).encode())

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
PLAIN = "def work(): fetch()"
RETRIED = "def work(): guarded(fetch, 3)"
LATER = """
    def work(): threading.Thread(target=later).start()
    def later():
        while not os.path.exists(os.environ["HOME"] + "/go"): pass
        guarded(fetch, %d) and open(os.environ["HOME"] + "/done", "w").close()
"""
REMEMBERS = """
    def work():
        if not guarded(fetch) and not os.path.exists(MARKER):
            open(MARKER, "w").close()
            raise RuntimeError
"""
NOTES = """
    def work():
        if not guarded(fetch):
            open(MARKER, "w").close()
            raise RuntimeError
"""
PINGS = "def work(): return ping()"  # in the apps named for it, the target is ping, which takes no argument
SWALLOWED = "def work():\n try: ping()\n except RuntimeError: print('no ping')\n"
STATUS = 'run.check("status", app.get("/work").status, equals=200, bug=500)'
STALE = """
    status = app.get("/work").status
    run.write(go, "")
    run.wait_fired()
    run.check("status", status, equals=200, bug=500)
"""
READS_A_FILE = """
    app.get("/work")
    go.touch()
    done = app.home / "done"
    run.until(done.exists, timeout=30 if not run.defects or "fetch, 3" in (run.checkout / "NAME.py").read_text() else 0)
    run.wait_fired()
    run.check("done", done.exists(), bug=False)
"""
# name: base, head, options of the fault, options of the proof, the scenario's body
APPS = {
    "lines_up": (PLAIN, RETRIED, "", "defects=[1, 2]", STATUS),
    "earlier_call_swallows": (PLAIN, "def work(): guarded(lambda: fetch('banner')); fetch()", "", "", STATUS),
    "same_call_swallows": (PLAIN, "def work():\n guarded(fetch)\n fetch()", "", "", STATUS),
    "fix_behind_a_new_call": (PLAIN, "def work(): guarded(lambda: fetch('banner')); guarded(fetch, 3)", "", "", STATUS),
    "fix_that_skip_misses": (
        "def work(): fetch('tax'); fetch()",
        "def work(): guarded(fetch, 3); fetch('tax')",
        ", skip=1",
        "",
        STATUS,
    ),
    "fix_that_adds_to_the_argument": (PLAIN, "def work(): guarded(lambda: fetch('price?fresh=1'), 3)", "", "", STATUS),
    "target_left_to_a_banner": (PLAIN, "def work(): guarded(lambda: fetch('banner'))", "", "", STATUS),
    "user_says_which_call": (
        PLAIN,
        "def work(): guarded(lambda: fetch('cost'))",
        ", when='what != \"tax\"'",
        "",
        STATUS,
    ),
    "second_defect_swallowed": (
        "def work(): guarded(lambda: fetch('tax')); fetch()",
        "def work(): guarded(lambda: fetch('tax'), 3); fetch()",
        "",
        "defects=[2]",
        STATUS,
    ),
    "new_call_is_a_regression": (
        RETRIED,
        "def work(): guarded(fetch, 3); fetch('tax')",
        "",
        "claim='unchanged'",
        STATUS,
    ),
    "stale_after_waiting": (PLAIN, LATER % 1, "", "", STALE),
    "looks_at_a_file": (LATER % 1, LATER % 3, "", "", READS_A_FILE),
    "order_helps_head": (REMEMBERS, REMEMBERS + "    # Copes.", "", "serial=True", STATUS),
    "serial_fix": (PLAIN, RETRIED, "", "serial=True", STATUS),
    "base_leaves_a_note": (NOTES, REMEMBERS + "    import time; time.sleep(0.5)", "", "", STATUS),
    "warm_up_asks_alike": ("def work(): return fetch()", "def work(): guarded(fetch); return 'ok'", "", "", STATUS),
    "ping_bypassed": (PINGS, "def work(): guarded(ping, 3); return directly()", "", "", STATUS),
    "ping_shown_elsewhere": (PINGS, "def work(): return f'{guarded(ping)} {directly()}'", "", "", STATUS),
    "ping_parsed_on_base": (
        PINGS.replace("ping()", "int(ping())"),
        "def work(): guarded(ping); return 42",
        "",
        "",
        STATUS,
    ),
    "ping_unseen_bypassed": ("def work(): ping()", SWALLOWED + " directly()", "", "", STATUS),
    "ping_falls_back": (PINGS, "def work(): return guarded(ping) or '42'", "", "", STATUS),
    "ping_unseen_swallowed": ("def work(): ping()", SWALLOWED, "", "", STATUS),
    "ping_unseen_retried": ("def work(): ping()", "def work(): guarded(ping, 3) or ping()", "", "", STATUS),
    "bug_in_control": (
        PLAIN,
        RETRIED,
        "",
        "",
        STATUS + '\nrun.check("n", int(run.fired() > 1), equals=0 if not run.defects else 1, bug=0)',
    ),
}


@pytest.fixture(scope="module")
def proofs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("same-defect")
    sources = [
        {
            f"{name}.py": APP % textwrap.dedent(app[side]).replace("MARKER", repr(str(folder / name)))
            for name, app in APPS.items()
        }
        for side in (0, 1)
    ]
    scenario = "import proofkit as pk\n"
    for name, (_, _, fault, options, body) in APPS.items():
        target = "ping" if name.startswith("ping") else "fetch"
        scenario += f'@pk.proof(faults=[pk.Fault("{name}.py:{target}"{fault})], {options})\ndef {name}(run):\n'
        body = f'app = run.server("app", "{{python}} {name}.py")\ngo = app.home / "go"\n' + textwrap.dedent(body)
        scenario += textwrap.indent(body.replace("NAME", name), "    ") + "\n"
    repo = make_repo(folder / "app", *sources)
    write_files(repo, {"proof.py": scenario})
    return {proof.name: proof for proof in proofkit.run(repo / "proof.py", repo=repo, out=folder / "out").proofs}


@pytest.mark.parametrize(
    ("name", "verdict", "code", "further"),
    [
        ("lines_up", "proven", None, []),
        ("earlier_call_swallows", "refuted", "head-fails", ["head-call2-n1-r1"]),
        ("same_call_swallows", "inconclusive", "fault-misplaced", ["head-call2-n1-r1"]),
        ("fix_behind_a_new_call", "proven", None, ["head-call2-n1-r1"]),
        ("fix_that_skip_misses", "proven", None, ["head-call1-n1-r1"]),
        ("fix_that_adds_to_the_argument", "proven", None, []),
        ("target_left_to_a_banner", "inconclusive", "fault-misplaced", []),
        ("user_says_which_call", "proven", None, []),
        ("second_defect_swallowed", "refuted", "head-fails", ["head-call2-n2-r1"]),
        ("new_call_is_a_regression", "refuted", "head-fails", ["head-call2-n1-r1"]),
        ("stale_after_waiting", "inconclusive", "fault-not-fired", []),
        ("looks_at_a_file", "proven", None, []),
        ("order_helps_head", "refuted", "head-fails", []),
        ("base_leaves_a_note", "refuted", "head-fails", []),
        ("serial_fix", "proven", None, []),
        ("warm_up_asks_alike", "inconclusive", "target-bypassed", []),
        ("ping_bypassed", "inconclusive", "target-bypassed", []),
        ("ping_shown_elsewhere", "inconclusive", "target-bypassed", []),
        ("ping_parsed_on_base", "inconclusive", "target-bypassed", []),
        ("ping_unseen_bypassed", "inconclusive", "target-bypassed", []),
        ("ping_falls_back", "proven", None, []),
        ("ping_unseen_swallowed", "proven", None, []),
        ("ping_unseen_retried", "proven", None, []),
        ("bug_in_control", "inconclusive", "control-failed", []),
    ],
)
def test_verdict_and_the_cells_that_it_took(proofs, name, verdict, code, further):
    proof = proofs[name]
    assert (proof.verdict, next((reason.code for reason in proof.reasons), None)) == (verdict, code)
    assert [cell.id for cell in proof.cells if cell.variant or cell.repeat > 1] == further


def test_reason_shows_the_call_on_each_side(proofs):
    message = proofs["target_left_to_a_banner"].reasons[0].message
    assert "base met the defect in work (target_left_to_a_banner.py:19)" in message
    assert "head met it in <lambda> (target_left_to_a_banner.py:19)" in message


def test_failure_on_another_call_is_disregarded_in_the_open(proofs):
    proof = proofs["fix_that_skip_misses"]
    assert [cell.id for cell in proof.cells if cell.disregarded] == ["head-n1-r1"]
    assert any("head-n1-r1 does not pass" in gap for gap in proof.unverified)
