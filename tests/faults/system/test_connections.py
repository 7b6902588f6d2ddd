"""Each failure of a connection or a child process, as the app's own library reports it."""

import re
import socket
import ssl
import subprocess
import threading

import pytest

from proofkit import Child, Client, Fault, Peer
from proofkit._evidence.events import Frame
from proofkit._processes.wait import until
from proofkit.effects import Exit, Missing, Refuse, Reset, Respond, Silence, Stall, Truncate
from tests.faults.system.cell import RESET, Shop, listening, serving
from tests.support.tools import tool

ASK = """
    import http.client
    peer = http.client.HTTPConnection("127.0.0.1", int(os.environ["PEER"]), timeout=TIMEOUT)
    def ask(path):
        try:
            peer.request("GET", path)
            answer = peer.getresponse()
            return [answer.status, answer.read().decode()]
        except Exception:
            peer.close()
            raise
"""
REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"
PAY = Peer("peer", request="GET /pay")


@pytest.mark.parametrize(
    ("fault", "first", "work"),
    [
        (Fault(Peer("peer", on="connect"), Refuse()), REFUSED, []),
        (Fault(PAY, Reset()), RESET, []),
        (Fault(PAY, Reset(), at="exit"), RESET, ["/pay"]),
        (Fault(PAY, Truncate(2)), "IncompleteRead: IncompleteRead(2 bytes read, 2 more expected)", ["/pay"]),
        (Fault(PAY, Respond(503, body="busy")), [503, "busy"], []),
        (Fault(PAY, Respond(429), at="exit"), [429, ""], ["/pay"]),
    ],
    ids=["refused", "cut in use", "answer lost", "cut short", "503", "429"],
)
def test_python_meets_the_failure_once_and_the_peer_does_only_the_work_that_it_should(cell, fault, first, work):
    cell.aim(fault)
    shop = cell.peer(Shop())
    code = ASK.replace("TIMEOUT", "60") + '    show(lambda: ask("/pay"), lambda: ask("/next"))'

    assert (cell.in_python(code), shop.served) == ([first, [200, "/next"]], [*work, "/next"])
    assert cell.tally.log[0].frames[0] == Frame("ask", "app.py", 6)


def test_a_silent_peer_takes_the_apps_own_timeout(cell):
    cell.aim(Fault(PAY, Silence()))
    shop = cell.peer(Shop())

    assert cell.in_python(ASK.replace("TIMEOUT", "0.1") + '    show(lambda: ask("/pay"))') == [
        "TimeoutError: timed out"
    ]
    assert shop.served == []


def test_an_answer_stalls_after_its_head(cell):
    cell.aim(Fault(PAY, Stall()))
    cell.peer(Shop())
    code = """
        peer.request("GET", "/pay")
        answer = peer.getresponse()
        show(lambda: answer.status, lambda: answer.read(1).decode(), lambda: peer.sock.settimeout(0.1), answer.read)
    """
    code = ASK.replace("TIMEOUT", "60") + code.replace("        ", "    ")
    assert cell.in_python(code) == [200, "/", None, "TimeoutError: timed out"]


@pytest.mark.parametrize(("timeout", "has_deadline"), [("600", True), ("None", False)])
def test_a_timeout_that_has_yet_to_run_out_is_seen(cell, timeout, has_deadline):
    cell.trace(Fault(PAY, Silence(), step="pay"))
    cell.peer(Shop())
    code = ASK.replace("TIMEOUT", timeout) + '    print("asking"), ask("/pay")'
    cell.programs.server("app", cell.python_file(code), env=cell.variables, ready=re.compile("asking"))
    monitor = cell.injector.system.monitor

    assert until(lambda: cell.injector.is_stuck() or monitor.deadlines.get("pay"), 60)
    assert monitor.deadlines["pay"] == has_deadline


def test_an_app_with_no_timeout_is_seen_to_be_stuck(cell):
    cell.trace(Fault(PAY, Silence(), step="pay"))
    cell.peer(Shop())
    command = cell.python_file(ASK.replace("TIMEOUT", "None") + '    ask("/pay")')

    assert cell.programs.command(command, env=cell.variables, faults=True, may_hang=True, timeout=3600).timed_out


