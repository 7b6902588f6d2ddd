"""A cell whose programs run under the monitor, and peers for them in the test's own process."""

import contextlib
import http.server
import json
import socket
import socketserver
import subprocess
import sys
import textwrap
import threading

from proofkit._evidence.events import Spared
from proofkit._faults.records import TracedAccess
from proofkit._scenario.schedule import Schedule
from tests.faults.cell import Cell
from tests.faults.node.app import ATTEMPT
from tests.support.tools import tool

FULL = "OSError: [Errno 28] No space left on device"
IO_ERROR = "OSError: [Errno 5] Input/output error"
RESET = "ConnectionResetError: [Errno 104] Connection reset by peer"
_PYTHON = "import os, socket, sys\nfrom pathlib import Path\nfrom attempts import show\n"
_NODE = 'const fs = require("node:fs");' + ATTEMPT.replace(
    "`${error.name}: ${error.message}`", "error.cause?.code ?? error.code ?? error.name"
).replace("\n", " ")


class Monitored(Cell):
    """A program's code begins on line 2 of its file, and `show` or `attempt` prints what came of calls."""

    def __init__(self, folder, journal, loop):
        super().__init__(sys.executable, folder, journal, loop)
        self.outside = folder / "outside"
        self.outside.mkdir()
        self.variables = {}

    def trace(self, *faults):
        """As a sweep does."""
        self.aim(*faults, defects=len(faults[:1]), schedule=Schedule())
        self.injector.is_observed = True
        self.injector.begin_step(faults[0].step if faults else "step")

    def command(self, command):
        return self.programs.command(command, env=self.variables, faults=True, expect=None, timeout=120)

    def printed(self, command):
        done = self.command(command)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    def python_file(self, code):
        self.write({"app.py": _PYTHON.replace("\n", "; ") + "pass\n" + textwrap.dedent(code).lstrip("\n")})
        return "{python} app.py"

    def in_python(self, code):
        return self.printed(self.python_file(code))

    def in_node(self, code):
        self.write({"app.cjs": f"{_NODE}\n{textwrap.dedent(code).lstrip()}"})
        return self.printed([tool("node"), "app.cjs"])

    def compiled(self, code, *options):
        self.write({"app.c": code})
        subprocess.run([tool("cc"), "-w", "app.c", "-o", "app", *options], cwd=self.checkout, check=True)
        return "./app"

    def peer(self, server):
        """Serve as "peer". Programs find its port in PEER."""
        self.enter_context(serving(server))
        self.name_peer(server.server_address[1])
        return server

    def name_peer(self, port):
        self.injector.name_port(port, "peer")
        self.variables["PEER"] = str(port)

    def read(self, name):
        return (self.checkout / name).read_text()

    @property
    def traced(self):
        return list(self.journal.read(TracedAccess))

    @property
    def spared(self):
        return [(each.kind, each.name) for each in self.journal.read(Spared)]

    @property
    def fired(self):
        return sum(self.injector.totals())


@contextlib.contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


class Shop(http.server.ThreadingHTTPServer):
    """Answers each request with its path, on a connection that stays open."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _ShopHandler)
        self.served = []

    def handle_error(self, *_):
        pass


class _ShopHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.served.append(self.path)
        self.send_response(200)
        self.send_header("Content-Length", len(self.path))
        self.end_headers()
        self.wfile.write(self.path.encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def listening(handle, address=("127.0.0.1", 0), family=socket.AF_INET):
    """A server that calls `handle` with each connection."""
    kind = type("Server", (socketserver.ThreadingTCPServer,), {"address_family": family, "daemon_threads": True})
    return kind(address, lambda connection, *_: handle(connection))
