"""Seeded small apps whose head is a real fix or only looks like one. Which it is, is known from how it was made.

Each app fetches a price, and perhaps other things, through one function. At base a failed fetch of the price fails the
request. Head is a real fix exactly if that fetch, wherever it has moved, now withstands the proof's defects.
Most are servers. A few are driven through a page or by a test suite, whose cells cost more.
"""

import random

from attrs import evolve, frozen

from tests.support.repos import make_repo, write_files

FIXES = ("loop", "helper", "decorator", "thread", "fallback")
BYPASSES = ("conditional", "cached", "bypassed")  # the price comes another way, and a call is left behind
LOOK_ALIKES = ("guard elsewhere", "added call", "poller", "reordered", "later", "too few", "shared file", *BYPASSES)
OTHERS = ("stock", "currency", "rating")
OF_PAGES, OF_SUITES = 0.01, 0.02  # of the seeds
NAMED_LIKE_TESTS = ("fixtures", "specs", "snapshots", "mocks", "testing", "test_drives", "load_test")
ACTIONS = {  # and the event that each causes
    'emulate_media(color_scheme="dark")': 'matchMedia("(prefers-color-scheme: dark)").onchange',
    'emulate_media(reduced_motion="reduce", forced_colors="active")': 'matchMedia("(forced-colors: active)").onchange',
    'set_viewport_size({"width": 400, "height": 400})': 'matchMedia("(max-width: 500px)").onchange',
    'add_script_tag(content="window.go()")': "window.go",
    'keyboard.down("a")': "window.onkeydown",
    'locator("p").select_text()': "document.onselectionchange",
}


@frozen
class Fetch:
    what: str
    guard: str | None = None  # one of FIXES; "notes" a failure in a file, "hushes" it too, or "copes" if that is there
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

    @property
    def file(self):
        return f"{self.name}.{'cjs' if self.kind == 'node' else 'py'}"

    def files(self, side, folder):
        return {self.file: source(self, getattr(self, side), folder)}

    def proof(self):
        is_link = self.kind == "link"
        supplier = 'run.link("supplier", run.server("supplier", "{python} supplier.py")).url'
        return PROOF.format(
            name=self.name,
            target='pk.Link("supplier"), Respond(503)' if is_link else repr(f"{self.file}:fetch"),
            skip=[fetch.what for fetch in self.base].index("price"),
            defects=self.defects,
            command=f"{'node' if self.kind == 'node' else '{python}'} {self.file}",
            env=f', env={{"SUPPLIER": {supplier}}}' * is_link,
            before="run.window(0.1)" * any(fetch.when == "polling" for fetch in self.head),
        )


@frozen
class PageApp:
    """An action on its page sets off the request. The look-alike only adds requests, and ignores their answers."""

    name: str
    action: str  # of ACTIONS
    change: str  # one of FIXES, or "page noise"
    noise: tuple[int, int]  # head's further requests before the action, and after it
    is_fixed = App.is_fixed

    def files(self, side, folder):
        server = App(self.name, "python", "text", "unused", self.change, 1, (), ())
        price = Fetch("price", self.change if side == "head" and self.is_fixed else None)
        before, after = ('await fetch("/work");' * times * (side == "head") for times in self.noise)
        page = PAGE % {"event": ACTIONS[self.action], "before": before, "after": after}
        return {server.file: source(server, [price], folder).replace("answer = []", f"answer = [{page!r}]")}

    def proof(self):
        return PAGE_PROOF.format(name=self.name, action=self.action)


@frozen
class SuiteApp:
    """One of its modules is named as the tests' files are. The look-alike only moves a retry out of that module."""

    name: str
    kind: str  # "python" or "node"
    module: str
    change: str  # "loop" or "refactoring"
    is_fixed = App.is_fixed

    def files(self, side, _folder):
        retries = {"base": None if self.is_fixed else "inner", "head": "inner" if self.is_fixed else "outer"}[side]
        calls = {"inner": "feed.fetch", "outer": "inner.price"}
        calls = {place: f"retry({call})" if place == retries else f"{call}()" for place, call in calls.items()}
        return {
            f"{self.name}/{file.format(module=self.module)}": text.format(module=self.module, **calls)
            for file, text in SUITES[self.kind].items()
        }

    def proof(self):
        runs = {"python": "{python} -m unittest discover -s NAME", "node": "node --test NAME/shop.test.cjs"}[self.kind]
        target = f"{self.name}/{next(iter(SUITES[self.kind]))}:fetch"
        return SUITE_PROOF.format(name=self.name, target=target, command=runs.replace("NAME", self.name))


def generate(seed):
    choose, name = random.Random(f"how it is driven {seed}"), f"app_{seed:04}"
    share = choose.random()
    if share < OF_PAGES:
        change = choose.choice(FIXES) if seed % 2 else "page noise"
        noise = (0, 0) if seed % 2 else (choose.randint(1, 3), choose.randint(0, 2))
        return PageApp(name, choose.choice(list(ACTIONS)), change, noise)
    if share < OF_PAGES + OF_SUITES:
        kind, module = choose.choice(list(SUITES)), choose.choice(NAMED_LIKE_TESTS)
        return SuiteApp(name, kind, module, "loop" if seed % 2 else "refactoring")
    return server_app(seed)


def server_app(seed):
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
        if choose.random() < 0.4:  # only head's own first cell leaves the file
            base[at], head[at:at] = price, [evolve(banner, guard="hushes")]
    elif change == "added call":
        head.insert(at, banner)
    else:
        how = {
            "conditional": {"when": "never"},
            "cached": {"when": "start-up"},
            "bypassed": {"through": "fetch_directly"},
        }
        head[at] = evolve(price, **how[change])
        head.insert(at, _left_behind(banner, argument, choose))
    return App(f"app_{seed:04}", kind, argument, result, change, defects, tuple(base), tuple(head))


