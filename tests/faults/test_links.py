"""Links carry traffic unchanged, and fail it exactly as declared."""

import asyncio
import contextlib
import gzip
import hashlib
import http.client
import itertools
import json
import random
import re
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import websockets
from aiohttp import web
from websockets.sync.client import connect

from proofkit._errors import UsageError
from proofkit._evidence.events import Tally
from proofkit._processes.ports import is_taken
from proofkit._processes.wait import until
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import Link
from proofkit.effects import Delay, Hold, Reset, Respond, Truncate
from tests.support.tools import tool

BODY = bytes(range(256)) * 1000
ELSEWHERE = Fault(Link("api", path="/elsewhere"), Reset())


class Origin:
    """The server behind the link."""

    def __init__(self):
        self.seen = []
        self.ports = set()
        self.more = asyncio.Event()
        self.left = threading.Event()

    async def handle(self, request):
        self.seen.append(f"{request.method} {request.raw_path}")
        self.ports.add(request.transport.get_extra_info("peername")[1])
        return await getattr(self, request.path.strip("/"), self.echo)(request)

    async def echo(self, request):
        if request.headers.get("Expect"):
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = hashlib.sha256(await request.content.read()).hexdigest()
        return web.json_response({"target": request.raw_path, "headers": list(request.headers.items()), "body": body})

    async def big(self, request):
        return web.Response(body=BODY)

    async def die(self, request):
        request.transport.abort()
        return web.Response()

    async def events(self, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        try:
            await response.write(b"data: one\n\n")
            await self.more.wait()
            await response.write(b"data: two\n\n")
        finally:
            self.left.set()
        return await self.die(request) if request.query else response

    async def socket(self, request):
        peer = web.WebSocketResponse(protocols=["chat"], max_msg_size=0)
        await peer.prepare(request)
        await peer.send_str("hello")
        async for message in peer:
            await (peer.close(code=4001, message=b"bye") if message.data == "quit" else peer.send_bytes(message.data))
        return peer

    @contextlib.contextmanager
    def serving(self, loop, tls=None):
        async def start():
            server = web.Server(self.handle, handler_cancellation=True, auto_decompress=False, max_field_size=1 << 20)
            return server, await loop.asyncio.create_server(server, "127.0.0.1", 0, ssl=tls)

        server, listener = loop.call(start())
        self.port = listener.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        yield self
        loop.asyncio.call_soon_threadsafe(listener.close)
        loop.call(server.shutdown(0.01))


@pytest.fixture
def origin(loop):
    with Origin().serving(loop) as serving:
        yield serving


@pytest.fixture
def link(cell, origin):
    return lambda *faults, defects=1: cell.aim(*faults, defects=defects).link("api", origin.url)


@pytest.fixture(params=[[], [ELSEWHERE]], ids=["tcp", "http"])
def either(request):
    """Faults that make the link one kind or the other, and never fire."""
    return request.param


@contextlib.contextmanager
def opened(endpoint, path="/", method="GET", **options):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", endpoint.port, timeout=60)) as connection:
        connection.request(method, path, **options)
        yield connection.getresponse()


def status(endpoint, path="/", method="GET"):
    try:
        with opened(endpoint, path, method) as response:
            response.read()
            return response.status
    except http.client.IncompleteRead as cut:
        return cut.partial
    except http.client.RemoteDisconnected:
        return "closed"
    except ConnectionError:
        return "reset"


def exchange(port, data):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


@contextlib.contextmanager
def raw_server(loop, answer):
    async def serve(reader, writer):
        writer.write(await answer(reader))
        writer.close()

    server = loop.call(asyncio.start_server(serve, "127.0.0.1", 0))
    yield server.sockets[0].getsockname()[1]
    loop.asyncio.call_soon_threadsafe(server.close)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_arrives_as_it_was_sent(link, either, chunked):
    endpoint, target, body = link(*either), "/a%2Fb//../c%20d?q=%7e+&q=2", gzip.compress(BODY, 0) * 8
    headers = {"Content-Encoding": "gzip", "Cookie": "a=" + "b" * 20_000, "X-Odd-CASE": "1"}
    with opened(endpoint, target, "PATCH", body=[body] if chunked else body, headers=headers) as response:
        seen = json.load(response)
    framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": str(len(body))}
    usual = {"Host": f"127.0.0.1:{endpoint.port}", "Accept-Encoding": "identity"}
    assert (seen["target"], seen["body"]) == (target, hashlib.sha256(body).hexdigest())
    assert dict(seen["headers"]) == headers | framing | usual


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_an_answer_arrives_as_it_was_sent_and_is_not_followed(cell, loop, either, method):
    body = gzip.compress(b"moved")
    headers = [("Location", "/next"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Content-Encoding", "gzip")]
    headers += [("Content-Length", str(len(body)))]
    head = "".join(["HTTP/1.1 302 Over There\r\n", *(f"{name}: {value}\r\n" for name, value in headers), "\r\n"])
    body = body if method == "GET" else b""
    requests = []

    async def answer(reader):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        return head.encode() + body

    with raw_server(loop, answer) as port:
        endpoint = cell.aim(*either).link("api", f"http://127.0.0.1:{port}")
        for _ in range(2):
            with opened(endpoint, method=method) as response:
                seen = (response.status, response.reason, response.getheaders(), response.read())
                assert seen == (302, "Over There", headers, body)
    assert requests[0] == requests[1]


ODD_REQUESTS = [
    b"POST /caf\xe9 HTTP/1.1\r\nx-USER:  Ren\xe9 \r\nTE: trailers\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"2;note\r\nhi\r\n0\r\nChecksum: 1\r\n\r\n",
    b"GET / HTTP/1.0\nConnection: keep-alive, X-Hop\nX-Hop: 1\n\n",
    b"PUT / HTTP/1.1\r\nContent-Length: two\r\n\r\nhi",
    b"GET / HTTP/1.1\r\nUnfinis",
    b"\x00\x01 not HTTP",
]
ODD_ANSWERS = [
    b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 \xe7a va\r\nname: caf\xe9.txt\r\n"
    b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1;x\r\nb\r\n0\r\ngrpc-status: 0\r\n\r\n",
    b"HTTP/1.0 200\n\nuntil the end",
    b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nno chunk\r\nat all",
    b"HTTP/1.1 101 Switching\r\nUpgrade: tcp\r\n\r\n\x00raw",
    b"not HTTP",
]


def test_every_byte_passes_unchanged_and_a_client_that_half_closes_gets_its_answer(cell, loop):
    received, answers = [], []

    async def answer(reader):
        received.append(await reader.read())
        return answers[-1]

    with raw_server(loop, answer) as port:
        endpoint = cell.aim(ELSEWHERE).link("api", f"http://127.0.0.1:{port}")
        for request, sent in itertools.product(ODD_REQUESTS, ODD_ANSWERS):
            answers.append(sent)
            assert (exchange(endpoint.port, request), received[-1]) == (sent, request)
    assert cell.breakages == []


def test_requests_are_told_apart_however_their_bytes_arrive(cell, link, origin):
    endpoint, chance = link(Fault(Link("api", path="/busy"), Respond(503), times="all")), random.Random(1)
    hidden = b"GET /busy HTTP/1.1\r\nHost: x\r\n\r\n"
    bodies = [
        b"\r\n",
        b"Content-Length: %d\r\n\r\n%b" % (len(hidden), hidden),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(hidden), hidden),
    ]
    for _ in range(20):
        paths = chance.choices([b"/busy", b"/"], k=6)
        data = b"".join(b"POST %b HTTP/1.1\r\nHost: x\r\n%b" % (path, chance.choice(bodies)) for path in paths)
        data += b"GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
        with socket.create_connection(("127.0.0.1", endpoint.port), timeout=60) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for start, end in itertools.pairwise([0, *sorted(chance.sample(range(len(data)), 9)), len(data)]):
                connection.sendall(data[start:end])
            statuses = re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read())
        assert statuses == [b"503" if path == b"/busy" else b"200" for path in [*paths, b"/"]]
    assert len(origin.ports) == 20


@pytest.mark.parametrize(("effect", "expected"), [(Respond(503), b"503"), (Delay(0.2), b"200")])
def test_a_client_that_half_closes_is_not_taken_to_have_given_up(cell, loop, effect, expected):
    async def answer(reader):
        return await reader.read() and b"HTTP/1.1 200 OK\r\n\r\n"

    with raw_server(loop, answer) as port:
        endpoint = cell.aim(Fault(Link("api", path="/"), effect)).link("api", f"http://127.0.0.1:{port}")
        assert exchange(endpoint.port, b"GET / HTTP/1.1\r\n\r\n")[9:12] == expected


def test_a_truncated_answer_that_has_no_length_does_not_look_whole(cell, loop):
    async def answer(reader):
        return await reader.readline() and b"HTTP/1.0 200 OK\r\n\r\nwhole"

    with raw_server(loop, answer) as port:
        endpoint = cell.aim(Fault(Link("api", path="/"), Truncate(2))).link("api", f"http://127.0.0.1:{port}")
        assert [status(endpoint) for _ in range(2)] == ["reset", 200]


def test_an_http2_client_is_let_through_and_told_what_to_do_where_a_fault_needs_requests(cell, loop, either):
    async def answer(reader):
        return await reader.read()

    with raw_server(loop, answer) as port:
        endpoint = cell.aim(*either).link("api", f"http://127.0.0.1:{port}")
        preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0"
        assert [exchange(endpoint.port, preface) for _ in range(2)] == [preface] * 2
    assert ["speaks HTTP/2" in message for message in cell.breakages] == [True] * len(either)


def test_cut_resets_what_is_open_at_both_ends_and_lets_new_connections_through(cell, link, origin):
    endpoint = link(Fault(Link("api", path="/elsewhere"), Respond(503)))
    assert endpoint.cut() == 0
    with opened(endpoint, "/events") as response, connect(f"ws://127.0.0.1:{endpoint.port}/socket", proxy=None) as peer:
        response.read(11)
        peer.recv()
        assert endpoint.cut() == 2
        with pytest.raises(ConnectionResetError):
            response.read()
        with pytest.raises(websockets.ConnectionClosedError):
            peer.recv()
    assert (origin.left.wait(60), status(endpoint), cell.tally.calls, cell.breakages) == (True, 200, 0, [])


@pytest.mark.parametrize("options", [{"armed": False}, {"skip": 1}], ids=str)
@pytest.mark.parametrize(
    ("defects", "dropped", "after"), [(0, 0, [200, 200]), (1, 1, [200, 200]), (2, 1, ["reset", 200])]
)
def test_a_cut_is_a_firing_of_the_links_reset_fault(cell, link, options, defects, dropped, after):
    endpoint = link(Fault(Link("api"), Reset(), **options), defects=defects)
    assert (endpoint.cut(), cell.injector.fired()) == (0, 0)
    with opened(endpoint, "/events") as response:
        response.read(11)
        assert (endpoint.cut(), [status(endpoint) for _ in after]) == (dropped, after)
    assert (cell.tally.armings, "link.cut()" in [call.caller for call in cell.tally.log]) == ((defects,), True)


def test_each_cut_arms_a_fault_that_has_run_out_but_none_is_skipped_in_silence(cell, origin):
    injector = cell.aim(Fault(Link("again"), Reset(), armed=False), Fault(Link("skips"), Reset(), skip=5))
    again, skips = (injector.link(name, origin.url) for name in ("again", "skips"))
    for _ in range(2):
        with opened(again, "/events"):
            assert again.cut() == 1
    with opened(skips, "/events"), pytest.raises(UsageError, match="skip=5 would let this cut pass"):
        skips.cut()
    assert cell.tally.armings == (1, 1)


def test_an_upload_that_expects_100_continue_gets_it(link):
    with socket.create_connection(("127.0.0.1", link(ELSEWHERE).port), timeout=60) as connection:
        connection.sendall(b"PUT / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"hi")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")


def test_events_stream_without_buffering(link, either, origin, loop):
    with opened(link(*either), "/events") as response:
        assert response.read(11) == b"data: one\n\n"
        loop.asyncio.call_soon_threadsafe(origin.more.set)
        assert response.read() == b"data: two\n\n"


def test_the_server_sees_a_client_leave(link, either, origin):
    with opened(link(*either), "/events") as response:
        response.read(11)
        response.close()
    assert origin.left.wait(60)


def test_a_servers_failure_reaches_the_client_as_one_and_is_not_retried(cell, link, either, origin, loop):
    endpoint = link(*either)
    loop.asyncio.call_soon_threadsafe(origin.more.set)
    assert status(endpoint, "/die") in ("closed", "reset")
    assert status(endpoint, "/events?die") == b"data: one\n\ndata: two\n\n"
    assert (origin.seen, cell.breakages) == (["GET /die", "GET /events?die"], [])


def test_a_server_that_is_down_resets_the_client(cell, either):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert status(cell.aim(*either).link("api", f"http://127.0.0.1:{closed.getsockname()[1]}")) == "reset"
    assert cell.breakages == []


def test_a_websocket_keeps_its_protocol_compression_pings_and_close_code(link, either):
    with connect(
        f"ws://127.0.0.1:{link(*either).port}/socket", subprotocols=["chat"], max_size=None, proxy=None
    ) as peer:
        assert (peer.recv(), peer.subprotocol, len(peer.protocol.extensions)) == ("hello", "chat", 1)
        peer.send(BODY * 20)
        assert (peer.recv(), peer.ping().wait(60)) == (BODY * 20, True)
        peer.send("quit")
        with pytest.raises(websockets.ConnectionClosed, match=r"4001 .* bye"):
            peer.recv()


def test_a_websocket_takes_faults(cell, link):
    where = Link("api", path="/socket")
    url = f"ws://127.0.0.1:{link(Fault(where, Respond(503)), Fault(where, Truncate(3))).port}/socket"
    with pytest.raises(websockets.InvalidStatus, match="503"):
        connect(url, proxy=None)
    with connect(url, proxy=None) as peer, pytest.raises(websockets.ConnectionClosedError):
        peer.recv()
    with connect(url, proxy=None) as peer:
        assert peer.recv() == "hello"
    assert cell.breakages == []


def test_the_first_two_requests_to_a_path_are_reset_and_never_reach_the_server(cell, link, origin):
    endpoint = link(Fault(Link("api", path="/jobs"), Reset()), defects=2)
    paths = ["/jobs?token=unregistered", "/", "/jobs/1", "/jobs", "/jobs"]
    assert [status(endpoint, path) for path in paths] == ["reset", 200, 200, "reset", 200]
    assert origin.seen == ["GET /", "GET /jobs/1", "GET /jobs"]
    assert (cell.tally.target, cell.tally.calls, cell.tally.armings) == ("link api /jobs", 3, (2,))
    assert [(call.caller, call.phase) for call in cell.tally.log] == [("GET /jobs", "scenario")] * 3


@pytest.mark.parametrize(
    ("where", "hit", "miss"),
    [
        ({"method": "post"}, ("/", "POST"), ("/", "GET")),
        ({"path": "/jobs/*/log"}, ("/jobs/7/log?x", "GET"), ("/jobs/7", "GET")),
        ({"path": "/a.b é"}, ("/a.b%20%C3%A9", "GET"), ("/axb%20%C3%A9", "GET")),
        ({"path": "/jobs?page=2*"}, ("/jobs?page=2&n=1", "GET"), ("/jobs?page=1", "GET")),
    ],
)
def test_method_and_path_choose_the_requests(link, where, hit, miss):
    endpoint = link(Fault(Link("api", **where), Respond(503), times="all"))
    assert (status(endpoint, *hit), status(endpoint, *miss)) == (503, 200)


def test_respond_counts_requests_on_one_connection(link):
    endpoint = link(Fault(Link("api"), Respond(503, body="später", headers={"Retry-After": "1"}), skip=1), defects=2)
    answers = []
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", endpoint.port, timeout=60)) as connection:
        for _ in range(4):
            connection.request("POST", "/", body=BODY)
            response = connection.getresponse()
            answers.append((response.status, response.getheader("Retry-After"), response.read().decode()[:6]))
    assert answers == [(200, None, '{"targ'), (503, "1", "später"), (503, "1", "später"), (200, None, '{"targ')]


def test_counts_are_exact_under_concurrent_requests(link):
    endpoint = link(Fault(Link("api"), Respond(503)), defects=37)
    with ThreadPoolExecutor(10) as pool:
        assert sorted(pool.map(lambda _: status(endpoint), range(100))) == [200] * 63 + [503] * 37


@pytest.mark.parametrize("where", [Link("api"), Link("api", method="POST")], ids=["tcp", "http"])
def test_at_exit_the_server_has_acted_and_the_answer_is_lost(link, origin, where):
    endpoint = link(Fault(where, Reset(), at="exit"))
    assert ([status(endpoint, "/pay", "POST") for _ in range(2)], origin.seen) == (["reset", 200], ["POST /pay"] * 2)


@pytest.mark.parametrize(("path", "whole"), [("/big", BODY), ("/events", b"data: one\n\n")], ids=["sized", "stream"])
@pytest.mark.parametrize("kept", [0, 4, 11])
def test_truncate_passes_exactly_the_first_bytes_of_the_body(link, path, whole, kept):
    assert status(link(Fault(Link("api", path=path), Truncate(kept))), path) == whole[:kept]


def test_an_answer_too_short_to_cut_is_not_taken_for_a_firing(cell, link):
    endpoint = link(
        Fault(Link("api", path="/big"), Truncate(len(BODY))), Fault(Link("api", method="HEAD"), Truncate(0))
    )
    assert [status(endpoint, "/big", method) for method in ("GET", "HEAD")] == [200, 200]
    assert [tally.armings for tally in cell.events(Tally)] == [(0,), (0,)]
    assert "only an answer that goes on after 256000 bytes" in cell.tally.hint


@pytest.mark.parametrize("where", [Link("api"), Link("api", path="/slow")], ids=["tcp", "http"])
def test_hold_keeps_one_request_waiting_and_lets_others_by(cell, link, origin, where):
    endpoint = link(hold := Fault(where, Hold()))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(status, endpoint, "/slow")
        assert cell.injector.wait_fired(hold)
        assert (status(endpoint), origin.seen, cell.injector.pending()) == (200, ["GET /"], (0,))
        cell.injector.release(hold)
        assert (held.result(), cell.injector.pending()) == (200, ())


def test_a_delay_ends_by_itself_or_when_the_client_gives_up(cell, link):
    endpoint = link(Fault(Link("api", path="/short"), Delay(0.2)), Fault(Link("api", path="/long"), Delay(600)))
    before = cell.journal.now()
    assert (status(endpoint, "/short"), cell.journal.now() - before > 0.19) == (200, True)
    with socket.create_connection(("127.0.0.1", endpoint.port)) as connection:
        connection.sendall(b"GET /long HTTP/1.1\r\nHost: x\r\n\r\n")
        assert until(lambda: cell.injector.pending() == (1,), 60)
    assert until(lambda: not cell.injector.pending(), 60)


def test_plain_tcp_takes_faults_and_keeps_half_closes(cell, loop):
    async def answer(reader):
        return (await reader.read())[::-1]

    with raw_server(loop, answer) as port:
        injector = cell.aim(Fault(Link("db"), Reset()), Fault(Link("db"), Truncate(3)))
        endpoint = injector.link("db", f"postgresql://app:pw@127.0.0.1:{port}/shop?sslmode=disable")
        assert endpoint.url == f"postgresql://app:pw@127.0.0.1:{endpoint.port}/shop?sslmode=disable"
        assert status(endpoint) == "reset"
        assert [exchange(endpoint.port, BODY) for _ in range(2)] == [BODY[::-1][:3], BODY[::-1]]


def test_faults_on_connections_and_on_requests_share_a_link(link):
    endpoint = link(Fault(Link("api"), Reset()), Fault(Link("api"), Respond(503)))
    assert [status(endpoint) for _ in range(3)] == ["reset", 503, 200]


def test_a_control_counts_and_a_disarmed_fault_does_not(cell, link):
    endpoint = link(Fault(Link("api"), Reset()), Fault(Link("api"), Respond(503), armed=False), defects=0)
    assert (status(endpoint), [tally.calls for tally in cell.events(Tally)]) == (200, [1, 0])


def test_a_request_made_while_a_server_starts_is_in_the_start_up_phase(cell, link):
    endpoint = link(Fault(Link("api"), Reset()))
    cell.start("true", ready=False)
    status(endpoint)
    cell.injector.ready("app", [])
    status(endpoint)
    assert [call.phase for call in cell.tally.log] == ["start-up", "scenario"]


@pytest.mark.parametrize(("paths", "hint"), [([], "Nothing went through"), (["/a?key=1"], "The link carried GET /a.")])
def test_a_fault_that_matched_nothing_says_what_the_link_carried(cell, link, paths, hint):
    endpoint = link(ELSEWHERE)
    assert [status(endpoint, path) for path in paths] == [200] * len(paths)
    assert cell.tally.hint.startswith(hint)


@pytest.mark.parametrize("trusted", [True, False])
def test_a_link_speaks_tls_to_a_server_that_it_trusts(cell, loop, tmp_path, trusted):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([tool("openssl"), *make.split(), *options], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    with Origin().serving(loop, tls) as origin, pytest.MonkeyPatch.context() as patch:
        if trusted:
            patch.setenv("SSL_CERT_FILE", str(certificate))
        endpoint = cell.aim().link("api", f"{origin.url}/v1/")
        assert endpoint.url == f"http://127.0.0.1:{endpoint.port}/v1"
        if not trusted:
            assert status(endpoint) == "reset"
            assert "SSL_CERT_FILE" in cell.breakages[0]
            return
        with opened(endpoint) as response:
            assert ["Host", f"127.0.0.1:{origin.port}"] in json.load(response)["headers"]
        with connect(f"ws://127.0.0.1:{endpoint.port}/socket", proxy=None) as peer:
            assert peer.recv() == "hello"


def test_leaving_ends_the_link_and_what_is_still_open_through_it(cell, link, either, origin):
    endpoint = link(*either)
    with opened(endpoint, "/events") as response, connect(f"ws://127.0.0.1:{endpoint.port}/socket", proxy=None) as peer:
        response.read(11)
        peer.recv()
        cell.close()
        with pytest.raises((ConnectionError, http.client.IncompleteRead)):
            response.read()
        with pytest.raises(websockets.ConnectionClosedError):
            peer.recv()
    assert (origin.left.wait(60), is_taken(endpoint.port), cell.breakages) == (True, False, [])


@pytest.mark.parametrize(
    ("name", "url", "words"),
    [
        ("api", "127.0.0.1:8000", "with a host and a port"),
        ("api", "redis://:hunter2-secret@127.0.0.1", "with a host and a port"),
        ("api", "http://127.0.0.1:port", "with a host and a port"),
        ("api", None, "with a host and a port"),
        ("api", "tcp://127.0.0.1:1", "needs HTTP"),
        ("../api", "http://127.0.0.1:1", "a link's name"),
        ("made", "http://127.0.0.1:1", "already"),
    ],
)
def test_a_bad_link_is_refused_without_quoting_its_url(cell, origin, name, url, words):
    injector = cell.aim(ELSEWHERE)
    injector.link("made", origin.url)
    with pytest.raises(UsageError, match=words) as refusal:
        injector.link(name, url)
    assert "hunter2" not in str(refusal.value)
