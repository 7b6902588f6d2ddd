"""A page reaches its cell and what it is allowed, and its server's headers reach that server alone."""

import os
import socket
import sys
from contextlib import suppress

import pytest

from proofkit._browser.guard.policy import Destination
from proofkit._browser.guard.proxy import Guard
from tests.browser.site import Site

SIGNED = {"X-Key": "k-123456789"}
FETCH = "(url) => fetch(url, { mode: 'no-cors' }).then(() => 'answered', () => 'failed')"
ECHO = """(url) => new Promise((resolve) => {
    const socket = new WebSocket(url);
    socket.onopen = () => socket.send("hello");
    socket.onmessage = ({ data }) => resolve(data);
    socket.onerror = () => resolve("failed") })"""


@pytest.fixture
def stranger(monkeypatch):
    """A listener that is not the cell's. Every name under .test leads to it."""
    resolve = socket.getaddrinfo

    def reserved_names_only(host, *rest, **options):
        assert host.endswith(".test") or host in ("127.0.0.1", "::1")
        return resolve("127.0.0.1" if host.endswith(".test") else host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", reserved_names_only)
    with Site() as site:
        yield site


@pytest.mark.parametrize("host", ["127.0.0.1", "outside.test"])
def test_every_kind_of_request_to_elsewhere_is_refused_and_listed(rig, stranger, host):
    away = f"http://{host}:{stranger.port}"

    def worker(kind):
        return rig.site.put(f"fetch('{away}/{kind}').catch(() => {{}})", "text/javascript")

    rig.page(f"""
        <img src={away}/image><link rel=stylesheet href={away}/style><script src={away}/script></script>
        <iframe src={away}/frame></iframe><video src={away}/video></video><img src="/?to={away}/redirect">
        <link rel=prefetch href={away}/prefetch><form id=f method=post action={away}/form target=sink></form>
        <iframe name=sink></iframe><script>
        fetch("{away}/fetch"); navigator.sendBeacon("{away}/beacon"); new EventSource("{away}/events");
        new WebSocket("{away.replace("http", "ws")}/socket"); new FontFace("f", "url({away}/font)").load();
        new Worker("{worker("worker")}"); new SharedWorker("{worker("shared")}");
        navigator.serviceWorker.register("{worker("service")}"); open("{away}/popup"); f.submit();
        fetch("{away.replace("http", "https")}/tls");
        </script>""")
    gets = "image style script frame video redirect prefetch fetch events font worker shared service popup"
    expected = {f"GET {away}/{kind}" for kind in gets.split()} | {f"POST {away}/form", f"POST {away}/beacon"}
    expected |= {f"GET {away.replace('http', 'ws')}/socket", away.replace("http", "https")}
    rig.until(lambda: expected <= set(rig.events("refused")))
    assert expected - set(rig.events("refused")) == set()
    assert stranger.connections == 0
    assert not rig.events("request-failed")


def test_a_refused_request_fails_even_without_cors(rig, stranger):
    assert rig.page("").evaluate(FETCH, stranger.url) == "failed"


def test_webrtc_sends_no_datagram(rig):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        gather = """async (port) => {
            const peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:127.0.0.1:${port}` }] });
            peer.createDataChannel("data");
            const done = new Promise((resolve) => peer.onicecandidate = ({ candidate }) => resolve(candidate?.type));
            await peer.setLocalDescription();
            return done }"""
        assert rig.page("").evaluate(gather, listener.getsockname()[1]) is None
        with pytest.raises(BlockingIOError):
            listener.recv(100)


def test_allow_opens_just_what_it_names_for_just_that_page(rig, stranger):
    port = stranger.port
    page = rig.page("", allow=[f"http://cdn.test:{port}", f"*.fonts.test:{port}", "portless.test"])
    hosts = ["cdn.test", "a.fonts.test", "sub.cdn.test", "notfonts.test", "portless.test"]
    reached = [host for host in hosts if page.evaluate(FETCH, f"http://{host}:{port}/") == "answered"]
    assert reached == ["cdn.test", "a.fonts.test"]
    assert rig.page("").evaluate(FETCH, f"http://cdn.test:{port}/") == "failed"
    assert len(stranger.requests) == 2


def test_a_server_that_starts_after_the_page_is_reached(rig, stranger):
    page = rig.page("")
    rig.ports.add(stranger.port)
    hosts = ["127.0.0.1", "localhost", "app.localhost"]
    assert {page.evaluate(FETCH, f"http://{host}:{stranger.port}/") for host in hosts} == {"answered"}
    rig.ports.remove(stranger.port)


def test_a_context_that_the_scenario_makes_itself_is_guarded(rig, stranger):
    with rig.page().context.browser.new_context() as context, pytest.raises(Exception, match="net::ERR_"):
        context.new_page().goto(f"{stranger.url}/own")
    assert f"GET {stranger.url}/own (outside any page of run.page)" in rig.events("refused")
    assert stranger.connections == 0


def test_headers_go_with_every_request_to_the_server(rig):
    page = rig.page("<script>document.cookie = 'mine=1'</script>", headers=SIGNED | {"Cookie": "session=2"})
    body = "POST / HTTP/1.1\r\n\r\n" * 20_000
    page.evaluate("(body) => fetch('/upload', { method: 'POST', body }).then(() => fetch('/after'))", body)
    assert page.evaluate(ECHO, f"ws://127.0.0.1:{rig.site.port}/socket") == "hello"
    page.evaluate("(url) => { new Worker(url) }", rig.site.put("fetch('/from-worker')", "text/javascript"))
    page.request.get("/from-playwright")
    assert rig.until(lambda: rig.site.asked("/from-worker"))
    for path in ("/upload", "/after", "/socket", "/from-worker", "/from-playwright"):
        (request,) = rig.site.asked(path)
        assert request.headers.get_all("X-Key") == [SIGNED["X-Key"]]
        assert request.headers.get_all("Cookie") == ["session=2; mine=1"]
    assert rig.site.asked("/upload")[0].body == body.encode()


def test_headers_reach_no_other_origin_even_by_redirect(rig):
    page = rig.page("", headers=SIGNED)
    page.evaluate(FETCH, f"{rig.other.url}/direct")
    page.evaluate("(url) => fetch(url)", f"/?to={rig.other.url}/fetched")
    page.evaluate(FETCH, f"http://localhost:{rig.site.port}/other-name")
    page.goto(f"/?to={rig.other.url}/bounce?to={rig.site.url}/back")
    elsewhere = [*rig.other.requests, *rig.site.asked("/other-name")]
    assert [(each.path, each.headers["X-Key"]) for each in elsewhere] == [
        (path, None) for path in ("/direct", "/fetched", "/bounce", "/other-name")
    ]
    assert rig.site.asked("/back")[0].headers["X-Key"] == SIGNED["X-Key"]


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="only root on Linux can be another user")
def test_another_user_of_the_machine_cannot_have_the_guard_add_the_headers(rig, loop):
    guard = Guard(lambda _: True, print, {Destination("127.0.0.1", rig.site.port): SIGNED})
    loop.call(guard.start())
    for user, path in ((65534, "/another-user"), (0, "/same-user")):
        os.seteuid(user)
        try:
            client = socket.socket()
        finally:
            os.seteuid(0)
        with client, suppress(ConnectionError):
            client.connect(("127.0.0.1", guard.port))
            client.sendall(b"\5\1\0\5\1\0\1\x7f\0\0\1" + rig.site.port.to_bytes(2))
            client.sendall(f"GET {path} HTTP/1.1\r\nConnection: close\r\n\r\n".encode())
            client.makefile("rb").read()
    loop.call(guard.close())
    assert rig.site.asked("/same-user")[0].headers["X-Key"] == SIGNED["X-Key"]
    assert not rig.site.asked("/another-user")


def test_console_errors_and_failed_requests_are_listed_once(rig):
    page = rig.page()
    with Site() as dead:
        rig.ports.add(dead.port)
    page.goto(
        rig.site.put(f"""<img src="/broken?status=503"><img src={dead.url}/down>
        <script>console.log("fine"); console.error("logged", 7); throw new TypeError("thrown")</script>""")
    )
    assert rig.until(lambda: len(rig.events("request-failed")) >= 2)
    assert rig.events("console-error") == ["logged 7", "Uncaught TypeError: thrown"]
    assert sorted(rig.events("request-failed")) == [
        f"GET {dead.url}/down: net::ERR_CONNECTION_REFUSED",
        f"{rig.site.url}/broken?status=503: status 503",
    ]


def test_routes_are_served_during_a_pause(rig):
    page = rig.page("")
    served = []
    page.route("**/mock", lambda route: served.append(route.fulfill(body="")))
    page.evaluate("setTimeout(() => fetch('/mock'), 50)")
    assert rig.until(lambda: served)