def test_a_late_answer_comes_in_place_of_the_next(cell):
    def echo(connection):
        while line := connection.recv(99):
            connection.sendall(line)
            (cell.checkout / "answered").touch()

    cell.aim(Fault(Peer("peer"), Silence(), at="exit"))
    cell.peer(listening(echo))
    code = """
        peer = socket.create_connection(("127.0.0.1", int(os.environ["PEER"])))
        def ask(word, timeout):
            peer.settimeout(timeout), peer.sendall(word)
            while not Path("answered").exists(): os.sched_yield()
            return peer.recv(3).decode()
        show(lambda: ask(b"one", 0.5), lambda: ask(b"two", 60))
    """
    assert cell.in_python(code) == ["TimeoutError: timed out", "one"]


def test_an_idle_connection_is_cut_as_a_step_begins(cell):
    cell.aim(Fault(Peer("peer", on="idle"), Reset()))
    cell.peer(Shop())
    code = ASK.replace("TIMEOUT", "60") + '    ask("/first"), print("idle"), show(lambda: peer.sock.recv(1))'
    app = cell.programs.server(
        "app", cell.python_file(code), env=cell.variables, ready=re.compile("idle"), may_exit=True
    )
    cell.injector.begin_step("next")

    assert until(lambda: RESET in app.log(), 60), app.log()


def test_an_idle_connection_is_cut_while_the_app_waits_for_another_peer(cell):
    cell.aim(Fault(Peer("peer", on="idle"), Reset()))
    cell.peer(Shop())
    other = cell.enter_context(serving(Shop())).server_address
    code = (
        f'    ask("/begin"); (other := http.client.HTTPConnection(*{other})).request("GET", "/"); other.getresponse()'
    )

    assert cell.in_python(ASK.replace("TIMEOUT", "60") + code + "; show(lambda: peer.sock.recv(1))") == [RESET]


def test_a_refusal_holds_for_a_socket_that_tries_again(cell):
    cell.aim(Fault(Peer("peer", on="connect"), Refuse()), defects=2)
    cell.peer(Shop())
    code = 'peer = socket.socket(); show(*[lambda: peer.connect(("127.0.0.1", int(os.environ["PEER"])))] * 3)'

    assert cell.in_python(code) == [REFUSED, REFUSED, None]


def test_nodes_fetch_meets_each_failure_and_it_keeps_its_line(cell):
    effects = {"cut": Reset(), "short": Truncate(1), "busy": Respond(503, body="busy"), "silent": Silence()}
    faults = [Fault(Peer("peer", request=f"GET /{path}"), effect) for path, effect in effects.items()]
    cell.aim(*faults, Fault(Peer("peer", on="connect"), Refuse()))
    cell.peer(Shop())
    code = """
        async function ask(path, signal) { return (await fetch(`${shop}/${path}`, { signal })).text(); }
        const shop = `http://127.0.0.1:${process.env.PEER}`;
        const asking = ["first", "cut", "short", "busy", "fine"].map((path) => () => ask(path));
        attempt(...asking, () => ask("silent", AbortSignal.timeout(100)).catch(({ name }) => name));
    """
    assert cell.in_node(code) == ["ECONNREFUSED", "ECONNRESET", "UND_ERR_SOCKET", "busy", "/fine", "TimeoutError"]
    assert cell.tally.log[0].frames[0] == Frame("ask", "app.cjs", 2)


def test_c_is_refused_and_then_cut_off(cell):
    code = """
        #include <arpa/inet.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            struct sockaddr_in peer = {AF_INET, htons(atoi(getenv("PEER"))), {htonl(INADDR_LOOPBACK)}};
            int end;
            while (connect(end = socket(AF_INET, SOCK_STREAM, 0), (void *)&peer, sizeof peer)) perror("connect");
            if (write(end, "hello", 5) < 0 || read(end, &peer, 1) < 0) perror("read");
        }
    """
    cell.aim(Fault(Peer("peer", on="connect"), Refuse()), Fault(Peer("peer"), Reset()))
    cell.peer(Shop())

    assert cell.command(cell.compiled(code)).stderr == "connect: Connection refused\nread: Connection reset by peer\n"


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_tls_counts_requests_but_not_its_handshake_or_its_close(cell, version):
    key = cell.checkout / "peer.pem"
    options = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run(
        [tool("openssl"), "req", "-x509", *options, "-keyout", key, "-out", key], check=True, capture_output=True
    )
    context, shop = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Shop()
    context.load_cert_chain(key)
    context.maximum_version = ssl.TLSVersion[version]
    shop.socket = context.wrap_socket(shop.socket, server_side=True)
    cell.aim(Fault(Peer("peer"), Reset(), skip=1, at="exit"))
    cell.peer(shop)
    connecting = 'HTTPSConnection("localhost", context=ssl.create_default_context(cafile="peer.pem"), port='
    code = ASK.replace("TIMEOUT", "60").replace('HTTPConnection("127.0.0.1", ', connecting)
    code = f'\n    import ssl{code}    show(lambda: ask("/a"), lambda: ask("/b"), lambda: ask("/c"))'
    first, second, third = cell.in_python(code)

    assert (first, third, shop.served) == ([200, "/a"], [200, "/c"], ["/a", "/b", "/c"])
    assert re.search("reset|EOF|closed", second)
    assert (cell.tally.calls, cell.tally.log[0].access.protocol) == (3, "TLS")


