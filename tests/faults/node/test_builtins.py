"""Node's own functions as targets."""

import signal
import subprocess

import pytest

from proofkit._evidence.events import Tally
from proofkit._scenario.fault import Fault, Tap
from proofkit.effects import Callback, Delay, Exit, Raise, Return
from tests.faults.node.app import ATTEMPT, DEFECT

# Prints how each call failed, and by which route.
FAILURES = """
const fs = require("fs"), net = require("net"), http = require("http"), processes = require("child_process");
const facts = (route) => (error) => error && [route, `${error}`, error.code, error.errno, error.syscall, error.path];
const threw = (call) => { try { call(); } catch (error) { return facts("threw")(error); } };
const rejected = (promise) => promise.then(() => null, facts("rejected"));
const calledBack = (call) => new Promise(call).then(facts("called back"));
const emitted = (emitter) => new Promise((resolve) => emitter.on("error", resolve)).then(facts("emitted"));
"""
REAL_FAILURES = {
    "node:fs:readFileSync": "threw(() => fs.readFileSync(file))",
    "node:fs:readdir": "calledBack((done) => fs.readdir(file, done))",
    "node:fs/promises:unlink": "rejected(fs.promises.unlink(file))",
    "node:fs:createReadStream": "emitted(fs.createReadStream(file))",
    "node:child_process:spawn": "emitted(processes.spawn(file))",
    "node:child_process:spawnSync": "facts('returned')(processes.spawnSync(file).error).slice(2, 4)",
    "node:child_process:execFile": "rejected(require('util').promisify(processes.execFile)(file))",
}


def test_an_injected_error_comes_by_the_route_and_with_the_facts_of_a_real_one(app):
    calls = ", ".join(f"() => {call}" for call in REAL_FAILURES.values())
    app.write({"main.js": f"{FAILURES}{ATTEMPT}const file = './gone'; attempt({calls});"})
    real = app.plain("node main.js")
    app.write({"gone": ""})
    app.aim(*(Fault(target, Raise("ENOENT"), when="arguments[0] === './gone'") for target in REAL_FAILURES))
    assert app.start("node main.js").communicate() == (real, "")
    assert real.count('"ENOENT",-2') == len(REAL_FAILURES)


def test_network_calls_fail_as_they_do_when_refused_and_never_reach_the_peer(app):
    app.write(
        {
            "main.js": FAILURES
            + ATTEMPT
            + """
                let requests = 0;
                const server = http.createServer((_, response) => response.end(`${++requests}`)).unref();
                server.listen(0, "127.0.0.1", () => {
                  const { port } = server.address(), url = `http://127.0.0.1:${port}`;
                  const code = ([route, , code]) => `${route} ${code}`;
                  attempt(
                    () => fetch(url).catch((error) => `${error} ${error.cause.code}`),
                    () => emitted(http.get(url)).then(code),
                    () => emitted(net.createConnection(port, "127.0.0.1")).then(code),
                    () => emitted(http.request(url).end()).then(code),
                    () => emitted(net.createServer().listen(0, "127.0.0.1", 7)).then(code),
                    () => fetch(url).then((answer) => answer.text()),
                  );
                });
            """
        }
    )
    app.aim(
        "node:fetch",
        Fault("node:http:get", Raise(attributes={"code": "ECONNRESET"})),
        "node:net:connect",
        Fault("node:net:Socket.connect", Raise("ETIMEDOUT")),
        Fault("node:net:Server.listen", when="arguments[2] === 7"),
    )
    assert app.run("node main.js") == [
        "TypeError: fetch failed ECONNREFUSED",
        "emitted ECONNRESET",
        "emitted ECONNREFUSED",
        "emitted ETIMEDOUT",
        "emitted EADDRINUSE",
        "1",
    ]


def test_failure_of_one_target_does_not_use_up_the_fault_of_another_below_it(app):
    call = "() => emitted(processes.spawn('true')).then(([, , code]) => code)"
    app.write({"main.js": f"{FAILURES}{ATTEMPT}attempt({call}, {call});"})
    app.aim(
        Fault("node:child_process:spawn", Raise("EAGAIN")),
        Fault("node:child_process:ChildProcess.spawn", Raise("EMFILE")),
    )
    assert app.run("node main.js") == ["EAGAIN", "EMFILE"]


def test_every_way_of_importing_gets_the_fault(app):
    app.write(
        {
            "old.cjs": 'const { writeFile } = require("fs").promises; module.exports = writeFile;',
            "main.mjs": """
                import fs, { promises } from "fs";
                import * as all from "node:fs/promises";
                import { writeFile as named } from "fs/promises";
                import old from "./old.cjs";
                const late = (await import("node:fs/promises")).writeFile;
            """
            + ATTEMPT
            + """
                const ways = [fs.promises.writeFile, promises.writeFile, all.writeFile, named, old, late];
                attempt(...ways.map((write) => () => write("note", "")), () => [named.name, named.length]);
            """,
        }
    )
    app.aim(Fault("node:fs/promises:writeFile", times="all"))
    assert app.run("node main.mjs") == [DEFECT] * 6 + [["writeFile", 3]]


