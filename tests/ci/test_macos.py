"""What would go wrong on a macOS runner, as far as another system can show it."""

import runpy
import socket
from socketserver import TCPServer

from tests.support.cli import ROOT


def test_doctors_server_starts_without_looking_up_the_hosts_name(monkeypatch):
    done = []
    monkeypatch.setenv("PORT", "0")
    monkeypatch.setattr(socket, "getfqdn", lambda name: done.append("looked up"))
    monkeypatch.setattr(TCPServer, "serve_forever", lambda server: (done.append("served"), server.server_close()))

    runpy.run_path(ROOT / "proofkit/_setup/doctor_app/app.py", run_name="__main__")

    assert done == ["served"]
