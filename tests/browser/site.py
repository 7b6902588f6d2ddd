"""A loopback server for the test pages, which remembers what it was asked."""

import base64
import contextlib
import hashlib
import mimetypes
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

PAGES = Path(__file__).parent / "pages"
HEAD = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><style>body{font:16px sans-serif}</style>'
SPINNER = (
    "<style>@keyframes spin{to{rotate:1turn}}</style>"
    '<p style="width:40px;height:9px;background:black;animation:spin 1.3s linear infinite"></p>'
)
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Site(ThreadingHTTPServer):
    """Serves pages/ and whatever was `put`. Any URL takes ?delay=MS, ?hang, ?status=N and ?to=URL."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests = []
        self.connections = 0
        self.files = {}
        self.closing = threading.Event()

    def __enter__(self):
        self._serving = threading.Thread(target=self._serve, daemon=True)
        self._serving.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        socket.create_connection(self.server_address).close()  # wakes it
        self._serving.join()
        self.server_close()

    def _serve(self):
        """`serve_forever` polls, which a benchmark would count as the cost of what it measures."""
        while not self.closing.is_set():
            self.handle_request()

    def verify_request(self, *_):
        if self.closing.is_set():
            return False
        self.connections += 1
        return True

    def handle_error(self, *_):
        """Browsers hang up whenever they like."""

    def put(self, content, kind="text/html", **headers):
        path = f"/{len(self.files)}"
        body = (HEAD + content if kind == "text/html" else content).encode() if isinstance(content, str) else content
        self.files[path] = body, {"Content-Type": kind} | {name.replace("_", "-"): v for name, v in headers.items()}
        return path

    def asked(self, path):
        return [request for request in self.requests if request.path == path]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            SimpleNamespace(method=self.command, path=url.path, headers=self.headers, body=body)
        )
        time.sleep(int(query.get("delay", 0)) / 1000)
        if "hang" in query:
            self.server.closing.wait()
        if self.server.closing.is_set():
            self.close_connection = True
        elif key := self.headers.get("Sec-WebSocket-Key"):
            self._echo_once(key)
        elif "to" in query:
            self._answer(307, b"", {"Location": query["to"]})
        else:
            self._answer(int(query.get("status", 200)), *self._content(url.path))

    do_POST = do_OPTIONS = do_GET

    def _content(self, path):
        with contextlib.suppress(OSError):
            return (PAGES / path[1:]).read_bytes(), {"Content-Type": mimetypes.guess_type(path)[0] or "font/ttf"}
        return self.server.files.get(path, (b"ok", {"Content-Type": "text/plain"}))

    def _answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Access-Control-Allow-Origin": "*", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _echo_once(self, key):
        accept = base64.b64encode(hashlib.sha1((key + WEBSOCKET_GUID).encode()).digest()).decode()
        self._answer(101, b"", {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept})
        length, mask = self.rfile.read(2)[1] & 0x7F, self.rfile.read(4)
        self.wfile.write(bytes([0x81, length, *(byte ^ mask[n % 4] for n, byte in enumerate(self.rfile.read(length)))]))
        self.close_connection = True

    def log_message(self, *_):
        pass
