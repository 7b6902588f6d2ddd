"""Faults in apps that are written with the Effect library."""

import json
from pathlib import Path

import pytest

from proofkit._errors import UsageError
from proofkit._faults.node.runtime import NodeRuntime
from proofkit._scenario.effects import Raise, Return
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import parse_function
from tests.faults.node.app import packages
from tests.support.cli import codes, prove
from tests.support.npm import installed
from tests.support.repos import make_repo, write_files

TOP = """
import { Data, Effect, Ref, pipe } from "effect";
class Busy extends Data.TaggedError("Busy") {}
class Plain { _tag = "Plain"; }
const done = [];
const work = (id) => Effect.sync(() => (done.push(id), id));
const outcome = (effect) => (Effect.catchDefect ?? Effect.catchAllDefect)(
  Effect.match(effect, { onSuccess: (value) => value, onFailure: (error) => `fail ${error._tag ?? error.message}` }),
  (defect) => Effect.succeed(`die ${defect.message}`),
);
/** Builds each effect once, and runs it twice. */
const show = async (...effects) => {
  const twice = effects.map((effect) => Effect.all([outcome(effect), outcome(effect)]));
  console.log(JSON.stringify([...(await Effect.runPromise(Effect.all(twice))), done]));
};
"""
DIE = "die injected defect"
OLDER = Path(__file__).with_name("effect3") / "package.json"


@pytest.fixture(params=[3, 4], ids="effect{}".format)
def effect_app(request, app):
    (app.checkout / "node_modules").symlink_to(installed(OLDER) / "node_modules" if request.param == 3 else packages())
    return app


def test_a_defect_is_part_of_the_returned_effect_and_each_run_counts(effect_app):
    source = """
        const generated = (id) => Effect.gen(function* () { return yield* work(id); });
        function piped(id) { if (!id) return Effect.void; return work(id).pipe(Effect.map((x) => x)); }
        const settled = (id) => Effect.succeed(id);
        const fromData = (ref) => ref.pipe(Ref.get);
        generated("never run");
        await show(generated(1), piped(2), settled(3), fromData(Effect.runSync(Ref.make(4))));
    """
    effect_app.write({"main.mjs": TOP + source})
    effect_app.aim(*(f"main.mjs:{name}" for name in ("generated", "piped", "settled", "fromData")))

    assert effect_app.run("node main.mjs") == [[DIE, 1], [DIE, 2], [DIE, 3], [DIE, 4], [1, 2]]
    assert [call.frames[0].line for call in effect_app.tally.log] == [(TOP + source).count("\n") - 1] * 2


def test_the_steps_that_a_function_pipes_its_body_through_see_the_defect(effect_app):
    source = """
        const again = Effect.retry({ times: 2 });
        const method = (id) => work(id).pipe(Effect.sandbox, again);
        const free = (id) => pipe(work(id), Effect.sandbox, again);
        const first = (id) => Effect.retry(Effect.sandbox(Effect.gen(function* () { return id; })), { times: 2 });
        await show(method(1), free(2), first(3));
    """
    effect_app.write({"main.mjs": TOP + source})
    effect_app.aim("main.mjs:method", "main.mjs:free", "main.mjs:first", defects=2)

    assert effect_app.run("node main.mjs") == [[1, 1], [2, 2], [3, 3], [1, 1, 2, 2]]
    assert [call.fired for call in effect_app.tally.log] == [True, True, False, False]


def test_a_tagged_error_is_a_typed_failure_unless_the_fault_says_otherwise(effect_app):
    raised = [Raise("Busy"), Raise("Plain"), Raise(typed=True), Raise("Busy", typed=False), Raise("TypeError")]
    numbers = range(len(raised))
    source = "".join(
        f'const g{n} = Effect.fn("g{n}")(function* () {{ return 0; }}); const f{n} = () => Effect.succeed(0);\n'
        for n in numbers
    )
    effect_app.write({"main.mjs": f"{TOP}{source}await show({', '.join(f'g{n}(), f{n}()' for n in numbers)});"})
    effect_app.aim(*(Fault(f"main.mjs:{kind}{n}", raised[n]) for n in numbers for kind in "gf"))

    firsts = ["fail Busy", "fail Plain", "fail injected defect", DIE, DIE]
    assert effect_app.run("node main.mjs") == [*([first, 0] for first in firsts for _ in "gf"), []]


