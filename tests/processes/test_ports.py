import socket
import subprocess
import sys

import pytest

from proofkit._errors import MachineryError
from proofkit._evidence.journal import Port
from proofkit._processes import ports
from proofkit._processes.ports import Ports

HOLDER = """
import sys
from proofkit._processes.ports import Ports
with Ports() as ports:
    print(flush=True)
    sys.stdin.readline()
    print(*(ports.reserve() for _ in range(32)), flush=True)
    sys.stdin.read()
"""


def test_eight_processes_reserving_at_once_share_no_port():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    holders = [subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) for _ in range(8)]
    for holder in holders:
        holder.stdout.readline()
    for holder in holders:
        holder.stdin.write(b"\n")
    reserved = [port for holder in holders for port in holder.stdout.readline().split()]
    for holder in holders:
        holder.communicate()
    assert len(set(reserved)) == 8 * 32


def test_reserved_port_is_recorded_and_free_for_the_app_in_both_protocols(journal):
    with Ports(journal) as reserved:
        port = reserved.reserve()
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with socket.socket(type=kind) as app:
                app.bind(("127.0.0.1", port))
    assert list(journal.read(Port)) == [Port(port)]


def test_port_is_not_handed_out_while_it_is_reserved_or_in_use():
    with Ports() as first:
        port = first.reserve()
        assert not Ports()._take(port)
        listener = socket.create_server(("127.0.0.1", port))
    with listener:
        assert not Ports()._take(port)


def test_running_out_says_what_to_do(monkeypatch):
    monkeypatch.setattr(ports, "_binds", lambda *_: False)
    with pytest.raises(MachineryError, match="--jobs"):
        Ports().reserve()
