"""A fault reaches its function however the app is written, built and started."""

import json
import tarfile

import pytest

from proofkit._errors import UsageError
from proofkit._faults.node import files
from proofkit._scenario.fault import Fault, Tap
from proofkit.effects import Raise, Return
from tests.faults.node.app import ATTEMPT, DEFECT, packages
from tests.support.cli import ROOT
from tests.support.npm import installed
from tests.support.repos import write_files

TWICE = f"{ATTEMPT}\nattempt(() => load(1), () => load(2));"
TYPED = "function load(id: number): number { return id; }\n"
ESM = {"package.json": '{"type": "module"}'}


def needs(app, *version):
    if app.version < version:
        pytest.skip(f"needs Node {'.'.join(map(str, version))}")


@pytest.mark.parametrize(
    ("library", "export", "main", "import_"),
    [
        ("lib.cjs", "module.exports = { load };", "main.cjs", 'const { load } = require("./lib.cjs");'),
        ("lib.mjs", "export { load };", "main.mjs", 'import { load } from "./lib.mjs";'),
        ("lib.cjs", "exports.load = load;", "main.mjs", 'import { load } from "./lib.cjs";'),
        ("lib.mjs", "export { load };", "main.cjs", 'const { load } = require("./lib.mjs");'),
        ("lib.mjs", "export { load };", "main.mjs", 'const { load } = await import("./lib.mjs?fresh");'),
        ("lib.js", "export { load };", "main.mjs", 'import { load } from "./lib.js";'),
    ],
    ids=["commonjs", "esm", "commonjs-imported", "esm-required", "query", "detected-syntax"],
)
def test_every_module_system_gets_the_fault(app, library, export, main, import_):
    app.write({library: f"function load(id) {{ return id; }}\n{export}", main: import_ + TWICE})
    app.aim(f"{library}:load")
    assert app.run(f"node {main}") == [DEFECT, 2]
    assert (app.tally.calls, app.tally.hook_missing) == (2, None)
    assert json.loads(app.plain(f"node {main}")) == [1, 2]


@pytest.mark.parametrize(
    ("command", "file", "files"),
    [
        ("node --import tsx", "main.ts", ESM),
        ("node --import tsx", "main.ts", {}),
        ("node --import tsx", "main.cts", ESM),
        ("node --require tsx/cjs", "main.ts", {}),
        ("node_modules/.bin/tsx", "main.ts", ESM),
        ("node_modules/.bin/tsx", "main.tsx", {}),
    ],
    ids=["esm", "commonjs", "cts", "required", "cli-esm", "cli-tsx"],
)
def test_typescript_through_tsx(app, command, file, files):
    app.link_packages()
    app.write({file: TYPED + TWICE, **files})
    app.plain(f"{command} {file}")  # warms its cache
    app.aim(f"{file}:load")
    assert app.run(f"{command} {file}") == [DEFECT, 2]
    assert app.tally.hook_missing is None
    assert app.tally.log[0].caller == f"<anonymous> ({file}:11)"


@pytest.mark.parametrize(("file", "files"), [("main.ts", ESM), ("main.ts", {}), ("main.cts", {})])
def test_typescript_through_type_stripping(app, file, files):
    needs(app, 22, 18)
    app.write({file: TYPED + TWICE, **files})
    app.aim(Fault(f"{file}:load", at="exit", when="id > 0"))
    assert app.run(f"node {file}") == [DEFECT, 2]


def test_patched_text_passes_a_strict_type_check(app):
    app.link_packages()
    app.write(
        {
            "tsconfig.json": '{"compilerOptions": {"strict": true, "target": "es2022", "module": "commonjs", '
            '"noUnusedLocals": true, "skipLibCheck": true, "types": [], "lib": ["es2022"]}}',
            "main.ts": """
                declare const console: { log(text: string): void };
                class Store {
                  constructor(readonly name: string) {}
                  async load(id: number): Promise<number> { return id; }
                  adder(base: number): (more: number) => number { return (more) => base + more; }
                  *ids(): Generator<number, string> { yield 1; return this.name; }
                }
                const store = new Store("s");
                store.load(1).then((id) => console.log(JSON.stringify([id, store.adder(1)(2), [...store.ids()]])));
            """,
        }
    )
    app.aim(
        Fault("main.ts:Store.load", Return(7), when="id === 1"),
        Fault("main.ts:Store.constructor", skip=1),
        Fault("main.ts:Store.adder", at="exit", skip=1),
        Tap("main.ts:Store.ids"),
    )
    assert app.run("node --require ts-node/register main.ts") == [7, 3, [1]]


