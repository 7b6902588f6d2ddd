"""Clones that lack what a comparison needs. It is fetched into the cache, and the clone stays as it was."""

import functools
import http.server
import json
import shutil
import threading

import pytest

from proofkit._builds.diff import changed_lines
from proofkit._builds.remote import Remote
from proofkit._builds.sides import resolve
from proofkit._errors import ProofkitError, UsageError
from tests.builds.repositories import BASE, clone, shallow_clone, shas, untouched, upstream
from tests.support.repos import commit, git


@pytest.fixture
def remote(tmp_path):
    return tmp_path / "remote"


def test_depth_one_single_branch_clone_asks_the_remote(remote, tmp_path, files):
    fork = upstream(remote, "develop")
    repo = shallow_clone(remote, tmp_path / "repo")
    local = commit(repo, {"local.txt": "never pushed"})
    with untouched(repo, remote):
        sides = resolve(repo)
        assert shas(sides) == (fork, local)
        assert files(sides.base) == BASE
    assert sides.base.commit.ref == "origin/develop"


def test_remote_whose_head_names_no_branch_still_has_a_main(remote, tmp_path):
    fork = upstream(remote)
    git(remote, "symbolic-ref", "HEAD", "refs/heads/never-pushed")
    assert resolve(shallow_clone(remote, tmp_path / "repo")).base.commit.sha == fork


def test_history_is_fetched_once_and_outlives_the_clone(remote, tmp_path, build):
    fork = upstream(remote)
    repo = clone(remote, tmp_path / "repo", "--depth=1", "--no-single-branch", "--branch=fix")
    other = shutil.copytree(repo, tmp_path / "other")
    with build(resolve(repo).head):
        pass
    shutil.rmtree(repo)
    shutil.rmtree(remote)
    sides = resolve(other)
    assert sides.base.commit.sha == fork
    with build(sides.head) as made:
        assert made.reused
        assert git(made.path, "log", "--format=%s").splitlines() == ["More of the fix", "Head", "Base"]


def test_unreachable_remote_is_explained_and_the_branchs_tip_is_never_used(remote, tmp_path):
    upstream(remote)
    both = clone(remote, tmp_path / "both", "--depth=1", "--no-single-branch", "--branch=fix")
    single = shallow_clone(remote, tmp_path / "single")
    shutil.rmtree(remote)
    with pytest.raises(ProofkitError, match=r"(?s)too little history.*origin: .*--unshallow"):
        resolve(both)
    with pytest.raises(ProofkitError, match=r"(?s)does not hold the branch.*origin: .*--against"):
        resolve(single)


def test_older_common_commit_in_a_shallow_clone_is_not_taken_for_the_merge_base(remote, tmp_path):
    old = upstream(remote)
    newest = git(remote, "rev-parse", "main")
    git(remote, "switch", "--quiet", "--create", "side", newest)
    for number in range(4):
        commit(remote, {"side.txt": str(number)})
    git(remote, "switch", "--quiet", "fix")
    git(remote, "merge", "--quiet", "--no-edit", "side")
    git(remote, "branch", "--delete", "--force", "side")
    git(remote, "switch", "--quiet", "main")
    repo = clone(remote, tmp_path / "repo", "--depth=4", "--no-single-branch", "--branch=fix")
    assert git(repo, "merge-base", "HEAD", "origin/main") == old
    assert resolve(repo).base.commit.sha == newest


@pytest.mark.parametrize("told_by", ["event", "subject"])
def test_trial_merge_of_a_pull_request_proves_its_head_against_the_merge_base(remote, tmp_path, monkeypatch, told_by):
    fork = upstream(remote)
    head, target = git(remote, "rev-parse", "fix", "main").split()
    git(remote, "switch", "--quiet", "--detach")
    git(remote, "merge", "--quiet", "-m", f"Merge {head} into {target}" if told_by == "subject" else "Trial", "fix")
    git(remote, "update-ref", "refs/pull/1/merge", "HEAD")
    git(remote, "branch", "--delete", "--force", "fix")  # it came from a fork
    git(tmp_path, "init", "--quiet", repo := tmp_path / "repo")
    git(repo, "remote", "add", "origin", remote.as_uri())
    git(repo, "fetch", "--quiet", "--depth=1", "origin", "+refs/pull/1/merge:refs/remotes/pull/1/merge")
    git(repo, "switch", "--quiet", "--detach", "pull/1/merge")
    if told_by == "event":
        pull_request = {"head": {"sha": head}, "base": {"ref": "main"}}
        (event := tmp_path / "event.json").write_text(json.dumps({"pull_request": pull_request}))
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(event))
    with untouched(repo):
        assert shas(resolve(repo)) == (fork, head)
    assert shas(resolve(repo, head="HEAD", against="main")) == (target, git(repo, "rev-parse", "HEAD"))


