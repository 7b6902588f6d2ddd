import json
import os
import pickle

import pytest

from proofkit._builds.git import repository_root
from proofkit._builds.sides import resolve
from proofkit._errors import ProofkitError, UsageError
from tests.builds.repositories import BASE, HEAD, clone, shas, untouched, upstream
from tests.support.repos import commit, git, make_repo, write_files


def test_base_is_the_merge_base_and_not_the_tip_of_the_default_branch(tmp_path, files):
    fork = upstream(repo := tmp_path / "repo")
    git(repo, "switch", "--quiet", "fix")
    with untouched(repo):
        sides = pickle.loads(pickle.dumps(resolve(repo)))
        assert files(sides.base) == BASE
    assert shas(sides) == (fork, git(repo, "rev-parse", "fix"))
    assert (sides.head.commit.subject, sides.head.commit.tree) == ("More of the fix", git(repo, "rev-parse", "fix:"))
    assert (sides.base.commit.ref, sides.warnings) == ("main", ())


@pytest.mark.parametrize("branch", ["master", "trunk"])
def test_usual_default_branches_are_found_without_a_remote(repo, branch):
    git(repo, "branch", "--move", "main", branch)
    assert resolve(repo).base.commit.ref == branch


def test_unusual_default_branch_without_a_remote_asks_for_against(repo):
    git(repo, "branch", "--move", "main", "develop")
    with pytest.raises(UsageError, match=r"Cannot tell the default branch.*--against"):
        resolve(repo)
    assert resolve(repo, against="develop").base.commit.subject == "Base"


def test_remotes_default_branch_beats_a_local_main(tmp_path):
    fork = upstream(tmp_path / "remote", default="develop")
    repo = clone(tmp_path / "remote", tmp_path / "repo", "--branch=fix", "--origin=company")
    git(repo, "branch", "main", "fix")
    base = resolve(repo).base.commit
    assert (base.sha, base.ref) == (fork, "company/develop")


def test_stale_local_branch_does_not_credit_head_with_other_peoples_commits(tmp_path):
    fork = upstream(tmp_path / "remote")
    repo = clone(tmp_path / "remote", tmp_path / "repo", "--branch=fix")
    git(repo, "branch", "main", fork)
    git(repo, "rebase", "--quiet", "origin/main")
    assert resolve(repo, against="main").base.commit.sha == git(repo, "rev-parse", "origin/main")


@pytest.mark.parametrize("how", ["local", "moved on", "only on the remote", "uncommitted"])
def test_stacked_branch_asks_where_the_change_begins(repo, tmp_path, how):
    lower = git(repo, "rev-parse", "HEAD")
    if how == "only on the remote":
        git(repo, "switch", "--quiet", "main")
        repo = clone(repo, tmp_path / "clone")
    elif how == "moved on":
        commit(repo, {"more.txt": ""})
    git(repo, "switch", "--quiet", "--create", "upper", lower)
    (write_files if (dirty := how == "uncommitted") else commit)(repo, {"upper.txt": "upper"})
    with pytest.raises(UsageError, match=r"(?s)--against (origin/)?fix\..*--against (origin/)?main\."):
        resolve(repo, dirty=dirty)
    assert resolve(repo, against="fix", dirty=dirty).base.commit.sha == lower
    assert resolve(repo, against="main", dirty=dirty).base.commit.subject == "Base"


def test_heads_own_pushes_and_branches_on_top_of_it_are_no_stack(tmp_path):
    fork = upstream(tmp_path / "remote")
    repo = clone(tmp_path / "remote", tmp_path / "repo", "--branch=fix")
    git(repo, "commit", "--quiet", "--amend", "--message", "Reworded")
    git(repo, "branch", "backup")
    git(repo, "switch", "--quiet", "--create", "next")
    commit(repo, {"next.txt": ""})
    git(repo, "switch", "--quiet", "fix")
    assert resolve(repo).base.commit.sha == resolve(repo, head="fix~1").base.commit.sha == fork
    git(repo, "switch", "--quiet", "--detach")
    assert resolve(repo).base.commit.sha == fork


