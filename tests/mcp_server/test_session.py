"""The transports, and the end of a lease: however it comes, the bearer is dead and the browser gone."""

import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from proofkit._processes.listeners import listening
from proofkit._processes.wait import until
from tests.mcp_server.clients import Process, browsers, capturing
from tests.mcp_server.typescript_client import converse
from tests.processes.watch import PATIENCE, alive, assert_all_end
from tests.support.cli import PROOFKIT, proofkit

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}


def status(server, method="POST", path="/mcp", **headers):
    sent = {"Accept": "application/json, text/event-stream", **headers}
    url = f"http://127.0.0.1:{server.port}{path}"
    return httpx2.request(method, url, json=INITIALIZE, headers=sent, timeout=PATIENCE, trust_env=False).status_code


def scratch_of(processes):
    """The captures' browser keeps its profile there."""
    words = " ".join(word for process in browsers(processes) for word in process.cmdline())
    return Path(re.search(r"--user-data-dir=(\S+)/captures/", words)[1])


def test_http_needs_the_bearer_its_own_host_and_no_foreign_origin(tmp_path):
    with Process(tmp_path, "--http") as server:
        assert listening([server.pid]) == {("127.0.0.1", server.port)}
        own = {"Authorization": f"Bearer {server.bearer}"}
        assert status(server, **own) == 200
        assert status(server, **own, Host=f"localhost:{server.port}", Origin=f"http://localhost:{server.port}") == 200
        for wrong in (
            "Bearer",
            server.bearer,
            f"Bearer {server.bearer[:-1]}",
            f"Basic {server.bearer}",
            b"Bearer \xff",
        ):
            assert status(server, Authorization=wrong) == 401
        for method, path in [("POST", "/mcp"), ("GET", "/mcp"), ("DELETE", "/mcp"), ("OPTIONS", "/mcp"), ("GET", "/")]:
            assert status(server, method, path) == 401
        for version in ("2025-06-18", "2026-07-28"):
            sent = own | {"MCP-Protocol-Version": version}
            assert status(server, **sent, Host=f"rebound.test:{server.port}") == 421
            for origin in ("http://outside.test", "http://localhost:3000", "null"):
                assert status(server, **sent, Origin=origin) == 403

        tools, (reply,) = converse(2, {"url": server.url, "bearer": server.bearer}, {"tool": "local_browser_snapshot"})
        assert "local_browser_open" in tools
        assert reply.failed
        assert "No page is open" in reply.text
        server.terminate()
        output, errors = server.communicate()
    assert (output, server.returncode) == ("", 130)
    assert errors.endswith("The lease has ended: the server got SIGTERM.\n")
    assert server.bearer not in errors
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("number", "mode"), [(signal.SIGHUP, "legacy"), (signal.SIGKILL, "auto")])
def test_signal_in_the_middle_of_a_call_leaves_nothing(tmp_path, site, number, mode):
    page = site.put("")
    with Process(tmp_path, "--http") as server, server.connect(mode=mode) as agent:
        call = agent.begin(**capturing(f"{site.url}{page}?hang"))
        assert until(lambda: site.asked(page), PATIENCE)
        started = server.descendants()
        scratch = scratch_of(started)
        assert browsers(started)
        server.send_signal(number)
        if number == signal.SIGKILL:
            assert_all_end(started)
        else:
            assert f"The lease has ended: the server got {number.name}." in call.result().text
            assert server.wait(PATIENCE) == 130
            assert alive(started) == []
            assert "Traceback" not in server.stderr.read()
        assert not scratch.exists()
        with pytest.raises(httpx2.ConnectError):
            status(server, Authorization=f"Bearer {server.bearer}")


@pytest.mark.parametrize("transport", [(), ("--http",)], ids=["stdio", "http"])
def test_ttl_ends_the_lease_while_the_client_is_silent(tmp_path, transport):
    with Process(tmp_path, *transport, "--ttl", "0.2") as server:
        assert server.wait(PATIENCE) == 0
        assert server.stdout.read() == ""
        assert server.stderr.read() == "The lease has ended: its --ttl of 0.2 s has passed.\n"


def test_each_lease_has_a_bearer_of_its_own(tmp_path):
    with Process(tmp_path, "--http") as first:
        assert status(first) == 401
        first.send_signal(signal.SIGINT)
        assert first.wait(PATIENCE) == 130
    with Process(tmp_path, "--http", "--port", first.port) as second:
        assert second.url == first.url
        assert status(second, Authorization=f"Bearer {first.bearer}") == 401
        assert status(second, Authorization=f"Bearer {second.bearer}") == 200


def test_client_that_leaves_in_the_middle_of_a_call_ends_the_lease(tmp_path, site):
    page = site.put("")
    opening = {"name": "local_browser_open", "arguments": {"url": f"{site.url}{page}?hang"}}
    later = [{"method": "notifications/initialized"}, {"id": 2, "method": "tools/call", "params": opening}]
    with Process(tmp_path) as server:
        for line in [json.dumps(INITIALIZE), "not JSON", *(json.dumps({"jsonrpc": "2.0", **each}) for each in later)]:
            print(line, file=server.stdin, flush=True)
        assert until(lambda: site.asked(page), PATIENCE)
        started = server.descendants()
        output, errors = server.communicate()
    assert (server.returncode, alive(started)) == (0, [])
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in output.splitlines())
    assert errors.endswith("The lease has ended: the client has left.\n")
    assert "Traceback" not in errors


@pytest.mark.parametrize("major", [2, 1])
def test_typescript_client_browses_over_stdio_and_leaves_nothing(tmp_path, site, major):
    page = site.url + site.put("<button onclick='this.append(` again`)'>Go</button>")
    server = {"command": PROOFKIT[0], "args": [*PROOFKIT[1:], "mcp"], "cwd": str(tmp_path)}
    calls = [{"tool": "local_browser_open", "url": page}, {"tool": "local_browser_click", "target": "button"}]
    looks = [{"tool": "local_browser_snapshot"}, {"tool": "local_browser_screenshot"}]
    _, (*_, snapshot, screenshot) = converse(major, server, *calls, *looks)
    assert 'button "Go again"' in snapshot.text
    assert screenshot.images[0].size == (1280, 800)

    def left():
        return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(tmp_path)]

    assert until(lambda: not left(), PATIENCE), left()


def test_help_needs_no_sdk_and_its_absence_is_explained(tmp_path):
    hidden = """if True:
        import importlib.metadata, runpy, sys

        def version(name):
            raise importlib.metadata.PackageNotFoundError(name)

        importlib.metadata.version = version
        sys.modules.update(dict.fromkeys(["mcp", "anyio", "pydantic", "starlette", "uvicorn", "playwright"]))
        runpy.run_module("proofkit", run_name="__main__")"""

    def run(*options):
        return subprocess.run([sys.executable, "-c", hidden, "mcp", *options], capture_output=True, text=True, input="")

    assert "--allow-run" in run("--help").stdout
    refused = run()
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "it is not installed" in refused.stderr
    assert "[mcp]" in refused.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--allow", "https://preview.test/path"], "'--allow': 'https://preview.test/path' is not an origin"),
        (["--port", "{port}"], "Add --http"),
        (["--out", "."], "is not an empty folder"),
        (["--http", "--port", "{port}"], "Name another --port"),
    ],
)
def test_bad_option_is_refused_before_anything_is_served(tmp_path, options, complaint):
    (tmp_path / "kept").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = proofkit("mcp", *(each.format(port=taken.getsockname()[1]) for each in options), cwd=tmp_path, expect=2)
    assert complaint in done.stderr
    assert done.stdout == ""
