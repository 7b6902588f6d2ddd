import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Breakage, Caution, Exchange, LogTail, ServerEvent
from proofkit._evidence.journal import Journal
from proofkit._processes.logs import log_tails
from proofkit._processes.wait import until
from proofkit._requests.client import last_request
from proofkit._secrets import Secret
from proofkit._servers.launch import Prepared
from proofkit._servers.server import server_headers
from tests.processes.watch import WEB
from tests.support.tools import tool


def _has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not _has_ipv6(), reason="this machine has no ::1")


def story(cell):
    return [(event.kind, event.returncode) for event in cell.events(ServerEvent)]


def breakages(cell):
    return [breakage.message for breakage in cell.events(Breakage)]


def was_called(listener):
    listener.setblocking(False)
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def test_server_lives_from_ready_to_the_end_of_the_cell(cell):
    server = cell.web()
    pid = server.get("/self").json()["pid"]
    assert (server.name, server.url) == ("web", f"http://127.0.0.1:{server.port}")
    assert (server.running, server.returncode) == (True, None)
    assert (cell.programs.ports_in_use(), cell.programs.pids()) == ({server.port}, [pid])
    assert (cell.hooks.prepared, cell.hooks.readied) == (["web"], [("web", [pid])])
    process = psutil.Process(pid)
    cell.close()
    assert not process.is_running()
    assert story(cell) == [("started", None), ("ready", None), ("stopped", 0)]
    assert breakages(cell) == []


def test_server_shows_only_the_contracts_names(cell):
    server = cell.web()
    requests = {"request", "get", "post", "put", "patch", "delete"}
    own = {"name", "url", "port", "home", "running", "returncode", "log", "stop", "kill", "start", "session"}
    assert {name for name in dir(server) if name[0] != "_"} == requests | own
    assert {name for name in dir(server.session()) if name[0] != "_"} == requests
    assert {name for name in dir(server.get("/")) if name[0] != "_"} == {"status", "headers", "text", "json", "error"}


def test_requests_that_failed_can_be_sent_again_as_they_were(cell):
    server = cell.web("warm_up=1")
    session = server.session()
    session.get("/answer", params={"Set-Cookie": "seen=yes"})
    server.kill()
    with pytest.raises(ProofkitError, match="was refused"):
        session.post("/echo?try=0", data="order", headers={"X-Kind": "tea"}, expect=201)
    again = last_request(session)
    server.start()
    server.get("/answer?status=404")
    seen = again().json()
    assert (seen["target"], seen["body"]) == ("/echo?try=0", "order")
    assert (seen["headers"]["x-kind"], seen["headers"]["cookie"]) == ("tea", "seen=yes")


def test_importing_programs_loads_neither_aiohttp_nor_playwright():
    code = "import sys, proofkit._servers.programs; print({'aiohttp', 'playwright'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