def test_a_loader_of_the_apps_own_compiles_the_patched_text(app):
    app.write(
        {
            "hooks.mjs": """
                export async function load(url, context, next) {
                  const loaded = await next(url, context);
                  if (!url.endsWith("main.mjs")) return loaded;
                  return { ...loaded, source: `${loaded.source}`.replace("ID", "id") };
                }
            """,
            "register.mjs": 'import { register } from "node:module"; register("./hooks.mjs", import.meta.url);',
            "main.mjs": "function load(id) { return ID; }" + TWICE,
        }
    )
    app.aim("main.mjs:load")
    assert app.run("node --import ./register.mjs main.mjs") == [DEFECT, 2]


SOURCES = {
    "src/errors.ts": "export class StoreBusy extends Error { name = 'StoreBusy'; }",
    "src/store.ts": """
        import { StoreBusy } from "./errors";
        export class Store {
          async load(identifier: number, { fresh }: { fresh: boolean }) {
            if (identifier < 0) throw new StoreBusy("negative");
            return fresh ? identifier : 0;
          }
        }
    """,
    "src/main.ts": f"""import {{ Store }} from "./store";
const load = (id: number) => new Store().load(id, {{ fresh: true }});{TWICE}""",
}
ESBUILD = "node_modules/.bin/esbuild src/main.ts --bundle --platform=node --outfile=dist/main.js"
BUILDS = {
    "tsc": ["node_modules/.bin/tsc src/main.ts --outDir dist --sourceMap --noCheck --target es2016 --module commonjs"],
    "minified": [f"{ESBUILD} --minify --sourcemap"],
    "inline-map": [f"{ESBUILD} --minify --sourcemap=inline --target=es2016"],
    "terser": [
        f"{ESBUILD} --sourcemap",
        "node_modules/.bin/terser dist/main.js -o dist/main.js -c -m --toplevel --source-map content=dist/main.js.map",
    ],
}


@pytest.mark.parametrize(
    ("build", "file"),
    [("tsc", "src/store.ts"), ("minified", "src/store.ts"), ("inline-map", "dist/main.js"), ("terser", "dist/main.js")],
)
def test_a_build_is_reached_through_its_source_map(app, build, file):
    app.link_packages()
    app.write(SOURCES)
    for command in BUILDS[build]:
        app.plain(command)
    fresh = "arguments[1].fresh" if "es2016" in BUILDS[build][0] else "fresh"
    app.aim(Fault(f"{file}:Store.load", Raise("StoreBusy"), when=f"identifier === 2 && {fresh}"))
    assert app.run("node dist/main.js") == [1, "StoreBusy: injected defect"]
    assert (app.tally.calls, app.breakages) == (1, [])


@pytest.mark.parametrize("file", ["main.cjs", "main.mjs"])
def test_a_file_that_changed_since_the_lookup_is_looked_into_again(app, file):
    app.write({file: "const load = (id) => id;" + TWICE})
    app.aim(f"{file}:load")
    app.write({file: "// generated again\nconst load = (id) => -id;" + TWICE})
    assert app.run(f"node {file}") == [DEFECT, -2]


def test_a_loader_that_reads_the_file_unseen_still_gets_the_fault(app):
    app.write(
        {
            "main.js": "const load = (id) => id;" + TWICE,
            "loader.cjs": """
                require.extensions[".js"] = (module, file) =>
                  module._compile(`"compiled"; ${require("child_process").execFileSync("cat", [file])}`, file);
            """,
        }
    )
    app.aim("main.js:load")
    assert app.run("node --require ./loader.cjs main.js") == [DEFECT, 2]


