"""Each effect and option of a fault, and taps."""

import signal

import pytest

from proofkit._scenario.fault import Fault, Tap
from proofkit._secrets import Secret
from proofkit.effects import Callback, Delay, Exit, Hold, Raise, Return
from tests.faults.cell import ask, hear, tell
from tests.faults.node.app import ATTEMPT, DEFECT

# Evaluates each line of its input, and answers when the value has settled.
CONSOLE = """
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  let answer;
  try { answer = await eval(line); } catch (error) { answer = `${error.name}: ${error.message}`; }
  console.log(JSON.stringify(answer ?? null));
});
"""


def console(app, source, *aimed, defects=1):
    app.write({"main.js": source + CONSOLE})
    app.aim(*aimed, defects=defects)
    return app.start("node main.js")


def test_skip_and_times_count_from_each_arming(app):
    fault = Fault("main.js:load", Return("fault"), skip=1, armed=False)
    process = console(app, "const load = () => 'ok';", fault, defects=2)
    four = "[load(), load(), load(), load()]"
    assert ask(process, four) == ["ok"] * 4
    for _ in range(2):
        app.injector.arm()
        assert ask(process, four) == ["ok", "fault", "fault", "ok"]
        ask(process, "for (let i = 0; i < 100; i++) load()")
    app.injector.disarm()
    assert ask(process, four) == ["ok"] * 4
    assert (app.tally.calls, app.tally.armings) == (208, (2, 2))


def test_a_lasting_outage_counts_every_firing_until_it_is_disarmed(app):
    process = console(app, "const load = () => 0;", Fault("main.js:load", Return(1), times="all"))
    total = "Array.from({ length: 500 }, load).reduce((sum, each) => sum + each)"
    assert ask(process, total) == app.injector.fired() == 500
    app.injector.disarm()
    assert ask(process, total) == 0


def test_raise_finds_globals_the_files_own_classes_and_a_packages(app):
    app.write(
        {
            "node_modules/driver/index.js": "exports.Gone = class Gone extends Error {};",
            "errors.js": "exports.Tagged = class Tagged extends Error { constructor(all) { super(all.text); } };",
        }
    )
    source = """
        const errors = require("./errors.js");
        class Missing extends Error { constructor(id) { super(`no item ${id}`); } }
        function load() {}
        function caught() {
          try { load(); } catch (error) { return [error.constructor.name, error.message, error.code]; }
        }
    """
    effects = [
        Raise("TypeError", attributes={"code": "ECONNRESET"}),
        Raise("DOMException", "aborted", attributes={"code": 20}),
        Raise("Missing", "7"),
        Raise("errors.Tagged"),
        Raise("driver.Gone"),
    ]
    process = console(app, source, *(Fault("main.js:load", effect) for effect in effects))
    assert ask(process, "Array.from({ length: 6 }, caught)") == [
        ["TypeError", "injected defect", "ECONNRESET"],
        ["DOMException", "aborted", 20],
        ["Missing", "no item 7", None],
        ["Tagged", "injected defect", None],
        ["Gone", "injected defect", None],
        None,
    ]


def test_raise_takes_a_constructors_arguments_or_a_system_code(app):
    source = "function load() {} function caught() { try { load(); } catch (e) { return [`${e}`, e.code, e.errno]; } }"
    effects = [Raise("DOMException", args=["too slow", "TimeoutError"]), Raise("ENOSPC")]
    process = console(app, source, *(Fault("main.js:load", effect) for effect in effects))
    assert ask(process, "[caught(), caught()]") == [
        ["TimeoutError: too slow", 23, None],
        ["Error: ENOSPC: no space left on device", "ENOSPC", -28],
    ]