class TestEnvironment:
    def test_server_gets_only_what_is_named(self, cell, monkeypatch):
        libraries = os.environ.get("LD_LIBRARY_PATH", "/opt/python/lib")
        for name in set(os.environ) - {"PATH"}:
            monkeypatch.delenv(name)
        own = {"HOME": str(cell.checkout), "LC_ALL": "C.UTF-8", "LD_LIBRARY_PATH": libraries, "WANTED": "{port}"}
        for name, value in {**own, "UNWANTED": "x", "HTTP_PROXY": "x", "MISE_GITHUB_TOKEN": "x"}.items():
            monkeypatch.setenv(name, value)
        server = cell.web(env={"COUNT": 3, "DATA": cell.scratch}, inherit=["WANTED", "NOT_SET_ANYWHERE"])
        seen = server.get("/self").json()
        seen["env"].pop("__CF_USER_TEXT_ENCODING", None)  # macOS adds it to every process
        assert seen["env"] == {
            "PORT": str(server.port),
            "HOME": str(server.home),
            "TMPDIR": str(server.home.with_name("tmp")),
            "PYTHONUNBUFFERED": "1",
            "PATH": os.environ["PATH"],
            "LC_ALL": "C.UTF-8",
            "LD_LIBRARY_PATH": libraries,
            "WANTED": "{port}",
            "COUNT": "3",
            "DATA": str(cell.scratch),
            "HOOKED": "yes",
        }
        assert seen["cwd"] == str(cell.checkout)
        assert server.home.is_relative_to(cell.scratch)
        assert list(server.home.iterdir()) == list(server.home.with_name("tmp").iterdir()) == []

    def test_version_managers_are_told_where_the_users_own_home_has_their_tools(self, cell, monkeypatch, tmp_path):
        for name in set(os.environ) - {"PATH", "LD_LIBRARY_PATH"}:
            monkeypatch.delenv(name)
        for folder in (".volta", ".asdf", ".config/mise", "data/mise"):
            (tmp_path / folder).mkdir(parents=True)
        (tmp_path / ".tool-versions").write_text("nodejs 22.1.0\n")
        for name, value in {"HOME": tmp_path, "XDG_DATA_HOME": tmp_path / "data", "ASDF_RUBY_VERSION": "3.3"}.items():
            monkeypatch.setenv(name, str(value))
        server = cell.web()
        seen = server.get("/self").json()["env"]
        assert {name: value for name, value in seen.items() if name.startswith(("VOLTA", "ASDF", "MISE", "XDG"))} == {
            "VOLTA_HOME": f"{tmp_path}/.volta",
            "ASDF_DATA_DIR": f"{tmp_path}/.asdf",
            "ASDF_RUBY_VERSION": "3.3",
            "MISE_CONFIG_DIR": f"{tmp_path}/.config/mise",
            "MISE_DATA_DIR": f"{tmp_path}/data/mise",
            "MISE_TRUSTED_CONFIG_PATHS": str(cell.checkout),
        }
        assert {file.name: file.read_text() for file in server.home.iterdir()} == {".tool-versions": "nodejs 22.1.0\n"}

    def test_standard_input_stays_open_as_in_a_terminal(self, cell):
        code = "import select; print('ended' if select.select([0], [], [], 0)[0] else 'open', flush=True); input()"
        server = cell.programs.server("reader", ["{python}", "-ISc", code], ready=re.compile("open|ended"))
        assert (server.log(), server.running) == ("open\n", True)

    def test_only_the_five_placeholders_are_replaced(self, cell):
        (cell.checkout / "sub").mkdir()
        template = '{port} {home} {checkout} {scratch} {python} {other} {"json": {}} ${HOME} {{port}}'
        server = cell.web(f"word={template}", env={"VALUE": template}, cwd="sub")
        filled = f"{server.port} {server.home} {cell.checkout} {cell.scratch} {sys.executable}"
        filled += ' {other} {"json": {}} ${HOME} {' + f"{server.port}}}"
        seen = server.get("/self").json()
        assert seen["settings"]["word"] == seen["env"]["VALUE"] == filled
        assert seen["cwd"] == str(cell.checkout / "sub")

    def test_each_server_has_its_own_home_and_port(self, cell):
        first, second = cell.web(name="first"), cell.web(name="second ünï")
        assert first.home != second.home
        assert cell.programs.ports_in_use() == {first.port, second.port} != {first.port}

    def test_inherited_credentials_and_credential_headers_become_secrets(self, cell, monkeypatch):
        inherited = {"API_TOKEN": "inherited-token", "DB": "postgres://app:url-password@db/x", "MODE": "production"}
        for name, value in {**inherited, "DB_PASSWORD": "1234"}.items():
            monkeypatch.setenv(name, value)
        headers = {"Authorization": "Bearer header-token", "Accept-Language": "en-GB,en;q=0.9"}
        server = cell.web(inherit=[*inherited, "DB_PASSWORD"], headers=headers)
        values = {secret.value for secret in cell.events(Secret)}
        assert values == {"inherited-token", "url-password", "header-token"}
        assert ["'DB_PASSWORD' has under 8" in caution.message for caution in cell.events(Caution)] == [True]
        assert server_headers(server) == headers

    def test_credentials_in_env_and_on_command_lines_become_secrets(self, cell):
        cell.web("--password=on-a-server", env={"API_TOKEN": "given-in-env", "SORT_KEY": "name", "DATA": "{scratch}"})
        cell.programs.command(["true", "--token", "on-a-command"], env={"DB": "postgres://app:hunter2@db/x"})
        cell.programs.defer("true redis://:when-deferred@cache")
        values = {secret.value for secret in cell.events(Secret)}
        assert values == {"on-a-server", "given-in-env", "on-a-command", "hunter2", "when-deferred"}