def test_refs_beyond_a_shallow_clone_are_fetched(remote, tmp_path, monkeypatch):
    fork = upstream(remote)
    git(remote, "tag", "--annotate", "--message", "Release", "v1", fork)
    repo = shallow_clone(remote, tmp_path / "repo")
    with untouched(repo):
        for number, spelling in enumerate(("HEAD~2", fork, fork[:9], "origin/main^", "v1")):
            monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / f"cache{number}"))
            assert resolve(repo, base=spelling).base.commit.sha == fork
        with pytest.raises(UsageError, match="'nowhere' is not a commit"):
            resolve(repo, base="nowhere")


def test_partial_clone_gets_its_missing_files_from_the_cache(remote, tmp_path, files):
    upstream(remote)
    git(remote, "config", "uploadpack.allowFilter", "true")
    repo = clone(remote, tmp_path / "repo", "--filter=blob:none", "--branch=fix")
    assert "?" in git(repo, "rev-list", "--objects", "--missing=print", "--all")
    with untouched(repo):
        assert changed_lines(resolve(repo)) == {"app.py": {1}, "more.txt": {1}}
        assert files(resolve(repo).base) == BASE


def test_lock_left_by_a_killed_fetch_does_not_stop_the_next(remote, tmp_path):
    fork = upstream(remote)
    repo = shallow_clone(remote, tmp_path / "repo")
    history = Remote("origin", remote.as_uri(), repo, "sha1").history()
    for ref in (f"fetched/{git(remote, 'rev-parse', 'main')}", "heads/main"):
        (history / "refs" / ref).parent.mkdir(parents=True)
        (history / "refs" / f"{ref}.lock").touch()
    assert resolve(repo).base.commit.sha == fork


class _Private(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers.get_all("Authorization") == ["Bearer job-token-1234"]:
            super().do_GET()
        else:
            self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def served(remote, monkeypatch):
    """The remote's URL over HTTP, for those with the token."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(_Private, directory=remote)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/.git"
        server.shutdown()


def test_fetch_uses_the_credentials_that_a_ci_checkout_left_and_stores_none(remote, served, tmp_path, cache):
    fork = upstream(remote)
    git(remote, "update-server-info")
    repo = shallow_clone(remote, tmp_path / "repo")
    git(repo, "remote", "set-url", "origin", served.replace("://", "://url-token-5678@"))
    with pytest.raises(ProofkitError, match="403") as refusal:
        resolve(repo)
    assert "url-token" not in str(refusal.value)
    git(repo, "config", f"http.{served}.extraheader", "Authorization: Bearer job-token-1234")
    assert resolve(repo).base.commit.sha == fork
    assert [path for path in cache.rglob("*") if path.is_file() and b"-token-" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("parent", "relative", "whole"),
    [
        ("https://example.invalid/org/app.git", "../lib.git", "https://example.invalid/org/lib.git"),
        ("https://example.invalid/org/app/", "./lib", "https://example.invalid/org/app/lib"),
        ("git@example.invalid:org/app.git", "../../other/lib.git", "git@example.invalid:other/lib.git"),
        ("git@example.invalid:app.git", "../lib.git", "git@example.invalid:lib.git"),
    ],
)
def test_relative_url_of_a_submodule_is_taken_from_its_parents(tmp_path, parent, relative, whole):
    assert Remote("origin", parent, tmp_path, "sha1").beside("lib", relative).url == whole
