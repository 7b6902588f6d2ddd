import contextlib
import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from proofkit._agents.tools import servers
from proofkit._agents.tools.http import StreamableHttp
from proofkit._agents.tools.transport import Unanswered
from proofkit._errors import UsageError
from proofkit._evidence.events import Exchange
from proofkit._processes.ports import Ports
from proofkit._processes.wait import until
from proofkit._secrets import Redactor, Secret
from proofkit.replay import CallTool, Say, Turn
from tests.agents.client import PEERS, conversation, http_server, node_script, stdio_server
from tests.support.tools import tool

TOKEN = "first-thread-token"
RANDOM = "q7Zk2LmX9vB4nR8sT1wY6cD3"


class Guarded:
    """The SDK's app behind a bearer check. /moved, /away and /page answer as a misplaced URL would."""

    def __init__(self, **options):
        from tests.agents.peers.server import make_server

        self.app = make_server().streamable_http_app(**options)
        self.tokens = {TOKEN}
        self.requests = []
        self.forget_session = False
        self.stateless_only = False
        self.breaks = []  # how the next tool calls' streams end
        self.lost = []

    async def __call__(self, scope, receive, send):
        from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse

        app = self.app
        if scope["type"] == "http":
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            current = scope["query_string"].decode() == self.url.partition("?")[2]
            if current:
                self.requests.append((scope["method"], headers))
            if headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
                app = PlainTextResponse("Who are you?", 401)
            elif scope["path"] in ("/moved", "/away"):
                app = RedirectResponse(
                    "/mcp" if scope["path"] == "/moved" else self.url.replace("127.0.0.1", "localhost")
                )
            elif self.stateless_only and headers.get("mcp-protocol-version") != "2026-07-28":
                app = JSONResponse({"jsonrpc": "2.0", "id": 1, "error": {"code": -32022, "message": "Too old"}}, 400)
            elif headers.get("mcp-method") == "tools/call" and self.breaks:
                app = self.break_off
            elif scope["path"] == "/page":
                app = PlainTextResponse("<html>")
            elif current and self.forget_session:
                self.forget_session, app = False, PlainTextResponse("Session not found", 404)
        await app(scope, receive, send)

    async def break_off(self, scope, receive, send):
        self.lost.append(json.loads((await receive())["body"])["id"])
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        await send({"type": "http.response.body", "body": b"id: 1\ndata:\n\n", "more_body": self.breaks.pop() == "cut"})


@contextlib.contextmanager
def serving(**options):
    import uvicorn

    app = Guarded(**options)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield app
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def shared():
    with serving() as app:
        yield app


@pytest.fixture
def http(shared, request):
    """The query tells this test's requests from those of an earlier one that arrive late."""
    shared.url = f"{shared.url.partition('?')[0]}?{request.node.originalname}"
    shared.tokens = {TOKEN}
    shared.requests.clear()
    return shared


@pytest.fixture
def opened(agents, connect):
    """An agent whose app has opened a session with these servers."""

    def open_session(*handed, turns=(), **options):
        agent = agents.agent("a", turns)
        client = connect(agent.path, **options)
        return agent, client, client.session(*handed)

    return open_session


@pytest.fixture
def node_server(tmp_path):
    return lambda **options: stdio_server(tool("node22"), node_script("server.mjs", tmp_path), **options)


def failure(result):
    assert result["isError"] is True
    return result["_meta"]["proofkit/failure"]


@pytest.mark.parametrize("options", [{}, {"json_response": True}, {"stateless_http": True}], ids=str)
def test_turn_calls_a_tool_over_each_form_of_streamable_http(opened, journal, options):
    with serving(**options) as app:
        turns = [Turn(CallTool("add", {"a": 2, "b": 40}), Say("Added."))]
        agent, client, session = opened(http_server(app.url, TOKEN), turns=turns)
        assert client.prompt(session) == "Added."
    [result] = agent.tool_results
    assert (result["structuredContent"], result["isError"]) == ({"result": 42}, False)
    [update] = client.of_kind("tool_call_update")
    assert (update["status"], update["rawOutput"]) == ("completed", result)
    assert conversation(journal)[1:3] == [("tool-call", 'add {"a": 2, "b": 40}'), ("tool-result", "42")]
    assert app.requests[-1][1]["mcp-protocol-version"] == "2025-11-25"


def test_turn_calls_the_python_sdk_over_stdio_with_the_handed_credential(opened, journal):
    turns = [Turn(CallTool("variable", {"name": "APP_TOKEN"}), CallTool("refuse", {}))]
    agent, client, session = opened(stdio_server(sys.executable, PEERS / "server.py", APP_TOKEN=TOKEN), turns=turns)
    client.prompt(session)
    told, refused = agent.tool_results
    assert (told["content"][0]["text"], refused["isError"]) == (TOKEN, True)
    assert Redactor(journal.read(Secret)).text(TOKEN) == "[secret:APP_TOKEN]"


