"""One story under each real runner: what became of every test, when it ran, and running some of them again."""

import contextlib
import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from proofkit._cell.tests import Suites
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Caution, TestRun
from proofkit._evidence.journal import Journal
from proofkit._faults.calls import Span
from proofkit._processes.ports import Ports
from proofkit._servers.programs import Programs
from tests.processes.conftest import NotingHooks
from tests.support.npm import installed
from tests.support.repos import write_files

PACKAGES = Path(os.environ.get("PROOFKIT_TEST_RUNNERS", Path(__file__).with_name("package.json")))


@pytest.fixture
def observed(tmp_path):
    """Runs a command in tmp_path/checkout, each time as in a new cell, and gives its tests by name."""

    def observe(command, only=(), timeout=120):
        scratch = tmp_path / f"cell-{time.monotonic_ns()}"
        observe.journal = journal = Journal.begin(scratch / "journal")
        job = SimpleNamespace(
            checkout=tmp_path / "checkout", heads_tests={}, schedule=None, repositories=[tmp_path / "elsewhere"]
        )
        hooks = NotingHooks()
        with contextlib.ExitStack() as stack:
            ports = stack.enter_context(Ports(journal))
            programs = stack.enter_context(Programs(journal, ports, hooks, checkout=job.checkout, scratch=scratch))
            parts = SimpleNamespace(journal=journal, job=job, scratch=scratch, programs=programs)
            Suites(parts).observe(command, None, only=only, timeout=timeout)
        return {test.name: test for test in journal.read(TestRun)}

    return observe


PYTHON_APP = """
import time
def fail(): raise OSError("no disk")
def insist(): assert False, "the app's own"
def mark(moment):
    time.sleep(0.01)
    with open("moments", "a") as file: file.write(f"{moment} {time.time()}\\n")
    time.sleep(0.01)
"""
PYTEST = """
import os, random, uuid, pytest, app
@pytest.fixture
def around():
    app.mark("before"); yield; app.mark("after")
@pytest.fixture
def broken(): assert 1 == 2
def test_timed(around): app.mark("body")
def test_value(): assert 1 == 2
def test_unraised():
    with pytest.raises(OSError): pass
def test_raises(): app.fail()
def test_insists(): app.insist()
def test_hook(broken): pass
def test_skipped(): pytest.skip()
ODD = [uuid.uuid4().hex, str(uuid.uuid4()), __file__ + "::[*" + "x" * 300, random.randrange(999)]
@pytest.mark.parametrize("odd", ODD)
def test_odd(odd): pass
def test_dies(): os.kill(os.getpid(), 9)
"""
UNITTEST = """
import os, unittest, uuid, app
class A(unittest.TestCase):
    def setUp(self): app.mark("before")
    def tearDown(self): app.mark("after")
    def test_timed(self): app.mark("body")
class B(unittest.TestCase):
    def test_value(self):
        with self.subTest(1): self.assertEqual(1, 2)
    def test_unraised(self): self.assertRaises(OSError, int)
    def test_raises(self): app.fail()
    def test_insists(self): app.insist()
    def test_skipped(self): self.skipTest("no")
for odd in (uuid.uuid4(), uuid.uuid4()): setattr(B, f"test_odd {odd}", lambda self: None)
class C(unittest.TestCase):
    def setUp(self): self.assertEqual(1, 2)
    def test_hook(self): pass
class D(unittest.TestCase):
    def test_dies(self): os.kill(os.getpid(), 9)
"""
JS_APP = """
const pause = () => new Promise((resolve) => setTimeout(resolve, 10));
exports.fail = () => { throw new Error("no disk"); };
exports.insist = () => { require("node:assert").ok(false, "the app's own"); };
exports.mark = async (moment) => {
  await pause();
  require("node:fs").appendFileSync("moments", `${moment} ${Date.now() / 1000}\\n`);
  await pause();
};
"""
JS_TESTS = """
describe("a", () => {
  beforeEach(() => app.mark("before"));
  afterEach(() => app.mark("after"));
  test("timed", () => app.mark("body"));
});
test("value", () => same(1, 2));
test("unraised", () => throws(() => {}));
test("raises", () => app.fail());
test("insists", () => app.insist());
test.skip("skipped", () => {});
describe("b", () => {
  beforeEach(() => same(1, 2));
  test("hook", () => {});
});
for (const odd of [RANDOM, process.cwd() + "/(a|[*" + "x".repeat(300)]) test(`odd ${odd}`, () => {});
describe("c", () => { test("dies", () => { process.kill(process.pid, "SIGKILL"); }); });
"""
MATCHERS = "const same = (a, b) => expect(a).toBe(b), throws = (f) => expect(f).toThrow();"
REQUIRE = 'const app = require("../../app.cjs");'
AVAS_SUITES = """
let suite = "";
const inSuite = (hook) => (body, own = suite) => hook((t) => t.title.includes(`for ${own}:`) && body());
const [beforeEach, afterEach] = [ava.beforeEach, ava.afterEach].map(inSuite);
const describe = (name, body) => { suite = name; body(); suite = ""; };
const test = (title, body) => ava(suite ? `${suite}: > ${title}` : title, async (t) => { await body(); t.pass(); });
test.skip = ava.skip;
"""
PRELUDES = {
    "node": 'const { afterEach, beforeEach, describe, test } = require("node:test");'
    'const { equal: same, throws } = require("node:assert");' + REQUIRE,
    "jest": MATCHERS + REQUIRE,
    "mocha": 'const test = it, { equal: same, throws } = require("node:assert");' + REQUIRE,
    "ava": 'const ava = require("ava"), { equal: same, throws } = require("node:assert");' + REQUIRE + AVAS_SUITES,
    "vitest": 'import { afterEach, beforeEach, describe, expect, test } from "vitest"; import app from "../../app.cjs";'
    + MATCHERS,
    "playwright": 'const { expect, test } = require("@playwright/test"), { afterEach, beforeEach, describe } = test;'
    + MATCHERS
    + REQUIRE,
}
SCRIPTS = {
    "node": "true && node --test --test-concurrency 4",
    "jest": "true && jest --maxWorkers 2 --bail --coverage --randomize",
    "mocha": "mocha --bail --parallel --jobs 2 --retries 2 --no-warnings '**/*.test.js' --ignore 'node_modules/**'",
    "ava": "ava --fail-fast -c 4",
    "vitest": "vitest run --bail 1 --sequence.shuffle --coverage",
    "playwright": "playwright test -x --workers 2 --reporter dot",
}


