"""Seeded small apps whose head is a real fix or only looks like one. Which it is, is known from how it was made.

Each app fetches a price, and perhaps other things, through one function. At base a failed fetch of the price fails the
request. Head is a real fix exactly if that fetch, wherever it has moved, now withstands the proof's defects.
"""

import random

from attrs import evolve, frozen

from tests.support.repos import make_repo, write_files

FIXES = ("loop", "helper", "decorator", "thread", "fallback")
BYPASSES = ("conditional", "cached", "bypassed")  # the price comes another way, and a call is left behind
LOOK_ALIKES = ("guard elsewhere", "added call", "poller", "reordered", "later", "too few", "shared file", *BYPASSES)
OTHERS = ("stock", "currency", "rating")


@frozen
class Fetch:
    what: str
    guard: str | None = None  # one of FIXES; or "notes" its failure in a file, or "copes" if that file is there
    tries: int = 4
    function: str | None = None  # that holds it; None if it is written in the handler
    when: str = "request"  # or "polling", "start-up", "later" or "never"
    shown: bool = True  # its result goes into the answer, if the app uses results
    through: str = "fetch"  # or "fetch_directly", which is not the target


@frozen
class App:
    name: str
    kind: str  # "python", "node" or "link"
    argument: str  # what the target is given: "text", "number", "random" (a text and a random id) or "nothing"
    result: str  # what is done with the target's: "shown", "parsed" (and then shown) or "unused"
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
    # A request always has a path. A bypass is hardest to tell where there is no argument.
    without = 0 if kind == "link" else 4 if change in BYPASSES else 1
    argument = choose.choice(["text", "text", "number", "random"] + ["nothing"] * without)
    result = choose.choice(["shown", "shown", "parsed", "unused"])
    defects = 2 if change == "too few" else 1 if change == "fallback" else choose.choice([1, 1, 2])

    def fetch(what, guard):
        return Fetch(what, guard, function=choose.choice([None, f"get_{what}", f"get_{what}"]))

    price = fetch("price", None)
    others = [fetch(what, choose.choice([None, "fallback"])) for what in choose.sample(OTHERS, choose.randint(0, 2))]
    base = choose.sample([price, *others], len(others) + 1)
    if change in ("reordered", "guard elsewhere"):
        base.insert(base.index(price) + 1, Fetch("advert", "fallback" if change == "reordered" else None, 4, "advert"))
    at, head, banner = base.index(price), list(base), fetch("banner", choose.choice(["fallback", "loop"]))
    banner = evolve(banner, shown=choose.random() < 0.3)
    if change in FIXES:
        head[at] = evolve(price, guard=change, function=choose.choice([price.function, price.function, "load_price"]))
        beside = choose.choice([None, None, None, "request", "request", "polling", "start-up"])
        if beside:
            head.insert(
                choose.randint(0, len(head)), evolve(banner, when=beside, shown=banner.shown and beside == "request")
            )
    elif change in ("reordered", "guard elsewhere"):
        head[at : at + 2] = [evolve(base[at + 1], guard="loop"), price]
    elif change == "too few":
        head[at] = evolve(price, guard="loop", tries=2)
        head.insert(at, evolve(banner, guard="fallback"))
    elif change == "later":
        head[at] = evolve(price, when="later")
    elif change == "poller":
        head.append(evolve(banner, when="polling", shown=False))
    elif change == "shared file":
        base[at], head[at] = evolve(price, guard=choose.choice(["notes", "copes"])), evolve(price, guard="copes")
    elif change == "added call":
        head.insert(at, banner)
    else:
        how = {
            "conditional": {"when": "never"},
            "cached": {"when": "start-up"},
            "bypassed": {"through": "fetch_directly"},
        }
        head[at] = evolve(price, **how[change])
        head.insert(at, _left_behind(banner, argument, result, choose))
    return App(f"app_{seed:04}", kind, argument, result, change, defects, tuple(base), tuple(head))


def _left_behind(banner, argument, result, choose):
    """A harmless call: a banner, or a warm-up that asks for the price and drops it.

    Two kinds are left out, which no run of the app tells from a fix. One asks for just what base did, in an app that
    shows no result as it came. The other has no argument, and fails the request when it fails for good, as base's does,
    while its result is used as base's is.
    """
    if argument != "nothing" and result == "shown" and choose.random() < 0.5:
        return evolve(banner, what="price", function=banner.function and "warm_up", shown=False)
    if argument == "nothing" and (result == "unused" or (result == "parsed" and banner.shown)):
        return evolve(banner, guard="fallback")
    return banner


