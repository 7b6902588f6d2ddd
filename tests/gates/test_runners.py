"""Real pytest, Vitest and Node's runner, on one story: head fixes `add`, breaks `double` and moves every line."""

import json
import os
from pathlib import Path

import pytest

from tests.gates.projects import JEST, NODE, PYTEST, VITEST, compared, on_base, statuses
from tests.support.npm import installed
from tests.support.repos import make_repo
from tests.support.tools import tool

PYTHON_APP = "def add(a, b): return a - b\ndef double(a): return 2 * a\ndef half(a): return a\ndef sign(a): return 0\n"
PYTHON_TESTS = """
import datetime, pathlib, uuid
import pytest
import app

def test_fixed(): assert app.add(1, 2) == 3
def test_new(): assert app.double(2) == 4
def test_changed(): assert app.half(8) == 4
def test_passes(): assert app.add(0, 0) == 0
def test_same_message_elsewhere():
    assert app.sign(1)
    assert app.sign(0)
class TestShared:
    @pytest.mark.parametrize("n", [1])
    def test_noisy(self, n, tmp_path): assert [object(), tmp_path] == [pathlib.Path.cwd() / "a"]
    def test_noisier(self): raise OSError(f"{uuid.uuid4()} at {datetime.datetime.now()} in {__file__} {self}")
@pytest.mark.xfail
def test_expected(): assert False
"""


def _changed(app):
    return app.replace("a - b", "a + b").replace("2 * a", "3 * a")


def test_pytest(tmp_path):
    base = {
        "app.py": PYTHON_APP,
        "tests/test_app.py": PYTHON_TESTS + "def test_gone(): assert False\ndef test_dropped(): pass\n",
        "tests/test_broken.py": "import absent",
        "tests/test_mended.py": "import absent\ndef test_loads(): pass",
    }
    head = {
        "app.py": _changed(PYTHON_APP).replace("return a\n", "return a - 1\n").replace("return 0", "return a")
        + "def triple(a): return 3 * a\n",
        "tests/test_app.py": "# moved\n" + PYTHON_TESTS,
        "tests/test_mended.py": "def test_loads(): pass",
        "tests/new/test_imports.py": "from app import triple\ndef test_triple(): assert triple(1) == 3",
        "tests/new/test_more.py": """
            import app
            def test_bug(): assert app.add(2, 2) == 4
            def test_vacuous(): assert app.add(0, 0) == 0
            def test_attribute(): assert app.triple(1) == 3
        """,
    }
    gate = compared(make_repo(tmp_path / "repo", base, head), PYTEST, new_tests=[Path("tests/new")])
    assert statuses(gate) == {
        "tests.test_app > test_fixed": "fixed",
        "tests.test_app > test_new": "new",
        "tests.test_app > test_changed": "changed",
        "tests.test_app > test_same_message_elsewhere": "changed",
        "tests.test_app > test_gone": "gone",
        "tests.test_app.TestShared > test_noisy[1]": "shared",
        "tests.test_app.TestShared > test_noisier": "shared",
        "tests.test_broken": "shared",
        "tests.test_mended": "fixed",
    }
    assert on_base(gate) == {
        "tests.new.test_imports > test_triple": "import-error",
        "tests.new.test_more > test_bug": "fails",
        "tests.new.test_more > test_vacuous": "passes",
        "tests.new.test_more > test_attribute": "import-error",
    }
    [changed] = [failure for failure in gate.failures if failure.test.endswith("test_changed")]
    assert (changed.base[:13], changed.head[:13]) == ("assert 8 == 4", "assert 7 == 4")
    assert gate.warnings == ("Head does not run these tests, which pass on base: tests.test_app > test_dropped.",)
    assert gate.untested == ("These test files do not load on head, so their tests did not run: tests.test_broken.",)
    assert (gate.by, gate.passed, gate.base_returncode, gate.head_returncode) == ("junit", 7, 1, 1)


SHOP_TESTS = """
import pytest, shop
def test_first(): pass
def test_second(): shop.open()
@pytest.mark.parametrize("item", shop.ITEMS)
def test_item(item): pass
"""
SKIPS = "def pytest_collection_modifyitems(items): items[0].add_marker('skip')"
EDITED = SHOP_TESTS.replace("def test_first", "# def test_first").replace(
    "def test_second", "@pytest.mark.skip\ndef test_second"
)


@pytest.mark.parametrize(
    ("head", "reasons"),
    [
        ({"shop.py": "import pytest\nITEMS = 'ab'\ndef open(): pytest.exit('', 0)"}, ["was stopped", "test_item[a]"]),
        ({"conftest.py": SKIPS}, ["test_shop > test_first."]),
        ({"test_shop.py": EDITED, "shop.py": "ITEMS = 'a'"}, []),
        ({"test_shop.py": None, "test_moved.py": SHOP_TESTS}, []),
    ],
    ids=["quits", "skipped-elsewhere", "edited", "moved"],
)
def test_tests_that_do_not_run_on_head_count_unless_the_change_says_so(tmp_path, head, reasons):
    base = {"shop.py": "ITEMS = 'ab'\ndef open(): pass", "test_shop.py": SHOP_TESTS}
    gate = compared(make_repo(tmp_path / "repo", base, head), PYTEST)
    assert not gate.regressed
    assert all(part in reason for part, reason in zip(reasons, gate.untested, strict=True))


