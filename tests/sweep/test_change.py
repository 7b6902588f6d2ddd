"""What a change touches."""

import pytest

from proofkit._evidence.events import Frame
from proofkit._sweep.change import Change, TouchedFunction
from tests.support.repos import write_files
from tests.sweep.sides import LIBRARY, change_of

PYTHON = """
LIMIT = 1

def kept():
    return 1

class Shop:
    def price(self):
        def inner():
            return 2
        return inner() + 3
"""
SCRIPT = """
const LIMIT = 1;

function kept() {
  return 1;
}
class Shop {
  price() {
    const inner = () => {
      return 2; };
    return inner() + 3;
  }
}
"""
EACH_LANGUAGE = pytest.mark.parametrize(("file", "text"), [("app.py", PYTHON), ("app.ts", SCRIPT)], ids=["py", "ts"])


@EACH_LANGUAGE
def test_only_the_function_whose_own_code_differs_is_touched(tmp_path, file, text):
    comment = "#" if file == "app.py" else "//"
    head = text.replace("+ 3", "+ 4").replace("LIMIT = 1", "LIMIT = 2").replace("return 1", f"return (1) {comment} one")
    change = change_of(tmp_path, {file: text}, {file: f"{comment} new\n{head}"})

    [touched] = change.touched_functions()
    assert touched == TouchedFunction(
        target=f"{file}:Shop.price", file=file, name="Shop.price", first_line=9, last_line=touched.last_line
    )
    assert [change.distance(Frame("", file, line), "head") for line in (6, 11, 12)] == [1, 1, 0]
    assert [change.distance(Frame("", file, line), "base") for line in (4, 9, 10)] == [1, 1, 0]
    assert change.distance(Frame("", "other.py", 12), "head") == 2


def test_docstrings_tests_scenarios_builds_and_moves_touch_no_function(tmp_path):
    def others(number):
        return {
            "tests/test_app.py": f"def test():\n    return {number}\n",
            "proof.py": f"import proofkit as pk\n@pk.proof()\ndef works(run):\n    return {number}\n",
            "dist/app.js": f"function built() {{ return {number}; }}",
            "dist/app.js.map": "{}",
        }

    head = {"app.py": PYTHON.replace("return 1", '"One."\n    return 1'), "old.py": None, "new.py": PYTHON, **others(2)}
    change = change_of(tmp_path, {"app.py": PYTHON, "old.py": PYTHON, **others(1)}, head)

    assert change.files == ("app.py", "new.py", "old.py")
    assert change.touched_functions() == []


def test_a_dependency_of_another_version_is_near_but_not_the_apps(tmp_path):
    old, new = (f"node_modules/.pnpm/shop@{version}/node_modules/shop/index.js" for version in (1, 2))
    base = {f"{LIBRARY}/shop/core.py": PYTHON, old: SCRIPT}
    head = {
        f"{LIBRARY}/shop/core.py": PYTHON.replace("+ 3", "+ 4"),
        f"{LIBRARY}/added/core.py": PYTHON,
        old: None,
        new: SCRIPT.replace("+ 3", "+ 4"),
    }
    change = change_of(tmp_path, base, head)

    assert change.files == ("shop/core.py", "shop/index.js")
    assert [change.distance(Frame("price", file, 10, True), "head") for file in change.files] == [0, 0]
    assert change.distance(Frame("price", "shop/core.py", 10), "head") == 2
    assert change.touched_functions() == []


def test_every_file_of_a_large_change_is_read(tmp_path):
    base, head = ({f"lib/m{n}.py": f"# {year}\n" for n in range(600)} for year in (2026, 2027))
    package = {"zshop/__init__.py": "", "zshop/core.py": PYTHON}
    change = change_of(tmp_path, base | package, head | {"zshop/core.py": PYTHON.replace("+ 3", "")})

    assert (len(change.files), change.unread) == (601, ())
    assert [each.target for each in change.touched_functions()] == ["zshop.core:Shop.price"]


def test_files_that_cannot_be_parsed_are_named_and_go_by_their_lines(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    base = {"app.py": PYTHON, "broken.py": "", "page.js": SCRIPT}
    head = {"app.py": PYTHON.replace("+ 3", ""), "broken.py": "def (", "page.js": SCRIPT.replace("+ 3", "")}
    change = change_of(tmp_path, base, head)

    assert change.unread == ("broken.py", "page.js")
    assert [each.name for each in change.touched_functions()] == ["Shop.price"]
    assert [change.distance(Frame("", "page.js", line), "head") for line in (4, 10)] == [1, 0]


def test_a_python_project_starts_neither_node_nor_npm(tmp_path, monkeypatch):
    for program in ("node", "npm"):
        write_files(tmp_path, {f"bin/{program}": f"#!/bin/sh\n: > {tmp_path}/started\n"})
        (tmp_path / "bin" / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    files = {"app.py": PYTHON, f"{LIBRARY}/admin/core.py": PYTHON, f"{LIBRARY}/admin/page.js": SCRIPT}
    change = change_of(tmp_path, files | {"page.js": SCRIPT}, {name: f"{text}\n\n" for name, text in files.items()})

    assert (change.files, change.unread) == (("app.py", "admin/core.py"), ())
    assert not (tmp_path / "started").exists()


def test_the_nearest_changed_line_is_on_head(tmp_path):
    head = PYTHON.replace("LIMIT = 1", "LIMIT = 2").replace("        return inner() + 3\n", "")
    change = change_of(tmp_path, {"app.py": PYTHON, "gone.py": PYTHON}, {"app.py": head, "gone.py": None})

    assert [change.changed_line("app.py", line) for line in (1, 4, 8)] == [1, 1, 9]
    assert change.changed_line("gone.py", 1) is change.changed_line("other.py", 1) is None


def test_head_alone_has_changed_nothing(tmp_path):
    write_files(tmp_path, {"app.py": PYTHON})
    change = Change({"head": tmp_path})

    assert (change.files, change.unread, change.touched_functions()) == ((), (), [])
    assert change.distance(Frame("kept", "app.py", 4), "head") == 2


def test_of_node_packages_only_those_that_the_app_can_load_are_part_of_the_change(tmp_path):
    packages = ("web", "router", "imported", "linter", "rules")
    base, head = ({f"node_modules/{name}/index.js": f"x = {n}" for name in packages} for n in (1, "("))
    base |= {
        "package.json": '{"dependencies": {"web": "1"}, "devDependencies": {"imported": "1", "linter": "1"}}',
        "node_modules/web/package.json": '{"dependencies": {"router": "1"}}',
        "node_modules/linter/package.json": '{"dependencies": {"rules": "1"}}',
        "app.js": 'require("imported/sub")',
        "lint.config.js": 'require("linter")',
    }
    change = change_of(tmp_path, base, head)
    assert change.files == ("imported/index.js", "router/index.js", "web/index.js")
    assert not change.unread  # nobody can mend a dependency that does not parse