WIDE = [
    *(f"node:fs:{name}{form}" for name in ("open", "readFile", "writeFile", "write", "stat") for form in ("", "Sync")),
    *(f"node:fs/promises:{name}" for name in ("open", "readFile", "writeFile", "mkdir", "rename", "FileHandle.sync")),
    *(f"node:child_process:{name}" for name in ("spawn", "spawnSync", "exec", "execFile", "execSync", "fork")),
    *("node:net:connect", "node:net:Socket.connect", "node:tls:connect", "node:dns:lookup", "node:dns/promises:lookup"),
    *("node:http:request", "node:https:request", "node:http2:connect", "node:fetch", "node:fs:realpathSync"),
]


@pytest.mark.parametrize("command", ["node main.mjs", "node --import tsx main.mjs", "node_modules/.bin/tsx main.mjs"])
def test_many_targets_at_once_see_the_apps_calls_and_not_the_loaders(app, command):
    app.link_packages()
    app.write(
        {
            "lib.cjs": "exports.save = function save() { return require('fs/promises').writeFile('note', 'tea'); };",
            "late.mjs": "export default 1;",
            "main.mjs": 'import { save } from "./lib.cjs";\nawait import("./late.mjs");\nawait save(); console.log(0);',
        }
    )
    app.aim(*WIDE, "lib.cjs:save", defects=0)
    with (app.scratch / "log").open("w") as log:  # a log in a file is written through node:fs
        env = app.injector.prepare("app", command.split(), app.env, app.checkout).env
        subprocess.run(command.split(), cwd=app.checkout, env=env, stdout=log, stderr=log, check=True)
    assert (app.scratch / "log").read_text() == "0\n"
    assert {
        tally.target: [tuple(map(str, call.frames)) for call in tally.log] for tally in app.events(Tally) if tally.calls
    } == {
        "node:fs/promises:writeFile": [("save (lib.cjs:1)", "<anonymous> (main.mjs:3)")],
        "lib.cjs:save": [("<anonymous> (main.mjs:3)",)],
    }
    assert app.breakages == []


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("node:fs:writeFileSync", "fs.writeFileSync('new', data); fs.renameSync('new', 'note');"),
        ("node:fs:writeFile", "fs.writeFile('new', data, () => fs.renameSync('new', 'note'));"),
        ("node:fs/promises:writeFile", "fs.promises.writeFile('new', data).then(() => fs.renameSync('new', 'note'));"),
        (
            "node:fs/promises:FileHandle.writeFile",
            "fs.promises.open('new', 'w').then((it) => it.writeFile(data)).then(() => fs.renameSync('new', 'note'));",
        ),
    ],
    ids=["sync", "callback", "promise", "handle"],
)
def test_exit_falls_between_the_write_and_the_rename(app, target, call):
    app.write({"main.js": f"const fs = require('fs'); function save(data) {{ {call} }} save('tea');"})
    app.aim(Fault(target, Exit(), at="exit", when="data === 'tea'", caller=None if "Handle" in target else "save"))
    assert app.start("node main.js").wait() == -signal.SIGKILL
    assert ((app.checkout / "new").read_text(), (app.checkout / "note").exists()) == ("tea", False)


def test_a_callback_function_takes_each_effect_without_blocking(app):
    app.write(
        {
            "note": "tea",
            "main.js": ATTEMPT
            + """
                const read = () => new Promise((resolve) => {
                  let turned = false;
                  require("fs").readFile("note", "utf8", (error, text) => resolve([turned, error?.code ?? text]));
                  process.nextTick(() => (turned = true));
                });
                attempt(read, read, read, read);
            """,
        }
    )
    effects = [Callback("EACCES"), Return("jam"), Delay(0.05)]
    faults = [Fault("node:fs:readFile", effect) for effect in effects]
    injector = app.aim(*faults, Fault("node:fs:readFile", at="exit"), tap := Tap("node:fs:readFile"))
    assert app.run("node main.js") == [[True, "EACCES"], [True, "jam"], [True, "EIO"], [True, "tea"]]
    assert (injector.totals(), injector.tapped(tap)) == ((1, 1, 1, 1), "tea")


def test_a_replaced_class_is_still_the_class_of_its_instances(app):
    app.write(
        {
            "main.js": ATTEMPT
            + """
                const { Socket } = require("net"), { Duplex } = require("stream");
                class Own extends Socket {}
                const kinds = (made) => [Socket, Own, Duplex].map((each) => made instanceof each);
                const socket = () => new Socket();
                attempt(socket, () => kinds(socket()), () => kinds(new Own()), () => socket().constructor === Socket);
            """
        }
    )
    app.aim("node:net:Socket")
    assert app.run("node main.js") == [DEFECT, [True, False, True], [True, True, True], True]