class TestReadiness:
    def test_path_waits_out_server_errors_and_leaves_no_exchange(self, cell):
        server = cell.web("warm_up=3", ready="/answer?status=404")
        assert server.log().count("GET /answer?status=404") == 4
        assert cell.events(Exchange) == []
        assert "counted as ready although GET /answer?status=404 answered 404" in cell.events(Caution)[0].message

    def test_path_needs_no_end_to_the_body(self, cell):
        assert cell.web(ready="/drip?start=HTTP/1.1 200 OK\r\n\r\n").running

    def test_log_line_is_matched_without_its_colours_and_only_from_this_start(self, cell):
        gate = cell.scratch / "gate"
        gate.touch()
        server = cell.web(f"wait_for={gate}", ready=re.compile(r"^listening on \d+$"))
        assert "GET" not in server.log()
        server.kill()
        gate.unlink()
        threading.Timer(0.3, gate.touch).start()
        server.start()
        assert server.log().count("listening") == 2

    def test_log_line_suits_a_program_with_no_port(self, cell):
        worker = cell.programs.server(
            "worker", ["sh", "-c", "printf wor; sleep 0.1; printf king; sleep 600"], ready=re.compile("working")
        )
        assert worker.running
        assert worker.get("/").error == "refused"

    def test_function_is_given_the_server_and_may_fail_while_it_starts(self, cell):
        server = cell.web("warm_up=2", ready=lambda server: server.get("/self").json()["pid"])
        assert server.log().count("GET /self") == 3

    def test_function_may_take_no_argument(self, cell):
        marker = cell.scratch / "up"
        cell.programs.server("up", ["sh", "-c", 'touch "$0"; sleep 600', marker], ready=marker.exists)
        assert marker.exists()

    def test_mistake_in_the_function_is_raised_at_once(self, cell):
        with pytest.raises(ZeroDivisionError):
            cell.web(ready=lambda: 1 / 0, timeout=500)
        assert story(cell)[-1] == ("killed", -signal.SIGKILL)

    def test_none_waits_for_a_socket_of_any_process_in_the_tree_and_sends_nothing(self, cell):
        server = cell.programs.server("wrapped", ["sh", "-c", '"$@"; true', "sh", *WEB], ready=None)
        assert server.get("/first").status == 200
        assert re.findall("GET .*", server.log()) == ["GET /first"]

    @needs_ipv6
    @pytest.mark.parametrize(
        ("settings", "host"),
        [
            (["host=::1"], "[::1]"),
            (["host=::", "v6only=1"], "[::1]"),
            (["host=::", "v6only=0"], "127.0.0.1"),
            (["host=0.0.0.0"], "127.0.0.1"),
        ],
    )
    def test_url_is_the_address_that_it_listens_on(self, cell, settings, host):
        server = cell.web(*settings)
        assert server.url == f"http://{host}:{server.port}"
        assert server.session().get("/echo").json()["headers"]["host"] == f"{host}:{server.port}"

    def test_exit_is_reported_at_once_with_its_code_and_log(self, cell):
        with pytest.raises(ProofkitError, match="'app' exited with code 3 before it was ready") as raised:
            cell.programs.server("app", "sh -c 'echo no such table >&2; exit 3'", timeout=5000)
        log_tails(cell.journal)
        assert breakages(cell) == [str(raised.value)]
        assert cell.events(LogTail) == [LogTail(name="app", text="no such table\n")]
        assert cell.hooks.readied == [("app", [])]

    @pytest.mark.parametrize(
        ("ready", "why"),
        [
            ("/", "never listened on port"),
            (re.compile("up"), "no line of its log matched `up`"),
            (bool, "never returned"),
        ],
    )
    def test_timeout_says_what_was_missing_and_kills_it(self, cell, ready, why):
        with pytest.raises(ProofkitError, match=f"not ready after 0.2 s: .*{why}"):
            cell.programs.server("idle", "sleep 600", ready=ready, timeout=0.2, may_exit=True)
        assert story(cell) == [("started", None), ("killed", -signal.SIGKILL)]

    def test_timeout_names_the_port_that_it_took_instead(self, cell):
        other = cell.ports.reserve()
        server = cell.web(env={"PORT": other}, ready=re.compile("listening"))
        assert f"listens on port {other}, not on {server.port}" in server._process.listening(0)


