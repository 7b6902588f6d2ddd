"""One exact count, however many threads and processes call the target."""

import signal
import sys
from pathlib import Path

import pytest

from proofkit._faults.records import InjectedFault
from proofkit._scenario.fault import Fault
from proofkit.effects import Exit, Return
from tests.faults.node.app import ATTEMPT, DEFECT

WORK = """
const step = () => 0;
exports.work = (calls) => Array.from({ length: calls }, step).reduce((sum, each) => sum + each);
"""


def test_cluster_workers_and_their_threads_share_one_count(app):
    app.write(
        {
            "work.js": WORK,
            "main.js": """
                const cluster = require("cluster");
                const { once } = require("events");
                const { Worker, isMainThread, parentPort } = require("worker_threads");
                const { work } = require("./work.js");

                // Starts the children together, so that they race for the ranks.
                async function total(children, send, ready = async () => {}) {
                  await Promise.all(children.map((child) => once(child, "message")));
                  await ready();
                  const results = children.map((child) => once(child, "message"));
                  children.forEach(send);
                  const own = work(2000);
                  return (await Promise.all(results)).reduce((sum, [each]) => sum + each, own);
                }
                if (!isMainThread) {
                  parentPort.once("message", () => parentPort.postMessage(work(2000)));
                  parentPort.postMessage("ready");
                } else if (cluster.isWorker) {
                  const ready = () => (process.send("ready"), once(process, "message"));
                  total([new Worker(__filename), new Worker(__filename)], (thread) => thread.postMessage("go"), ready)
                    .then((sum) => process.send(sum, () => process.disconnect()));
                } else {
                  total([cluster.fork(), cluster.fork()], (worker) => worker.send("go")).then(console.log);
                }
            """,
        }
    )
    app.aim(Fault("work.js:step", Return(1), skip=1234, times=9876))
    assert app.run("node main.js") == 9876
    assert (app.tally.calls, app.tally.armings) == (14000, (9876,))


def test_the_count_survives_sigkill_and_restart(app):
    app.write({"main.js": "function step() {} step(); step();"})
    app.aim(Fault("main.js:step", Exit(), skip=1), defects=2)
    assert [app.start("node main.js").wait() for _ in range(3)] == [-signal.SIGKILL, -signal.SIGKILL, 0]
    assert [call.fired for call in app.tally.log] == [False, True, True, False, False]


def test_calls_after_the_last_firing_are_counted_up_to_a_sigkill(app):
    app.write({"work.js": WORK, "main.js": "require('./work.js').work(5000); process.kill(process.pid, 'SIGKILL');"})
    app.aim(Fault("work.js:step", Return(1)))
    assert app.start("node main.js").wait() == -signal.SIGKILL
    assert app.tally.calls == 5000


def test_children_with_an_environment_of_their_own_keep_the_hook(app):
    app.write(
        {
            "work.js": WORK,
            "child.js": "require('./work.js').work(1); if (process.env.OWN !== 'a=b') process.exitCode = 9;",
            "main.mjs": """
                import { fork, spawn, spawnSync, execFileSync } from "node:child_process";
                import { once } from "node:events";
                import { Worker } from "node:worker_threads";
                const env = { OWN: "a=b" };
                class Pooled extends Worker {}
                const children = [fork("child.js", { env }), spawn(process.execPath, ["child.js"], { env })];
                children.push(new Worker("./child.js", { env }), new Pooled("./child.js", { env, execArgv: [] }));
                const codes = (await Promise.all(children.map((child) => once(child, "exit")))).map(([code]) => code);
                execFileSync(process.execPath, ["child.js"], { env });
                console.log(JSON.stringify([...codes, spawnSync(process.execPath, ["child.js"], { env }).status]));
            """,
        }
    )
    app.aim("work.js:step", defects=0)
    assert app.run("node main.mjs") == [0] * 5
    assert app.tally.calls == 6


