import json
import shlex
import sys
from pathlib import Path

import pytest

from proofkit._publish.storage import base
from tests.publish.folders import comparisons, links, reported
from tests.publish.github import TOKEN
from tests.report.folders import attached

UPLOADER = """
import json, os, pathlib, shutil, sys
name, kind, file = sys.argv[1:]
host = pathlib.Path("host")
host.mkdir(exist_ok=True)
if len(list(host.iterdir())) == int(os.environ.get("CAPACITY", 9)):
    sys.exit("no space for key " + os.environ["HOST_API_KEY"])
shutil.copy(file, host / name)
with open("calls", "a") as calls:
    print(json.dumps({"type": kind, "env": dict(os.environ)}), file=calls)
print("Uploading...\\nhttps://media.example.test/" + name)
"""
COMMAND = f"{shlex.join([sys.executable, '-S', '-c', UPLOADER])} {{name}} {{type}}"


def hosted(github):
    return {Path("host", url.rpartition("/")[2]).read_bytes() for url in links(github.body)}


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()]


def test_the_command_gets_each_file_whatever_its_path_and_never_the_token(github, publish, folder, monkeypatch):
    monkeypatch.setenv("INPUT_TOKEN", TOKEN)
    folder = folder.rename(folder.with_name("it's $(touch spliced) {name}"))

    publish(folder, "--upload-command", f"{COMMAND} {{file}}")

    assert hosted(github) == comparisons(folder, "png", "gif", "mp4")
    assert {call["type"] for call in calls()} == {"image/png", "image/gif", "video/mp4"}
    assert TOKEN not in Path("calls").read_text()
    assert not github.seen("/git/")


def test_a_failure_is_shown_redacted_and_a_retry_uploads_only_the_rest(github, publish, folder, monkeypatch):
    monkeypatch.setenv("HOST_API_KEY", "a-key-of-the-host")
    monkeypatch.setenv("CAPACITY", "2")
    assert "no space for key [secret:HOST_API_KEY]" in publish(folder, "--upload-command", COMMAND, expect=1).stderr
    assert not github.comments
    monkeypatch.delenv("CAPACITY")

    publish(folder, "--upload-command", COMMAND)

    assert len(calls()) == 3
    assert hosted(github) == comparisons(folder, "png", "gif", "mp4")
    assert "shutil" not in (folder / "published.json").read_text()


def test_a_public_url_takes_the_place_of_what_the_command_prints(github, publish, folder):
    publish(folder, "--upload-command", COMMAND, "--public-url", "https://cdn.example.test/x/")

    assert {url.rpartition("/")[0] for url in links(github.body)} == {"https://cdn.example.test/x"}
    assert hosted(github) == comparisons(folder, "png", "gif", "mp4")


@pytest.mark.parametrize("printed", ["", "done", "javascript:alert(1)", "https://user:password@example.test/x"])
def test_output_that_is_no_link_is_refused(github, publish, folder, printed):
    command = shlex.join([sys.executable, "-S", "-c", f"print({printed!r})"])

    assert "not a URL" in publish(folder, "--upload-command", command, expect=1).stderr
    assert not github.comments


def test_a_missing_program_is_named(publish, folder):
    assert "uplaod is not installed" in publish(folder, "--upload-command", "uplaod", expect=1).stderr


def test_an_image_too_large_for_githubs_proxy_gets_a_warning(publish, folder, monkeypatch):
    monkeypatch.setattr(base, "_LARGEST_PROXIED_IMAGE", 100)

    assert publish(folder, "--upload-command", COMMAND).stderr.count("may not show") == 2


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--storage", "dropbox"], "branch, attach or s3://"),
        (["--storage", ""], "branch, attach or s3://"),
        (["--storage", "s3://media"], "needs --public-url"),
        (["--storage", "s3://", "--public-url", "https://example.test"], "a bucket's name"),
        (["--storage", "s3://media/../x", "--public-url", "https://example.test"], "a bucket's name"),
        (["--storage", "s3://media", "--public-url", "example.test"], "http or https"),
        (["--storage", "s3://media", "--public-url", "https://example.test/?key=1"], "no user or query"),
        (["--public-url", "https://example.test"], "goes with"),
        (["--storage", "branch", "--upload-command", "up"], "Give one"),
        (["--upload-command", " "], "is empty"),
        (["--upload-command", "up 'x"], "No closing quotation"),
        (["--upload-command", "up", "--public-url", "https://example.test"], "{name}"),
        (["--github-repo", "https://example.test/acme/shop"], "OWNER/NAME"),
        (["--github-repo", "acme/.."], "OWNER/NAME"),
        (["--pr", "0"], "--pr"),
        (["--summary"], "only in GitHub Actions"),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_is_sent(github, publish, folder, options, remedy):
    assert remedy in publish(folder, *options, expect=2).stderr
    assert not github.requests


def test_a_runners_screenshots_and_videos_are_published_only_on_request(github, publish, tmp_path):
    options = (reported(attached(tmp_path / "suite")), "--upload-command", f"{COMMAND} {{file}}")

    publish(*options)
    assert not Path("host").exists()

    publish(*options, "--runner-media")
    assert hosted(github) == {b"base screenshot 1", b"base video 1", b"head screenshot 1"}
    assert [call["type"] for call in calls()] == ["image/jpeg", "image/png", "video/webm"]