def test_an_effects_exit_and_result_are_those_of_its_run(effect_app):
    source = """
        const late = (id) => work(id);
        const lateBody = Effect.fn("lateBody")(function* (id) { return yield* work(id); });
        const replaced = (id) => work(id).pipe(Effect.map((x) => x * 10));
        const tapped = (id) => Effect.succeed(id);
        await show(late(1), lateBody(2), replaced(3), tapped("token"));
    """
    effect_app.write({"main.mjs": TOP + source})
    at_exit = (Fault(f"main.mjs:{name}", Raise("Busy"), at="exit") for name in ("late", "lateBody"))
    injector = effect_app.aim(*at_exit, Fault("main.mjs:replaced", Return(7)), tap := Tap("main.mjs:tapped"))

    printed = [["fail Busy", 1], ["fail Busy", 2], [7, 30], ["token", "token"], [1, 1, 2, 2, 3]]
    assert effect_app.run("node main.mjs") == printed
    assert injector.tapped(tap) == "token"


def test_a_minified_bundle_needs_no_package_beside_it(app):
    app.link_packages()
    source = """
        const load = (id) => Effect.gen(function* () { return yield* work(id); }).pipe(Effect.map((x) => x));
        const read = Effect.fn("read")(function* (id) { return id; });
        await show(load(1), read(2));
    """
    app.write({"main.mjs": TOP + source})
    app.plain("node_modules/.bin/esbuild main.mjs --bundle --minify --sourcemap --format=esm --outfile=dist/main.mjs")
    (app.checkout / "node_modules").unlink()
    app.aim("main.mjs:load", Fault("main.mjs:read", Raise("Busy")))

    assert app.run("node dist/main.mjs") == [[DIE, 1], ["fail Busy", 2], [1]]


def test_the_patch_keeps_an_effects_types(app):
    source = """
        import * as Effect from "effect/Effect";
        import * as Data from "effect/Data";
        class Busy extends Data.TaggedError("Busy")<{}> {}
        const load = (id: number): Effect.Effect<number> => Effect.succeed(id).pipe(Effect.map((x) => x + 1));
        const read = Effect.fn("read")(function* (id: number) { return id; });
        const all: Effect.Effect<number[]> = Effect.all([load(1), read(2)]);
        Effect.runPromise(Effect.flip(all)).then((error: unknown) => console.log(`${error instanceof Busy}`));
    """
    options = {"strict": True, "target": "es2022", "module": "commonjs", "lib": ["es2022", "dom"], "skipLibCheck": True}
    app.write({"main.ts": source, "tsconfig.json": json.dumps({"compilerOptions": options})})
    (app.checkout / "node_modules").symlink_to(installed(OLDER) / "node_modules")
    app.aim(Fault("main.ts:load", skip=1), Fault("main.ts:read", Raise("Busy")))

    assert app.run(["node", str(packages() / "ts-node/dist/bin.js"), "main.ts"]) is True


def test_a_typed_failure_of_what_gives_no_effect_is_a_mistake(app):
    app.write({"main.js": "const load = () => 1; async function save() {}\nconsole.log(load());"})
    with pytest.raises(UsageError, match="gives no effect that could fail"):
        app.aim(Fault("main.js:save", Raise(typed=True)))
    app.aim(Fault("main.js:load", Raise(typed=True)))

    assert app.run("node main.js") == 1
    assert "returned no effect" in app.breakages[0]