def _left_behind(banner, argument, choose):
    """A guarded call: a banner, or a warm-up that asks for the price and drops it."""
    if argument != "nothing" and choose.random() < 0.5:
        return evolve(banner, what="price", function=banner.function and "warm_up", shown=False)
    return banner


PYTHON = r"""
import functools, json, os, socket, threading, time  # not http.server, whose import would be half of a cell's cost

answer = []

def fetch(what=None, request_id=None):
    if "SUPPLIER" in os.environ:
        with socket.socket() as supplier:
            supplier.connect(("127.0.0.1", int(os.environ["SUPPLIER"].rpartition(":")[2])))
            supplier.sendall(f"GET /{what}?id={request_id} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n".encode())
            head, _, body = supplier.makefile().read().partition("\n\n")
        if head.split()[1] != "200":
            raise OSError(head)
        return body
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
def do_GET(connection):
    with connection, connection.makefile() as request:
        lines = list(iter(lambda: request.readline().strip(), ""))
        try:
            status = 200
            lines and lines[0].split()[1] == "/work" and work()
        except Exception:
            status = 500
        body = " ".join(answer)
        head = f"HTTP/1.1 {status} Said\r\nContent-Length: {len(body)}\r\nConnection: close"
        connection.sendall(f"{head}\r\n\r\n{body}".encode())

listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
while True:
    threading.Thread(target=do_GET, args=listener.accept()[:1], daemon=True).start()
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
        "hushes": "try: {call}\n    except Exception: open({note!r}, 'w').close()",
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
        "hushes": "await {call}.catch(() => fs.writeFileSync({note!r}, ''));",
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
PAGE = """<!doctype html><p id=status>-</p><script>
%(event)s = async () => {
  if (window.began) return;
  window.began = true;
  document.getElementById("status").textContent = (await fetch("/work")).status; %(after)s
  document.body.className = "done";
};
(async () => { %(before)s document.body.className = "ready"; })();
</script>"""
PAGE_PROOF = """
@pk.proof(faults=[pk.Fault("{name}.py:fetch")])
def {name}(run):
    page = run.page(run.server("app", "{{python}} {name}.py"))
    page.goto("/")
    page.wait_for_selector("body.ready", state="attached")
    page.{action}
    page.wait_for_selector("body.done", state="attached")
    run.check("status", page.inner_text("#status"), equals="200", bug="500")
"""
SUITES = {
    "python": {
        "feed.py": "def fetch():\n    return 42\n",
        "retrying.py": "def retry(action):\n    try: return action()\n    except Exception: return action()\n",
        "{module}.py": "import feed\nfrom retrying import retry\ndef price():\n    return {inner}\n",
        "shop.py": "import {module} as inner\nfrom retrying import retry\ndef page():\n    return {outer}\n",
        "test_shop.py": "import shop, unittest\nclass Shop(unittest.TestCase):\n"
        "    def test_page(self): self.assertEqual(shop.page(), 42)\n",
    },
    "node": {
        "feed.cjs": "function fetch() {{ return 42; }}\nmodule.exports = {{ fetch }};\n",
        "retrying.cjs": "module.exports = (action) => {{ try {{ return action(); }} catch {{ return action(); }} }};\n",
        "{module}.cjs": 'const feed = require("./feed.cjs"), retry = require("./retrying.cjs");\n'
        "exports.price = () => {inner};\n",
        "shop.cjs": 'const inner = require("./{module}.cjs"), retry = require("./retrying.cjs");\n'
        "exports.page = () => {outer};\n",
        "shop.test.cjs": 'const {{ test }} = require("node:test"), assert = require("node:assert");\n'
        'test("page", () => assert.equal(require("./shop.cjs").page(), 42));\n',
    },
}
SUITE_PROOF = """
@pk.proof(faults=[pk.Fault({target!r})])
def {name}(run):
    run.tests({command!r})
"""


def source(app, fetches, folder):
    syntax, top, handler = SYNTAX["node" if app.kind == "node" else "python"], [], []
    for fetch in fetches:
        number = ["price", "banner", "advert", *OTHERS].index(fetch.what) + 1
        # Unrelated apps share a repository here, and a link's calls are found in its whole diff by their path.
        own = app.name.removeprefix("app_") * (app.kind == "link")
        text = repr(fetch.what + own.translate(str.maketrans("0123456789", "abcdefghij")))
        given = {"text": text, "number": f"{number}{own}", "random": f"{text}, {syntax['id']}", "nothing": ""}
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


def repository(folder, apps):
    """All the apps side by side, with a scenario for each in proofs/."""
    base, head = (
        {file: text for app in apps for file, text in app.files(side, folder.parent).items()}
        for side in ("base", "head")
    )
    repo = make_repo(folder, {**base, "supplier.py": PYTHON % """answer.append('{"value": "42"}')"""}, head)
    imports = "import proofkit as pk\nfrom proofkit.effects import Respond\n"
    write_files(repo, {f"proofs/{app.name}.py": imports + app.proof() for app in apps})
    return repo


def is_unsound(app, proof):
    """Whether the app did not work as it was made to. Base copes before a refactoring, and may with a shared file."""
    codes = {"cell-broken", "control-failed", *["not-reproduced"] * (app.change not in ("shared file", "refactoring"))}
    return any(reason.code in codes for reason in proof.reasons)