@pytest.mark.parametrize(("on", "heard"), [("upload", "read 1000 reset"), ("answer", "read 2000 wrote reset")])
def test_the_client_hangs_up_half_way(cell, on, heard):
    code = """
        door = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
        print("listening")
        client, said, request = door.accept()[0], [], b""
        try:
            while request.count(b"#") < 2000 and (more := client.recv(9999)): request += more
            client.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\n"), said.append("wrote"), client.recv(1)
        except ConnectionResetError:
            said.append("reset")
        print("read", request.count(b"#"), *said, "\\nover")
    """
    cell.aim(Fault(Client("app", on=on, request="POST /photos"), Reset()))
    app = cell.programs.server("app", cell.python_file(code), ready=re.compile("listening"), may_exit=True)

    assert app.post("/photos", data=b"#" * 2000).error == "reset"
    assert until(lambda: "over" in app.log(), 60)
    assert heard in app.log()


def test_a_child_cannot_start_or_is_killed(cell):
    cell.compiled("int main(void) { return 0; }", "-static")  # once started, it makes no call that we would see
    cell.aim(Fault(Child("true"), Refuse()), Fault(Child("app"), Exit()))
    code = """
        import subprocess
        def convert(): return subprocess.call("true")
        show(convert, convert, lambda: subprocess.call("./app"), lambda: subprocess.call("./app"))
    """
    assert cell.in_python(code) == ["BlockingIOError: [Errno 11] Resource temporarily unavailable: 'true'", 0, -9, 0]
    assert cell.tally.log[0].frames[0] == Frame("convert", "app.py", 3)


def test_a_child_of_node_cannot_start_or_is_killed(cell):
    cell.aim(Fault(Child("true"), Refuse()), Fault(Child("echo"), Exit()), Fault(Child("ls"), Missing()))
    code = """
        const { execFile, spawnSync } = require("node:child_process");
        const start = require("node:util").promisify(execFile);
        attempt(() => start("true"), () => spawnSync("echo").signal, () => start("ls"));
    """
    assert cell.in_node(code) == ["EAGAIN", "SIGKILL", "ENOENT"]


@pytest.mark.parametrize("name", ["redis.sock", "{checkout}/redis.sock"])
def test_a_databases_unix_socket_is_a_peer(cell, name):
    path = str(cell.checkout / "redis.sock")
    cell.aim(Fault(Peer("redis.sock", on="connect"), Refuse()))
    cell.enter_context(serving(listening(lambda connection: connection.sendall(b"hi"), path, socket.AF_UNIX)))
    cell.variables["SOCKET"] = name
    code = """
        def greeting():
            (peer := socket.socket(socket.AF_UNIX)).connect(os.environ["SOCKET"])
            return [peer.getpeername(), peer.recv(9).decode()]
        show(greeting, greeting)
    """
    assert (cell.in_python(code), cell.tally.calls) == ([REFUSED, [path, "hi"]], 2)


def test_a_step_is_not_over_while_the_app_waits_for_a_peers_answer(cell, monkeypatch):
    monkeypatch.setattr("proofkit._faults.system.connections._PROMPT", 600)
    asked, answer = threading.Event(), threading.Event()
    cell.trace()
    cell.peer(listening(lambda peer: (peer.recv(9), asked.set(), answer.wait(), peer.sendall(b"ok"), peer.recv(9))))
    code = """
        peer = socket.create_connection(("127.0.0.1", int(os.environ["PEER"])))
        print("up"), peer.sendall(b"hi"), peer.recv(9), peer.recv(9)
    """
    cell.programs.server("app", cell.python_file(code), env=cell.variables, ready=re.compile("up"))
    is_expecting = cell.injector.system.monitor.connections.expects_answer_soon

    assert (asked.wait(60), is_expecting(), answer.set()) == (True, True, None)
    assert until(lambda: not is_expecting(), 60)