@pytest.mark.parametrize(
    "source",
    [
        "function load(id, options, done) { seen.push('body'); setImmediate(done ?? options, null); }",
        "const load = (...all) => { seen.push('body'); setImmediate(all.at(-1), null); };",
    ],
    ids=["optional-argument", "rest"],
)
def test_callback_fails_the_last_function_on_a_later_turn_and_skips_the_body(app, source):
    run = """
        const seen = [];
        const run = () => new Promise((resolve) => {
          load(1, (error) => resolve([...seen.splice(0), error && `${error} ${error.code}`]));
          process.nextTick(() => seen.push("returned"));
        });
    """
    process = console(app, source + run, Fault("main.js:load", Callback("TypeError", "gone", attributes={"code": "X"})))
    assert [ask(process, "run()") for _ in range(2)] == [["returned", "TypeError: gone X"], ["body", "returned", None]]


def test_return_skips_the_body_and_gives_a_fresh_value_each_time(app):
    source = "let ran = 0; async function load() { ran++; }"
    process = console(app, source, Fault("main.js:load", Return({"items": []})), defects=2)
    assert ask(process, "load().then((first) => first.items.push(1)).then(load)") == {"items": []}
    assert ask(process, "ran") == 0


@pytest.mark.parametrize("keyword", ["", "async"])
def test_at_exit_fires_after_the_body_and_past_its_own_catch(app, keyword):
    source = f"""
        const done = [];
        {keyword} function save(id) {{
          if (id === 0) {"return Promise.reject(" if keyword else "throw ("}new RangeError("own"));
          try {{ done.push(id); id = -1; return "saved"; }} catch {{ return "swallowed"; }}
          finally {{ done.push("end"); }}
        }}
    """
    process = console(app, source, Fault("main.js:save", at="exit", when="id >= 0"))
    assert [ask(process, f"save({id})") for id in range(3)] == ["RangeError: own", DEFECT, "saved"]
    assert ask(process, "done") == [1, "end", 2, "end"]
    assert app.tally.calls == 2


def test_when_sees_parameters_this_and_arguments(app):
    source = "const shop = { open: true, buy({ item }, count = 1) { return item; } };"
    when = "this.open && item.startsWith('b') // a comment\n && count === 1 && arguments.length === 1"
    process = console(app, source, Fault("main.js:shop.buy", when=when, times="all"))
    calls = ["{item: 'axe'}", "{item: 'bow'}, 1", "{item: 'bow'}"]
    assert [ask(process, f"shop.buy({given})") for given in calls] == ["axe", "bow", DEFECT]
    assert app.tally.calls == 1


@pytest.mark.parametrize("at", ["entry", "exit"])
def test_caller_is_found_deep_in_the_stack_and_across_awaits(app, at):
    source = """
        async function load() { await null; return "ok"; }
        const deep = (levels) => (levels ? deep(levels - 1) : load());
        async function later() { await null; return await load(); }
        class Jobs { run() { return deep(30); } async resume() { return await later(); } }
        class Health { run() { return load(); } }
    """
    faults = [Fault("main.js:load", caller=caller, at=at) for caller in ("Jobs.run", "resume")]
    process = console(app, source, *faults)
    calls = ["load()", "new Health().run()", "new Jobs().run()", "new Jobs().resume()"]
    assert [ask(process, call) for call in calls] == ["ok", "ok", DEFECT, DEFECT]
    assert [(call.number, call.caller) for call in app.tally.log] == [(1, "deep (main.js:2)")]


def test_promise_rejects_instead_of_throwing(app):
    source = "let ran = 0; function load() { return new Promise((resolve) => setImmediate(resolve, ++ran)); }"
    faults = [Fault("main.js:load", promise=True, at=at) for at in ("entry", "exit")]
    process = console(app, source, *faults)
    assert [ask(process, "load().catch(() => `rejected after ${ran}`)") for _ in range(3)] == [
        "rejected after 0",
        "rejected after 1",
        2,
    ]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("async function load() { return 'loaded'; }", {}),
        ("async function load() { return 'loaded'; }", {"at": "exit"}),
        ("const load = () => Promise.resolve('loaded');", {"promise": True}),
        ("Promise = class extends Promise {}; const load = async () => 'loaded';", {"at": "exit"}),
        ("const all = { async *load() { yield 'loaded'; } }, load = async () => (await all.load().next()).value;", {}),
    ],
    ids=["async", "at-exit", "promise", "replaced-promise", "async-generator"],
)
def test_a_hold_leaves_the_event_loop_free(app, source, options):
    fault = Fault("main.js:all.load" if "*" in source else "main.js:load", Hold(), **options)
    process = console(app, source, fault)
    tell(process, "load()")
    assert app.injector.wait_fired(timeout=120)
    assert ask(process, "'still serving'") == "still serving"
    assert app.injector.pending() == (0,)
    app.injector.release(fault)
    assert hear(process) == "loaded"
    assert app.injector.pending() == ()


