"""With no fault firing, a traced app behaves as it does without the monitor."""

import os
import socket
import threading

import pytest

from proofkit._evidence.events import Blindness
from proofkit._processes.wait import until
from tests.faults.system.cell import Shop, listening

CONNECT = 'peer = socket.create_connection(("127.0.0.1", int(os.environ["PEER"])))'


@pytest.fixture(autouse=True)
def _traced(cell):
    cell.trace()


def test_megabytes_pass_both_ways_around_a_half_close(cell):
    def echo_at_the_end(connection):
        connection.sendall(connection.makefile("rb").read())

    cell.peer(listening(echo_at_the_end))
    code = f"""
        {CONNECT}
        peer.sendall(data := os.urandom(8 << 20)), peer.shutdown(socket.SHUT_WR)
        show(lambda: peer.makefile("rb").read() == data)
    """
    assert cell.in_python(code) == [True]
    assert [each.access.on for each in cell.traced] == ["connect", "request"]


def test_an_app_that_only_writes_finds_that_its_peer_has_gone(cell):
    cell.peer(listening(lambda _: None))
    code = f"""
        {CONNECT}
        peer.recv(1)
        try:
            for _ in range(100_000): peer.sendall(bytes(1000))
        except ConnectionError:
            show(lambda: "gone")
    """
    assert cell.in_python(code) == ["gone"]


@pytest.mark.parametrize(
    ("served", "asked"),
    [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "0.0.0.0"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")],
)
def test_the_app_sees_its_real_peers_address(cell, served, asked):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        if ":" in asked:
            pytest.skip("this machine has no IPv6")
    family = socket.AF_INET6 if ":" in served else socket.AF_INET
    port = cell.peer(listening(lambda connection: connection.recv(1), (served, 0), family)).server_address[1]
    with socket.create_connection((asked, port)) as unwatched:
        address = list(unwatched.getpeername())

    assert cell.in_python(f'show(socket.create_connection(("{asked}", {port})).getpeername)') == [address]
    assert [str(each.access) for each in cell.traced] == ["peer (connect)"]


def test_a_kept_connection_stays_one_and_each_request_counts_once(cell):
    shop = cell.peer(Shop())
    code = """
        import http.client
        peer, ends = http.client.HTTPConnection("127.0.0.1", int(os.environ["PEER"])), set()
        for size in (0, 10, 300_000):
            peer.request("POST", "/orders/17?page=2", bytes(size)), peer.getresponse().read()
            ends.add(peer.sock.getsockname())
        show(lambda: len(ends))
    """
    assert (cell.in_python(code), len(shop.served)) == ([1], 3)
    assert [str(each.access) for each in cell.traced] == ["peer (connect)", *["peer POST /orders/{random}"] * 3]


def test_a_peer_that_is_slow_to_accept_holds_up_nothing_else(cell):
    door = cell.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    cell.enter_context(socket.create_connection(door.getsockname()))  # its queue is now full
    cell.name_peer(door.getsockname()[1])

    def accept_once_written():
        until((cell.checkout / "written").exists, 60)
        door.accept()[0].close()
        with door.accept()[0] as connection:
            connection.sendall(connection.recv(9))

    threading.Thread(target=accept_once_written, daemon=True).start()
    code = f"""
        {CONNECT}
        peer.sendall(b"hello"), Path("written").touch()
        show(lambda: peer.recv(9).decode())
    """
    assert cell.in_python(code) == ["hello"]


def test_a_port_is_free_once_the_app_has_closed_it(cell):
    code = """
        with socket.socket() as first:
            first.bind(("127.0.0.1", 0))
            address = first.getsockname()
        show(lambda: socket.socket().bind(address))
    """
    assert cell.in_python(code) == [None]


def test_wrong_arguments_get_the_kernels_own_errors(cell):
    code = """
        import ctypes
        libc, end = ctypes.CDLL(None, use_errno=True), socket.socket()
        def error(name, *arguments): return getattr(libc, name)(*arguments) and os.strerror(ctypes.get_errno())
        Path("notes").write_text("a")
        show(lambda: error("open", None, 0), lambda: error("connect", end.fileno(), b"\\2\\0", 2),
             lambda: error("write", 77, b"a", 1), lambda: error("write", os.open("notes", 0), b"a", 1),
             lambda: error("getpeername", end.fileno(), None, None), lambda: error("rename", b"", b"/"))
    """
    command = cell.python_file(code)
    assert cell.command(command).stdout == cell.plain().stdout != ""


def test_forks_threads_and_a_daemon_with_no_input_keep_their_own_lines(cell):
    code = """
        import threading
        def in_fork(): Path("fork").write_text("a")
        def in_thread(): Path("thread").write_text("a")
        log = open("main", "wb", buffering=0)
        os.close(0), log.write(b"a")
        if not os.fork(): in_fork(), os._exit(0)
        os.wait()
        (thread := threading.Thread(target=in_thread)).start(), thread.join()
        show()
    """
    cell.in_python(code)
    writes = {each.access.subject: each.frames[0].function for each in cell.traced if each.access.on == "write"}

    assert writes == {"main": "<module>", "fork": "in_fork", "thread": "in_thread"}


def test_each_write_is_made_once_under_a_hail_of_signals(cell):
    code = """
        import signal
        log, heard = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), []
        os.set_blocking(wakeup := os.pipe()[1], False), signal.set_wakeup_fd(wakeup)
        signal.signal(signal.SIGALRM, lambda *_: heard.append(1))
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        for number in range(200): os.write(log, b"%d," % number)
        signal.setitimer(signal.ITIMER_REAL, 0)
        show(lambda: bool(heard))
    """
    assert cell.in_python(code) == [True]
    assert cell.read("log") == "".join(f"{number}," for number in range(200))
    assert sum(each.access.on == "write" for each in cell.traced) == 200


def test_we_keep_no_descriptor_of_a_program_that_has_ended(cell):
    cell.peer(Shop())
    code = f"{CONNECT}; peer.close(); show()"
    cell.in_python(code)  # this starts the event loop
    held = len(os.listdir("/proc/self/fd"))
    for _ in range(3):
        cell.in_python(f"socket.socket().close(); {code}")

    assert until(lambda: len(os.listdir("/proc/self/fd")) <= held, 10)
    assert until(lambda: not cell.injector.system.monitor.processes(), 10)


def test_connections_beyond_our_limit_still_work_and_are_owned_up_to(cell):
    cell.injector.system.monitor.connections._most_relays = 2
    cell.peer(listening(lambda connection: connection.sendall(connection.recv(1))))
    code = """
        peers = [socket.create_connection(("127.0.0.1", int(os.environ["PEER"]))) for _ in range(4)]
        show(lambda: [peer.send(b"a") and peer.recv(1).decode() for peer in peers])
    """
    assert cell.in_python(code) == [["a"] * 4]
    assert [each.cause for each in cell.journal.read(Blindness)] == ["limit"]
