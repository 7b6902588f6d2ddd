"""`proofkit targets` lists functions in the form that a Fault takes."""

import json
import os
import shutil
from pathlib import Path

import pytest

from proofkit._builds.sides import resolve
from proofkit._errors import UsageError
from proofkit._faults.locate import locate
from proofkit._faults.targets import list_targets
from tests.faults.cell import declared
from tests.support.cli import proofkit
from tests.support.repos import make_repo, write_files
from tests.support.tools import tool

JOBS = """
    from shop.store import Store, untouched

    def follow(job):
        return Store().fetch(job)

    def idle():
        return untouched()

    def old_name():
        pass
"""
STORE = """
    class Store:
        def __init__(self): pass
        def fetch(self, job): pass
        def record(self, job): pass

    def untouched(): pass
"""
BASE = {
    ".gitignore": "ignored/\n",
    "src/shop/__init__.py": "",
    "src/shop/jobs.py": JOBS,
    "src/shop/store.py": STORE,
    "scripts/seed data.py": "def seed():\n    def row(): pass",
    "tests/test_jobs.py": "def fetch(): pass\ndef test_follow(): pass",
}
HEAD = {
    "src/shop/jobs.py": JOBS.replace("fetch(job)", "fetch(new_name(job))").replace(
        "old_name():\n        pass", "new_name(job):\n        job.store.record(job)"
    ),
    "tests/test_jobs.py": "def fetch(): pass\ndef test_follow(): untouched()",
}
CHANGED = [
    ("shop.jobs:follow", "changed"),
    ("shop.store:Store.__init__", "called"),
    ("shop.store:Store.fetch", "called"),
    ("shop.store:Store.record", "called"),
]


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", BASE, HEAD)


def names(repo, *paths):
    return [each.target for each in list_targets(repo, [Path(path) for path in paths]).targets]


def test_every_listed_target_is_one_that_a_fault_takes(repo):
    write_files(repo, {"shapes.py": Path(__file__).with_name("shapes.py").read_bytes(), "ignored/a.py": "def a(): 0"})
    listing = list_targets(repo / "src")
    located = locate(declared(*(each.target for each in listing.targets)), repo, "head")
    assert [found.site.file for found in located.faults] == [repo / each.file for each in listing.targets]
    assert {"scripts/seed data.py:seed.row", "shop.jobs:new_name", "shapes.py:Thing.value.setter"} < set(names(repo))
    assert "ignored/a.py:a" not in names(repo)


def test_paths_narrow_the_list_and_may_name_a_dependency(repo, monkeypatch):
    package = "ignored/lib/python3.11/site-packages/client"
    write_files(repo, {f"{package}/__init__.py": "def get(): pass"})
    assert names(repo, package) == ["client:get"]
    monkeypatch.chdir(repo / "src/shop")
    assert names(repo, "jobs.py") == ["shop.jobs:follow", "shop.jobs:idle", "shop.jobs:new_name"]
    assert names(repo, "../../tests", "tests") == ["tests/test_jobs.py:fetch", "tests/test_jobs.py:test_follow"]
    assert names(repo, ".") == names(repo, "..") == names(repo, "src")


def test_a_folder_in_no_repository_is_listed_without_its_environments(tmp_path):
    write_files(tmp_path, {"app.py": "def work(): pass", "env/pyvenv.cfg": "", "env/lib/a.py": "def a(): pass"})
    assert names(tmp_path) == ["app.py:work"]


@pytest.mark.parametrize(
    ("path", "words"), [("src/jobs.py", "not exist"), ("..", "outside"), (".gitignore", "not Python")]
)
def test_a_bad_path_is_refused(repo, monkeypatch, path, words):
    monkeypatch.chdir(repo)
    with pytest.raises(UsageError, match=words):
        names(repo, path)


def test_changed_gives_what_the_diff_touches_or_calls_and_both_sides_have(repo):
    sides = resolve(repo)
    assert [(each.target, each.relation) for each in list_targets(repo, changed=sides).targets] == CHANGED
    narrowed = list_targets(repo, [Path("src/shop/store.py")], changed=sides)
    assert [(each.target, each.relation) for each in narrowed.targets] == CHANGED[1:]


def test_changed_covers_typescript_and_keeps_the_languages_apart(tmp_path):
    tool("node")
    source = "export class Jobs {\n  run(): void {\n    %s\n  }\n}\nconst poll = () => 1;\nfunction idle() {}\n"
    base = {"jobs.ts": source % "return;", "poll.py": "def poll(): pass"}
    repo = make_repo(tmp_path / "repo", base, {"jobs.ts": source % "poll();"})
    assert [each.target for each in list_targets(repo, changed=resolve(repo)).targets] == [
        "jobs.ts:Jobs.run",
        "jobs.ts:poll",
    ]


