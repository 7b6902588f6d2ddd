"""A shop with one coupon, which is worth 10 and may be used once."""

import os
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def database():
    return closing(sqlite3.connect(os.environ["DATABASE"], isolation_level=None))


def redeem():
    with database() as shop:
        [(used,)] = shop.execute("SELECT used FROM account")
        if used:
            return 409
        shop.execute("UPDATE account SET used = 1, credit = credit + 10")
        return 200


def credit():
    with database() as shop:
        return shop.execute("SELECT credit FROM account").fetchone()[0]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, str(credit()))

    def do_POST(self):
        self.answer(redeem(), "")

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


with database() as setup:
    setup.execute("CREATE TABLE IF NOT EXISTS account AS SELECT 0 AS used, 0 AS credit")
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
