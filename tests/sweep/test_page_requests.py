"""Each kind of request that a page makes can be failed, and is known by its line in the source."""

import json

import pytest

from tests.support.cli import proofkit
from tests.sweep.apps import app_repo

SERVER = r"""
const { createHash } = require("node:crypto"), { readFileSync } = require("node:fs");
let orders = 0;
const server = require("node:http").createServer((request, response) => {
  const send = (type, body) => response.setHeader("content-type", type).end(body);
  if (request.url.startsWith("/static/")) return send("text/javascript", readFileSync(`web/${request.url.slice(8)}`));
  if (/^.feed/.test(request.url)) return response.setHeader("content-type", "text/event-stream").write("data: 1\n\n");
  if (request.url === "/") return send("text/html", readFileSync("web/index.html", "utf8").replace("TITLE", "Shop"));
  send("text/plain", String((orders += request.method === "POST")));
});
server.on("upgrade", ({ headers }, socket) => {
  const key = createHash("sha1").update(headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
  socket.on("error", () => {}).write("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
  socket.write(`Sec-WebSocket-Accept: ${key.digest("base64")}\r\n\r\n`);
  socket.write(Buffer.from([0x81, 1, 49]));
});
server.listen(process.env.PORT, "127.0.0.1");
"""
INDEX = """<title>TITLE</title>
<script src="/static/app.js"></script>
<script src="/static/min.js"></script>
<script>
  function inline() {
    return fetch("/inline").then(({ status }) => status);
  }
</script>
"""
SCRIPT = """function byFetch(path, method) {
  return fetch(path, { method, signal: path === "/slow" ? AbortSignal.timeout(3000) : null })
    .then(({ status }) => status, ({ name }) => name);
}
function byXhr() {
  const request = new XMLHttpRequest();
  request.open("GET", "/items/17?token=1");
  request.send();
  return new Promise((end) => (request.onloadend = () => end(request.status)));
}
function heard(source, seen = []) {
  source.onopen = () => seen.push("open");
  return new Promise((end) => (source.onmessage = source.onerror = source.onclose = ({ type }) => {
    source.close();
    end([...seen, type === "message" ? type : "ended"].join());
  }));
}
function byStream(path) {
  return heard(new EventSource(path));
}
function bySocket(path) {
  return heard(new WebSocket(`ws://${location.host}${path}`));
}
function byImport() {
  return import("/static/late.js").then(() => "loaded", ({ name }) => name);
}
"""
PRICES = "// Prices.\nfunction loadPrice(): Promise<number> {\n  return fetch('/price').then((r) => r.status);\n}\n"
# Its one segment puts all of the call on the source's third line.
MAP = {"version": 3, "sources": ["../src/prices.ts"], "names": [], "mappings": "AACA,aACE"}
MINIFIED = "function a(){return fetch('/price').then(r=>r.status)}\n//# sourceMappingURL=min.js.map\n"
# The call, its request, the effect, what it gives without and with that, and its frame.
REQUESTS = [
    ("byFetch('/cut')", "GET /cut", "Reset()", 200, "TypeError", "byFetch (web/app.js:2)"),
    ("byFetch('/slow')", "GET /slow", "Silence()", 200, "TimeoutError", "byFetch (web/app.js:2)"),
    ("byFetch('/pay', 'POST')", "POST /pay", "Reset(), at='exit'", 200, "TypeError", "byFetch (web/app.js:2)"),
    ("byXhr()", "GET /items/*", "Respond(503)", 200, 503, "byXhr (web/app.js:8)"),
    ("byStream('/feed')", "GET /feed", "Reset()", "open,message", "ended", "byStream (web/app.js:19)"),
    (
        "byStream('/feeds')",
        "GET /feeds",
        "Reset(), at='exit'",
        "open,message",
        "open,ended",
        "byStream (web/app.js:19)",
    ),
    ("bySocket('/ws')", "GET /ws", "Reset()", "open,message", "ended", "bySocket (web/app.js:22)"),
    ("bySocket('/wss')", "GET /wss", "Reset(), at='exit'", "open,message", "open,ended", "bySocket (web/app.js:22)"),
    ("byImport()", "GET /static/*", "Reset()", "loaded", "TypeError", "byImport (web/app.js:25)"),
    ("inline()", "GET /inline", "Respond(429)", 200, 429, "inline (web/index.html:6)"),
    ("a()", "GET /price", "Respond(500)", 200, 500, "loadPrice (src/prices.ts:3)"),
]


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    web = {"index.html": INDEX, "app.js": SCRIPT, "late.js": "", "min.js": MINIFIED, "min.js.map": json.dumps(MAP)}
    base = {"app.cjs": SERVER, "src/prices.ts": PRICES, **{f"web/{name}": text for name, text in web.items()}}
    faults = ", ".join(f"pk.Fault(pk.PageRequest('app', request={each[1]!r}), {each[2]})" for each in REQUESTS)
    steps = f"""
        app = run.server("app", "node app.cjs")
        page = run.page(app)
        page.goto("/")
        for call in {[each[0] for each in REQUESTS]}:
            run.note(call, page.evaluate(call))
        run.check("orders", app.get("/orders").text, equals="1")
    """
    repo = app_repo(tmp_path_factory.mktemp("requests"), base, {"NEWS": "."}, steps, f", faults=[{faults}]")
    scenario = repo / "proof.py"
    scenario.write_text(f"from proofkit.effects import Reset, Respond, Silence\n{scenario.read_text()}")
    proofkit("run", scenario, "--side", "head", "--defects", "1", "--out", repo.parent / "out", cwd=repo, expect=0)
    return [json.loads((repo.parent / f"out/happy/cells/head-n{count}-r1/cell.json").read_text()) for count in (0, 1)]


def test_each_request_fails_as_its_connection_would_and_works_in_the_control(cells):
    for cell, column in zip(cells, (3, 4), strict=True):
        assert {note["name"]: note["value"] for note in cell["notes"]} == {each[0]: each[column] for each in REQUESTS}


def test_a_lost_answer_leaves_the_work_done(cells):
    assert [check["actual"] for cell in cells for check in cell["checks"]] == ["1", "1"]


def test_each_request_is_counted_once_and_named_by_its_line_in_the_source(cells):
    assert [[call["caller"] for call in tally["log"]] for tally in cells[1]["faults"]] == [[e[5]] for e in REQUESTS]