def test_what_cannot_be_read_is_a_warning_and_needs_no_node(repo, tmp_path):
    write_files(repo, {"src/broken.py": "def (", "src/web/app.js": "function draw() {}"})
    (tmp_path / "bin").mkdir()
    os.symlink(shutil.which("git"), tmp_path / "bin/git")
    done = proofkit("targets", "src", cwd=repo, env={"PATH": str(tmp_path / "bin")}, expect=0)
    assert done.stdout.splitlines()[:2] == ["shop.jobs:follow", "shop.jobs:idle"]
    assert "do not parse: src/broken.py" in done.stderr
    assert "Node functions cannot be listed" in done.stderr


def test_the_command_compares_the_same_sides_as_a_run(repo):
    write_files(repo, {"src/shop/store.py": STORE.replace("untouched(): pass", "untouched(): return 1")})
    listed = json.loads(proofkit("targets", "--changed", "--dirty", "--json", "--repo", repo, expect=0).stdout)
    expected = {"target": "shop.store:untouched", "file": "src/shop/store.py", "line": 6, "relation": "changed"}
    assert expected in listed["targets"]
    assert "Add --changed" in proofkit("targets", "--base", "main", cwd=repo, expect=2).stderr


def test_changed_offers_what_a_changed_decorator_wraps(tmp_path):
    retry = "def retry(times):\n    def wrap(function):\n        return %s\n    return wrap"
    app = "import retrying\n@retrying.retry(3)\ndef fetch(): pass\n@staticmethod\ndef other(): pass"
    repo = make_repo(tmp_path / "repo", {"retrying.py": retry % 1, "app.py": app}, {"retrying.py": retry % 2})
    assert [(each.target, each.relation) for each in list_targets(repo, changed=resolve(repo)).targets] == [
        ("retrying.py:retry", "changed"),
        ("retrying.py:retry.wrap", "changed"),
        ("app.py:fetch", "decorated"),
    ]


def test_a_module_is_listed_by_its_name_with_only_what_a_fault_takes(repo):
    assert names(repo, "shop.jobs") == names(repo, "src/shop/jobs.py")
    listed = set(names(repo, "sqlite3", "os"))
    assert {"sqlite3:connect", "sqlite3:Connection.commit", "os:replace", "os:makedirs"} < listed
    assert not {"sqlite3:Connection", "os:sep", "os:Mapping.get", "os:_exists"} & listed
    assert names(repo, "builtins") == ["builtins:input", "builtins:print", "builtins:open"]
    tool("node")
    assert {"node:fetch", "node:fs/promises:writeFile"} < set(names(repo, "node", "node:fs/promises"))


INSTALL = """
    import pathlib, shutil, venv
    venv.create(".venv")
    [library] = pathlib.Path(".venv").glob("lib/*/site-packages")
    release = pathlib.Path("releases", pathlib.Path("requirements.txt").read_text().split("==")[1])
    for folder, place in ((release / "python", library), (release / "node", "node_modules")):
        shutil.copytree(folder, place, dirs_exist_ok=True)
    for file in (*library.rglob("*.txt"), *pathlib.Path("node_modules").rglob("*.txt")):
        file.rename(file.with_suffix(""))
"""
SCENARIO = """
    import proofkit as pk
    print("a secret")
    @pk.proof(build=["{python} install.py"])
    def anything(run): pass
"""


def release(version, body):
    return {
        f"releases/{version}/{name}": content
        for name, content in {
            "python/client/__init__.py.txt": "from .core import get",
            "python/client/core.py.txt": f"def get():\n    return {body}\ndef send(): pass\ndef idle(): pass",
            f"python/client-{version}.dist-info/METADATA": f"Name: client\nVersion: {version}",
            f"python/client-{version}.dist-info/RECORD": "client/__init__.py,,\nclient/core.py,,",
            "node/@scope/tool/package.json": json.dumps({"name": "@scope/tool", "version": version}),
            "node/@scope/tool/lib/a.js.txt": f"function run() {{\n  return {body};\n}}\nfunction idle() {{}}",
        }.items()
    }


def test_a_dependency_is_listed_from_the_scenarios_build_and_so_is_what_its_new_version_changes(tmp_path):
    tool("node")
    base = {"install.py": INSTALL, "requirements.txt": "client==1", **release("1", "0"), **release("2", "send()")}
    repo = make_repo(tmp_path / "repo", base, {"requirements.txt": "client==2"})
    write_files(tmp_path, {"proof.py": SCENARIO})
    changed = proofkit("targets", "--changed", tmp_path / "proof.py", cwd=repo, expect=0)
    assert changed.stdout.split() == ["@scope/tool/lib/a.js:run", "client.core:get", "client.core:send"]
    write_files(repo, {"proofs/proof.py": SCENARIO})
    listed = proofkit("targets", "client", "@scope/tool/lib", cwd=repo, expect=0)
    assert listed.stdout.split() == [
        *("client.core:get", "client.core:send", "client.core:idle", "client:get"),
        *("@scope/tool/lib/a.js:run", "@scope/tool/lib/a.js:idle"),
    ]
    assert "a secret" not in changed.stderr + listed.stderr
    assert "no module or package of the app" in proofkit("targets", "clint", cwd=repo, expect=2).stderr