@pytest.mark.parametrize(("form", "built"), [("cjs", "dist/main.js"), ("esm", "dist/main.mjs")])
def test_a_build_made_after_the_lookup_is_reached_and_its_callers_have_their_own_names(app, form, built):
    app.link_packages()
    app.write(SOURCES)
    app.aim(Fault("src/store.ts:Store.load", when="identifier === 2", caller="load"))
    app.plain(f"{ESBUILD} --minify --sourcemap --format={form} --outfile={built}")
    assert app.run(f"node {built}") == [1, DEFECT]
    assert tuple(map(str, app.tally.log[0].frames)) == (
        "load (src/main.ts:2)",
        "<anonymous> (src/main.ts:11)",
        "attempt (src/main.ts:6)",
    )


@pytest.mark.parametrize("devtool", ["source-map", "eval-source-map", "eval"])
def test_webpacks_builds_are_followed_from_a_workspace(app, devtool):
    app.link_packages()
    mode = "production" if devtool == "source-map" else "development"
    app.write(
        {
            "web/package.json": '{"name": "@acme/web"}',
            "web/src/store.js": "export function load(id) { for (const each of [id]) if (each) return each; }",
            "web/src/main.js": 'import { load } from "./store.js";' + TWICE,
            "build.js": f"""
                const context = `${{__dirname}}/web`;
                const options = {{ mode: "{mode}", devtool: "{devtool}", target: "node", entry: "./src/main.js" }};
                require("webpack")({{ ...options, context, output: {{ path: `${{context}}/dist` }} }}, () => {{}});
            """,
        }
    )
    app.plain("node build.js")
    app.aim(Fault("web/src/store.js:load", when="id === 2"))
    assert app.run("node web/dist/main.js") == [1, DEFECT]


def test_what_vites_development_server_evaluates_gets_the_fault(app):
    app.link_packages()
    server = '(await import("vite")).createServer({ server: { middlewareMode: true, ws: false }, cacheDir: ".vite" })'
    start = f'const vite = await {server}; const {{ load }} = await vite.ssrLoadModule("/lib.ts"); await vite.close();'
    app.write({"lib.ts": f"export {TYPED}", "main.mjs": start + TWICE})
    app.aim("lib.ts:load")
    assert app.run("node main.mjs") == [DEFECT, 2]


def test_under_jest_faults_come_from_the_tests_own_realm_and_spare_the_runner(app):
    (app.checkout / "node_modules").symlink_to(installed(ROOT / "tests/suites/package.json") / "node_modules")
    app.write(
        {
            "package.json": "{}",
            "lib.js": "exports.load = (id) => require('fs').readFileSync('package.json', 'utf8');",
            "lib.test.js": """
                const { load } = require("./lib.js");
                test("fails", () => {
                  expect(load).toThrow(TypeError);
                  expect(load()).toStrictEqual({ items: [] });
                  expect(load).toThrow("EACCES");
                  expect(load()).toBe("{}");
                });
            """,
        }
    )
    faults = [Fault("lib.js:load", effect) for effect in (Raise("TypeError"), Return({"items": []}))]
    app.aim(*faults, Fault("node:fs:readFileSync", Raise("EACCES"), when="path.length"))
    assert app.run("node_modules/.bin/jest --json")["numPassedTests"] == 1
    assert app.injector.totals() == (1, 1, 1)


def test_a_dependency_that_yarn_keeps_zipped(app):
    with tarfile.open(app.checkout / "rates.tgz", "w:gz") as archive:
        app.write(
            {
                "package/package.json": '{"name": "rates", "version": "1.0.0", "peerDependencies": {"none": "*"}}',
                "package/index.js": "exports.load = (id) => id;",
                "package/module.mjs": "export const load = (id) => id;",
            }
        )
        archive.add(app.checkout / "package", "package")
    app.write(
        {
            "package.json": '{"name": "shop", "dependencies": {"rates": "file:./rates.tgz"}}',
            ".yarnrc.yml": "enableNetwork: false\nenableTelemetry: false\npnpEnableEsmLoader: true",
            "main.cjs": 'const { load } = require("rates");' + TWICE,
            "main.mjs": 'import { load } from "rates/module.mjs";' + TWICE,
        }
    )
    yarn = f"node {packages()}/@yarnpkg/cli-dist/bin/yarn.js"
    app.plain(f"{yarn} install")
    app.aim("rates/index.js:load", "rates/module.mjs:load")
    assert [app.run(f"{yarn} node main.{suffix}") for suffix in ("cjs", "mjs")] == [[DEFECT, 2]] * 2
    assert (files.package_folder("rates", app.checkout) / "module.mjs").is_file()


