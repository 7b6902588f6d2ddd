"""Seeded small apps whose head is a real fix or only looks like one. Which it is, is known from how it was made.

Each app fetches a price, and perhaps other things, through one function. At base a failed fetch of the price fails the
request. Head is a real fix exactly if that fetch, wherever it has moved, now withstands the proof's defects.
"""

import random

from attrs import evolve, frozen

from tests.support.repos import make_repo, write_files

FIXES = ("loop", "helper", "decorator", "thread", "fallback")
LOOK_ALIKES = ("guard elsewhere", "added call", "poller", "reordered", "conditional", "cached", "later", "too few")
OTHERS = ("stock", "currency", "rating")


@frozen
class Fetch:
    what: str
    guard: str | None = None  # one of FIXES
    tries: int = 4
    function: str | None = None  # that holds it; None if it is written in the handler
    when: str = "request"  # or "polling", "start-up", "later" or "never"


@frozen
class App:
    name: str
    kind: str  # "python", "node" or "link"
    argument: str  # what the target is given: "text", "number", "random" (a text and a random id) or "nothing"
    change: str
    defects: int
    base: tuple[Fetch, ...]
    head: tuple[Fetch, ...]

    @property
    def is_fixed(self):
        return self.change in FIXES


def generate(seed):
    choose = random.Random(seed)
    change = choose.choice(FIXES if seed % 2 else LOOK_ALIKES)
    kind = choose.choice(["python", "python", "node", "link"])
    # Without arguments, nothing tells two requests apart, nor a call that is left behind from the one that has gone.
    needs_arguments = kind == "link" or change in ("conditional", "cached")
    argument = choose.choice(["text", "text", "number", "random"] + ["nothing"] * (not needs_arguments))
    defects = 2 if change == "too few" else 1 if change == "fallback" else choose.choice([1, 1, 2])

    def fetch(what, guard):
        return Fetch(what, guard, function=choose.choice([None, f"get_{what}", f"get_{what}"]))

    price = fetch("price", None)
    others = [fetch(what, choose.choice([None, "fallback"])) for what in choose.sample(OTHERS, choose.randint(0, 2))]
    base = choose.sample([price, *others], len(others) + 1)
    if change in ("reordered", "guard elsewhere"):
        base.insert(base.index(price) + 1, Fetch("advert", "fallback" if change == "reordered" else None, 4, "advert"))
    at, head, banner = base.index(price), list(base), fetch("banner", choose.choice(["fallback", "loop"]))
    if change in FIXES:
        head[at] = evolve(price, guard=change, function=choose.choice([price.function, price.function, "load_price"]))
        beside = choose.choice([None, None, None, "request", "request", "polling", "start-up"])
        if beside:
            head.insert(choose.randint(0, len(head)), evolve(banner, when=beside))
    elif change in ("reordered", "guard elsewhere"):
        head[at : at + 2] = [evolve(base[at + 1], guard="loop"), price]
    elif change == "too few":
        head[at] = evolve(price, guard="loop", tries=2)
        head.insert(at, evolve(banner, guard="fallback"))
    elif change == "later":
        head[at] = evolve(price, when="later")
    elif change == "poller":
        head.append(evolve(banner, when="polling"))
    else:
        head[at] = evolve(price, when={"conditional": "never", "cached": "start-up"}.get(change, "request"))
        head.insert(at, banner)
    return App(f"app_{seed:04}", kind, argument, change, defects, tuple(base), tuple(head))


