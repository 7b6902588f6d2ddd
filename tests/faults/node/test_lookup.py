"""Finding a target before launch, and saying why when that fails."""

import json
import os
import shutil
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofkit._errors import ProofkitError, UsageError
from proofkit._faults.node import files
from proofkit._faults.node.runtime import NodeRuntime
from proofkit._faults.runtime import HookSetup, NoSuchTarget
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.target import parse_function
from proofkit.effects import Callback, Delay, Hold, Return
from tests.faults.node.app import packages
from tests.support.repos import write_files
from tests.support.tools import tool

JOBS = """
export class Jobs extends Base {
  constructor() { super(); }
  run(id: string): void;
  run(id: unknown) { return this.store.get(id).map((row) => new Job(format(row))); }
  *all() { yield* super.all(); }
}
export class Timers { @retry(3) run() {} static stop() {} stop() {} }
export const follow = Effect.fn("Jobs.follow")(function* () {}, (effect) => effect);
export const layer = Layer.effect(Tag, Effect.gen(function* () { const poll = async () => {}; })).pipe(() => {});
namespace Legacy { export function start() {} }
const total = rows.reduce((sum, row) => sum + row);
export default function () {}
"""


def find(checkout, aimed):
    aimed = Fault(aimed) if isinstance(aimed, str) else aimed
    return NodeRuntime().find(parse_function(aimed.target), aimed, checkout)


@pytest.fixture(autouse=True)
def _node_is_installed():
    tool("node")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    write_files(
        folder,
        {
            "src/jobs.ts": JOBS,
            "broken.js": "function load( {",
            "app.min.js": "var o=class{load(t){return t}};function e(t){return new o().load(t)}console.log(e(1));\n",
            "a/node_modules/twice/index.js": "function load() {}",
            "b/node_modules/twice/index.js": "function load() {}",
        },
    )
    return folder


def test_functions_are_listed_by_the_names_that_a_fault_takes(checkout):
    listed = NodeRuntime().functions([checkout / "broken.js", checkout / "src/jobs.ts", checkout / "gone.js"])
    [definitions] = listed.values()
    assert [each.name for each in definitions] == [
        "Jobs.constructor", "Jobs.run", "Jobs.all", "Timers.run", "Timers.stop@1", "Timers.stop@2", "Jobs.follow",
        "layer", "layer.poll", "Legacy.start", "default",
    ]  # fmt: skip
    run = definitions[1]
    assert (run.first_line, run.last_line, run.calls) == (4, 4, {"get", "map", "Job", "format"})
    assert [definitions[index].decorators for index in (1, 3, 7)] == [set(), {"retry"}, {"effect", "gen"}]


def test_a_function_may_be_named_by_its_variable_or_the_end_of_its_name(checkout):
    def start(name):
        return find(checkout, f"src/jobs.ts:{name}").detail["places"][0]["shape"]["start"]

    assert start("follow") == start("Jobs.follow") != start("poll")


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("src/jobs.ts:Jobs.folow", "Did you mean Jobs.follow"),
        ("src/jobs.ts:Job.all", "Did you mean Jobs.all?"),
        ("src/job.ts:Jobs.run", "Did you mean src/jobs.ts?"),
        ("jobs.js:Jobs.run", "Did you mean src/jobs.ts?"),
        ("app.min.js:Store.load", "is minified and has no source map"),
        ("node:fs/promises:writefile", "Did you mean writeFile"),
        ("node:fs/promise:writeFile", "Did you mean node:fs/promises"),
        ("node:net:connect.Socket", "Did you mean Socket"),
        ("node:load", '"node.py:function"'),
        ("app.min.js:e", "is minified and has no source map"),
    ],
)
def test_an_unknown_target_gets_near_matches(checkout, target, words):
    with pytest.raises(NoSuchTarget) as absent:
        find(checkout, target)
    assert words in absent.value.advice


