import contextlib
import gzip
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofkit._browser.find import find_browser
from proofkit._errors import UsageError
from proofkit._scenario import saved
from proofkit._secrets import Secret
from proofkit._standins import har
from proofkit._standins.secrets import secrets
from tests.standins.hars import ask, entry, har_text, write

TEXT = "Ünï 日本語 עברית 🙂"
BYTES = bytes(range(256))
VISIT = """async () => {
  const send = async (path, options) => (await fetch(path, options)).arrayBuffer();
  const form = new FormData();
  form.append("name", "é");
  await send("/text?b=2&a=1", { headers: { Authorization: "Bearer recorded-token" } });
  await send("/bytes");
  await send("/text", { method: "POST", body: JSON.stringify({ a: 1, b: "é" }) });
  await send("/form", { method: "POST", body: form });
  await send("/moved");
}"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_har_reads_the_same_however_it_was_saved(standin, encoding):
    text = "\r\n\r\n" + har_text(entry(text=TEXT)).replace("\n", "\r\n") + "\r\n\r\n"
    assert ask(standin(content=text.encode(encoding))).gist == TEXT


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "line 1: the file is empty"),
        (b"[]", "line 1: this is JSON, but not a HAR"),
        (b'{"log":\n{"entries":\n[1,]}}', r"line 3: this is not JSON \(.* at column \d\)\. Correct"),
        (b'{"log":\n{"entries": [{"a": "b', "line 2: .*cut short"),
        (b'{"log":\n"caf\xe9"}', "line 2: this is not UTF-8 or UTF-16"),
        (b"[" * 100_000, "line 1: .*nested too deeply"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is only a Git LFS pointer"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_file_names_itself_its_line_and_the_cause(standin, content, complaint):
    with pytest.raises(UsageError, match=rf"api\.har,? {complaint}"):
        standin(content=content)


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ({}, 'needs an object as its "request"'),
        (entry(request={"url": None}), 'needs a string as its "url"'),
        (entry("http://[oops/"), 'has a "url" that is not valid'),
        (entry(status="fine"), 'has a "status" that is not'),
        (entry(request={"headers": {"Accept": "*/*"}}), 'needs a list as its "headers"'),
        (entry(content={"encoding": "base64", "text": "not base64!"}), 'has a body that is marked "base64"'),
    ],
)
def test_bad_entry_names_its_own_line(standin, bad, complaint):
    text = har_text(entry(text='"entries": [1, 2, 3]'), {"marker": 0, **bad}, entry())
    line = text[: text.index('"marker"')].count("\n")
    with pytest.raises(UsageError, match=rf"api\.har, line {line}: entry 2 {complaint}"):
        standin(content=text.encode())


def test_damaged_entry_is_read_or_refused_and_nothing_else(tmp_path):
    sound = write("/a?b=1", "c=2")
    sound["response"] |= {"headers": [{"name": "Content-Type", "value": "a/b"}], "cookies": [], "redirectURL": ""}
    sound["response"]["content"] |= {"size": 2, "mimeType": "a/b", "encoding": "", "_file": ""}

    def places(value):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from places(member) if isinstance(member, dict | list) else ()

    @given(st.sampled_from([None, 1.5, True, [], [1], {}, "\ud800", "\0", "base64", "a; charset=hex"]) | st.text())
    @settings(max_examples=25)
    def check(damage):
        for holder, key in list(places(sound)):
            kept, holder[key] = holder[key], damage
            (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [sound]}}))
            holder[key] = kept
            with contextlib.suppress(UsageError):
                assert all(secret.value for each in har.read(tmp_path / "a.har") for secret in secrets(each))

    check()


def test_file_over_the_limit_is_refused_unread(standins, tmp_path):
    with (tmp_path / "huge.har").open("wb") as file:
        file.truncate(saved.MAX_BYTES + 1)
    with pytest.raises(UsageError, match=r"huge\.har holds 536,870,913 bytes, over the limit of 512 MiB"):
        standins.open("api", tmp_path / "huge.har")


def test_zip_is_measured_unpacked(standins, tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("har.har", " " * 2**21)
    with pytest.raises(UsageError, match="over the limit of 1 MiB"):
        standins.open("api", tmp_path / "a.zip")


def test_attachment_outside_the_hars_folder_is_not_served(standins, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (folder := tmp_path / "recorded").mkdir()
    (folder / "a.har").write_text(har_text(entry(content={"_file": "../private.txt"})))
    assert ask(standins.open("api", folder / "a.har")).gist == "response-not-recorded"


class Service(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        binary = self.path == "/bytes"
        body = gzip.compress(BYTES if binary else TEXT.encode())
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Content-Type", "application/octet-stream" if binary else "text/html; charset=utf-8")
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", f"http://{self.headers['Host']}/bytes")
        self.send_header("Set-Cookie", "sid=recorded-cookie; HttpOnly")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder of HARs that Playwright made of one visit, in each of its forms."""
    from playwright.sync_api import sync_playwright

    folder = tmp_path_factory.mktemp("hars")
    forms = {
        "embedded.har": {},
        "attached.har": {"record_har_content": "attach"},
        "minimal.zip": {"record_har_mode": "minimal"},
        "omitted.har": {"record_har_content": "omit"},
    }
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        with playwright.chromium.launch(executable_path=find_browser(None), args=arguments) as browser:
            for name, options in forms.items():
                with browser.new_context(record_har_path=folder / name, **options) as context:
                    page = context.new_page()
                    page.goto(f"http://127.0.0.1:{server.server_port}/")
                    page.evaluate(VISIT)
        server.shutdown()
    return folder


@pytest.mark.parametrize("name", ["embedded.har", "attached.har", "minimal.zip"])
def test_har_that_playwright_saved_is_served(standins, journal, recorded, name):
    api = standins.open("api", recorded / name)
    assert (ask(api, "/text?a=1&b=2", Authorization="x").gist, ask(api, "/bytes").body) == (TEXT, BYTES)
    assert ask(api, "/text", '{"b": "é", "a": 1}').gist == TEXT
    form = '--x\r\nContent-Disposition: form-data; name="name"\r\n\r\né\r\n--x--\r\n'
    assert ask(api, "/form", form, Content_Type="multipart/form-data; boundary=x").gist == TEXT
    assert ask(api, "/moved").headers["Location"] == f"{api.url}/bytes"
    assert {"recorded-token", "recorded-cookie"} <= {secret.value for secret in journal.read(Secret)}


def test_har_that_playwright_saved_without_content_fakes_no_empty_answer(standins, recorded):
    api = standins.open("api", recorded / "omitted.har")
    assert ask(api, "/text?a=1&b=2", Authorization="x").gist == "response-not-recorded"