def test_pnpm_run_keeps_the_hook(app):
    app.write({"package.json": '{"scripts": {"start": "node main.js"}}', "main.js": "const load = (id) => id;" + TWICE})
    app.aim("main.js:load")
    assert app.run(f"{packages()}/.bin/pnpm run start") == [DEFECT, 2]


@pytest.mark.parametrize("aimed", [{}, {"at": "exit"}, {"promise": True}], ids=["entry", "exit", "promise"])
def test_a_targets_text_still_runs_where_there_is_no_hook(app, aimed):
    app.link_packages()
    copy = 'require("node:vm").runInNewContext(`(${load})(3)`)'
    app.write({"main.ts": f"{TYPED}{ATTEMPT}attempt(() => {copy}, () => load(1));"})
    app.aim(Fault("main.ts:load", Raise("TypeError"), when="id > 0", **aimed))
    assert app.run("node --require tsx/cjs main.ts") == [3, f"Type{DEFECT}"]


def test_a_when_on_a_parameter_that_the_build_rewrote_is_refused(app):
    app.link_packages()
    app.write(SOURCES)
    app.plain(*BUILDS["inline-map"])
    with pytest.raises(UsageError, match="has rewritten its parameter fresh"):
        app.aim(Fault("dist/main.js:Store.load", when="fresh"))


def test_a_readable_bundle_needs_no_map(app):
    app.link_packages()
    app.write(SOURCES)
    app.plain(ESBUILD)
    app.aim("dist/main.js:Store.load")
    assert app.run("node dist/main.js") == [DEFECT, 2]


def test_effect_functions_die_in_source_and_in_a_minified_bundle_with_no_map(app):
    app.link_packages()
    app.write(
        {
            "main.mjs": """
                import * as Effect from "effect/Effect";
                const follow = Effect.fn("Follower.follow")(function* (id) { return yield* Effect.succeed(id); });
                const outcome = (id) => Effect.catchDefect(follow(id), (defect) => Effect.succeed(`Die: ${defect}`));
                console.log(JSON.stringify(await Effect.runPromise(Effect.all([outcome(1), outcome(2)]))));
            """
        }
    )
    app.plain("node_modules/.bin/esbuild main.mjs --bundle --minify --format=esm --outfile=bundle.mjs")
    app.aim("main.mjs:Follower.follow", Fault("bundle.mjs:Follower.follow", Return("given"), at="exit"))
    assert app.run("node main.mjs") == [f"Die: {DEFECT}", 2]
    assert app.run("node bundle.mjs") == ["given", 2]


@pytest.mark.parametrize(
    "home", ["node_modules/@acme/store", "packages/api/node_modules/.pnpm/s@1/node_modules/@acme/store"]
)
def test_a_target_in_a_dependency(app, home):
    app.write(
        {
            f"{home}/lib/index.js": "exports.load = (id) => id;",
            "main.js": 'const { load } = require("./link/lib");' + TWICE,
        }
    )
    (app.checkout / "link").symlink_to(home)
    app.aim("@acme/store/lib/index.js:load")
    assert app.run("node --preserve-symlinks main.js") == [DEFECT, 2]


def test_npm_start_keeps_the_hook_though_its_script_replaces_node_options(app):
    app.write(
        {
            "package.json": '{"scripts": {"start": "NODE_OPTIONS=--title=own node main.js"}}',
            "main.js": "const load = () => process.title;" + TWICE,
        }
    )
    app.aim("main.js:load")
    assert app.run("npm start --no-update-notifier") == [DEFECT, "own"]


