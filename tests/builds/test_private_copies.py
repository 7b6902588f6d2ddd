"""Whatever a cell does to its copy of a build reaches no other cell, no later run and no checkout of the user's."""

import os
import subprocess
import sys

import pytest

from proofkit._builds import private
from proofkit._builds.build import NotPrivate
from proofkit._builds.sides import resolve
from tests.builds.repositories import untouched
from tests.support.repos import commit, write_files
from tests.support.tools import tool

MAKE = """
    mkdir -p data/deep empty node_modules/dep; echo seed > data/deep/app.db; ln -s app.py link; chmod 555 data/deep
    echo code > node_modules/dep/index.js; echo rows > node_modules/dep/db.json
"""
DAMAGE = [
    "mkdir -p new/deep .next/cache; touch new/deep/file .next/cache/answer",
    "echo more >> data/deep/app.db",
    "cp -p app.py was; echo HEAD > app.py; touch -r was app.py; rm was",
    "mkdir __pycache__; touch __pycache__/app.pyc; echo edit > app.py",
    "rm kept.txt; chmod +x app.py; rmdir empty; mkfifo pipe",
    "rm link; ln -s kept.txt link",
    "rm app.py; mkdir app.py; touch app.py/in",
    "chmod -R u+w data; rm -r data; ln -s $OUTSIDE data",
    "cd node_modules/dep; echo more >> db.json; echo other > new; mv new index.js",
    "chmod -R u+w .; rm -r $PWD",
]


def _state(folder):
    return {
        path.relative_to(folder): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
        if ".git" not in path.parts
    }


def _sh(script, folder, **env):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def head(repo):
    return resolve(repo).head


def test_every_kind_of_change_stays_in_its_cell(head, build, tmp_path):
    write_files(tmp_path, {"outside/deep/app.db": "precious"})
    with build(head, MAKE) as made, made.private_copy() as beside, untouched(made.path, beside, tmp_path / "outside"):
        as_built, folders = _state(made.path), set()
        for damage in (*DAMAGE, "touch last"):
            with made.private_copy() as folder:
                assert _state(folder) == as_built
                _sh(damage, folder, OUTSIDE=str(tmp_path / "outside"))
            folders.add(folder)
    assert (folders, _state(folder)) == ({folder}, as_built)


def test_later_run_reuses_the_copy_and_its_bytecode_and_a_run_beside_it_gets_another(head, build):
    with build(head, MAKE) as made, made.private_copy() as first:
        write_files(first, {"__pycache__/app.pyc": "", "app.db": ""})
    with (
        build(head, MAKE) as made,
        made.private_copy() as again,
        build(head, MAKE) as same,
        same.private_copy() as other,
    ):
        assert (made.reused, same.path, again) == (True, made.path, first)
        assert other != again
        assert [(again / name).exists() for name in ("__pycache__/app.pyc", "app.db")] == [True, False]


def test_virtualenv_and_absolute_paths_lead_into_the_copy(repo, build):
    commit(repo, {"src/shop.py": "", "web/main.js": "console.log(require.resolve('dep'), require.resolve('own'))"})
    make = f"""
        {sys.executable} -m venv --without-pip .venv; echo $PWD/src > $(echo .venv/lib/*/site-packages)/shop.pth
        printf '#!%s/.venv/bin/python\\nimport shop, sys; print(sys.prefix, shop.__file__)' $PWD > .venv/bin/shop
        chmod +x .venv/bin/shop; mkdir -p node_modules/dep own; touch node_modules/dep/index.js own/index.js
        ln -s $PWD/own node_modules/own; echo $PWD/data $PWD-other > settings
    """
    with build(resolve(repo).head, make) as made, made.private_copy() as folder:
        printed = _sh(
            f".venv/bin/shop; {tool('node')} web/main.js; git rev-parse --show-toplevel; cat settings", folder
        )
    inside = (".venv", "src/shop.py", "node_modules/dep/index.js", "own/index.js", "", "data")
    assert printed.split() == [*(str(folder / path) for path in inside), f"{made.path}-other"]


@pytest.mark.parametrize("shared", ["node_modules/dep/index.js", "large.db"])
def test_rewriting_a_shared_file_is_noticed_and_a_whole_copy_allows_it(head, build, monkeypatch, shared):
    monkeypatch.setattr(private, "MOST_COPIED", 1000)
    make = f"{MAKE} head -c 2000 /dev/zero > large.db"
    with build(head, make) as made, untouched(made.path), made.private_copy(whole=True) as folder:
        _sh(f"echo patched > {shared}", folder)
    noticed = pytest.raises(NotPrivate, match=f"{shared} in .* serial=True")
    with build(head, make) as made, noticed, made.private_copy() as folder:
        _sh(f"echo patched > {shared}", folder)
    with build(head, make) as made:
        assert (made.reused, b"patched" in (made.path / shared).read_bytes()) == (False, False)


@pytest.mark.parametrize(
    ("change", "reused"), [("__pycache__/app.pyc", True), ("new/app.db", False), ("app.py", False)]
)
def test_build_that_was_changed_in_the_cache_is_made_again(head, build, change, reused):
    with build(head) as made:
        write_files(made.path, {change: "edit"})
    with build(head) as made:
        assert made.reused == reused


def test_supplied_checkout_is_neither_built_nor_written_to_and_still_reaches_its_neighbours(repo, build, cache):
    commit(repo, {"apps/web/app.py": "", "apps/shared.txt": "near ", "top.txt": "far"})
    write_files(repo, {"apps/web/out/plan.json": "", "apps/web/proof.py": ""})
    web = repo / "apps/web"
    side = resolve(repo, head_dir=web, not_app=[web / "out", web / "proof.py"]).head
    with untouched(repo), build(side, "touch built") as made, made.private_copy() as folder:
        assert sorted(os.listdir(folder)) == ["app.py", "proof.py"]
        assert _sh("touch app.db; echo edit > app.py; cat ../shared.txt ../../top.txt", folder) == "near far"
    assert os.listdir(cache / "supplied") == []


def test_supplied_checkout_that_is_edited_during_the_run_is_not_run(repo, build):
    with build(resolve(repo, head_dir=repo).head) as made:
        write_files(repo, {"app.py": "edited since"})
        with pytest.raises(NotPrivate, match=r"app\.py in .* changed during the run"), made.private_copy():
            pass