class TestStrangers:
    def test_one_already_on_the_port_is_not_adopted_or_called(self, cell):
        port = cell.ports.reserve()
        with socket.create_server(("127.0.0.1", port)) as stranger:
            with pytest.raises(ProofkitError, match=f"Another program listens on port {port}"):
                cell.web(port=port, may_exit=True)
            assert not was_called(stranger)
        assert story(cell) == []

    @contextlib.contextmanager
    def arriving(self, cell, port):
        """A stranger who takes the port between the check for one and the server's start."""
        with socket.socket() as stranger:

            def prepare(server, argv, env, cwd):
                stranger.bind(("127.0.0.1", port))
                stranger.listen()
                return Prepared(env)

            cell.hooks.prepare = prepare
            yield
            assert not was_called(stranger)

    @pytest.mark.parametrize("ready", ["/", None])
    def test_one_who_arrives_during_start_up_does_not_make_it_ready(self, cell, ready):
        port = cell.ports.reserve()
        with self.arriving(cell, port), pytest.raises(ProofkitError, match="never listened"):
            cell.programs.server("idle", "sleep 600", port=port, ready=ready, timeout=0.3)

    def test_losing_the_port_to_one_is_not_an_observation(self, cell):
        port = cell.ports.reserve()
        with self.arriving(cell, port), pytest.raises(ProofkitError, match=r"code 1 before .* Another program"):
            cell.web(port=port, may_exit=True)

    @needs_ipv6
    @pytest.mark.parametrize("settings", [["host=::1"], ["host=::", "v6only=1"]])
    def test_one_on_ipv4_is_passed_over_for_the_server_on_ipv6(self, cell, settings):
        port = cell.ports.reserve()
        with self.arriving(cell, port):
            assert cell.web(*settings, port=port).get("/").status == 200

    def test_one_who_takes_over_from_a_dead_server_gets_no_request(self, cell):
        server = cell.web(headers={"X-Key": "not-for-strangers"})
        server.kill()
        with socket.create_server(("127.0.0.1", server.port)) as stranger:
            assert server.get("/").error == "refused"
            with pytest.raises(ProofkitError, match="Another program listens"):
                server.start()
            assert not was_called(stranger)

    def test_external_takes_a_listener_outside_the_tree_and_leaves_it_alone(self, cell):
        outside = cell.web(name="outside")
        server = cell.programs.server("container", "sleep 600", port=outside.port, external=True)
        assert server.get("/self").json() == outside.get("/self").json()
        server.stop()
        assert outside.get("/").status == 200
        assert "had a listener before" in cell.events(Caution)[0].message


