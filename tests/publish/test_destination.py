import json

import pytest

from proofkit._errors import UsageError
from proofkit._publish.destination import GitHubTarget, find_destination, find_token
from tests.publish.folders import plain
from tests.publish.github import REPOSITORY, TOKEN
from tests.support.repos import git, make_repo


@pytest.fixture
def clone(tmp_path, monkeypatch):
    repo = make_repo(tmp_path / "clone", {"a": "1"}, {"a": "2"})
    git(repo, "remote", "add", "origin", f"http://github.localhost/{REPOSITORY}.git")
    monkeypatch.chdir(repo)
    return repo


@pytest.mark.parametrize(
    ("event", "ref"),
    [
        (json.dumps({"pull_request": {"number": 7}}), "refs/heads/main"),
        (json.dumps({"issue": {"number": 7, "pull_request": {}}}), "refs/heads/main"),
        ("{not JSON", "refs/pull/7/merge"),
    ],
)
def test_in_actions_nothing_has_to_be_named(github, publish, tmp_path, monkeypatch, event, ref):
    (tmp_path / "event.json").write_text(event)
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
    monkeypatch.setenv("GITHUB_REF", ref)

    publish(plain(tmp_path / "evidence"), named=False)

    assert len(github.comments) == 1


def test_the_jobs_pull_request_is_not_taken_for_another_repositorys(monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/other")
    monkeypatch.setenv("GITHUB_REF", "refs/pull/7/merge")

    with pytest.raises(UsageError, match="--pr N"):
        find_destination(REPOSITORY, None)


def test_the_real_gh_supplies_the_repository_and_the_pull_request(github, gh, publish, clone, tmp_path):
    publish(plain(tmp_path / "evidence"), named=False)

    assert len(github.seen("graphql")) == 2
    assert len(github.comments) == 1


def test_the_real_gh_supplies_the_token_of_the_apis_host(github, gh, publish, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    (tmp_path / "gh").mkdir()
    hosts = {"github.localhost": "another-hosts-token", github.url.removeprefix("http://"): TOKEN}
    (tmp_path / "gh/config.yml").write_text('version: "1"\n')
    (tmp_path / "gh/hosts.yml").write_text("".join(f'"{h}":\n  oauth_token: {t}\n' for h, t in hosts.items()))

    publish(plain(tmp_path / "evidence"))

    assert len(github.comments) == 1


@pytest.mark.parametrize(
    "remote",
    [
        "git@git.example.test:acme/shop.js.git",
        "https://user:password@git.example.test/acme/shop.js/",
        "ssh://git@git.example.test:2222/acme/shop.js.git",
    ],
)
def test_without_gh_the_repository_is_origin(clone, monkeypatch, remote):
    git(clone, "remote", "set-url", "origin", remote)
    monkeypatch.delenv("GITHUB_API_URL")
    monkeypatch.setenv("GH_HOST", "git.example.test")

    found = find_destination(None, 7)

    assert found == GitHubTarget(api_url="https://git.example.test/api/v3", repository="acme/shop.js", number=7)


def test_an_origin_on_another_forge_is_not_taken_for_github(clone, monkeypatch):
    git(clone, "remote", "set-url", "origin", "git@forge.example.test:acme/shop.git")
    monkeypatch.delenv("GITHUB_API_URL")

    with pytest.raises(UsageError, match="--github-repo"):
        find_destination(None, 7)


def test_the_token_in_the_environment_is_not_offered_to_a_server_that_it_was_not_set_for(monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")

    with pytest.raises(UsageError, match=r"no token for git\.example\.test"):
        find_token(GitHubTarget(api_url="https://git.example.test/api/v3", repository=REPOSITORY, number=7))


@pytest.mark.parametrize(
    "url", ["http://git.example.test", "git.example.test", "https://u:secret@example.test", "https://[", "https://x:y"]
)
def test_an_api_address_that_would_expose_the_token_is_refused(monkeypatch, url):
    monkeypatch.setenv("GITHUB_API_URL", url)

    with pytest.raises(UsageError, match="must be an https address"):
        find_destination(REPOSITORY, 7)


@pytest.mark.parametrize(("token", "remedy"), [("", "gh auth login"), (f"{TOKEN}\nX: y", "Set GITHUB_TOKEN again")])
def test_a_missing_or_mangled_token_gets_its_remedy(github, publish, tmp_path, monkeypatch, token, remedy):
    monkeypatch.setenv("GITHUB_TOKEN", token)

    assert remedy in publish(plain(tmp_path / "evidence"), expect=2).stderr
    assert not github.requests