@pytest.mark.parametrize("newer", ["upstream/main", "main", "FETCH_HEAD"])
def test_forks_stale_default_branch_does_not_credit_head_with_upstreams_commits(tmp_path, newer):
    project = make_repo(tmp_path / "project", BASE, HEAD)
    git(project, "switch", "--quiet", "main")
    repo = clone(clone(project, tmp_path / "fork"), tmp_path / "repo")
    theirs = commit(project, {"app.py": "somebody else's fix"})
    if newer == "upstream/main":
        git(repo, "remote", "add", "--fetch", "upstream", project)
    else:
        git(repo, "pull" if newer == "main" else "fetch", "--quiet", project, "main")
    git(repo, "switch", "--quiet", "--create", "mine", theirs)
    commit(repo, {"README": ""})
    base = resolve(repo).base.commit
    assert (base.sha, base.ref) == (theirs, newer)


def test_change_committed_on_the_default_branch_is_compared_with_the_remotes(repo, tmp_path):
    git(repo, "switch", "--quiet", "main")
    commit(mine := clone(repo, tmp_path / "mine"), {"new.txt": ""})
    assert resolve(mine).base.commit.sha == git(repo, "rev-parse", "main")


def test_pull_requests_base_branch_in_ci_beats_the_default(repo, monkeypatch):
    git(repo, "switch", "--quiet", "--create", "upper")
    commit(repo, {"upper.txt": "upper"})
    monkeypatch.setenv("GITHUB_BASE_REF", "fix")
    assert resolve(repo).base.commit.subject == "Head"
    assert resolve(repo, against="main").base.commit.subject == "Base"
    monkeypatch.setenv("GITHUB_BASE_REF", "a-branch-of-another-repository")
    with pytest.raises(UsageError, match="with fix that main lacks"):
        resolve(repo)


def test_ordinary_merge_commit_is_head_itself_even_in_ci(tmp_path, monkeypatch):
    upstream(repo := tmp_path / "repo")
    git(repo, "switch", "--quiet", "fix")
    git(repo, "merge", "--quiet", "--no-edit", "main")
    merged = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "--quiet", "--detach")
    (event := tmp_path / "event.json").write_text(json.dumps({"pull_request": {"head": {"sha": merged}}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(event))
    assert shas(resolve(repo)) == (git(repo, "rev-parse", "main"), merged)


def test_any_spelling_of_a_commit_works(repo):
    base = git(repo, "rev-parse", "main")
    git(repo, "tag", "--annotate", "--message", "Release", "v1", "main")
    for spelling in ("HEAD~1", base[:8], "v1", ":/Base"):
        assert resolve(repo, base=spelling).base.commit.sha == base


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": "mian"}, "--base 'mian' is not a commit.*Did you mean main"),
        ({"head": "--all"}, "--head '--all' is not a commit"),
        ({"head": "main..fix"}, "is not a commit"),
        ({"head": "^main"}, "is not a commit"),
        ({"base": "HEAD:app.py"}, "is not a commit"),
        ({"against": "nowhere"}, "--against 'nowhere'"),
        ({"base": ""}, "--base is empty"),
        ({"base": "main", "against": "main"}, "--base and --against each say"),
        ({"head": "fix", "dirty": True}, "--head and --dirty each say"),
    ],
)
def test_bad_refs_are_refused_by_name(repo, options, message):
    with pytest.raises(UsageError, match=message):
        resolve(repo, **options)


def test_what_is_no_usable_repository_is_explained(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="is not in a git repository"):
        resolve(tmp_path)
    git(tmp_path, "init", "--quiet", "empty")
    with pytest.raises(UsageError, match="has no commit yet"):
        resolve(tmp_path / "empty")
    git(tmp_path, "init", "--quiet", "--bare", "bare")
    with pytest.raises(UsageError, match="is not a working tree"):
        resolve(tmp_path / "bare")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ProofkitError, match="needs git"):
        resolve(tmp_path / "empty")


def test_unrelated_histories_have_no_base(repo):
    git(repo, "switch", "--quiet", "--orphan", "other")
    commit(repo, {"other.txt": "other"})
    with pytest.raises(UsageError, match="share no history"):
        resolve(repo)


