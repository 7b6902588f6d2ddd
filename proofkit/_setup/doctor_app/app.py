"""A server that answers 500 when `work` raises."""

import os
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer


def work() -> int:
    return 200


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            self.send_response(work())
        except RuntimeError:
            self.send_response(500)
        self.end_headers()


if __name__ == "__main__":
    # Not HTTPServer, which looks up the host's name: on macOS that can take 30 s.
    TCPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