@pytest.mark.parametrize(
    ("aimed", "words"),
    [
        ("src/jobs.ts:run", "one of src/jobs.ts:Jobs.run (line 4), src/jobs.ts:Timers.run (line 7)"),
        ("src/jobs.ts:Timers.stop", "Timers.stop@1 (line 7), src/jobs.ts:Timers.stop@2"),
        ("twice/index.js:load", "a/node_modules/twice/index.js, b/node_modules/twice/index.js"),
        ("broken.js:load", "cannot be parsed"),
        (Fault("src/jobs.ts:Jobs.follow", Hold()), "it is a generator"),
        (Fault("src/jobs.ts:Jobs.all", Delay(1)), "it is a generator"),
        (Fault("src/jobs.ts:Jobs.all", promise=True), "Leave out promise=True"),
        (Tap("src/jobs.ts:Jobs.constructor"), "it is a constructor"),
        (Fault("src/jobs.ts:Jobs.run", Callback(), at="exit"), 'Leave out at="exit"'),
        (Fault("node:fs/promises:writeFile", Callback()), "it takes no error-first callback"),
        (Fault("node:http:request", Hold()), "use a Link fault"),
        (Fault("node:fetch", when="url is None"), "is not a JavaScript expression"),
        (Fault("src/jobs.ts:Jobs.constructor", Return(1)), "it is a constructor"),
        (Fault("src/jobs.ts:Jobs.run", when="id is None"), "is not a JavaScript expression"),
        (Fault("src/jobs.ts:poll", when="arguments[0]"), "it is an arrow function"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " in value else "",
)
def test_what_cannot_work_is_refused_before_launch(checkout, aimed, words):
    with pytest.raises(UsageError) as refusal:
        find(checkout, aimed)
    assert words in str(refusal.value)


def test_a_damaged_source_map_does_not_hide_a_readable_file(tmp_path):
    write_files(tmp_path, {"main.js": "function load() {}\n//# sourceMappingURL=main.js.map", "main.js.map": "<html>"})
    assert find(tmp_path, "main.js:load").file == tmp_path / "main.js"


def test_a_map_that_leads_nowhere_does_not_hide_a_readable_file(tmp_path):
    empty = {"version": 3, "sources": ["main.ts"], "sourcesContent": ["function load() {}"], "mappings": ""}
    write_files(tmp_path, {"main.js": "function load() {}", "main.js.map": json.dumps(empty)})
    assert find(tmp_path, "main.js:load").detail["places"][0]["shape"]["start"] == len("function load() {")


def test_one_process_answers_every_lookup_and_sees_a_file_change(tmp_path):
    NodeRuntime().forget()
    before, starts = set(psutil.Process().children()), []
    for text in ("function load() {}", "function load(id) {}"):
        write_files(tmp_path, {"main.js": text})
        assert find(tmp_path, "main.js:load").detail["places"][0]["shape"]["start"] == len(text) - 1
        starts.append(set(psutil.Process().children()) - before)
    NodeRuntime().forget()
    assert (len(starts[0]), starts[1], set(psutil.Process().children()) - before) == (1, starts[0], set())


def test_a_failed_install_of_the_parser_is_explained_and_leaves_nothing(tmp_path, monkeypatch):
    write_files(tmp_path, {"main.js": "function load() {}"})
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "empty"))
    monkeypatch.setenv("npm_config_offline", "true")
    with pytest.raises(ProofkitError, match="npm could not install the JavaScript parser"):
        find(tmp_path, "main.js:load")
    assert os.listdir(tmp_path / "cache" / "node") == []


def test_a_launch_needs_no_node(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (tmp_path / "shims").mkdir()
    launch = HookSetup(folder=tmp_path, shims=tmp_path / "shims", config={"faults": [], "taps": []})
    env = NodeRuntime().prepare(launch, ["python", "app.py"], {"PATH": str(tmp_path)})
    assert NodeRuntime().loses_hook(["node"], env) is None
    assert shutil.which("node", path=launch.shims) is None
    assert NodeRuntime().functions([]) == {}


def test_the_parsers_lock_file_pins_contents_and_names_no_registry():
    lock = json.loads(Path(files.__file__).with_name("finder").joinpath("package-lock.json").read_text())
    assert {("integrity" in each, "resolved" in each) for name, each in lock["packages"].items() if name} == {
        (True, False)
    }


@settings(max_examples=200)
@given(
    st.binary(max_size=40),
    st.sampled_from([b"", b"data:", b"data:application/json;base64,", b"%"]),
    st.binary(max_size=20),
)
def test_no_map_comment_crashes_the_lookup(tmp_path, code, scheme, address):
    file = tmp_path / "main.js"
    file.write_bytes(code + b"//# sourceMappingURL=" + scheme + address)
    found = files.source_map(file)
    assert found is None or found.path.is_file()


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(os.devnull, path)])
def test_a_map_that_is_no_regular_file_is_not_read(tmp_path, make):
    (tmp_path / "main.js").write_text("//# sourceMappingURL=odd.map")
    make(tmp_path / "odd.map")
    assert files.source_map(tmp_path / "main.js") is None


def test_the_source_files_of_effect_are_parsed():
    sources = sorted((packages() / "effect" / "src").rglob("*.ts"))[::12]
    assert len(sources) > 20
    assert list(NodeRuntime().functions(sources)) == sources
