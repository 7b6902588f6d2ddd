"""The hook does not change what it measures, and a test's mocks do not change the hook."""

import json
import time

import pytest

from proofkit._scenario.fault import Fault, Tap
from proofkit.effects import Delay, Exit
from tests.faults.node.app import ATTEMPT, DEFECT

MOCKS = {
    "every-function": """
        const mocked = [require("fs"), require("crypto"), require("vm"), require("timers/promises"), JSON, Date];
        const undo = mocked.flatMap((owner) => Object.getOwnPropertyNames(owner).flatMap((name) => {
          const { value, writable } = Object.getOwnPropertyDescriptor(owner, name);
          if (!writable || typeof value !== "function") return [];
          owner[name] = () => process.reallyExit(9);
          return () => (owner[name] = value);
        }));
        const restore = () => undo.forEach((each) => each());
    """,
    "mock-fs": 'const mock = require("mock-fs"); mock({}); const { restore } = mock;',
    "fake-timers": """
        const clock = require("@sinonjs/fake-timers").install(), restore = () => clock.uninstall();
    """,
    "node-test": """
        const { timers } = require("node:test").mock; timers.enable(); const restore = () => timers.reset();
    """,
    "stack-settings": """
        Error.stackTraceLimit = 0; Error.prepareStackTrace = () => ""; Object.freeze(Error); const restore = () => {};
    """,
}


@pytest.mark.parametrize("mock", MOCKS)
def test_faults_fire_and_are_described_under_a_tests_mocks(app, mock):
    app.link_packages()
    app.write(
        {
            "main.js": "async function load(id) { return id; }\nconst work = () => load(1).catch(String);\n"
            + MOCKS[mock]
            + "work().then(async (first) => [first, await work()]).finally(restore)"
            + ".then((all) => console.log(JSON.stringify(all)));"
        }
    )
    injector = app.aim(Fault("main.js:load", Delay(0.02)), Fault("main.js:load", when="id"), tap := Tap("main.js:load"))
    assert app.run("node main.js") == [DEFECT, 1]
    assert injector.tapped(tap) == 1
    first = app.tally.log[0]
    assert (str(first.frames[0]), app.breakages) == ("work (main.js:2)", [])
    assert 0 < first.at <= app.journal.at(time.time())


def test_frozen_intrinsics(app):
    app.write({"lib.mjs": "export const load = () => 1;", "main.mjs": f'import {{ load }} from "./lib.mjs";{ATTEMPT}'
               "attempt(() => load(), () => process.getBuiltinModule('fs').statSync('.'));"})  # fmt: skip
    app.aim(Fault("lib.mjs:load", caller="attempt"), "node:fs:statSync")
    assert app.run("node --frozen-intrinsics main.mjs") == [DEFECT, DEFECT]


def test_exit_runs_no_handler_that_signal_exit_has_installed(app):
    app.link_packages()
    app.write({"main.js": "require('signal-exit').onExit(() => console.log('cleaned')); function work() {} work();"})
    app.aim(Fault("main.js:work", Exit(3)))
    process = app.start("node main.js")
    assert (process.communicate()[0], process.returncode) == ("", 3)


def test_watching_a_result_adds_no_tick_and_no_frame(app):
    app.write(
        {
            "main.js": """
                const depth = () => new Error().stack.split("\\n").filter((line) => line.includes("main.js")).length;
                async function value() { return depth(); }
                async function settled() { return Promise.resolve(1); }
                async function pending() { await null; return Promise.resolve().then(() => {}).then(() => 2); }
                async function ticks(call) {
                  let result, count = 0;
                  call().then((each) => (result = each));
                  for (; result === undefined; count++) await null;
                  return [result, count];
                }
                Promise.all([value, settled, pending].map(ticks)).then((all) => console.log(JSON.stringify(all)));
            """
        }
    )
    app.aim(*(Fault(f"main.js:{name}", at="exit") for name in ("value", "settled", "pending")), defects=0)
    assert app.run("node main.js") == json.loads(app.plain("node main.js"))


def test_neither_a_call_nor_its_error_keeps_anything_alive(app):
    app.write(
        {
            "main.js": """
                class Job { run(load) { return this.step(load); } step(load) {} }
                let error;
                const [job, load] = (() => {
                  const made = [new Job(), { size: 1 }];
                  try { made[0].run(made[1]); } catch (caught) { error = caught; }
                  return made.map((each) => new WeakRef(each));
                })();
                setImmediate(() => { gc(); console.log(JSON.stringify([`${error}`, !job.deref(), !load.deref()])); });
            """
        }
    )
    app.aim(Fault("main.js:Job.step", when="load.size", caller="run"))
    assert app.run("node --expose-gc main.js") == [DEFECT, True, True]


def test_an_app_that_overflows_its_stack_gets_its_own_error(app):
    app.write({"main.js": f"function dive(depth) {{ return dive(depth + 1) + 1; }}{ATTEMPT}attempt(() => dive(0));"})
    app.aim("main.js:dive", defects=0)
    assert app.run("node main.js") == ["RangeError: Maximum call stack size exceeded"]
    assert app.breakages == []


def test_an_errors_stack_is_as_long_as_a_real_ones(app):
    source = """
        function load() { throw new Error(); }
        const dive = (left) => (left ? dive(left - 1) : load());
        const lines = () => { try { dive(20); } catch (error) { return error.stack.split("\\n").length; } };
        console.log(JSON.stringify([lines(), lines()]));
    """
    app.write({"main.js": source})
    app.aim("main.js:load")
    assert app.run("node main.js") == [11, 11]