def test_head_on_the_default_branch_is_warned_of(repo):
    git(repo, "switch", "--quiet", "main")
    [warning] = resolve(repo).warnings
    assert "base is the same commit" in warning


def test_cache_inside_the_repository_is_refused_before_it_is_made(repo, monkeypatch):
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(repo / ".cache"))
    with untouched(repo), pytest.raises(UsageError, match="inside the repository"):
        resolve(repo)


def test_awkward_paths_work_from_a_subfolder(tmp_path, files, monkeypatch):
    awkward = 'my répo: "日本"'
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / f"cache of {awkward}"))
    repo = make_repo(tmp_path / awkward, {"apps/wéb app/a b.py": "base"}, {"apps/wéb app/a b.py": "head"})
    write_files(repo, {"apps/wéb app/ü\n*.py": "new"})
    assert repository_root(repo / "apps/wéb app/a b.py") == repo
    sides = resolve(repo / "apps/wéb app", dirty=True)
    assert sides.root == repo
    assert files(sides.base) == {"apps/wéb app/a b.py": "base"}
    assert files(sides.head) == {"apps/wéb app/a b.py": "head", "apps/wéb app/ü\n*.py": "new"}


def test_linked_worktree_has_its_own_head_and_changes(repo, tmp_path, files):
    git(repo, "worktree", "add", "--quiet", "-b", "other", linked := tmp_path / "linked", "main")
    commit(linked, {"app.py": "other\n"})
    write_files(linked, {"kept.txt": "edited\n"})
    with untouched(repo, linked):
        assert files(resolve(linked, dirty=True).head) == {"app.py": "other\n", "kept.txt": "edited\n"}


def test_no_hook_runs(repo, tmp_path, files, monkeypatch):
    names = ("post-checkout", "post-index-change", "pre-commit", "reference-transaction", "fsmonitor")
    for name in names:
        write_files(tmp_path, {f"template/hooks/{name}": f"#!/bin/sh\ntouch {tmp_path}/ran\nexit 1\n"})
        (tmp_path / "template/hooks" / name).chmod(0o755)
    hooks = tmp_path / "template/hooks"
    settings = f"[core]\nhooksPath={hooks}\nfsmonitor={hooks}/fsmonitor\nautocrlf=true\n[commit]\ngpgSign=true\n"
    write_files(tmp_path, {"gitconfig": f"{settings}[init]\ntemplateDir={hooks.parent}\n", "repo/new.txt": "new\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    assert files(resolve(repo, dirty=True).head) == {**BASE, **HEAD, "new.txt": "new\n"}
    assert not (tmp_path / "ran").exists()


def test_variables_that_a_git_hook_inherits_do_not_aim_git_at_the_repository(repo, build, monkeypatch):
    for name, value in {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index", "GIT_WORK_TREE": ""}.items():
        monkeypatch.setenv(name, str(repo / value))
    with untouched(repo), build(resolve(repo).base, "touch made && git add made") as made:
        assert (made.path / "app.py").read_text() == "base\n"


def test_sha256_repository_works(tmp_path, files, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    repo = make_repo(tmp_path / "repo", BASE, HEAD)
    monkeypatch.delenv("GIT_DEFAULT_HASH")
    sides = resolve(repo)
    assert len(sides.base.commit.sha) == 64
    assert files(sides.base) == BASE


def test_checkout_is_a_repository_that_can_describe_itself(repo, build):
    git(repo, "tag", "--annotate", "--message", "Release", "v1.2", "main")
    os.symlink("app.py", repo / "link")
    (repo / "app.py").chmod(0o755)
    commit(repo, {".gitattributes": "kept.txt export-ignore\n"})
    with build(resolve(repo).head, "git describe --dirty > version") as made:
        assert (made.path / "version").read_text().strip() == git(repo, "describe")
        assert os.readlink(made.path / "link") == "app.py"
        assert os.access(made.path / "app.py", os.X_OK)
        assert (made.path / "kept.txt").exists()
        assert not made.path.is_relative_to(repo)
