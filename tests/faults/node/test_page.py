"""Faults in functions that run in a page and its workers."""

import base64
import hashlib
import sys

import pytest

from proofkit._browser.browser import Browser
from proofkit._evidence.events import PageEvent, Tally
from proofkit._scenario.fault import Fault, Tap
from proofkit.effects import Callback, Delay, Exit, Hold, Raise, Return
from tests.faults.cell import hear
from tests.faults.node.app import DEFECT, App

# Serves the checkout under a strict policy, compressed and cacheable, and has no hook.
SERVER = """
    import gzip, http.server, pathlib

    class Files(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            file = pathlib.Path(self.path[1:] or "index.html")
            self.send_response(200 if file.is_file() else 404)
            self.send_header("Content-Type", "text/html" if file.suffix == ".html" else "text/javascript")
            self.send_header("Content-Security-Policy", "default-src 'self'")
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Last-Modified", self.date_time_string())
            self.send_header("Cache-Control", "max-age=3600")
            self.end_headers()
            self.wfile.write(gzip.compress(file.read_bytes() if file.is_file() else b""))

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files)
    print(server.server_port, flush=True)
    server.serve_forever()
"""
ATTEMPT = "async (call) => { try { return await call(); } catch (error) { return `${error}`; } }"


@pytest.fixture
def app(tmp_path, journal, loop):
    """The browser is the runtime here, so one Node is enough."""
    with App("node", tmp_path, journal, loop) as made:
        yield made


def opened(app, loop, *aimed, defects=1, command=None):
    app.write({"serve.py": SERVER})
    hook = app.enter_context(app.aim(*aimed, defects=defects).page_hook())
    port = hear(app.start(command or [sys.executable, "serve.py"]))
    browser = Browser(app.journal, loop, executable=None, headed=False, reachable=lambda: {port}, interceptor=hook)
    page = app.enter_context(browser).page(f"http://127.0.0.1:{port}", {})
    page.goto("/")
    return page


def attempt(page, call):
    return page.evaluate(f"({ATTEMPT})(() => {call})")


def test_one_count_serves_the_page_its_reloads_its_workers_and_node(app, loop):
    reply = f"({ATTEMPT})(() => load(1)).then((outcome) => event.ports[0].postMessage(outcome))"
    app.write(
        {
            "index.html": '<script src="store.js"></script><script src="main.js"></script>',
            "store.js": "async function load(id) { return id; }",
            "main.js": """
                const ask = (worker) => new Promise((resolve) => {
                  const { port1, port2 } = new MessageChannel();
                  port1.onmessage = ({ data }) => resolve(data);
                  worker.postMessage(null, [port2]);
                });
            """,
            "worker.js": f'importScripts("store.js"); onmessage = (event) => {reply};',
            "module.js": f'import {{ load }} from "./dist/store.js"; onmessage = (event) => {reply};',
            "shared.js": f'importScripts("store.js"); onconnect = (to) => to.ports[0].onmessage = (event) => {reply};',
            "service.js": f"""importScripts("store.js"); onmessage = (event) => {reply};
                onfetch = (event) => event.respondWith(fetch(event.request));""",
            "dist/store.js": "export async function load(id) { return id; }",
            "main.cjs": "require('module').prototype._compile.call(module, require('fs').readFileSync('store.js') + "
            "';load(1).catch((error) => console.log(JSON.stringify(`${error}`)))', `${__dirname}/store.js`);",
        }
    )
    page = opened(app, loop, "store.js:load", "dist/store.js:load", defects=7)
    assert attempt(page, "load(1)") == DEFECT
    page.reload()
    assert attempt(page, "load(1)") == DEFECT
    assert app.run("node main.cjs", server=None) == DEFECT
    for worker in ("new Worker('worker.js')", "new SharedWorker('shared.js').port"):
        assert attempt(page, f"ask({worker})") == DEFECT
    assert attempt(page, "ask(new Worker('module.js', { type: 'module' }))") == DEFECT
    page.evaluate("navigator.serviceWorker.register('service.js').then(() => {})")
    assert attempt(page, "navigator.serviceWorker.ready.then(({ active }) => ask(active))") == DEFECT
    page.reload()  # and now the service worker fetches the scripts
    assert [attempt(page, "load(1)") for _ in range(2)] == [DEFECT, 1]
    assert [(tally.calls, tally.hook_missing) for tally in app.events(Tally)] == [(8, None), (1, None)]
    assert [call.phase for call in app.tally.log[1:4]] == ["scenario", "command", "scenario"]
    assert app.events(PageEvent) == app.breakages == []