def test_stdio_server_is_the_agents_child_in_its_environment_and_ends_with_it(agents, connect, node_server, tmp_path):
    agent = agents.agent("a", [])
    client = connect(agent.path, env={"FROM_APP": "1", "BOTH": "app"})
    client.session(node_server(BOTH="server"), cwd=tmp_path)
    seen = agent.call_tool("describe", {})["structuredContent"]
    assert (seen["parent"], seen["cwd"]) == (client.process.pid, str(tmp_path.resolve()))
    assert (seen["env"]["FROM_APP"], seen["env"]["BOTH"]) == ("1", "server")
    assert agent.call_tool("describe", {})["structuredContent"]["pid"] == seen["pid"]
    server = psutil.Process(seen["pid"])
    client.process.kill()
    assert until(lambda: _has_ended(server), 60)
    assert failure(agent.call_tool("describe", {})) == {"reason": "exited"}
    assert "the agent's process has ended" in agent.call_tool("describe", {})["content"][0]["text"]


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_stdio_server_that_dies_is_recorded_and_started_again(opened, node_server):
    agent, _, _ = opened(node_server())
    assert failure(agent.call_tool("die", {})) == {"reason": "exited"}
    assert agent.call_tool("describe", {})["structuredContent"]["pid"]


def test_tool_is_sought_on_every_page_of_every_server(opened, http, node_server):
    broken = stdio_server("/no/such/program", name="broken")
    agent, _, _ = opened(broken, http_server(http.url, TOKEN), node_server(name="node"))
    assert agent.call_tool("echo", {"text": "日本"})["content"][0]["text"] == "日本"
    assert "pid" in agent.call_tool("describe", {})["structuredContent"]
    assert "Unknown tool" in agent.call_tool("describe", {}, server="app")["content"][0]["text"]
    assert failure(agent.call_tool("missing", {})) == {"reason": "not-started"}
    assert failure(agent.call_tool("echo", {}, server="other")) == {"reason": "no-server"}


def test_misspelt_tool_gets_near_matches(opened, http):
    agent, _, _ = opened(http_server(http.url, TOKEN), http_server(http.url, TOKEN, name="twin"))
    assert agent.call_tool("ecko", {})["content"][0]["text"] == "No MCP server has a tool 'ecko'. Did you mean echo?"


def test_tool_error_and_401_are_told_apart(opened, http, journal):
    agent, client, session = opened(http_server(http.url, TOKEN), turns=[Turn(CallTool("refuse", {}), repeat=True)])
    client.prompt(session)
    assert client.of_kind("tool_call_update")[0]["status"] == "failed"
    http.tokens.clear()
    client.prompt(session)
    refused, unauthorised = agent.tool_results
    assert (refused["isError"], "proofkit/failure" in refused.get("_meta", {})) == (True, False)
    assert failure(unauthorised) == {"reason": "http", "status": 401}
    (kind, text), other = [line for line in conversation(journal) if line[0] in ("tool-result", "failure")]
    assert (kind, text.startswith("Error: "), "the disk is full" in text) == ("tool-result", True, True)
    assert other == ("failure", "MCP server 'app' answered HTTP 401 Unauthorized: Who are you?")


def test_load_replaces_the_credential_and_both_are_secrets(opened, connect, http, journal):
    agent, _, session = opened(http_server(http.url, TOKEN))
    http.tokens = {"second-thread-token"}
    assert failure(agent.call_tool("echo", {"text": "x"}))["status"] == 401
    second = connect(agent.path)
    second.request("session/load", sessionId=session, cwd="/", mcpServers=[http_server(http.url, *http.tokens)])
    second.session()  # a side session with no tools, as for a title
    assert agent.call_tool("echo", {"text": "x"})["isError"] is False
    assert {TOKEN, *http.tokens} <= {secret.value for secret in journal.read(Secret)}


def test_each_session_calls_with_its_own_credential(opened, http):
    _, client, first = opened(http_server(http.url, TOKEN), turns=[Turn(CallTool("echo", {"text": ""}), repeat=True)])
    second = client.session(http_server(http.url, "another-token"))
    for session, token in ((first, TOKEN), (second, "another-token"), (first, TOKEN)):
        client.prompt(session)
        assert http.requests[-1][1]["authorization"] == f"Bearer {token}"


