"""A call belongs to the action that set it off. Each side here keeps to one outcome of what is really a race."""

import pytest

import proofkit
from tests.support.repos import make_repo

APP = """
import os, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from job import EARLY, SKIPS

posted, polled, done = threading.Event(), threading.Event(), threading.Event()
loaded = []

def fetch():
    return "ok"

def job():
    for item in range(3):
        if item == EARLY:
            posted.set()
            polled.wait()
        try:
            loaded.append(fetch())
        except RuntimeError:
            if not SKIPS:
                loaded.append("error")
                break
    done.set()

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        threading.Thread(target=job).start()
        posted.wait()
        self.answer(202)

    def do_GET(self):
        if self.path == "/status":
            polled.set()
            done.wait()
        try:
            self.path == "/item" and fetch()
        except RuntimeError:
            return self.answer(500)
        self.answer(200)

    def answer(self, status):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"error" if "error" in loaded else b"%d items" % len(loaded))

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
PAGE = """<button id=load>Load</button> <button id=open>Open</button> <button id=buy>Buy</button><script>
const [early, skips, prefetches] = %s;
function item() {
  const request = new XMLHttpRequest();
  request.open("GET", "/item", false);
  request.send();
  return request.status === 200;
}
async function untilAwaited() {
  while (!window.awaited) await new Promise(requestAnimationFrame);
}
document.querySelector("#load").onclick = async () => {
  let loaded = 0;
  for (let n = 0; n < 3; n++) {
    if (n === early) await untilAwaited();
    if (item()) loaded++;
    else if (!skips) return (document.title = "error");
  }
  document.title = `${loaded} items`;
};
document.querySelector("#open").onclick = async () => {
  await untilAwaited();
  for (let n = 0; n < prefetches; n++) item();
  document.title = "open";
};
document.querySelector("#buy").onclick = () => (document.title = item() ? "bought" : "error");
</script>"""
SCENARIO = """
import proofkit as pk

FETCH = pk.Fault("app.py:fetch")

def serve(run):
    return run.server("app", "{python} app.py")

def open_page(run):
    page = run.page(serve(run))
    page.goto("/")
    page.set_content((run.checkout / "page.html").read_text())
    return page

def title(page):
    return page.wait_for_function("window.awaited = true, document.title").json_value()

@pk.proof(faults=[FETCH], defects=[3])
def click_and_read(run):
    page = open_page(run)
    page.locator("#load").click()
    run.check("shown", title(page), equals=f"{3 - run.defects} items", bug="error")

@pk.proof(faults=[FETCH], defects=[3])
def post_and_poll(run):
    app = serve(run)
    app.post("/job")
    run.until(lambda: app.get("/status").text, timeout=60)
    run.check("shown", app.get("/status").text, equals=f"{3 - run.defects} items", bug="error")

@pk.proof(faults=[FETCH])
def earlier_click_swallows(run):
    page = open_page(run)
    page.locator("#open").click()
    title(page)
    page.locator("#buy").click()
    run.check("shown", page.title(), equals="bought", bug="error")
"""


@pytest.fixture(scope="module")
def proofs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    both = {"app.py": APP, "proof.py": SCENARIO}
    base = {**both, "job.py": "EARLY, SKIPS = 0, False", "page.html": PAGE % "[0, false, 0]"}
    head = {**both, "job.py": "EARLY, SKIPS = 1, True", "page.html": PAGE % "[1, true, 5]"}
    repo = make_repo(folder / "app", base, head)
    return {proof.name: proof for proof in proofkit.run(repo / "proof.py", repo=repo, out=folder / "out").proofs}


@pytest.mark.parametrize(
    ("name", "verdict", "further"),
    [
        ("click_and_read", "proven", []),
        ("post_and_poll", "proven", []),
        ("earlier_click_swallows", "refuted", ["head-call6-n1-r1"]),
    ],
)
def test_verdict_does_not_depend_on_how_soon_a_call_comes(proofs, name, verdict, further):
    proof = proofs[name]
    assert (proof.verdict, [cell.id for cell in proof.cells if cell.variant]) == (verdict, further)
