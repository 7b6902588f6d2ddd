"""Serves routes such as {"GET /price": function}, one request at a time. An error becomes a 500."""

import os
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer


def serve(routes):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                status, text = 200, str(routes.get(f"{self.command} {self.path}", lambda: "up")())
            except Exception:
                traceback.print_exc()
                status, text = 500, "failed"
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