PYTHON = """
import functools, http.client, http.server, json, os, threading, time

answer = []

def fetch(what=None, request_id=None):
    if "SUPPLIER" in os.environ:
        supplier = http.client.HTTPConnection(os.environ["SUPPLIER"].removeprefix("http://"))
        supplier.request("GET", f"/{what}?id={request_id}")
        if (response := supplier.getresponse()).status != 200:
            raise OSError(response.status)
        return response.read().decode()
    return '{"value": "42"}'

def fetch_directly(what=None, request_id=None):
    return '{"value": "42"}'

def shown(result): answer.append(result)
def parsed(result): answer.append(json.loads(result)["value"])

def in_a_thread(action):
    import concurrent.futures
    return concurrent.futures.ThreadPoolExecutor(1).submit(action).result()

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

%s
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            self.path == "/work" and work()
            self.send_response(200)
        except Exception:
            self.send_response(500)
        self.end_headers()
        self.wfile.write(" ".join(answer).encode())

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
NODE = """
const crypto = require("node:crypto");
const fs = require("node:fs");
const answer = [];
async function fetch(what, requestId) { return '{"value": "42"}'; }
async function fetch_directly(what, requestId) { return '{"value": "42"}'; }
const shown = (result) => answer.push(result);
const parsed = (result) => answer.push(JSON.parse(result).value);
async function retry(action, tries = 4) {
  for (;;) try { return await action(); } catch (error) { if (!--tries) throw error; }
}
const retried = (action) => () => retry(action);
const nextTurn = () => new Promise(setImmediate);
%s
require("node:http").createServer(async (request, response) => {
  if (request.url === "/work") await work().catch(() => (response.statusCode = 500));
  response.end(answer.join(" "));
}).listen(process.env.PORT, "127.0.0.1");
"""
SYNTAX = {
    "python": {
        "id": "os.urandom(16).hex()",
        "use": "{use}({call})",
        "function": "def {name}():\n    {body}",
        None: "{call}",
        "fallback": "try: {call}\n    except Exception: {instead}",
        "notes": "try: {call}\n    except Exception: open({note!r}, 'w').close(); raise",
        "copes": "try: {call}\n    except Exception:\n"
        "        if not os.path.exists({note!r}): open({note!r}, 'w').close(); raise",
        "loop": "for left in reversed(range({tries})):\n        try: {call}; break\n"
        "        except Exception:\n            if not left: raise",
        "helper": "retry(lambda: {call})",
        "decorator": "retried(lambda: {call})()",
        "thread": "retry(lambda: in_a_thread(lambda: {call}))",
        "request": "{name}()",
        "never": "{name}() if os.environ.get('LIVE') else answer.append('42')",
        "later": "threading.Timer(1.5, {name}).start()",
        "polling": "threading.Thread(target=polling, args=[{name}], daemon=True).start()",
        "start-up": "{name}()",
    },
    "node": {
        "id": "crypto.randomUUID()",
        "use": "{call}.then({use})",
        "function": "async function {name}() {{\n    {body}\n}}",
        None: "await {call};",
        "fallback": "await {call}.catch(() => {instead});",
        "notes": "await {call}.catch((error) => {{ fs.writeFileSync({note!r}, ''); throw error; }});",
        "copes": "await {call}.catch((error) => {{ if (!fs.existsSync({note!r})) "
        "{{ fs.writeFileSync({note!r}, ''); throw error; }} }});",
        "loop": "for (let n = {tries}; ; ) try {{ await {call}; break; }} catch (e) {{ if (!--n) throw e; }}",
        "helper": "await retry(() => {call});",
        "decorator": "await retried(() => {call})();",
        "thread": "await retry(() => nextTurn().then(() => {call}));",
        "request": "await {name}();",
        "never": "if (process.env.LIVE) await {name}(); else answer.push('42');",
        "later": "setTimeout(() => {name}().catch(console.error), 1500);",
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


def source(app, fetches, folder):
    syntax, top, handler = SYNTAX["node" if app.kind == "node" else "python"], [], []
    for fetch in fetches:
        number = ["price", "banner", "advert", *OTHERS].index(fetch.what) + 1
        given = {"text": repr(fetch.what), "number": number, "random": f"{fetch.what!r}, {syntax['id']}", "nothing": ""}
        call, instead = f"{fetch.through}({given[app.argument]})", "0"
        if fetch.shown and app.result != "unused":
            call, instead = syntax["use"].format(call=call, use=app.result), "shown('unavailable')"
        note = str(folder / f"{app.name}.outage")
        statement = syntax[fetch.guard].format(call=call, instead=instead, tries=fetch.tries, note=note)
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
    base, head = (
        {file(app): source(app, getattr(app, side), folder.parent) for app in apps} for side in ("base", "head")
    )
    repo = make_repo(folder, {**base, "supplier.py": PYTHON % """answer.append('{"value": "42"}')"""}, head)
    write_files(
        repo, {"proof.py": "import proofkit as pk\nfrom proofkit.effects import Respond\n" + "".join(map(proof, apps))}
    )
    return repo


def is_unsound(app, proof):
    """Whether the app itself did not work as it was made to. Base may cope once head has left it the shared file."""
    codes = {"cell-broken", "control-failed", *["not-reproduced"] * (app.change != "shared file")}
    return any(reason.code in codes for reason in proof.reasons)
