"""S3 storage, against a real SeaweedFS that checks signatures."""

import urllib.request

import pytest

from proofkit._publish.storage.bucket import Bucket
from tests.publish.folders import comparisons, links


def fetched(github):
    served = {}
    for url in links(github.body):
        with urllib.request.urlopen(url) as response:
            served[response.headers["Content-Type"]] = response.read()
    return served


@pytest.mark.parametrize(
    ("storage", "public"),
    [("s3://media", "media"), ("s3://media/a b/ü/", "media/"), ("s3://media/pull/requests", "media/pull/requests")],
)
def test_anyone_can_read_the_comments_media_from_the_bucket(github, publish, folder, endpoint, storage, public):
    done = publish(folder, "--storage", storage, "--public-url", f"{endpoint}/{public}")

    served = fetched(github)
    assert set(served) == {"image/png", "image/gif", "video/mp4"}
    assert set(served.values()) == comparisons(folder, "png", "gif", "mp4")
    assert "Warning" not in done.stderr
    assert not github.seen("/git/")


def test_a_wrong_key_is_a_failure_and_posts_nothing(github, publish, folder, endpoint, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")

    said = publish(folder, "--storage", "s3://media", "--public-url", f"{endpoint}/media", expect=1).stderr

    assert "SignatureDoesNotMatch" in said
    assert not github.comments


def test_a_retry_needs_the_bucket_only_for_the_rest(github, publish, folder, endpoint, monkeypatch):
    options = ["--storage", "s3://media/retried", "--public-url", f"{endpoint}/media"]
    github.read_only = True
    publish(folder, *options, expect=1)
    github.read_only = False
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")

    publish(folder, *options)

    assert set(fetched(github).values()) == comparisons(folder, "png", "gif", "mp4")


def test_a_bucket_that_is_not_public_gets_a_warning_and_never_the_token(publish, folder, endpoint, elsewhere):
    assert "403" in publish(folder, "--storage", "s3://private", "--public-url", f"{endpoint}/private").stderr
    assert "may not show" in publish(folder, "--storage", "s3://private", "--public-url", elsewhere.url).stderr
    assert [request.headers.get("Authorization") for request in elsewhere.requests] == [None]
    assert elsewhere.requests[0].headers["User-Agent"].startswith("proofkit/")


def test_missing_credentials_are_named(publish, folder, elsewhere):
    said = publish(folder, "--storage", "s3://media", "--public-url", elsewhere.url, expect=1).stderr

    assert "Unable to locate credentials" in said


def test_an_upload_has_no_acl_and_none_of_the_checksums_that_r2_lacks(publish, folder, endpoint, monkeypatch):
    sent = []
    bucket = Bucket.parse("s3://media/r2", f"{endpoint}/media")
    bucket._client.meta.events.register("before-send", lambda request, **_: sent.extend(request.headers))
    monkeypatch.setattr(Bucket, "parse", lambda *_: bucket)

    publish(folder, "--storage", "s3://media/r2")

    assert {name.lower() for name in sent if name.lower().startswith("x-amz")} == {"x-amz-content-sha256", "x-amz-date"}
