"""A fault is never silently absent, and a mistake in it never passes for the defect."""

import re
import shutil

import pytest

from proofkit._faults.node import settings
from proofkit._faults.node.parser import HOOK
from proofkit._faults.node.runtime import NodeRuntime
from proofkit._scenario.fault import Fault
from proofkit.effects import Callback, Raise
from tests.faults.cell import hear
from tests.faults.node.app import ATTEMPT, DEFECT

MAIN = f"""
class Picky extends Error {{ constructor({{ status }}) {{ super(status.text); }} }}
class Plain {{}}
function load(id) {{ return id; }}
{ATTEMPT}
attempt(() => load(1));
"""


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"effect": Raise("Pickey")}, "Pickey could not be found. Name a global"),
        ({"effect": Raise("nowhere.Gone")}, "Cannot find module 'nowhere'"),
        ({"effect": Raise("Plain")}, "not a class that extends Error"),
        ({"effect": Raise("Picky")}, "new Picky(message) failed: TypeError"),
        ({"effect": Callback()}, "no function to call back"),
        ({"when": "di === 1"}, "ReferenceError: di is not defined. It can use the parameters (id)"),
        ({"when": "id.a.b", "at": "exit"}, "TypeError"),
    ],
)
def test_a_mistake_breaks_the_cell_and_the_app_never_sees_it(app, options, words):
    app.write({"main.js": MAIN})
    app.aim(Fault("main.js:load", **options))
    assert app.run("node main.js") == [1]
    [breakage] = app.breakages
    assert words in breakage


@pytest.mark.parametrize("prefix", ["env NODE_OPTIONS=--no-warnings", "env -u NODE_OPTIONS -u PROOFKIT_LAUNCH"])
def test_node_through_path_gets_the_hook_back(app, prefix):
    app.write({"main.js": MAIN})
    app.aim("main.js:load")
    assert app.run(f"{prefix} node main.js") == [DEFECT]


def test_a_live_server_that_lost_the_hook_is_named_with_the_remedy(app):
    app.write({"main.js": f"{MAIN} process.stdin.resume();"})
    app.aim("main.js:load")
    process = app.start(f"env NODE_OPTIONS=--no-warnings {app.node} main.js", ready=False)
    assert hear(process) == [1]
    app.injector.ready("app", [process.pid])
    assert 'NODE_OPTIONS="$NODE_OPTIONS' in app.tally.hook_missing


def test_npm_does_not_vouch_for_a_script_that_lost_the_hook(app):
    app.write({"main.js": MAIN, "package.json": '{"scripts": {"start": "NODE_OPTIONS= $NODE main.js"}}'})
    app.aim("main.js:load")
    assert app.run("npm start --no-update-notifier") == [1]
    assert "no Node process of app had proofkit's hook" in app.tally.hook_missing


@pytest.mark.parametrize("file", ["main.cjs", "main.mjs"])
def test_a_file_that_has_lost_the_function_since_the_lookup_says_so(app, file):
    app.write({file: MAIN})
    app.aim(f"{file}:load")
    app.write({file: MAIN.replace("load", "read")})
    assert app.run(f"node {file}") == [1]
    assert f"{file} no longer had the function" in app.tally.hook_missing


def test_a_function_that_the_minifier_inlined_is_reported_when_the_build_runs(app):
    app.link_packages()
    app.write({"main.js": "function load(id) { return process.pid * id; }\nconsole.log(load(0));"})
    app.write({"package.json": '{"devDependencies": {"terser": "5"}}'})
    app.plain("node_modules/.bin/terser main.js -o built.js -c -m --toplevel --source-map")
    app.aim("main.js:load")
    assert app.run("node built.js") == 0
    assert "built.js ran, and load cannot take a fault there: the build has inlined it" in app.tally.hook_missing
    assert "Give terser --compress inline=false" in app.tally.hook_missing


def test_the_remedy_for_inlining_works(app):
    app.link_packages()
    app.write({"main.js": f"function load(id) {{ return process.pid * id; }}{ATTEMPT}attempt(() => load(0));"})
    app.write({"package.json": '{"devDependencies": {"terser": "5"}}'})
    compress = re.search(r"--compress (\S+)\.", settings.remedies(app.checkout / "main.js", app.checkout)["unminify"])
    app.plain(f"node_modules/.bin/terser main.js -o built.js -c {compress[1]} -m --toplevel --source-map")
    app.aim("main.js:load")
    assert app.run("node built.js") == [DEFECT]


def test_a_build_with_no_map_earns_a_hint(app):
    app.write({"main.js": MAIN, "dist/main.js": MAIN, "package.json": '{"scripts": {"build": "vite build"}}'})
    app.aim("main.js:load")
    app.run("node dist/main.js")
    assert "with a source map, or aim at the built file. In vite.config, set build.sourcemap: true." in app.tally.hint


def test_a_caller_that_never_came_is_shown_beside_those_that_did(app):
    app.write({"main.js": MAIN})
    app.aim(Fault("main.js:load", caller="atempt"))
    app.run("node main.js")
    assert "not under atempt. On the stack were: <anonymous>, attempt" in app.tally.hint


def test_an_app_that_outlives_its_cell_runs_on(app):
    later = "console.log(0); process.stdin.on('end', () => attempt(load)).resume();"
    app.write({"main.js": f"const load = () => 1;{ATTEMPT}{later}"})
    app.aim("main.js:load")
    process = app.start("node main.js")
    hear(process)
    shutil.rmtree(app.journal.folder)
    assert process.communicate() == ("[1]\n", "")


@pytest.mark.parametrize("runtime", ["Bun", "Deno"])
def test_another_runtime_that_a_script_starts_is_named_with_the_remedy(app, runtime):
    program = app.checkout / "bin" / runtime.lower()
    app.write({"main.js": MAIN, f"bin/{program.name}": "#!/bin/sh\necho $1"})
    program.chmod(0o755)
    app.aim("main.js:load")
    assert app.run(["sh", "-c", f"{program.name} 7"], server=None, PATH=f"{program.parent}:{app.env['PATH']}") == 7
    assert f"It runs on {runtime}, which cannot load the hook" in app.tally.hook_missing
    assert "use a Link fault" in app.tally.hook_missing


def test_an_old_node_is_named_and_its_app_runs(app):
    old = f'Object.defineProperty(process.versions, "node", {{ value: "18.20.8" }}); require("{HOOK}/preload.cjs");'
    app.write({"main.js": MAIN, "old.js": old})
    app.aim("main.js:load")
    assert app.run(f"env NODE_OPTIONS= {app.node} --require ./old.js main.js", server=None) == [1]
    assert "It runs on Node 18.20.8, which cannot load the hook" in app.tally.hook_missing


@pytest.mark.parametrize(
    ("argv", "words"), [(["bun", "main.ts"], "runs on Bun"), (["/opt/bin/node22"], "NODE_OPTIONS")]
)
def test_commands_that_would_have_no_hook(argv, words):
    assert words in NodeRuntime().loses_hook(argv, {})


@pytest.mark.parametrize("argv", [[], ["python", "node"], ["node_exporter"], ["nodemon"]])
def test_other_programs_are_not_blamed(argv):
    assert NodeRuntime().loses_hook(argv, {}) is None