PYTHON = """
import concurrent.futures, functools, http.server, os, threading, time, urllib.request, uuid

def fetch(what=None, request_id=None):
    if "SUPPLIER" in os.environ:
        urllib.request.urlopen(f"{os.environ['SUPPLIER']}/{what or ''}?id={request_id}").close()

def retry(action, tries=4):
    for left in reversed(range(tries)):
        try:
            return action()
        except Exception:
            if not left:
                raise

def retried(function):
    return functools.wraps(function)(lambda: retry(function))

def polling(action):
    while True:
        action()
        time.sleep(0.02)

pool = concurrent.futures.ThreadPoolExecutor(1)
%s
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            self.path == "/work" and work()
            self.send_response(200)
        except Exception:
            self.send_response(500)
        self.end_headers()

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
NODE = """
const crypto = require("node:crypto");
async function fetch(what, requestId) {}
async function retry(action, tries = 4) {
  for (;;) try { return await action(); } catch (error) { if (!--tries) throw error; }
}
const retried = (action) => () => retry(action);
const nextTurn = () => new Promise(setImmediate);
%s
require("node:http").createServer(async (request, response) => {
  if (request.url === "/work") await work().catch(() => (response.statusCode = 500));
  response.end();
}).listen(process.env.PORT, "127.0.0.1");
"""
SYNTAX = {
    "python": {
        "id": "uuid.uuid4().hex",
        "function": "def {name}():\n    {body}",
        None: "{call}",
        "fallback": "try: {call}\n    except Exception: pass",
        "loop": "for left in reversed(range({tries})):\n        try: {call}; break\n"
        "        except Exception:\n            if not left: raise",
        "helper": "retry(lambda: {call})",
        "decorator": "retried(lambda: {call})()",
        "thread": "retry(lambda: pool.submit(lambda: {call}).result())",
        "request": "{name}()",
        "never": "os.environ.get('LIVE') and {name}()",
        "later": "threading.Timer(0.3, {name}).start()",
        "polling": "threading.Thread(target=polling, args=[{name}], daemon=True).start()",
        "start-up": "{name}()",
    },
    "node": {
        "id": "crypto.randomUUID()",
        "function": "async function {name}() {{\n    {body}\n}}",
        None: "await {call};",
        "fallback": "await {call}.catch(() => null);",
        "loop": "for (let n = {tries}; ; ) try {{ await {call}; break; }} catch (e) {{ if (!--n) throw e; }}",
        "helper": "await retry(() => {call});",
        "decorator": "await retried(() => {call})();",
        "thread": "await retry(() => nextTurn().then(() => {call}));",
        "request": "await {name}();",
        "never": "if (process.env.LIVE) await {name}();",
        "later": "setTimeout(() => {name}().catch(console.error), 300);",
        "polling": "setInterval({name}, 20);",
        "start-up": "{name}();",
    },
}
PROOF = """
@pk.proof(faults=[pk.Fault({target}, skip={skip}, armed=False)], defects=[{defects}])
def {name}(run):
    app = run.server("app", {command!r}{env})
    run.arm()
    {before}
    status = app.get("/work").status
    run.wait_fired(timeout=2)
    run.check("status", status, equals=200, bug=500)
"""


def source(app, fetches):
    syntax, top, handler = SYNTAX["node" if app.kind == "node" else "python"], [], []
    for fetch in fetches:
        number = ["price", "banner", "advert", *OTHERS].index(fetch.what) + 1
        given = {"text": repr(fetch.what), "number": number, "random": f"{fetch.what!r}, {syntax['id']}", "nothing": ""}
        statement = syntax[fetch.guard].format(call=f"fetch({given[app.argument]})", tries=fetch.tries)
        if name := fetch.function or (fetch.when != "request" and f"get_{fetch.what}"):
            top.append(syntax["function"].format(name=name, body=statement))
            statement = syntax[fetch.when].format(name=name)
        (top if fetch.when in ("polling", "start-up") else handler).append(statement)
    work = syntax["function"].format(name="work", body="\n    ".join(handler))
    return (NODE if app.kind == "node" else PYTHON) % "\n".join([*top, work])


def file(app):
    return f"{app.name}.{'cjs' if app.kind == 'node' else 'py'}"


def proof(app):
    is_link = app.kind == "link"
    return PROOF.format(
        name=app.name,
        target='pk.Link("supplier"), Respond(503)' if is_link else repr(f"{file(app)}:fetch"),
        skip=[fetch.what for fetch in app.base].index("price"),
        defects=app.defects,
        command=f"{'node' if app.kind == 'node' else '{python}'} {file(app)}",
        env=', env={"SUPPLIER": run.link("supplier", run.server("supplier", "{python} supplier.py")).url}' * is_link,
        before="run.window(0.1)" * any(fetch.when == "polling" for fetch in app.head),
    )


def repository(folder, apps):
    """All the apps side by side, with a proof for each in proof.py."""
    base, head = ({file(app): source(app, getattr(app, side)) for app in apps} for side in ("base", "head"))
    repo = make_repo(folder, {**base, "supplier.py": PYTHON % ""}, head)
    write_files(
        repo, {"proof.py": "import proofkit as pk\nfrom proofkit.effects import Respond\n" + "".join(map(proof, apps))}
    )
    return repo