class TestEndings:
    def test_stop_asks_kill_does_not_and_start_keeps_port_and_home(self, cell):
        server = cell.web()
        url, first = server.url, server.get("/self").json()
        (server.home / "state").write_text("kept")
        server.stop()
        assert (server.running, server.returncode, server.url) == (False, 0, url)
        server.stop()
        server.start()
        second = server.get("/self").json()
        assert (second["env"], (server.home / "state").read_text()) == (first["env"], "kept")
        with pytest.raises(UsageError, match="still running"):
            server.start()
        server.kill()
        cell.close()
        assert server.log().count("asked to stop") == 1
        once = [("started", None), ("ready", None)]
        assert story(cell) == [*once, ("stopped", 0), *once, ("killed", -signal.SIGKILL)]
        assert (cell.hooks.prepared, breakages(cell)) == (["web", "web"], [])

    def test_closed_connection_on_the_port_is_not_taken_for_a_stranger(self, cell):
        server = cell.web("no_reuse=1", ready=None)
        with socket.create_connection(("127.0.0.1", server.port)) as browser:
            browser.sendall(b"GET / HTTP/1.0\r\n\r\n")
            browser.recv(1)
            server.kill()
            threading.Timer(0.3, browser.close).start()  # with data unread, which resets it and frees the port
            server.start()
        assert server.get("/").status == 200

    def test_stop_kills_a_server_that_ignores_it(self, cell):
        server = cell.web("stubborn=1")
        server.stop(timeout=0.2)
        assert server.returncode == -signal.SIGKILL

    def test_death_breaks_the_cell_even_if_a_stop_follows_at_once(self, cell):
        server = cell.web()
        for _ in range(5):
            assert server.get("/exit?code=7").error == "reset"
            server.stop()
            server.start()
        server.get("/exit?code=7")
        cell.close()
        assert ["'web' exited with code 7" in message for message in breakages(cell)] == [True] * 6

    def test_death_while_the_disk_was_full_is_recorded_later(self, cell, monkeypatch):
        def full(*_):
            raise OSError("No space left on device")

        server = cell.web()
        process = psutil.Process(server.get("/self").json()["pid"])
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "add", full)
            process.kill()
            assert until(lambda: not server.running, 60)
        cell.close()
        assert ["was ended by SIGKILL" in message for message in breakages(cell)] == [True]

    def test_stopping_npm_stops_the_node_server_under_it(self, cell):
        script = "require('http').createServer((_, r) => r.end(`${process.pid}`)).listen(process.env.PORT)"
        (cell.checkout / "server.js").write_text(script)
        (cell.checkout / "package.json").write_text('{"scripts": {"start": "node server.js"}}')
        quiet = {"npm_config_update_notifier": "false", "npm_config_offline": "true"}
        server = cell.programs.server("node", [tool("npm"), "start"], env=quiet, timeout=300)
        node = psutil.Process(server.get("/").json())
        assert server.url == f"http://127.0.0.1:{server.port}"
        server.stop()
        assert (node.is_running(), breakages(cell)) == (False, [])

    def test_with_may_exit_death_is_an_observation_and_is_seen_at_once(self, cell):
        server = cell.web(may_exit=True)
        for _ in range(5):
            server.get("/exit?code=7")
            assert (server.running, server.returncode) == (False, 7)
            server.start()
        assert story(cell).count(("exited", 7)) == 5
        assert breakages(cell) == []

    def test_with_may_exit_death_before_it_is_ready_is_one_too(self, cell):
        server = cell.programs.server("app", "sh -c 'exit 3'", may_exit=True)
        assert (server.running, server.returncode, server.get("/").error) == (False, 3, "refused")
        assert (story(cell), breakages(cell)) == ([("started", None), ("exited", 3)], [])

    def test_start_first_ends_what_a_dead_wrapper_left_on_the_port(self, cell):
        wrapper = ["sh", "-c", 'echo $$ > "$HOME/pid"; "$@"; true', "sh", *WEB]
        server = cell.programs.server("wrapped", wrapper, may_exit=True)
        left = psutil.Process(server.get("/self").json()["pid"])
        assert left.ppid() == int((server.home / "pid").read_text())
        left.parent().kill()
        assert until(lambda: not server.running, 60)
        assert server.get("/").status == 200
        server.start()
        assert not left.is_running()

    def test_one_servers_end_may_bring_another_down_when_the_cell_ends(self, cell):
        first = cell.web()
        follower = (
            "import socket, sys; s = socket.create_connection(('127.0.0.1', sys.argv[1])); print('up'); s.recv(1)"
        )
        cell.programs.server("follower", ["{python}", "-uISc", follower, first.port], ready=re.compile("up"))
        cell.close()
        assert breakages(cell) == []

    def test_runaway_output_breaks_the_cell_despite_may_exit(self, cell):
        server = cell.web(may_exit=True)
        assert server.get("/flood", timeout=300).error == "reset"
        cell.close()
        assert ["printed more than the limit" in message for message in breakages(cell)] == [True]

    @pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
    def test_losing_its_supervisor_breaks_the_cell_despite_may_exit(self, cell, number):
        server = cell.web(may_exit=True)
        supervisor = psutil.Process(server.get("/self").json()["pid"]).parent()
        assert supervisor.ppid() == os.getpid()
        supervisor.send_signal(number)
        assert until(lambda: not server.running, 60)
        assert ["the supervisor that watched it" in message for message in breakages(cell)] == [True]


@pytest.mark.parametrize(
    ("name", "command", "options", "message"),
    [
        ("../up", "true", {}, "name must be a short name"),
        ("a", [], {}, "command must be a string or a list"),
        ("a", "echo 'open", {}, "Close the quote"),
        ("a", "no-such-program", {}, "Cannot run no-such-program.*on PATH"),
        ("a", "true", {"cwd": "missing"}, "Cannot run true in .*missing"),
        ("a", "true", {"ready": "Started flows"}, "re.compile"),
        ("a", "true", {"ready": re.compile(b"bytes")}, "ready must be"),
        ("a", "true", {"ready": lambda one, two: True}, "ready must be"),
        ("a", "true", {"env": ["A=1"]}, "env must be a dict"),
        ("a", "true", {"env": {"A": None}}, r"env\['A'\] must be a string"),
        ("a", "true", {"env": {"A=1": ""}}, "name alone"),
        ("a", "true", {"inherit": "HOME"}, "inherit must be a list"),
        ("a", "true", {"port": 70000}, "port must be a whole number from 1 to 65535"),
        ("a", "true", {"headers": {"X-Key": "token\n"}}, "line break"),
        ("a", "true", {"timeout": 0}, "more than 0 seconds"),
        ("a", "true", {"may_exit": "yes"}, "True or False"),
    ],
)
def test_bad_argument_is_refused_by_name(cell, name, command, options, message):
    with pytest.raises(UsageError, match=message):
        cell.programs.server(name, command, **options)
    assert story(cell) == []


def test_name_is_used_once_whatever_its_case(cell):
    cell.web(name="web")
    with pytest.raises(UsageError, match="already a server named 'Web'"):
        cell.web(name="Web")
