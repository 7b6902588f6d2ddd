"""The sides differ in the change, and not in the variables, tools or untracked files that they were built with."""

import hashlib
import os

import pytest

from proofkit._builds.conditions import inputs
from proofkit._builds.sides import resolve
from proofkit._errors import UsageError
from tests.builds.repositories import clone
from tests.support.repos import commit, make_repo, write_files

# The name is put together, as a dependency's would be: no file of the project has it.
READS = "printenv SHOP_TRIES > made; printenv $(echo DEP)_MODE >> made; printenv GITHUB_RUN_NUMBER >> made; true"


@pytest.fixture
def repo(tmp_path):
    base = {
        "make": READS,
        ".gitignore": "tries\n.env\n*.log\nunread\n",
        ".github/ci.yml": "GITHUB_RUN_ID",
        "app": "tries",
    }
    return make_repo(tmp_path / "repo", base, {"README.md": "UNRELATED"})


@pytest.fixture
def run(repo, build_both, monkeypatch):
    """Builds under these variables. Returns what each side's build wrote, and the sides that were built anew."""

    def run(script="sh make", only=("base", "head"), **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            with build_both(resolve(repo), script, only=only) as builds:
                made = [(build.path / "made").read_text().strip() for build in builds.values()]
                return made, [side for side, build in builds.items() if not build.reused]

    return run


@pytest.mark.parametrize("variable", ["SHOP_TRIES", "DEP_MODE", "GITHUB_RUN_NUMBER"])
@pytest.mark.parametrize("before", ["1", None])
def test_base_is_built_again_with_the_variables_that_head_gets(run, monkeypatch, variable, before):
    monkeypatch.delenv(variable, raising=False)
    run(only=["base"], **({variable: before} if before else {}))
    assert run(**{variable: "5"}) == (["5", "5"], ["base", "head"])


def test_two_builds_that_were_made_apart_are_not_paired(run):
    run(only=["base"], DEP_MODE="1")
    run(only=["head"], DEP_MODE="5")
    assert run(DEP_MODE="5") == (["5", "5"], ["base"])


def test_only_a_variable_that_may_matter_costs_a_build(run, repo):
    run(SHOP_TRIES="1", GITHUB_RUN_ID="1", TERM_SESSION_ID="1")
    assert run(SHOP_TRIES="1", UNRELATED="2")[1] == []
    commit(repo, {"more": ""})
    assert run(SHOP_TRIES="1", GITHUB_RUN_ID="3", TERM_SESSION_ID="3")[1] == ["head"]
    assert run(SHOP_TRIES="4")[0] == ["4", "4"]
    assert run(SHOP_TRIES="4", NODE_ENV="production")[1] == ["base", "head"]


@pytest.mark.parametrize(("shim", "script"), [("shims/tool", "tool > made"), ("bin/node", "sh indirect")])
def test_version_behind_a_shim_counts(run, repo, tmp_path, monkeypatch, shim, script):
    commit(repo, {"indirect": "node > made"})
    write_files(tmp_path, {shim: f"#!/bin/sh\ncat {tmp_path}/chosen\n", "chosen": "v20"})
    (tmp_path / shim).chmod(0o755)
    monkeypatch.setenv("PATH", f"{(tmp_path / shim).parent}:{os.environ['PATH']}")
    before = inputs(*_sides(repo), [("sh", "-c", script)], ())
    assert [run(script, only=["head"]) for _ in range(2)] == [(["v20"], ["head"]), (["v20"], [])]
    write_files(tmp_path, {"chosen": "v22"})
    assert run(script, only=["head"]) == (["v22"], ["head"])
    after = inputs(*_sides(repo), [("sh", "-c", script)], ())
    assert [(before[name], after[name]) for name in after if before[name] != after[name]] == [("v20", "v22")]


def _sides(repo):
    sides = resolve(repo)
    return sides.base, sides.head


def test_parts_differ_by_copy_files_and_variables_but_tell_nothing_of_a_short_secret(repo, monkeypatch):
    def part(env="TRIES=1\nDB_PASSWORD=hunter2abc\n", **variables):
        write_files(repo, {".env": env})
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return inputs(*_sides(repo), [("sh", "make")], [".env"])

    first = part()
    assert first == part("TRIES=1\nDB_PASSWORD=letmein123\n", GITHUB_RUN_NUMBER="9", UNRELATED="1", NPM_TOKEN="x")
    assert first["the copy files"] != part("TRIES=5\nDB_PASSWORD=hunter2abc\n")["the copy files"]
    assert first["the copy files"] not in hashlib.sha256((repo / ".env").read_bytes()).hexdigest()
    assert (
        "SHOP_TRIES" in part(SHOP_TRIES="1")["the build's variables"] != part(SHOP_TRIES="5")["the build's variables"]
    )


def test_supplied_checkout_must_have_the_copy_files(repo, tmp_path, build_both):
    base = clone(repo, tmp_path / "base", "--branch=main")
    write_files(repo, {"tries": "5"})
    for there in ({}, {"tries": "1"}):
        write_files(base, there)
        with (
            pytest.raises(UsageError, match="copy names tries"),
            build_both(resolve(repo, base_dir=base), copy=["tries"]),
        ):
            pass
    write_files(base, {"tries": "5"})
    with build_both(resolve(repo, base_dir=base), copy=["tries"]) as builds:
        assert (builds["head"].path / "tries").read_text() == "5"


@pytest.mark.parametrize(
    ("on_base", "on_head", "refused"),
    [
        ({}, {"tries": "5"}, "tries"),
        ({"tries": "1"}, {"tries": "5"}, "tries"),
        ({".env": "A=1"}, {".env": "A=2"}, r"\.env"),
        ({"tries": "5"}, {"tries": "5", "unread": "", "app.log": ""}, None),
    ],
)
def test_ignored_file_that_the_app_may_read_must_be_alike(repo, tmp_path, build_both, on_base, on_head, refused):
    write_files(base := clone(repo, tmp_path / "base", "--branch=main"), on_base)
    write_files(repo, on_head)
    building = build_both(resolve(repo, base_dir=base, head_dir=repo))
    if refused:
        with pytest.raises(UsageError, match=f"holds {refused}, which git ignores"), building:
            pass
    else:
        with building as builds:
            assert builds["head"].path == repo
