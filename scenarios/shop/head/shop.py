"""A shop with a supplier, a database and a settings file."""

import json
import os
import sqlite3
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

DATA, SUPPLIER = Path(os.environ["DATA"]), os.environ["SUPPLIER"]
SETTINGS_LOCK = threading.Lock()


def read_price():
    for _ in range(2):
        with suppress(OSError):
            return urlopen(f"{SUPPLIER}/price", timeout=10).read().decode()
    return urlopen(f"{SUPPLIER}/price", timeout=10).read().decode()


def read_stock():
    try:
        return urlopen(f"{SUPPLIER}/stock", timeout=10).read().decode()
    except TimeoutError:
        return "unknown"


def database():
    connection = sqlite3.connect(DATA / "shop.db")
    connection.execute("create table if not exists orders (item)")
    return connection


def save_order():
    try:
        with database() as db:
            db.execute("insert into orders values ('book')")
    except sqlite3.Error as error:
        print(error)
    return "saved"


def count_orders():
    return str(database().execute("select count(*) from orders").fetchone()[0])


def store_settings():
    SETTINGS_LOCK.acquire()
    (DATA / "settings.json").write_text(json.dumps({"theme": "dark"}))
    SETTINGS_LOCK.release()
    return "stored"


def show_settings():
    with SETTINGS_LOCK:
        return "dark" if (DATA / "settings.json").exists() else "light"


ROUTES = {
    "GET /": lambda: "The shop",
    "GET /price": read_price,
    "GET /stock": read_stock,
    "POST /orders": save_order,
    "GET /orders": count_orders,
    "POST /settings": store_settings,
    "GET /settings": show_settings,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            status, body = 200, ROUTES[f"{self.command} {self.path}"]()
        except Exception:
            status, body = 500, "failed"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET


DATA.mkdir(exist_ok=True)
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