def test_credential_outlives_the_process_whose_mcp_session_is_closed(opened, http):
    agent, client, _ = opened(http_server(http.url, TOKEN))
    agent.call_tool("echo", {"text": "x"})
    mcp_session = http.requests[-1][1]["mcp-session-id"]
    client.process.kill()
    assert until(lambda: any(v == "DELETE" and h["mcp-session-id"] == mcp_session for v, h in http.requests), 60)
    assert agent.call_tool("echo", {"text": "x"})["isError"] is False


def test_servers_own_request_in_mid_call_is_refused_not_left_waiting(opened, http):
    agent, _, _ = opened(http_server(http.url, TOKEN))
    assert agent.call_tool("ask_back", {})["content"][0]["text"] == "Method not found"


def test_forgotten_mcp_session_is_opened_again(opened, http):
    agent, _, _ = opened(http_server(http.url, TOKEN))
    agent.call_tool("echo", {"text": "x"})
    http.forget_session = True
    assert agent.call_tool("echo", {"text": "again"})["content"][0]["text"] == "again"
    assert not http.forget_session


def test_redirect_is_followed_only_within_the_origin(opened, http):
    named = [http_server(http.url.replace("/mcp", f"/{name}"), TOKEN, name) for name in ("moved", "away")]
    agent, _, _ = opened(*named)
    assert agent.call_tool("echo", {"text": "x"}, server="moved")["isError"] is False
    assert failure(agent.call_tool("echo", {"text": "x"}, server="away")) == {"reason": "http", "status": 307}
    assert not any("localhost" in headers["host"] for _, headers in http.requests)


def test_every_way_of_not_answering_has_its_reason(opened, http, journal):
    with Ports() as ports:
        handed = {
            "refused": http_server(f"http://127.0.0.1:{ports.reserve()}/mcp"),
            "malformed": http_server(http.url.replace("/mcp", "/page"), TOKEN),
            "unsupported": {**http_server(http.url, TOKEN), "type": "sse"},
            "not-started": stdio_server("/no/such/program"),
            "exited": stdio_server("/bin/sh", "-c", "exit 1"),
        }
        agent, _, _ = opened(*({**server, "name": reason} for reason, server in handed.items()))
        assert [failure(agent.call_tool("echo", {}, server=reason))["reason"] for reason in handed] == list(handed)
    [ours] = journal.read(Exchange)  # the one failure that a real agent would not have had
    assert (ours.kind, ours.path, ours.error.partition(":")[0]) == ("withheld", "echo", "unsupported")


def test_header_with_a_line_break_is_neither_sent_nor_quoted(opened, http):
    agent, _, _ = opened(http_server(http.url, f"{TOKEN}\r\nX-Other: 1"))
    result = agent.call_tool("echo", {})
    assert (failure(result), TOKEN in str(result)) == ({"reason": "unsupported"}, False)
    assert not any("x-other" in headers for _, headers in http.requests)


def test_hanging_tools_time_out_side_by_side(opened, http):
    agent, _, _ = opened(http_server(http.url, TOKEN))
    agent.call_tool("echo", {"text": "x"})
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(lambda _: agent.call_tool("hang", {}, timeout=0.3), range(10)))
    assert [failure(result) for result in results] == [{"reason": "timeout"}] * 10


def test_cancel_ends_a_turn_that_waits_for_a_tool(opened, http):
    agent, client, session = opened(http_server(http.url, TOKEN), turns=[Turn(CallTool("hang", {}))])
    turn = client.begin(session)
    assert until(lambda: sum(verb == "POST" for verb, _ in http.requests) == 3, 60)
    client.notify("session/cancel", sessionId=session)
    assert client.response(turn)["result"] == {"stopReason": "cancelled"}
    assert agent.tool_results == []


def hung_up(agent):
    return agent.call_tool("count_hung_up", {})["structuredContent"]["result"]


@pytest.mark.parametrize("transport", ["stdio", "http", "stateless"])
def test_server_is_told_of_a_call_that_was_given_up(opened, transport):
    with serving() as app:
        app.stateless_only = transport == "stateless"
        stdio = stdio_server(sys.executable, PEERS / "server.py")
        agent, _, _ = opened(stdio if transport == "stdio" else http_server(app.url, TOKEN))
        assert hung_up(agent) == 0
        assert failure(agent.call_tool("hang", {}, timeout=1)) == {"reason": "timeout"}
        assert until(lambda: hung_up(agent) == 1, 60)


def test_server_that_speaks_only_the_stateless_revision_gets_its_headers(opened):
    with serving() as app:
        app.stateless_only = True
        agent, _, _ = opened(http_server(app.url, TOKEN))
        assert agent.call_tool("régional", {"region": "Zürich"})["content"][0]["text"] == "Zürich"
    assert app.requests[-1][1]["mcp-param-region"] == "=?base64?WsO8cmljaA==?="


