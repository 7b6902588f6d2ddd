import os
import time

import pytest

from proofkit._builds.cache import IN_USE, MAX_IDLE_DAYS, keep, prune
from proofkit._builds.sides import resolve
from proofkit._disks import os_errors_explained
from proofkit._errors import ProofkitError, UsageError
from tests.support.repos import write_files


@pytest.fixture
def use(repo, build):
    head = resolve(repo).head

    def use(name):
        with build(head, f"head -c 1000000 /dev/urandom > {name}") as made:
            return made.path

    return use


def test_prune_frees_what_is_unused_and_says_how_much(repo, build, use, cache):
    unused = use("a")
    write_files(cache, {"builds/not ours/file": ""})
    with build(resolve(repo).base, "mkdir -p locked/in; chmod 500 locked") as held:
        pruned = prune()
        assert (pruned.builds, pruned.in_use, held.path.exists(), unused.exists()) == (1, 1, True, False)
        assert 1_000_000 <= pruned.freed < 1_200_000
    assert prune().builds == 1
    assert os.listdir(cache / "builds") == ["not ours"]


def test_new_build_evicts_the_longest_unused_past_the_bound(use, monkeypatch):
    monkeypatch.setenv("PROOFKIT_CACHE_GB", "0.0025")
    first, second = use("a"), use("b")
    use("a")
    third = use("c")
    assert [each.exists() for each in (first, second, third)] == [True, False, True]


def test_build_that_is_unused_for_a_month_goes(use):
    old, long_ago = use("a"), time.time() - (MAX_IDLE_DAYS + 1) * 86_400
    os.utime(old.parents[1] / IN_USE, (long_ago, long_ago))
    assert use("b").exists()
    assert not old.exists()


def test_prune_keeps_the_uncommitted_files_of_a_live_run(repo, files):
    write_files(repo, {"app.py": "edit"})
    head = resolve(repo, dirty=True).head
    prune()
    assert files(head)["app.py"] == "edit"


@pytest.mark.parametrize("bound", ["lots", "-1", "nan"])
def test_bad_bound_is_refused(use, monkeypatch, bound):
    monkeypatch.setenv("PROOFKIT_CACHE_GB", bound)
    with pytest.raises(UsageError, match="PROOFKIT_CACHE_GB must be"):
        use("a")


@pytest.mark.parametrize("place", ["file", "file/below/it", "loop"])
def test_cache_that_cannot_be_made_names_the_variable_that_moves_it(tmp_path, monkeypatch, place):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / place))
    with pytest.raises(ProofkitError, match="Set PROOFKIT_CACHE_DIR"), os_errors_explained():
        keep("builds", "any")
    with pytest.raises(ProofkitError, match=r"other: No such file or directory\.$"), os_errors_explained():
        (tmp_path / "other").read_text()
