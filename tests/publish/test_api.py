import shutil
import ssl
import subprocess
from email.utils import formatdate

import pytest

from tests.publish.folders import comparisons, links, plain
from tests.publish.github import HANG_UP, TOKEN, GitHub, error

OPENSSL = shutil.which("openssl")
THEN = 1_000_000_000  # GitHub's clock, far from ours
SPENT = {"X-RateLimit-Remaining": 0, "Date": formatdate(THEN, usegmt=True)}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (error(403, "You have exceeded a secondary rate limit", {"Retry-After": 7}), [7, 7]),
        (error(429, "Slow down", {"Retry-After": 3}), [3, 3]),
        (error(403, "API rate limit exceeded", {**SPENT, "X-RateLimit-Reset": THEN + 30}), [31, 31]),
        (error(403, "You have exceeded a secondary rate limit"), [60, 120]),
        (error(429, "Slow down", {"Retry-After": "soon"}), [60, 120]),
        (error(503, "Unavailable", {"Retry-After": 9}), [9, 9]),
        ((502, b"<html>Unicorn!</html>", {}), [1, 2]),
        (HANG_UP, [1, 2]),
    ],
)
def test_it_waits_as_long_as_github_asks(github, publish, waits, tmp_path, answer, expected):
    github.fail("POST .*/comments", answer, times=2)

    publish(plain(tmp_path / "evidence"))

    assert waits == expected
    assert len(github.comments) == 1


@pytest.mark.parametrize("obeyed", [True, False])
def test_every_request_survives_one_server_error(github, publish, folder, obeyed):
    for pattern in ("pulls", "ref/", "blobs", "trees", "commits", "refs", "GET .*/comments", "POST .*/comments"):
        github.fail(pattern, error(500, "Oops"), obeyed=obeyed)

    publish(folder)

    assert not any(failure.times for failure in github.failures)
    assert {github.download(url) for url in links(github.body)} == comparisons(folder, "png", "gif", "mp4")
    assert github.git("rev-list", "--count", "proofkit-evidence") == "1"


def test_a_limit_that_lasts_an_hour_fails_at_once_and_says_when_to_retry(github, publish, waits, tmp_path):
    github.fail("pulls", error(403, "API rate limit exceeded", {**SPENT, "X-RateLimit-Reset": THEN + 3000}))

    assert "again in 50 minutes" in publish(plain(tmp_path / "evidence"), expect=1).stderr
    assert not waits


def test_a_lasting_outage_ends_in_an_error(github, publish, waits, tmp_path):
    github.fail("", error(503, "Down for repairs"), times=99)

    assert "Down for repairs" in publish(plain(tmp_path / "evidence"), expect=1).stderr
    assert waits == [1, 2, 4, 8]


def test_an_untrusted_certificate_is_no_outage_and_its_remedy_works(publish, waits, tmp_path, monkeypatch):
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt"
    )
    subprocess.run([OPENSSL, *request.split()], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("crt", "key")
    folder = plain(tmp_path / "evidence")

    with GitHub(tmp_path / "own.git", tls=tls) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        assert "SSL_CERT_FILE" in publish(folder, expect=1).stderr
        assert not waits
        monkeypatch.setenv("SSL_CERT_FILE", "missing")
        assert "Check SSL_CERT_FILE" in publish(folder, expect=2).stderr
        monkeypatch.setenv("SSL_CERT_FILE", "crt")
        publish(folder)

    assert len(server.comments) == 1


def test_a_wrong_token_or_pull_request_gets_its_remedy_and_no_retry(github, publish, waits, tmp_path, monkeypatch):
    folder = plain(tmp_path / "evidence")
    assert "Check --github-repo and --pr" in publish(folder, "--pr", 8, expect=1).stderr

    monkeypatch.setenv("GITHUB_TOKEN", "expired-token")
    assert "gh auth login" in publish(folder, expect=1).stderr
    assert not waits


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", [], {"base": None}, None])
def test_a_server_that_is_not_github_is_named_as_such(github, publish, tmp_path, body):
    github.fail("pulls", (200, body, {}))

    assert "Check GITHUB_API_URL" in publish(plain(tmp_path / "evidence"), expect=1).stderr


def test_a_token_that_the_server_quotes_is_not_printed(github, publish, tmp_path):
    github.fail("pulls", error(400, f"Cannot read Bearer {TOKEN}\x1b[2J"))

    said = publish(plain(tmp_path / "evidence"), expect=1).stderr

    assert "Cannot read Bearer [secret:" in said
    assert "\x1b" not in said


def test_a_redirect_within_the_api_is_followed(github, publish, tmp_path):
    github.fail("POST .*/comments", error(307, "Moved", {"Location": "/repos/acme/shop/issues/7/comments"}))

    publish(plain(tmp_path / "evidence"))

    assert "proven" in github.body.lower()


@pytest.mark.parametrize("status", [301, 302, 307])
def test_the_token_does_not_follow_a_redirect_to_another_host(github, publish, elsewhere, tmp_path, status):
    github.fail("pulls", error(status, "Moved", {"Location": f"{elsewhere.url}/repos/acme/shop/pulls/7"}))

    assert "only to the API's own host" in publish(plain(tmp_path / "evidence"), expect=1).stderr
    assert not elsewhere.requests


def test_the_token_does_not_follow_a_next_page_to_another_host(github, publish, elsewhere, tmp_path):
    page = [github.comment("a-stranger", "Hello")]
    github.fail("GET .*/comments", (200, page, {"Link": f'<{elsewhere.url}/comments?page=2>; rel="next"'}))

    publish(plain(tmp_path / "evidence"))

    assert [request.query["page"] for request in github.seen("GET .*/comments")] == ["1", "2"]
    assert not elsewhere.requests
