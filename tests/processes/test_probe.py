"""Calls are left uncounted exactly while a server answers proofkit's readiness probe."""

import contextlib
import sys

import pytest

from proofkit._processes import sock_diag
from tests.processes.watch import APPS, linux_only


@pytest.fixture(params=["sock_diag", "psutil"])
def asked(request, monkeypatch):
    def unavailable(*_):
        raise OSError

    if request.param == "psutil":
        monkeypatch.setattr(sock_diag, "_ask", unavailable)


def start(cell, *habits, **options):
    """Each stage that apps/staged.py went through, and whether faults were paused then."""
    marker = cell.scratch / "paused"

    @contextlib.contextmanager
    def paused(server):
        marker.touch()
        yield
        marker.unlink()

    cell.hooks.paused = paused
    server = cell.programs.server("app", [sys.executable, "-uIS", APPS / "staged.py", marker, *habits], **options)
    assert server.get("/").status == 200
    return server.log().splitlines()[:4]


STAGES = ["start-up counted", "request paused", "afterwards paused", "request counted"]


@pytest.mark.parametrize("ready", ["/", lambda server: server.get("/")], ids=["path", "function"])
def test_start_up_after_listening_is_counted_and_the_probe_is_not(cell, asked, ready):
    assert start(cell, ready=ready) == STAGES


@linux_only
def test_server_that_accepts_only_once_data_has_come_is_probed_too(cell):
    assert start(cell, "deferring") == STAGES


@linux_only
def test_start_up_that_goes_on_beside_accepting_is_counted(cell):
    assert start(cell, "computing") == STAGES


def test_server_that_dies_without_accepting_ends_the_wait(cell, asked):
    code = "import select, socket; select.select([socket.create_server(('127.0.0.1', {port}))], [], []); exit(3)"
    assert cell.programs.server("app", [sys.executable, "-Ic", code], may_exit=True, timeout=600).returncode == 3