def test_stateless_request_whose_stream_broke_is_sent_again_with_a_new_id_but_not_for_ever(opened):
    with serving() as app:
        app.stateless_only, app.breaks = True, ["cut", "ended"]
        agent, _, _ = opened(http_server(app.url, TOKEN))
        assert agent.call_tool("régional", {"region": "Bern"})["content"][0]["text"] == "Bern"
        app.breaks = ["cut"] * 4
        assert failure(agent.call_tool("régional", {"region": "Bern"})) == {"reason": "reset"}
    assert (len(set(app.lost)), {verb for verb, _ in app.requests}) == (5, {"POST"})


def test_stream_that_the_server_closes_on_purpose_is_resumed(opened):
    from mcp.server.streamable_http import EventMessage, EventStore

    class Events(EventStore):
        def __init__(self):
            self.stored = []

        async def store_event(self, stream_id, message):
            self.stored.append((stream_id, message))
            return str(len(self.stored))

        async def replay_events_after(self, last_event_id, send_callback):
            wanted = self.stored[int(last_event_id) - 1][0]
            for number, (stream, message) in enumerate(self.stored, 1):
                if number > int(last_event_id) and stream == wanted and message:
                    await send_callback(EventMessage(message, str(number)))
            return wanted

    with serving(event_store=Events(), retry_interval=50) as app:
        agent, _, _ = opened(http_server(app.url, TOKEN))
        assert agent.call_tool("close_stream", {})["content"][0]["text"] == "resumed"
    assert [verb for verb, headers in app.requests if "last-event-id" in headers] == ["GET"]


def test_proxy_variables_are_ignored(opened, http, monkeypatch):
    with Ports() as ports:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{ports.reserve()}")
        monkeypatch.setenv("no_proxy", "")
        assert opened(http_server(http.url, TOKEN))[0].call_tool("echo", {"text": "x"})["isError"] is False


def test_call_before_any_session_says_what_to_wait_for(agents):
    with pytest.raises(UsageError, match="has opened no ACP session"):
        agents.agent("a", []).call_tool("echo", {})


def test_only_a_server_on_this_machine_is_accepted():
    def transport(host):
        return StreamableHttp(servers.RemoteServer("app", "http", f"http://{host}/mcp", ()))

    assert all(map(transport, ["127.0.0.1", "127.8.0.1", "[::1]", "0.0.0.0", "localhost"]))
    for host in ["", "tools.invalid", "127.0.0.1.invalid", "localhost.invalid", "192.0.2.1"]:
        with pytest.raises(Unanswered, match="not on loopback"):
            transport(host)


@pytest.mark.parametrize(
    ("server", "secret"),
    [
        (http_server("http://127.0.0.1/mcp", "plain-words"), "plain-words"),
        (http_server("http://127.0.0.1/mcp?access_token=plain%2Dwords"), "plain-words"),
        (http_server("http://app:plain-words@127.0.0.1/mcp"), "plain-words"),
        (http_server(f"http://127.0.0.1/mcp/{RANDOM}"), RANDOM),
        ({**http_server("http://127.0.0.1/mcp"), "headers": [{"name": "X-Grant", "value": RANDOM}]}, RANDOM),
        (stdio_server("tools", "--api-key", "plain-words"), "plain-words"),
        (stdio_server("tools", "--token=plain-words"), "plain-words"),
        (stdio_server("tools", "--header", "Authorization: Bearer plain-words"), "plain-words"),
        (stdio_server("tools", "--grant", RANDOM), RANDOM),
        (stdio_server("tools", RELAY_KEY="plain-words"), "plain-words"),
        (stdio_server("tools", DATABASE="postgres://app:plain-words@localhost/app"), "plain-words"),
        (stdio_server("tools", GRANT=RANDOM), RANDOM),
    ],
)
def test_credential_is_found_wherever_it_is_handed_over(server, secret):
    [handed] = servers.handed_over({"mcpServers": [server]})
    assert secret in {each.value for each in servers.secrets(handed)}


def test_ordinary_settings_are_not_secrets():
    handed = [
        stdio_server("/usr/bin/python3", "-m", "app.tools", "tools/server-2025-edition.js", MODE="production"),
        {
            **http_server("http://127.0.0.1:20001/api/mcp?thread=12"),
            "headers": [{"name": "X-App", "value": "relay/1.2"}],
        },
    ]
    assert [
        secret for server in servers.handed_over({"mcpServers": handed}) for secret in servers.secrets(server)
    ] == []
