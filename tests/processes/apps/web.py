"""A small web server whose paths misbehave on request. Its arguments are name=value settings."""

import gzip
import json
import os
import signal
import socket
import struct
import sys
import time
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl

SETTINGS = dict(argument.split("=", 1) for argument in sys.argv[1:])


class Handler(BaseHTTPRequestHandler):
    warming_up = int(SETTINGS.get("warm_up", 0))

    def handle_any(self):
        target = self.requestline.split()[1]
        path, _, query = target.partition("?")
        self.query = parse_qsl(query)
        print(self.command, target, flush=True)
        if Handler.warming_up:
            Handler.warming_up -= 1
            return self.answer(503)
        return getattr(self, f"at_{path.rpartition('/')[2]}", self.at_echo)()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_PROPFIND = handle_any

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def at_echo(self):
        seen = {
            "method": self.command,
            "target": self.requestline.split()[1],
            "headers": {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers},
            "body": self.rfile.read(int(self.headers.get("Content-Length", 0))).decode("latin-1"),
        }
        self.answer(200, json.dumps(seen).encode(), [("Content-Type", "application/json")])

    def at_self(self):
        about = {"env": dict(os.environ), "cwd": os.getcwd(), "settings": SETTINGS, "pid": os.getpid()}
        self.answer(200, json.dumps(about).encode())

    def at_answer(self):
        """The query gives the status, the body and any headers."""
        given = dict(self.query)
        headers = [(name, value) for name, value in self.query if name not in ("status", "body")]
        self.answer(int(given.get("status", 200)), given.get("body", "").encode(), headers)

    def at_raw(self):
        self.wfile.write(dict(self.query)["bytes"].encode("latin-1"))

    def at_gzip(self):
        self.answer(200, gzip.compress(b"packed" * int(dict(self.query)["times"])), [("Content-Encoding", "gzip")])

    def at_reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        os.close(self.connection.detach())

    def at_drip(self):
        self.wfile.write(dict(self.query)["start"].encode())
        while True:
            self.wfile.write(b"x")
            time.sleep(0.01)

    def at_exit(self):
        os._exit(int(dict(self.query)["code"]))

    def at_flood(self):
        os.ftruncate(1, 2**29)  # as much as a flood would have written, without the wait
        time.sleep(600)

    def log_message(self, *_):
        pass


class Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = "no_reuse" not in SETTINGS
    address_family = socket.AF_INET6 if ":" in SETTINGS.get("host", "") else socket.AF_INET

    def server_bind(self):
        if "v6only" in SETTINGS:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, int(SETTINGS["v6only"]))
        super().server_bind()

    def handle_error(self, *_):
        pass


def say_goodbye(*_):
    os.write(1, b"asked to stop\n")
    if "stubborn" not in SETTINGS:
        os._exit(0)


signal.signal(signal.SIGTERM, say_goodbye)
while "wait_for" in SETTINGS and not os.path.exists(SETTINGS["wait_for"]):
    time.sleep(0.01)
with Server((SETTINGS.get("host", "127.0.0.1"), int(os.environ["PORT"])), Handler) as server:
    print("\x1b[32mlistening\x1b[0m on", server.server_address[1], flush=True)
    server.serve_forever()
