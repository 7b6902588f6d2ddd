import os
import shutil

import pytest

from proofkit._builds import packing
from proofkit._builds.build import copied_secrets
from proofkit._builds.diff import changed_lines, changes_only_scenarios
from proofkit._builds.sides import resolve
from proofkit._errors import ProofkitError, UsageError
from tests.support.repos import commit, git, make_repo, write_files


def test_packed_side_builds_where_there_is_no_repository(repo, build, tmp_path, monkeypatch):
    (repo / "run").symlink_to("/bin/sh")
    (repo / "app.py").chmod(0o755)
    commit(repo, {})
    write_files(repo, {".env": "TOKEN=copied-secret"})
    head, script = resolve(repo).head, "git status --short > status; git rev-parse HEAD > version"
    data = packing.pack(head, [".env"])
    with build(head, script, copy=[".env"]), build(packing.unpack(data), script, copy=[".env"]) as same:
        assert same.reused
    shutil.rmtree(repo)
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "worker"))
    arrived = packing.unpack(data)
    assert arrived.commit == head.commit
    assert [secret.value for secret in copied_secrets(arrived.root, [".env"])] == ["copied-secret"]
    with build(arrived, script, copy=[".env"]) as made:
        assert (made.path / "version").read_text().strip() == head.commit.sha
        assert (made.path / "status").read_text() == "?? .env\n?? status\n"
        assert os.readlink(made.path / "run") == "/bin/sh"


def test_damaged_packed_side_is_refused_every_time(repo):
    data = packing.pack(resolve(repo).head, ())
    for damaged in (data[: len(data) // 2], data[: len(data) // 2], b""):
        with pytest.raises(ProofkitError, match="arrived damaged"):
            packing.unpack(damaged)


def test_supplied_checkout_cannot_travel(repo):
    with pytest.raises(UsageError, match="cannot be sent"):
        packing.pack(resolve(repo, head_dir=repo).head, ())


def test_changed_lines_are_heads(tmp_path):
    ten = "".join(f"line {number}\n" for number in range(1, 11))
    base = {"edited": ten, "shorter": ten + "x", "old name": ten + "moved\n", "gone": "gone", "image": b"\0a"}
    head = {
        "edited": ten.replace("line 2\n", "++ b\n@@ -1 +99 @@\n").replace("line 9", "nine"),
        "shorter": ten.replace("line 5\n", "") + "x",
        "old name": None,
        'néw\t"name"': ten + "moved on\n",
        "gone": None,
        "image": b"\0b",
    }
    repo = make_repo(tmp_path / "repo", base, head)
    git(repo, "config", "diff.external", "false")
    write_files(repo, {"a b.py": "one\ntwo"})
    expected = {"edited": {2, 3, 10}, "shorter": {4}, 'néw\t"name"': {11}}
    assert changed_lines(resolve(repo)) == expected
    assert changed_lines(resolve(repo, dirty=True)) == expected | {"a b.py": {1, 2}}
    assert changed_lines(resolve(repo, head_dir=repo)) == expected | {"a b.py": {1, 2}}


DECLARES = "import proofkit as pk\n@pk.proof()\ndef works(run): pass\n"


@pytest.mark.parametrize(
    ("head", "targets", "expected"),
    [
        ({"proof.py": DECLARES + "# edited"}, [], True),
        ({"steps.py": "edited", "calls.har": "edited", "added.py": "", "other/proof.py": DECLARES}, [], True),
        ({"proof.py": DECLARES + "# edited", "server.py": "import prices  # fixed"}, [], False),
        ({"prices.py": "fixed"}, [], False),
        ({"steps.py": "fixed"}, ["steps.py:fetch"], False),
        ({"steps.py": "fixed"}, ["steps:fetch"], False),
        ({"proof.py": DECLARES + 'START = "{python} -m steps"', "steps.py": "fixed"}, [], False),
    ],
    ids=["scenario", "its-files", "app", "module-of-both", "target", "dotted-target", "started"],
)
def test_module_that_the_scenario_imports_is_the_apps_if_the_app_uses_it(tmp_path, head, targets, expected):
    its = {"proof.py": "import steps\nHAR = 'calls.har'\n" + DECLARES, "steps.py": "", "prices.py": "", "calls.har": ""}
    repo = make_repo(tmp_path / "repo", {**its, "server.py": "import prices", "README.md": "steps"}, head)
    files = [repo / name for name in (*its, "added.py")]
    assert changes_only_scenarios(resolve(repo), repo / "proof.py", files, targets) == expected