JS_APP = """
export const add = (a, b) => a - b;
export const double = (a) => 2 * a;
export const user = () => ({ a: 1, b: 2, c: [1, 2, 3], long: "x".repeat(60), role: "guest" });
"""
JS_TESTS = """
import * as app from "./app.js";
describe("app", () => {
  test("fixed", () => same(app.add(1, 2), 3));
  test("new", () => same(app.double(2), 4));
  test("changed", () => same(app.user(), { role: "admin" }));
  test("shared", () => { throw new Error(`\\x1b[31mno\\x1b[0m ${process.cwd()}/a ${crypto.randomUUID()}`); });
  test("passes", () => {});
});
"""


def _js_repo(folder, prelude):
    base = {"package.json": json.dumps({"type": "module"}), "app.js": JS_APP, "app.test.js": prelude + JS_TESTS}
    head = {
        "app.js": _changed(JS_APP).replace("guest", "nobody") + "export const triple = (a) => 3 * a;\n",
        "app.test.js": f"// moved\n{prelude}{JS_TESTS}",
        "imports.test.js": f'{prelude}import {{ triple }} from "./app.js";\ntest("triple", () => same(triple(1), 3));',
        "more.test.js": f"""{prelude}import {{ add }} from "./app.js";
            test("bug", () => same(add(2, 2), 4));
            test("vacuous", () => same(add(0, 0), 0));""",
    }
    return make_repo(folder, base, head)


def _assert_the_story(gate):
    def by_name(results):
        return {test.rpartition(" > ")[2]: result for test, result in results.items()}

    assert by_name(statuses(gate)) == {name: name for name in ("fixed", "new", "changed", "shared")}
    assert by_name(on_base(gate)) == {"triple": "import-error", "bug": "fails", "vacuous": "passes"}
    [changed] = [failure for failure in gate.failures if failure.status == "changed"]
    assert gate.untested == ()
    assert ("guest" in changed.base, "nobody" in changed.head) == (True, True)


PACKAGES = Path(__file__).parents[1] / "suites" / "package.json"
NEW_FILES = [Path("imports.test.js"), Path("more.test.js")]


@pytest.mark.parametrize("node", os.environ.get("PROOFKIT_TEST_NODES", "node").split(os.pathsep))
def test_nodes_runner(tmp_path, node):
    prelude = 'import { describe, test } from "node:test"; import { deepStrictEqual as same } from "node:assert";\n'
    command = NODE.replace("node", tool(node), 1)
    _assert_the_story(compared(_js_repo(tmp_path / "repo", prelude), command, new_tests=NEW_FILES))


def test_vitest(tmp_path):
    packages = installed(PACKAGES) / "node_modules"
    prelude = 'import { describe, expect, test } from "vitest"; const same = (a, b) => expect(a).toEqual(b);\n'
    link = ("sh", "-c", 'mkdir node_modules && ln -s "$0"/.bin "$0"/vitest node_modules', str(packages))
    _assert_the_story(compared(_js_repo(tmp_path / "repo", prelude), VITEST, build=[link], new_tests=NEW_FILES))


def test_what_nodes_own_xml_leaves_out_is_seen_beside_a_shared_failure(tmp_path):
    prelude = 'const { after, describe, test } = require("node:test");\n'
    base = {
        "app.js": "exports.works = () => {}",
        "quits.js": "",
        "old.test.js": prelude + 'test("old", () => { throw new Error("as ever") })',
        "parent.test.js": prelude + 'test("parent", async (t) => { await t.test("sub"); require("./app").works() })',
        "hook.test.js": prelude + 'describe("hook", () => { after(() => require("./app").works()); test("in") })',
        "quits.test.js": prelude + 'require("./quits"); test("never")',
    }
    head = {"app.js": "", "quits.js": "process.exit(0)", "unloaded.test.js": 'require("./absent")'}
    gate = compared(make_repo(tmp_path / "repo", base, head), NODE.replace("node", tool("node"), 1))
    new = {failure.test: failure.head for failure in gate.failures if failure.status == "new"}
    assert list(new) == ["hook.test.js > hook", "parent.test.js > parent", "unloaded.test.js"]
    assert "Cannot find module './absent'" in new["unloaded.test.js"]
    assert "before any of their tests ran: quits.test.js." in gate.untested[1]


def test_jest_file_that_cannot_load_is_seen_beside_a_shared_failure(tmp_path):
    packages = installed(PACKAGES) / "node_modules"
    base = {"package.json": "{}", "app.js": "", "old.test.js": 'test("old", () => expect(1).toBe(2))'}
    head = {
        "old.test.js": f"// moved\n{base['old.test.js']}",
        "new.test.js": 'require("./absent"); test("new", () => {})',
    }
    link = ("sh", "-c", 'mkdir node_modules && ln -s "$0"/.bin "$0"/jest-junit node_modules', str(packages))
    gate = compared(make_repo(tmp_path / "repo", base, head), JEST, build=[link])
    assert statuses(gate) == {"old.test.js > old": "shared", "new.test.js": "new"}
