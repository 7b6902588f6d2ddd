"""Running one side of a fix, and making things fail for it, with nothing of proofkit's."""

import contextlib
import http.client
import os
import shlex
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil


def until(condition):
    deadline = time.monotonic() + 20
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return met


def file_limit(size):
    """A prefix for a command, under which a write stops at this size as on a full disk."""
    return f"prlimit --fsize={size}"


def inject(calls, effect, path=None):
    """A prefix for a command, under which strace tampers with these system calls."""
    return f"strace -fqq -o /dev/null {f'-P {path}' if path else ''} -e trace={calls} -e inject={calls}:{effect}"


def reset(connection):
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.shutdown(socket.SHUT_RD)  # wakes a thread that is reading it
        connection.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


class Side(contextlib.ExitStack):
    """An installed checkout. Commands run in it, with DATA naming an empty folder."""

    def __init__(self, checkout):
        super().__init__()
        self.checkout = checkout
        self.data = Path(self.enter_context(tempfile.TemporaryDirectory()))
        home = self.enter_context(tempfile.TemporaryDirectory())
        self.env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "DATA": str(self.data)}

    def start(self, command, env, stdout=subprocess.DEVNULL):
        process = subprocess.Popen(
            shlex.split(command),
            cwd=self.checkout,
            env=self.env | {name: str(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=None if os.getenv("LOGS") else subprocess.DEVNULL,
            start_new_session=True,
            text=True,
        )
        self.callback(self.end, process)
        return process

    @staticmethod
    def end(process):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def run(self, command, seconds=15, **env):
        """What it printed, else "failed" or "hung"."""
        process = self.start(command, env, stdout=subprocess.PIPE)
        try:
            printed = process.communicate(timeout=seconds)[0].strip()
        except subprocess.TimeoutExpired:
            return "hung"
        return "failed" if process.returncode else printed

    def serve(self, command, **env):
        port = free_port()
        server = Server(self.start(command.replace("{port}", str(port)), env | {"PORT": port}), port)
        assert until(server.listens), f"{command} did not start"
        return server

    def supplier(self):
        return self.proxy(self.serve("node supplier.cjs").port)

    def redis(self):
        return self.proxy(self.serve(f"redis-server --bind 127.0.0.1 --port {{port}} --dir {self.data}").port)

    def postgres(self):
        programs = self.run("pg_config --bindir")
        if os.geteuid() == 0:
            programs = f"unshare --user --map-user=65534 {programs}"
        self.run(f"{programs}/initdb -D {self.data}/postgres -U shop -A trust --no-sync --locale=C -E UTF8", 60)
        server = self.serve(f"{programs}/postgres -D {self.data}/postgres -h 127.0.0.1 -p {{port}} -k '' -F")
        self.callback(lambda: (server.process.send_signal(signal.SIGQUIT), server.process.wait()))
        assert until(lambda: "accepting" in self.run(f"{programs}/pg_isready -h 127.0.0.1 -p {server.port}"))
        return self.proxy(server.port, "postgresql://shop@127.0.0.1:{}/postgres")

    def proxy(self, port, url="http://127.0.0.1:{}"):
        proxy = Proxy(port, url)
        self.callback(proxy.close)
        return proxy


class Server:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def ask(self, request, body=None, headers=None, seconds=5):
        """The answer's text, else "hung" or "dead"."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=seconds)) as connection:
            try:
                connection.request(*request.split(), body, headers or {})
                return connection.getresponse().read().decode()
            except TimeoutError:
                return "hung"
            except OSError:
                return "dead"

    def hang_up(self, sent):
        """Sends these bytes, reads nothing, and goes away."""
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(sent)
            time.sleep(0.3)
        time.sleep(0.3)

    def descriptors(self):
        return psutil.Process(self.process.pid).num_fds()


class Proxy:
    """Passes TCP on to a port, until it is told to misbehave."""

    def __init__(self, upstream, url):
        self.upstream, self.port = upstream, free_port()
        self.url, self.clients, self.marker, self.mischief = url.format(self.port), [], None, None
        self.open()

    def open(self):
        self.listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self.accept, args=[self.listener], daemon=True).start()

    def close(self):
        """Cuts its connections and refuses new ones."""
        reset(self.listener)
        self.cut()

    def cut(self):
        while self.clients:
            reset(self.clients.pop())
        time.sleep(0.2)

    def at(self, marker, mischief):
        """The next request that holds `marker` is passed on, and `mischief(client, answer)` deals with its answer."""
        self.marker, self.mischief = marker, mischief

    def accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", self.upstream))
                self.clients.append(client)
                marked = threading.Event()
                for pump in (self.requests, self.answers):
                    threading.Thread(target=pump, args=[client, server, marked], daemon=True).start()

    def requests(self, client, server, marked):
        with contextlib.suppress(OSError):
            while sent := client.recv(65536):
                if self.marker and self.marker in sent:
                    self.marker = None
                    marked.set()
                server.sendall(sent)
        reset(server)

    def answers(self, client, server, marked):
        with contextlib.suppress(OSError):
            while answer := server.recv(65536):
                if marked.is_set():
                    marked.clear()
                    self.mischief(client, answer)
                else:
                    client.sendall(answer)
        reset(client)


def lose(client, answer):
    reset(client)


def withhold(client, answer):
    pass


def delay(seconds):
    return lambda client, answer: (time.sleep(seconds), client.sendall(answer))


def cut_after(size):
    return lambda client, answer: (client.sendall(answer[:size]), client.shutdown(socket.SHUT_WR), time.sleep(1))


def respond(status):
    return lambda client, answer: client.sendall(b"HTTP/1.1 %d Sorry\r\nContent-Length: 0\r\n\r\n" % status)