@pytest.mark.parametrize(
    ("source", "is_effect"),
    [
        ("const load = (id): Fx.Effect<void> => client.get(id);", True),
        ("function load() { const once = Fx.sync(() => 1); return ready ? once : other; }", True),
        ("const load = (id) => read(id);", True),
        ("Fx.gen(function* () { const db = yield* Db; return { load: (id) => db.query(id) }; });", True),
        ("const load = (id) => client.get(id); Fx.gen(function* () { yield* load(1); });", True),
        ("const load = (id) => read(id).pipe(Fx.runPromise);", False),
        ("const load = (id) => Fx.runSync(read(id));", False),
        ("const load = (id) => (id ? load(id - 1) : file.pipe(response));", False),
    ],
)
def test_the_source_tells_whether_a_function_returns_an_effect(tmp_path, source, is_effect):
    files = {
        "main.ts": f'import * as Fx from "effect/Effect"; import {{ read }} from "./read.js";\n{source}',
        "read.ts": 'import { Effect } from "effect"; export const read = Effect.fn("read")(function* () {});',
    }
    write_files(tmp_path, files)
    site = NodeRuntime().find(parse_function("main.ts:load"), Fault("main.ts:load"), tmp_path)

    assert site.detail["places"][0]["isEffect"] is is_effect


@pytest.mark.parametrize("built", [False, True])
def test_an_anonymous_function_is_named_after_what_encloses_it(app, built):
    source = """
        const fn = () => (body) => body, run = (body) => (body.try ?? body)();
        export function target() { return 1; }
        const follow = fn("Tasks.follow")(function () {
          // const commented = () => {
          const result = run(() => target());
        });
        const short = (id) =>
          run(() => {
            if (id) {
              run({ try: () => target() });
            }
          });
        class Store {
          async load(id) {
            const all = [id].map(
              () => target(),
            );
          }
        }
        const app = { get: (path, handler) => handler() };
        app.get("/items", () => {
          target();
        });
        follow(), short(1), new Store().load(), run(() => target());
        console.log(0);
    """
    app.link_packages()
    app.write({"main.mjs": source})
    if built:
        app.plain("node_modules/.bin/esbuild main.mjs --minify --sourcemap --format=esm --outfile=dist/main.mjs")
    app.aim("main.mjs:target", defects=0)
    app.run("node dist/main.mjs" if built else "node main.mjs")

    names = ["get(/items)", "Tasks.follow", "short", "load", "<anonymous>"]
    assert [call.frames[0].function for call in app.tally.log] == names


@pytest.mark.parametrize(
    ("source", "options", "in_effect"),
    [
        ("const load = (client) => client.get();", {}, False),
        ("const load = (client): Effect.Effect<number> => client.get();", {}, True),
        ("const load = (client) => client.get();", {"effect": Raise(typed=False)}, True),
        ("const load = async (client) => client.get();", {}, None),
        ("const load = (client) => client.get();", {"promise": True}, None),
    ],
)
def test_what_the_source_shows_is_kept_for_the_judge(tmp_path, source, options, in_effect):
    write_files(tmp_path, {"main.ts": f'import {{ Effect }} from "effect";\n{source}'})
    site = NodeRuntime().find(parse_function("main.ts:load"), Fault("main.ts:load", **options), tmp_path)

    assert site.in_effect is in_effect


def test_a_change_that_only_shows_the_effect_is_not_proven_as_a_fix(tmp_path):
    app = """
        const { Effect } = require("effect");
        const load = (client) => client.get();
        const loading = load({ get: () => Effect.succeed("fresh") });
        console.log(Effect.runSync(Effect.catchAllDefect(loading, () => Effect.succeed("cached"))));
    """
    head = app.replace("client.get();", "client.get().pipe(Effect.map(String));")
    repo = make_repo(tmp_path / "repo", {"app.cjs": app}, {"app.cjs": head})
    scenario = f"""
        import proofkit as pk

        @pk.proof(faults=[pk.Fault("app.cjs:load")])
        def survives(run):
            env = {{"NODE_PATH": "{installed(OLDER)}/node_modules"}}
            done = run.command("node app.cjs", env=env, faults=True, expect=None)
            run.check("exit", done.returncode, equals=0, bug=1)
    """
    write_files(repo, {"proof.py": scenario})
    verdict = prove(repo, expect=4)

    assert codes(verdict) == ["fault-misplaced"]
    assert "only head's source shows" in verdict["proofs"][0]["reasons"][0]["message"]