def test_a_python_parent_and_its_node_child_each_get_their_fault(app):
    app.write(
        {
            "main.js": f"const load = () => 1;{ATTEMPT}attempt(load, load);",
            "main.py": """
                import subprocess
                def script():
                    return "missing.js"
                subprocess.run(["node", script()], check=True)
            """,
        }
    )
    app.aim(Fault("main.py:script", Return("main.js")), "main.js:load")
    assert app.run([sys.executable, "main.py"]) == [DEFECT, 1]
    assert app.injector.totals() == (1, 1)


def test_a_fault_for_one_server_leaves_the_other_alone(app):
    app.write({"main.js": f"const load = () => 1;{ATTEMPT}attempt(load);"})
    app.aim(Fault("main.js:load", server="local"))
    assert [app.run("node main.js", server=server) for server in ("remote", "local")] == [[1], [DEFECT]]


def described(app):
    app.close()
    return next(iter(app.journal.read(InjectedFault))).ledger(app.journal).details()


@pytest.mark.parametrize("at", ["entry", "exit"])
def test_a_call_is_described_by_the_apps_frames_and_its_arguments_as_passed(app, at):
    app.write(
        {
            "node_modules/retry/index.js": "exports.retry = (work) => work();",
            "main.js": """
                function save(id, { path }, options = { tries: 3, on: true, ratio: 0.5 }) { options.tries = 0; }
                const trap = () => process.exit(7);
                const odd = { get id() { trap(); }, proxy: new Proxy({}, { ownKeys: trap }), list: ["a", ["deep"]] };
                function work() { save(7, { path: new URL("file:///a") }, undefined, Buffer.alloc(600, "é"), odd); }
                function main() { require("retry").retry(() => work()); }
                main();
                setImmediate(() => console.log(0));
            """,
        }
    )
    app.aim(Fault("main.js:save", at=at), defects=0)
    app.run("node main.js")
    [call] = described(app)
    assert call["frames"] == [
        ["work", "main.js", 4, False],
        ["main", "main.js", 5, False],
        ["main", "main.js", 5, False],
        ["<anonymous>", "main.js", 6, False],
    ]
    assert call["values"] == [
        ["id", 7],
        ["path", "file:///a"],
        ["options.tries", 3],
        ["arguments[3]", "é" * 300],
        ["arguments[4].list[0]", "a"],
    ]


def test_a_dependencys_frames_stand_in_where_the_app_has_none(app):
    app.write(
        {
            "node_modules/timer/index.js": "exports.later = (work) => setImmediate(function tick() { work(); });",
            "main.js": "const load = () => console.log(0); require('timer').later(load);",
        }
    )
    app.aim("main.js:load", defects=0)
    app.run("node main.js")
    assert [call["frames"] for call in described(app)] == [[["Immediate.tick", "timer/index.js", 1, True]]]


@pytest.mark.parametrize("at", ["entry", "exit"])
def test_a_call_with_spared_frames_is_not_counted(app, at):
    source = f"const load = () => 1;\nconst early = () => load();\nconst late = () => load();{ATTEMPT}"
    app.write({"main.js": f"{source}setImmediate(early); setImmediate(() => attempt(late));"})
    app.aim(Fault("main.js:load", at=at))
    config = Path(app.injector.prepare("app", ["node"], app.env, app.checkout).env["PROOFKIT_LAUNCH"], "node.json")
    uncounted = '"uncounted": [[["Immediate.early", "main.js", 2, false]]]'
    config.write_text(config.read_text().replace('"uncounted": []', uncounted))
    assert app.run(["env", f"PROOFKIT_LAUNCH={config.parent}", str(app.node), "main.js"]) == [DEFECT]
    assert [str(call.frames[0]) for call in app.tally.log] == ["late (main.js:3)"]


def test_a_call_inside_a_package_has_the_packages_frames_too(app):
    package = "function take() { return 1; }\nfunction work() { return take(); }\nmodule.exports = work;"
    app.write({"node_modules/loop/index.js": package, "main.js": 'console.log(require("loop")());'})
    app.aim("loop/index.js:take", defects=0)
    app.run("node main.js")

    [call] = app.tally.log
    assert [*map(str, call.library_frames), *map(str, call.frames)] == [
        "work (loop/index.js:2)",
        "<anonymous> (main.js:1)",
    ]
