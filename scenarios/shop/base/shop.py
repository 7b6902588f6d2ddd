"""A shop with a page. It keeps its orders in memory."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE, SCRIPT = Path("index.html").read_text(), Path("shop.js").read_text()
ITEMS = [{"name": "Desk lamp", "price": 42}, {"name": "Notebook", "price": 6}]
ORDERS = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/items":
            self.answer(200, json.dumps(ITEMS))
        elif self.path == "/orders":
            self.answer(200, json.dumps(ORDERS))
        elif self.path == "/shop.js":
            self.answer(200, SCRIPT, "text/javascript")
        else:
            self.answer(200, PAGE, "text/html")

    def do_POST(self):
        ORDERS.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["item"])
        self.answer(201, "{}")

    def answer(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