def _project(checkout, runner, packages=PACKAGES):
    if runner not in SCRIPTS:
        tests = PYTEST if runner == "pytest" else UNITTEST
        write_files(checkout, {"app.py": PYTHON_APP, "test_shop.py": tests, "test_broken.py": "import absent"})
        return f"{{python}} -m {runner.split()[-1]} --{'exitfirst' if 'pytest' in runner else 'failfast'}"
    # Playwright's workers find a test by its title, so that cannot be random.
    tests = JS_TESTS.replace("RANDOM", "1, 2" if runner == "playwright" else "crypto.randomUUID(), Math.random()")
    files = {
        "package.json": json.dumps({"scripts": {"test": SCRIPTS[runner]}}),
        "app.cjs": JS_APP,
        "app/[id]/shop.test.js": PRELUDES[runner] + tests,
        "a-broken.test.js": "require('absent');" + "/" * 4000,  # Jest runs the largest first
    }
    write_files(checkout, files)
    (checkout / "node_modules").symlink_to(installed(packages) / "node_modules")
    return "npm test"


def _title(name):
    return name.rpartition(" > ")[2].removeprefix("test_")


@pytest.mark.parametrize("runner", ["pytest", "unittest", "unittest under pytest", *SCRIPTS, "vitest 0"])
def test_each_test_is_told_apart_and_can_run_alone(tmp_path, observed, runner):
    given = ("vitest", Path(__file__).with_name("vitest0") / "package.json") if runner == "vitest 0" else (runner,)
    command = _project(tmp_path / "checkout", *given)
    tests = observed(command)
    [unloaded] = [test for test in tests.values() if test.result == "not loaded"]
    assert ("broken" in unloaded.file, "absent" in unloaded.failure) == (True, True)
    odd = [name for name in tests if _title(name).startswith("odd")]
    told = {_title(name): (test.result, test.by_assertion) for name, test in tests.items() if name not in odd}
    assert told == {
        _title(unloaded.name): ("not loaded", False),
        "timed": ("passed", False),
        "value": ("failed", True),
        "unraised": ("failed", True),
        "raises": ("failed", False),
        "insists": ("failed", False),
        "hook": ("set-up failed", False),
        "dies": ("died", False),
    }

    [timed] = [test for name, test in tests.items() if _title(name) == "timed"]
    moments = dict(line.split() for line in (tmp_path / "checkout/moments").read_text().splitlines())
    before, body, after = (observed.journal.at(float(moments[each])) for each in ("before", "body", "after"))
    assert before < timed.at < body < timed.ended < after
    assert timed.name in [span.test for span in observed.journal.read(Span)]

    wanted = [name for name in tests if name in (timed.name, *odd[1:])]
    assert list(observed(command, only=set(wanted))) == wanted


