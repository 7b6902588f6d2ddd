import pytest

from proofkit._publish.storage import attach
from tests.publish.folders import comparisons, links
from tests.publish.github import error


def players(github):
    """GitHub plays an attached video whose address is a paragraph by itself."""
    return {github.attachments[line] for line in github.body.split("\n\n") if line in github.attachments}


def test_the_real_gh_attaches_a_video_that_plays_and_a_retry_sends_nothing(github, gh, publish, folder):
    publish(folder, "--storage", "attach")
    publish(folder, "--storage", "attach")

    assert players(github) == comparisons(folder, "mp4")
    assert {github.download(url) for url in links(github.body)} == comparisons(folder, "png", "mp4")
    assert len(github.attachments) == 2
    assert not github.seen("/git/")


def test_without_gh_it_falls_back_to_the_branch_and_says_so(github, publish, folder):
    said = publish(folder, "--storage", "attach").stderr

    assert said.count("gh is not installed). Falling back to the branch") == 1
    assert {github.download(url) for url in links(github.body)} == comparisons(folder, "png", "gif", "mp4")


@pytest.mark.parametrize("attached", [0, 1])
def test_what_github_will_not_attach_goes_to_the_branch(github, gh, publish, folder, attached):
    github.fail("user-attachments", error(404, "Not Found"), skip=attached, times=99)

    said = publish(folder, "--storage", "attach").stderr

    assert said.count("HTTP 404") == 1
    assert len(github.attachments) == attached
    assert {github.download(url) for url in links(github.body)} == comparisons(folder, "png", "gif", "mp4")


def test_one_file_that_is_too_large_does_not_stop_the_others(github, gh, publish, folder, monkeypatch):
    monkeypatch.setattr(attach, "_LARGEST_ON_ANY_PLAN", 100)
    github.fail("user-attachments", error(422, "Too big"))

    publish(folder, "--storage", "attach")

    assert players(github) == comparisons(folder, "mp4")
    assert {github.download(url) for url in links(github.body)} == comparisons(folder, "png", "mp4")


@pytest.mark.parametrize(
    ("api", "uploads"),
    [
        ("https://api.example.test", "https://uploads.example.test"),
        ("https://git.example.test/api/v3", "https://git.example.test/api/uploads"),
    ],
)
def test_attachments_go_to_the_same_github_as_the_comment(api, uploads):
    assert attach.upload_url(api) == f"{uploads}/user-attachments/assets"