def test_the_apps_own_node_options_hold_and_what_they_preload_is_patched(app):
    app.write({"early.js": "globalThis.load = function load(id) { return id; };", "main.js": TWICE})
    app.aim("early.js:load")
    assert app.run("node main.js", NODE_OPTIONS="--require ./early.js") == [DEFECT, 2]


@pytest.mark.parametrize("suffix", ["cjs", "mjs"])
def test_an_app_that_reads_its_own_source_gets_it_unpatched(app, suffix):
    source = """function load() {}
    const fs = process.getBuiltinModule("fs"), file = process.argv[1], url = new URL(`file://${file}`);
    const early = [fs.readFileSync(file, "utf8"), fs.readFileSync(url), fs.promises.readFile(url)];
    Promise.all(early).then((texts) => console.log(JSON.stringify([...texts, fs.readFileSync(file)].map(String))));"""
    app.write({f"main.{suffix}": source})
    app.aim(f"main.{suffix}:load")
    assert app.run(f"node main.{suffix}") == [source] * 4


def test_a_stack_formatter_may_read_the_targets_file(app):
    formatter = "Error.prepareStackTrace = () => require('fs').readFileSync(__filename, 'utf8').slice(0, 13);"
    app.write({"main.js": f"function load() {{}} {formatter} console.log(JSON.stringify(new Error().stack));"})
    app.aim("main.js:load")
    assert app.run("node main.js") == "function load"


def test_a_decorated_class_may_come_first_in_its_file(app):
    app.link_packages()
    store = "@sealed\nexport class Store { load(id: number) { return id; } }\nfunction sealed(...given: any[]) {}\n"
    app.write({"main.mts": f"{store}const load = (id: number) => new Store().load(id);{TWICE}"})
    app.write({"tsconfig.json": '{"compilerOptions": {"experimentalDecorators": true}}'})
    app.aim("main.mts:Store.load")
    assert app.run("node --import tsx main.mts") == [DEFECT, 2]


def test_the_shim_survives_a_version_manager_that_searches_path_itself(app):
    manager = f'#!/bin/sh\nPATH=$(echo "$PATH" | sed "s|{app.checkout}/manager:||") exec node "$@"'
    app.write({"main.js": "const load = (id) => id;" + TWICE, "manager/node": manager})
    (app.checkout / "manager/node").chmod(0o755)
    app.aim("main.js:load")
    assert app.run("node main.js", PATH=f"{app.checkout}/manager:{app.env['PATH']}") == [DEFECT, 2]


def test_foreign_code_is_seen_with_no_fault(app):
    write_files(
        app.repository,
        {"a.cjs": "", "b.mjs": "", "c.cjs": "", "data.txt": "", "node_modules/dependency.cjs": ""},
    )
    app.write(
        {
            "own.cjs": "require('../repository/a.cjs'); require('../repository/node_modules/dependency.cjs');",
            "main.mjs": """
                import "./own.cjs";
                import "../repository/b.mjs";
                import "../repository/c.cjs";
                import { readFileSync } from "node:fs";
                readFileSync(new URL("../repository/data.txt", import.meta.url));
                console.log(JSON.stringify("__proofkit" in globalThis));
            """,
        }
    )
    app.aim()
    assert app.run("node main.mjs") is False
    assert app.watch.foreign == ("a.cjs", "b.mjs", "c.cjs")
    assert app.watch.runtimes == (f"Node {'.'.join(map(str, app.version))}",)


def test_foreign_typescript_is_seen_through_tsx(app):
    app.link_packages()
    write_files(app.repository, {"a.mts": "export const a: number = 1;", "b.cts": "exports.b = 2 as number;"})
    app.write({"main.mts": 'import "../repository/a.mts"; import "../repository/b.cts"; console.log(0);'})
    app.aim()
    app.run("node --import tsx main.mts")
    assert app.watch.foreign == ("a.mts", "b.cts")


def test_under_the_permission_model_with_the_documented_allowances(app):
    app.write({"main.js": "const load = (id) => id;" + TWICE})
    app.aim("main.js:load")
    flag = "--permission" if app.version >= (22, 13) else "--experimental-permission"
    assert app.run(f"node {flag} --allow-fs-read=* --allow-fs-write={app.scratch} main.js") == [DEFECT, 2]