def test_mochas_default_time_limit_is_longer_in_a_sweep_but_one_that_a_test_sets_stands(tmp_path, observed):
    command = _project(checkout := tmp_path / "checkout", "mocha")
    tests = """
        it("usual", function () { throw this.timeout(); });
        it("own", function () { throw this.timeout(); }).timeout(300);
    """
    write_files(checkout, {"app/[id]/shop.test.js": tests})
    said = {_title(name): test.failure for name, test in observed(command).items()}
    assert ("5000" in said["usual"], "300" in said["own"]) == (True, True)


def test_vitests_fixtures_are_set_up_and_no_part_of_the_test(tmp_path, observed):
    command = _project(checkout := tmp_path / "checkout", "vitest")
    tests = """
        import { test } from "vitest"; import app from "../../app.cjs";
        const slow = async ({}, use) => { await app.mark("before"); await use(1); };
        const it = test.extend({ slow }).extend({ broken: async ({ slow }, use) => use(app.fail()) });
        it("timed", ({ slow }) => app.mark("body"));
        it("skips itself", ({ skip }) => skip());
        it("hook", ({ broken }) => {});
        it("waits", () => new Promise(() => {}), 20);
    """
    write_files(checkout, {"app/[id]/shop.test.js": tests, "a-broken.test.js": None})
    tests = list(observed(command).values())
    assert [test.result for test in tests] == ["passed", "set-up failed", "hung"]
    before, body, _ = (float(line.split()[1]) for line in (checkout / "moments").read_text().splitlines())
    assert observed.journal.at(before) < tests[0].at < observed.journal.at(body)


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_projects_that_share_a_file_are_told_apart(tmp_path, observed, runner):
    command = _project(checkout := tmp_path / "checkout", runner)
    config = {
        "jest": "export default { projects: ['north', 'south'].map((displayName) => ({ displayName })) }",
        "vitest": "const test = { globals: true, isolate: false };"
        "export default { test: { projects: ['south', 'north'].map((name) => ({ test: { name, ...test } })) } }",
    }
    files = dict.fromkeys(["a-broken.test.js", "b.test.js"], 'test("it", () => expect(1).toBe(2))')
    write_files(checkout, {**files, "app/[id]/shop.test.js": None, f"{runner}.config.mjs": config[runner]})
    results = {name: test.result for name, test in observed(command).items()}
    assert results == {f"{file} > {project} > it": "failed" for file in files for project in ("north", "south")}


def test_playwright_goes_on_when_its_error_does_not_name_the_file(tmp_path, observed):
    command = _project(checkout := tmp_path / "checkout", "playwright")
    files = {
        "a-broken.test.js": None,
        "a.test.mjs": 'import "./helper.mjs";',
        "helper.mjs": 'throw new Error("no helper");',
        "app/[id]/shop.test.js": PRELUDES["playwright"] + 'test("runs", () => {});',
    }
    write_files(checkout, files)
    results = {name: test.result for name, test in observed(command).items()}
    assert results == {"a.test.mjs": "not loaded", "app/[id]/shop.test.js > runs": "passed"}


