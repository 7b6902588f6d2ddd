import email
import email.policy
import io
import json
import socket
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._browser.find import find_browser
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Caution, Exchange
from proofkit._requests import spelling, wire
from proofkit._secrets import Secret


@pytest.fixture(scope="module")
def server(shared_cell):
    return shared_cell.web(headers={"X-Key": "the-servers-key"})


@pytest.fixture
def elsewhere():
    """Another origin, which must receive nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def secrets_of(cell):
    return {secret.value for secret in cell.events(Secret)}


def raw(server, text, **options):
    return server.get("/raw", params={"bytes": text}, **options)


def test_each_method_is_sent_and_recorded_without_headers_or_body(shared_cell, server):
    for method in ("get", "post", "put", "patch", "delete"):
        assert getattr(server, method)("/echo", params={"a": 1}).json()["method"] == method.upper()
        exchange = shared_cell.events(Exchange)[-1]
        at = exchange.at
        assert exchange == Exchange(
            kind="request", to="web", method=method.upper(), path="/echo?a=1", at=at, status=200
        )
    assert server.request("propfind", "/echo").json()["method"] == "PROPFIND"
    head = server.request("HEAD", "/echo")
    assert (head.status, head.text, head.headers["CONTENT-TYPE"]) == (200, "", "application/json")


class TestTarget:
    @pytest.mark.parametrize(
        ("path", "params", "sent"),
        [
            ("/e?b=2&a=1&a=%zz+x&c[]={d}|", None, "/e?b=2&a=1&a=%zz+x&c[]={d}|"),
            ("/a/../e%2Fx/./e", None, "/a/../e%2Fx/./e"),
            ("/e?", None, "/e?"),
            ("/e?a=1?", None, "/e?a=1?"),
            ("/e?a=1#", None, "/e?a=1"),
            ("/e?", {"a": 1}, "/e?a=1"),
            ("/e#", {"a": 1}, "/e?a=1"),
            ("/e#top?x", {"a": 1}, "/e?a=1"),
            ("/e?q=a%20b#", {"a": 1}, "/e?q=a%20b&a=1"),
            ("/e?q=why?", {"a": 1}, "/e?q=why?&a=1"),
            ("/e?q=1&", {"a": 1}, "/e?q=1&a=1"),
            ("/e", {}, "/e"),
            ("/e", {"t": True, "f": False, "n": 1.5, "z": 0, "none": None}, "/e?t=true&f=false&n=1.5&z=0"),
            ("/e", {"id": [1, "a b&c"]}, "/e?id=1&id=a%20b%26c"),
            ("/e", [("b", 1), ("a", ""), ("b", 2)], "/e?b=1&a=&b=2"),
            ("/é x\r\nHost: y", None, "/%C3%A9%20x%0D%0AHost:%20y"),
        ],
    )
    def test_is_sent_as_written(self, server, path, params, sent):
        assert server.get(path, params=params).json()["target"] == sent

    @given(st.text(), st.dictionaries(st.text(min_size=1), st.text() | st.integers() | st.booleans()))
    def test_any_path_and_params_fit_a_request_line_and_read_back(self, path, params):
        path = "/" + path.translate(dict.fromkeys(map(ord, "?#%")))
        target = spelling.target("path", path, params)
        assert all("!" <= character <= "~" for character in target)
        sent, _, query = target.partition("?")
        assert unquote(sent) == path
        spelt = {name: value if isinstance(value, str) else json.dumps(value) for name, value in params.items()}
        assert dict(parse_qsl(query, keep_blank_values=True)) == spelt

    @pytest.mark.parametrize(
        "path", ["http://{}/x", "https://{}/x", "@{}/x", "{}/x", ".{}", "", "{url}@{}/x", "{url}0/x"]
    )
    def test_cannot_name_another_origin(self, server, elsewhere, path):
        with pytest.raises(UsageError, match="path must be a path on this server"):
            server.get(path.format(elsewhere, url=server.url))

    @pytest.mark.parametrize("path", ["//{}/x", "/\\{}/x", "/../../{}"])
    def test_that_only_looks_like_another_origin_goes_to_the_server(self, server, elsewhere, path):
        assert server.get(path.format(elsewhere)).json()["target"] == path.format(elsewhere)

    def test_may_be_the_servers_own_url(self, server):
        assert server.get(f"{server.url}/e?a=1").json()["target"] == "/e?a=1"

    @pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
    def test_redirect_is_not_followed(self, server, elsewhere, status):
        location = f"http://{elsewhere}/"
        response = server.session().post("/answer", params={"status": status, "Location": location})
        assert (response.status, response.headers["location"]) == (status, location)

    def test_proxy_variables_are_ignored(self, server, elsewhere, monkeypatch):
        for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://{elsewhere}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert server.get("/").status == server.session().get("/").status == 200


class TestHeaders:
    def test_servers_go_with_each_request_unless_replaced_or_removed(self, server):
        def sent(**headers):
            return server.get("/echo", headers={f"x-{name}": value for name, value in headers.items()}).json()[
                "headers"
            ]

        assert sent(n=3).items() >= {"x-key": "the-servers-key", "x-n": "3"}.items()
        assert sent(key="another-key")["x-key"] == "another-key"
        assert "x-key" not in sent(key=None)
        assert sent(name=" Zoë ")["x-name"].encode("latin-1").decode() == "Zoë"

    @pytest.mark.parametrize(
        "headers",
        [
            *({"X-Token": f"private{end}"} for end in ("\n", "\r", "\r\nX-Admin: 1", "\r\n folded", "\0")),
            {"X-Admin: private\r\nX": "1"},
            {"X-Token": ["private"]},
            ["X-Token: private"],
            {"Content-Length": 1},
        ],
    )
    def test_bad_one_is_refused_without_being_sent_or_quoted(self, server, headers):
        with pytest.raises(UsageError, match="header") as raised:
            server.get("/never-sent", headers=headers)
        assert "private" not in str(raised.value)
        assert "never-sent" not in server.log()

    def test_credentials_in_either_direction_become_secrets_once(self, shared_cell, server):
        answered = [
            ("Set-Cookie", "sid=set%2Fcookie; Path=/"),
            ("Set-Cookie", "b=second-cookie"),
            ("X-CSRF-Token", "answered-token"),
        ]
        answered += [("Access-Control-Allow-Credentials", "true"), ("X-Request-Id", "not-a-secret")]
        for _ in range(2):
            server.get(
                "/answer",
                params=answered,
                headers={"Authorization": "Bearer sent-token", "Cookie": "a=sent-cookie; theme=dark"},
            )
        values = [secret.value for secret in shared_cell.events(Secret)]
        for value in ("sent-token", "sent-cookie", "set%2Fcookie", "set/cookie", "second-cookie", "answered-token"):
            assert values.count(value) == 1
        assert "not-a-secret" not in values
        assert shared_cell.events(Caution) == []


class TestBody:
    @pytest.mark.parametrize(
        ("options", "kind", "body"),
        [
            ({"json": {"a": [True, None]}}, "application/json", '{"a": [true, null]}'),
            ({"json": False}, "application/json", "false"),
            ({"json": {}, "headers": {"content-type": "application/x+json"}}, "application/x+json", "{}"),
            ({"data": {"a": "b c", "on": True}}, "application/x-www-form-urlencoded", "a=b+c&on=true"),
            ({"data": "é"}, "text/plain; charset=utf-8", "Ã©"),
            ({"data": b"\xff\0"}, None, "\xff\0"),
            ({}, None, ""),
        ],
    )
    def test_is_sent_with_its_type_and_length(self, server, options, kind, body):
        seen = server.post("/echo", **options).json()
        assert (seen["headers"].get("content-type"), seen["body"]) == (kind, body)
        assert seen["headers"]["content-length"] == str(len(body))

    def test_files_are_multipart(self, server, tmp_path):
        (tmp_path / "a.png").write_bytes(b"\x89\r\n--")
        files = {"path": tmp_path / "a.png", "open": io.BytesIO(b"read"), "named": ('x"\r\n.txt', "é", "text/x-own")}
        seen = server.post("/echo", data={"n": 1}, files=files).json()
        whole = f"Content-Type: {seen['headers']['content-type']}\r\n\r\n{seen['body']}".encode("latin-1")
        assert [
            (
                part.get_param("name", header="content-disposition"),
                part.get_filename(),
                part["content-type"],
                part.get_payload(decode=True),
            )
            for part in email.message_from_bytes(whole, policy=email.policy.HTTP).iter_parts()
        ] == [
            ("n", None, None, b"1"),
            ("path", "a.png", "image/png", b"\x89\r\n--"),
            ("open", "open", "application/octet-stream", b"read"),
            ("named", "x%22%0D%0A.txt", "text/x-own", "é".encode()),
        ]

    def test_answer_that_comes_before_the_body_was_read_is_kept(self, server):
        assert server.post("/answer?status=413", data=bytes(32 * 2**20)).status == 413


class TestResponse:
    @pytest.mark.parametrize(
        ("sent", "text"),
        [
            ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n", "ab"),
            ("HTTP/1.0 200 OK\r\n\r\nuntil the end", "until the end"),
            ("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx", "x"),
            ("HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=ISO-8859-1\r\n\r\n\xe9", "é"),
            ("HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=nonsense\r\n\r\n\xc3\xa9\xff", "é\ufffd"),
        ],
    )
    def test_text_is_read_however_it_is_framed(self, server, sent, text):
        response = raw(server, sent)
        assert (response.status, response.error, response.text) == (200, None, text)

    @pytest.mark.parametrize(
        "whole",
        [
            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
        ],
    )
    def test_answer_cut_at_any_byte_is_a_reset(self, server, whole):
        assert {raw(server, whole[:length] or "H").error for length in range(len(whole))} == {"reset"}

    def test_reset_is_an_observation(self, shared_cell, server):
        assert server.get("/answer?status=500")
        response = server.get("/reset")
        assert not response
        assert (response.status, response.error, response.text, dict(response.headers)) == (None, "reset", "", {})
        assert (shared_cell.events(Exchange)[-1].status, shared_cell.events(Exchange)[-1].error) == (None, "reset")
        with pytest.raises(ProofkitError, match="GET /reset to the server 'web' was reset, so there is no JSON"):
            response.json()

    def test_upgrade_ends_at_its_head(self, server):
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
        response = raw(server, "HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\nframes", headers=upgrade)
        assert (response.status, response.text) == (101, "")

    def test_another_protocol_is_an_error(self, server):
        with pytest.raises(ProofkitError, match="not valid HTTP"):
            raw(server, "-ERR unknown command\r\n\r\n")

    def test_compressed_body_is_unpacked_up_to_the_limit(self, server, monkeypatch):
        assert server.get("/gzip?times=2").text == "packedpacked"
        monkeypatch.setattr("proofkit._requests.response.MAX_BODY_BYTES", 1000)
        with pytest.raises(ProofkitError, match="unpacks to more than the limit"):
            server.get("/gzip?times=1000")

    def test_endless_body_stops_at_the_limit(self, server, monkeypatch):
        monkeypatch.setattr(wire, "MAX_BODY_BYTES", 3)
        with pytest.raises(ProofkitError, match="larger than the limit"):
            server.get("/drip", params={"start": "HTTP/1.1 200 OK\r\n\r\n"})

    def test_expect_takes_a_status_or_several(self, server):
        assert server.get("/answer?status=404", expect=404).status == 404
        assert server.get("/answer?status=204", expect=range(200, 300)).status == 204
        with pytest.raises(ProofkitError, match="was reset, but 200 or 201 was expected"):
            server.get("/reset", expect=[200, 201])

    def test_unexpected_answer_is_quoted_only_if_it_is_an_error_and_whole(self, server):
        def complaint(status, body):
            with pytest.raises(ProofkitError, match=f"answered {status} .* but 201 was expected") as raised:
                server.get("/answer", params={"status": status, "body": body}, expect=201)
            return str(raised.value).partition("expected.")[2]

        assert complaint(422, "name is required") == "\nname is required"
        assert complaint(200, "an invite code") == complaint(500, "long" * 1000) == ""


class TestTimeout:
    @pytest.mark.parametrize("start", ["HTTP/1.1 200 OK\r\nX-Slow: ", "HTTP/1.1 200 OK\r\n\r\n"])
    def test_covers_the_whole_answer_however_steadily_it_drips(self, server, start):
        response = server.get("/drip", params={"start": start}, timeout=0.3)
        assert (response.status, response.error) == (None, "timeout")

    def test_nothing_more_is_sent_after_it(self):
        body = bytes(2**20)  # more than the listener's buffer holds, so the rest waits in ours
        outgoing = wire.Outgoing("POST", "/", [("Host", "test"), ("Content-Length", str(len(body)))], body)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            assert wire.send(*listener.getsockname(), outgoing, timeout=1) == "timeout"
            with listener.accept()[0] as late, late.makefile("rb") as arrived, pytest.raises(ConnectionResetError):
                arrived.read()

    def test_nothing_is_sent_if_it_is_over_before_the_connection(self, server):
        assert server.get("/too-late", timeout=1e-9).error == "timeout"
        assert server.get("/in-time", timeout=1e300).status == 200
        assert "too-late" not in server.log()


def cookie_sent(client, path="/echo", **options):
    return client.get(path, **options).json()["headers"].get("cookie")


def set_cookies(client, *cookies):
    client.get("/answer", params={"Set-Cookie": cookies}, expect=200)


class TestSession:
    def test_server_keeps_no_cookies_and_sessions_keep_their_own(self, server):
        ada, bob = server.session(), server.session()
        set_cookies(server, "who=server")
        set_cookies(ada, "who=ada")
        assert [cookie_sent(client) for client in (server, ada, bob)] == [None, "who=ada", None]
        assert ada.get("/echo").json()["headers"]["x-key"] == "the-servers-key"

    def test_jar_follows_path_expiry_and_secure_as_a_browser_does(self, server):
        session = server.session()
        set_cookies(session, "a=1; Secure; HttpOnly", "deep=2; Path=/app", "gone=3")
        set_cookies(session, "gone=; Max-Age=0")
        assert cookie_sent(session, "/application") == "a=1"
        assert cookie_sent(session, "/app/echo") == "deep=2; a=1"
        assert cookie_sent(session, "/app/echo", headers={"Cookie": "a=own"}) == "a=own; deep=2"


def test_page_sends_just_what_its_browser_would_and_its_cookies_become_secrets(shared_cell, server):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(None))
        page = browser.new_page()
        page.context.add_cookies([{"name": "foreign", "value": "another-hosts", "url": "http://other.invalid/"}])
        cookies = [
            "sid=http-only-value; HttpOnly",
            "__Host-id=secure-value; Secure; Path=/",
            "deep=deep-value; Path=/app",
        ]
        page.goto(server.url + spelling.target("path", "/answer", {"Set-Cookie": cookies, "body": "hello"}))
        page.evaluate("document.cookie = 'csrf=set-by-a-script'")
        for path in ("/echo", "/app/echo?x=1", "/app", "/application"):
            by_browser = page.evaluate("path => fetch(path).then(r => r.json())", path)["headers"]["cookie"]
            assert set(cookie_sent(server, path, page=page).split("; ")) == set(by_browser.split("; "))
        assert cookie_sent(server) is None
    assert secrets_of(shared_cell) >= {"http-only-value", "secure-value", "deep-value", "set-by-a-script"}
    assert "another-hosts" not in secrets_of(shared_cell)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"json": {"when": object()}}, "json is not JSON.* at /when"),
        ({"json": 1, "data": "x"}, "one body"),
        ({"data": 3}, "data must be a dict"),
        ({"data": "x", "files": {}}, "data, beside files, must be a dict"),
        ({"files": {"f": 3}}, r"files\['f'\] must be a Path"),
        ({"params": "a=1"}, "params must be a dict"),
        ({"params": {"a": {"b": 1}}}, r"params\['a'\] must be a string"),
        ({"params": {"a": float("nan")}}, "not JSON"),
        ({"page": "page"}, "page must be a page"),
        ({"expect": "200"}, "expect must be a whole number"),
        ({"expect": []}, "expect must be a status"),
        ({"timeout": None}, "timeout must be"),
        ({"method": "GET / HTTP/1.1"}, "method must be one word"),
    ],
)
def test_bad_argument_is_refused_by_name(server, options, message):
    with pytest.raises(UsageError, match=message):
        server.request(**{"method": "POST", "path": "/never-sent", **options})
    assert "never-sent" not in server.log()