def test_a_hold_in_a_sync_function_blocks_its_thread(app):
    fault = Fault("main.js:load", Hold())
    process = console(app, "const load = () => 'loaded';", fault)
    tell(process, "load()")
    assert app.injector.wait_fired(timeout=120)
    tell(process, "'queued'")
    assert app.injector.pending() == (0,)
    app.injector.release(fault)
    assert [hear(process), hear(process)] == ["loaded", "queued"]


@pytest.mark.parametrize(("keyword", "order"), [("", ["body", "next"]), ("async", ["next", "body"])])
def test_a_delay_waits_and_then_the_next_fault_is_tried(app, keyword, order):
    source = f"""
        const order = [];
        {keyword} function load() {{ order.push("body"); }}
        async function timed() {{
          const start = performance.now(), result = load();
          order.push("next");
          return [await result, performance.now() - start >= 200, order];
        }}
    """
    faults = [Fault("main.js:load", Delay(0.2)), Fault("main.js:load", Return("late"), at="exit")]
    assert ask(console(app, source, *faults), "timed()") == ["late", True, order]
    assert (app.injector.totals(), app.injector.pending()) == ((1, 1), ())


@pytest.mark.parametrize(
    "start", ["work()", "new (require('worker_threads').Worker)(__filename)"], ids=["main", "worker"]
)
@pytest.mark.parametrize(("code", "returncode"), [(None, -signal.SIGKILL), (3, 3)])
def test_exit_ends_the_whole_process_at_once(app, start, code, returncode):
    app.write(
        {
            "main.js": f"""
                function work() {{ require("fs").writeSync(1, "worked"); }}
                if (require("worker_threads").isMainThread) {{
                  process.on("exit", () => console.log("cleaned up"));
                  {start};
                }} else work();
            """
        }
    )
    app.aim(Fault("main.js:work", Exit(code)))
    process = app.start("node main.js")
    assert (process.communicate()[0], process.returncode, app.tally.armings) == ("", returncode, (1,))


def test_taps_see_what_the_caller_gets(app):
    app.write(
        {
            "main.js": """
                const mint = (n) => `sync-token-${n}`;
                async function login() { return { token: "async-token-1" }; }
                const later = () => Object.assign(Promise.resolve("promised-token"), { cancel: "kept" });
                const odd = () => 12345678901234567890n;
            """
            + ATTEMPT
            + "attempt(() => mint(1), () => mint(2), login, later, () => later().cancel, () => `${odd()}`);"
        }
    )
    taps = [Tap(f"main.js:{name}") for name in ("mint", "login", "later", "odd")]
    injector = app.aim(Fault("main.js:mint", Return("injected-token")), *taps)
    values = ["sync-token-2", {"token": "async-token-1"}, "promised-token", "12345678901234567890"]
    assert app.run("node main.js") == ["injected-token", *values[:3], "kept", values[3]]
    assert [injector.tapped(tap) for tap in taps] == values
    assert {"injected-token", "async-token-1"} <= {secret.value for secret in app.events(Secret)}


def test_a_tap_leaves_an_ignored_rejection_unhandled(app):
    app.write({"main.js": "const load = () => Promise.reject(new Error('ignored')); load();"})
    app.aim(Tap("main.js:load"))
    assert app.start("node main.js").wait() == 1