def test_hang_keeps_the_results_so_far(tmp_path, observed):
    tests = """
        import threading, unittest
        class T(unittest.TestCase):
            def test_a(self): pass
            def test_b(self): threading.Event().wait()
            def test_c(self): threading.Thread(target=threading.Event().wait).start()
    """
    write_files(tmp_path / "checkout", {"test_it.py": tests})
    results = {name: test.result for name, test in observed("{python} -m unittest", timeout=4).items()}
    assert results == {"test_it.py > T > test_a": "passed", "test_it.py > T > test_b": "hung"}
    never_exits = observed("{python} -m unittest", only=["test_it.py > T > test_c"], timeout=4)
    assert [test.result for test in never_exits.values()] == ["passed", "hung"]


def test_ten_thousand_tests_can_be_asked_for(tmp_path, observed):
    tests = """
        import unittest
        class T(unittest.TestCase): pass
        for number in range(10_001): setattr(T, f"test_{'long_' * 60}{number}", lambda self: None)
    """
    write_files(tmp_path / "checkout", {"test_it.py": tests})
    wanted = {f"test_it.py > T > test_{'long_' * 60}{number}" for number in range(10_000)}
    assert set(observed("{python} -m unittest", only=wanted)) == wanted


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("{python} -m absent_runner", "No module named absent_runner"),
        ("{python} -m unittest", "No module named 'absent'"),
        ("{python} -m pytest --misspelt", "unrecognized arguments: --misspelt"),
        ("sh -c absent-runner", "absent-runner: not found"),
        ("true {junit}", "JUnit XML"),
    ],
)
def test_command_that_runs_no_test_is_told_with_its_cause_first(tmp_path, observed, command, cause):
    write_files(tmp_path / "checkout", {"test_it.py": "import absent"})
    with pytest.raises(ProofkitError) as refusal:
        observed(command)
    assert cause in str(refusal.value).splitlines()[0]


def test_a_runner_that_reports_nothing_is_one_test(tmp_path, observed):
    write_files(tmp_path / "checkout", {"check.sh": "[ ! -e broken ] || { echo 'Error: no disk'; exit 1; }"})
    [(name, test)] = observed("sh check.sh").items()
    assert test.result == "passed"
    assert "one test" in next(observed.journal.read(Caution)).message

    (tmp_path / "checkout/broken").touch()
    [test] = observed("sh check.sh", only=[name]).values()
    assert (test.result, test.failure) == ("failed", "Error: no disk")


def test_taps_tests_are_told_apart_and_chosen_by_file(tmp_path, observed):
    tests = """const t = require("tap");
    t.test("good", async (t) => t.test("inner", async (t) => t.pass()));
    t.test("bad", async (t) => t.equal(1, 2, "the price"));
    t.test("later", { skip: true }, () => {});
    t.ok(true, "bare");
    """
    files = {"package.json": "{}", "test/a.js": tests, "test/b.js": "require('absent')"}
    write_files(tmp_path / "checkout", files)
    (tmp_path / "checkout/node_modules").symlink_to(installed(PACKAGES) / "node_modules")
    told = observed("node_modules/.bin/tap --bail -j4 --100")
    assert {_title(name): test.result for name, test in told.items()} == {
        "good": "passed",
        "bad": "failed",
        "bare": "passed",
        "test/b.js": "not loaded",
    }
    assert told["test/a.js > bad"].failure == "the price"
    assert "test/b.js" not in observed("node_modules/.bin/tap", only=["test/a.js > good"])


def test_junit_tells_assertions_from_exceptions_and_has_steady_names(tmp_path, observed):
    xml = """<testsuite>
        <testcase classname="shop" name="value"><failure type="org.opentest4j.AssertionFailedError"/></testcase>
        <testcase classname="shop" name="raises"><failure message="OSError: no disk"/></testcase>
        <testcase classname="shop" name="order 9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d"/></testsuite>"""
    write_files(tmp_path / "checkout", {"results": xml})
    told = {name: test.by_assertion for name, test in observed("cp results {junit}").items()}
    assert told == {"shop > value": True, "shop > raises": False, "shop > order …": False}


def test_a_suite_with_a_browser_of_its_own_is_told_that_its_pages_were_not_failed(observed, tmp_path):
    for line, told in (("pass", False), ("from playwright import sync_api", True)):
        write_files(tmp_path / "checkout", {"test_page.py": f"def test_page():\n    {line}\n"})
        observed("{python} -m pytest -p no:cacheprovider")
        assert any("No page's request" in each.message for each in observed.journal.read(Caution)) == told