def test_each_effect_works_in_a_page_whose_clock_and_requests_are_faked(app, loop):
    app.write(
        {
            "index.html": '<script src="fakes.js"></script><script src="main.js"></script>',
            "fakes.js": "XMLHttpRequest.prototype.send = fetch = setTimeout = () => { throw new Error('faked'); };",
            "main.js": """
                class Busy extends Error { name = "Busy"; }
                function price(sku) { return 42; }
                async function save() { saved.push(1); return "token-1"; }
                function read(done) { done(null); }
                function hot(n) { return 0; }
                const saved = [];
            """,
        }
    )
    hold, tap = Fault("main.js:save", Hold(), at="exit"), Tap("main.js:save")
    faults = [
        Fault("main.js:price", Delay(0.01)),
        Fault("main.js:price", Raise("Busy"), when="sku === 'tea'"),
        Fault("main.js:read", Callback("ECONNRESET")),
        Fault("main.js:hot", Return(1), times="all", when="n % 2"),
        Fault("main.js:hot", Exit()),
    ]
    page = opened(app, loop, *faults, hold, tap)
    assert [attempt(page, f"price('{sku}')") for sku in ("jam", "tea", "tea")] == [42, "Busy: injected defect", 42]
    assert attempt(page, "new Promise((resolve) => read(resolve)).then((error) => error.code)") == "ECONNRESET"
    assert (
        attempt(page, "Array.from({ length: 100_000 }, (_, n) => hot(n)).reduce((sum, each) => sum + each)") == 50_000
    )
    page.evaluate("void (globalThis.saving = save())")
    assert (page.evaluate("saved"), app.injector.pending()) == ([1], (5,))
    app.injector.release(hold)
    assert attempt(page, "saving") == app.injector.tapped(tap) == "token-1"
    assert app.injector.totals() == (1, 1, 1, 50_000, 0, 1)
    assert "a page is not a process" in app.events(Tally)[4].hint


def test_a_script_that_its_page_pins_by_hash_is_patched_and_can_reach_its_servers(app, loop):
    script = "function load() {}"
    digest = base64.b64encode(hashlib.sha384(script.encode()).digest()).decode()
    app.write({"index.html": f'<script src="main.js" integrity="sha384-{digest}"></script>', "main.js": script})
    page = opened(app, loop, "main.js:load")
    assert attempt(page, "load()") == DEFECT
    assert attempt(page, "fetch('main.js').then((answer) => answer.status)") == 200


VITE = {
    "package.json": '{"type": "module", "scripts": {"build": "vite build"}}',
    "index.html": '<script type="module" src="/src/main.ts"></script>',
    "src/api.ts": "export function price(sku: string) {\n  for (const each of [sku]) if (each) return each.length;\n}",
    "src/main.ts": """
        import { price } from "./api";
        function showBasket(sku: string) {
          for (const each of [sku]) if (each) return price(each);
        }
        const inWorker = () => new Promise((resolve) => {
          const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
          worker.onmessage = ({ data }) => resolve(data);
        });
        Object.assign(globalThis, { price, inWorker, basket: showBasket });
    """,
    "src/worker.ts": f'import {{ price }} from "./api"; ({ATTEMPT})(() => price("tea")).then(postMessage);',
    "vite.mjs": """
        const vite = await import("vite"), address = { host: "127.0.0.1", port: 0 };
        const options = { logLevel: "silent", cacheDir: ".vite", server: address, preview: address };
        const built = process.argv[2] === "preview";
        const server = built ? await vite.preview(options) : await (await vite.createServer(options)).listen();
        console.log(server.httpServer.address().port);
    """,
}


@pytest.mark.parametrize("command", ["node vite.mjs preview", "node vite.mjs dev", "env -i {node} vite.mjs dev"])
def test_vites_pages_and_workers_are_reached_by_the_sources_names(app, loop, command):
    app.link_packages()
    app.write(VITE)
    if "preview" in command:
        app.plain("node_modules/.bin/vite build --sourcemap")
    fault = Fault("src/api.ts:price", when="sku === 'tea'")
    page = opened(app, loop, fault, defects=2, command=command.format(node=app.node))
    calls = ["price('jam')", "basket('tea')", "inWorker()", "price('tea')"]
    assert [attempt(page, call) for call in calls] == [3, DEFECT, DEFECT, 3]
    assert str(app.tally.log[0].frames[0]).endswith("showBasket (src/main.ts:3)")
    assert (app.tally.calls, app.tally.hook_missing, app.breakages) == (3, None, [])


def test_a_build_with_no_map_is_answered_with_the_setting(app, loop):
    app.link_packages()
    app.write(VITE)
    app.plain("node_modules/.bin/vite build")
    page = opened(app, loop, "src/api.ts:price", command="node vite.mjs preview")
    assert attempt(page, "price('tea')") == 3
    assert "or another script with no source map. In vite.config, set build.sourcemap: true." in app.tally.hint


def test_a_fault_for_one_server_or_on_a_builtin_leaves_pages_alone(app):
    app.write({"main.js": "function load() {}"})
    assert app.aim(Fault("main.js:load", server="app"), "node:fetch").page_hook() is None


def test_an_effect_in_a_page_meets_the_fault_when_it_runs(app, loop):
    source = """
        import { Data, Effect } from "effect";
        class Busy extends Data.TaggedError("Busy") {}
        const load = (id) => Effect.sync(() => id);
        globalThis.retried = (id) => Effect.runPromise(load(id).pipe(Effect.retry({ times: 1 })));
    """
    app.link_packages()
    app.write({"index.html": '<script src="dist/main.js"></script>', "main.js": source})
    app.plain("node_modules/.bin/esbuild main.js --bundle --sourcemap --outfile=dist/main.js")
    page = opened(app, loop, Fault("main.js:load", Raise("Busy")), defects=3)

    assert [attempt(page, "retried(7)") for _ in range(2)] == ["Busy: injected defect", 7]
