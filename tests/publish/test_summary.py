import pytest

from tests.publish.folders import links, plain
from tests.publish.github import REPOSITORY, error

RUN = f"https://git.example.test/{REPOSITORY}/actions/runs/99#artifacts"


@pytest.fixture
def summary(tmp_path, monkeypatch):
    file = tmp_path / "summary.md"
    settings = {"STEP_SUMMARY": file, "SERVER_URL": "https://git.example.test", "REPOSITORY": REPOSITORY, "RUN_ID": 99}
    for name, value in settings.items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    return file


@pytest.mark.parametrize("storage", ["branch", "attach"])
def test_a_forks_token_writes_the_summary_with_no_broken_picture(github, gh, publish, folder, summary, storage):
    github.read_only = True
    summary.write_text("Earlier")

    done = publish(folder, "--storage", storage)

    text = summary.read_text()
    assert text.startswith("Earlier\n")
    assert "proven" in text.lower()
    assert "read-only" in text
    assert "job summary instead" in done.stderr
    assert links(text) == {RUN}
    assert "![" not in text
    assert "[[" not in text
    assert not github.comments


@pytest.mark.parametrize(
    ("fork", "actor", "code"), [(True, "bob", 0), (False, "dependabot[bot]", 0), (False, "bob", 1)]
)
def test_only_a_fork_and_dependabot_are_excused_for_lacking_the_buckets_keys(
    github, publish, folder, summary, monkeypatch, fork, actor, code
):
    github.fork = fork
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request")
    monkeypatch.setenv("GITHUB_ACTOR", actor)

    publish(folder, "--storage", "s3://media", "--public-url", github.url, expect=code)

    assert "is not given the repository" in summary.read_text() if code == 0 else not summary.exists()


def test_outside_actions_a_read_only_token_is_a_failure(github, publish, folder):
    github.read_only = True

    assert "needs write access" in publish(folder, expect=1).stderr


def test_another_refusal_is_a_failure_in_actions_too(github, publish, folder, summary):
    github.fail("POST .*/comments", error(403, "Unable to create comment because issue is locked."))

    assert "locked" in publish(folder, "--summary", expect=1).stderr
    assert "proven" in summary.read_text().lower()


def test_the_summary_shows_the_comments_pictures_without_a_second_upload(github, publish, folder, summary):
    publish(folder, "--summary")

    assert links(summary.read_text()) == links(github.body)
    assert len(github.seen("blobs")) == 3


def test_the_summary_alone_needs_no_token_and_no_pull_request(github, publish, folder, summary, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")

    publish(folder, "--summary-only", named=False)

    assert "proven" in summary.read_text().lower()
    assert not github.requests


@pytest.mark.parametrize(("free", "fits"), [(12_000, True), (100, False)])
def test_the_summary_stays_within_its_mebibyte(publish, tmp_path, summary, free, fits):
    summary.write_text("x" * (2**20 - free))

    done = publish(plain(tmp_path / "evidence", description="😀" * 5000), "--summary-only")

    assert summary.stat().st_size <= 2**20
    assert ("proven" in summary.read_text().lower()) == fits
    assert ("is full" in done.stderr) != fits
