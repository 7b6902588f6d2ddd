import json
import subprocess
import sys

import pytest
from jsonschema import ValidationError

from proofkit._agents.agents import Agents
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._processes.ports import Ports
from proofkit._processes.wait import until
from proofkit.replay import AskPermission, CallTool, Crash, Fail, Gate, Pause, Quote, Say, Think, Turn
from tests.agents.client import conversation, validate


def test_schema_check_can_fail():
    with pytest.raises(ValidationError):
        validate({"sessionId": "s", "update": {"sessionUpdate": "agent_message_chunk"}}, "SessionNotification")


def test_text_and_thoughts_stream_chunk_by_chunk(agents, connect, journal):
    text = 'é 日本 🙂 "quoted"\nline\u2028'
    agent = agents.agent("a", [Turn(Think("Hm."), Say("One, "), Gate("half"), Say(text), Say("!"))])
    client = connect(agent.path)
    turn = client.begin(session := client.session(), text)
    while not client.said(session):
        client.receive()
    assert (client.said(session, "agent_thought_chunk"), client.said(session)) == ("Hm.", "One, ")
    agent.release("half")
    assert client.response(turn)["result"] == {"stopReason": "end_turn"}
    assert [update["content"]["text"] for update in client.of_kind("agent_message_chunk")] == ["One, ", text, "!"]
    assert conversation(journal) == [
        ("prompt", text),
        ("think", "Hm."),
        ("say", "One, "),
        ("gate", "half"),
        ("say", f"{text}!"),
    ]


def test_offer_of_version_two_is_answered_with_one(agents, connect):
    client = connect(agents.agent("a", []).path)
    assert client.request("initialize", protocolVersion=2)["protocolVersion"] == 1


def test_settings_that_clients_send_are_accepted(agents, connect):
    client = connect(agents.agent("a", []).path)
    session = client.session()
    assert client.request("authenticate", methodId="key") == {}
    assert client.request("session/set_mode", sessionId=session, modeId="plan") == {}
    assert client.request("session/set_model", sessionId=session, modelId="large") == {}
    assert client.request("session/set_config_option", sessionId=session, configId="a", value="b")


def test_cancel_at_a_gate_ends_that_turn_alone(agents, connect, journal):
    turns = [Turn(Gate("one"), Say("never"), match="1"), Turn(Gate("two"), Say("two"), match="2"), Turn(Say("next"))]
    agent = agents.agent("a", turns)
    client = connect(agent.path)
    first, second = client.session(), client.session()
    cancelled, kept = client.begin(first, "1"), client.begin(second, "2")
    assert agent.wait_at("one")
    assert agent.wait_at("two")
    client.notify("session/cancel", sessionId=first)
    assert client.response(cancelled)["result"] == {"stopReason": "cancelled"}
    agent.release("one")
    agent.release("two")
    assert client.response(kept)["result"] == {"stopReason": "end_turn"}
    assert (client.said(first), client.said(second)) == ("", "two")
    assert client.prompt(first) == "next"
    assert ("failure", "The app cancelled the turn.") in conversation(journal)


@pytest.mark.parametrize("step", [Pause(3600), AskPermission("Go on?")], ids=repr)
def test_cancel_ends_any_wait(agents, connect, step):
    client = connect(agents.agent("a", [Turn(step, Say("never"))]).path, permission=None)
    turn = client.begin(session := client.session())
    client.notify("session/cancel", sessionId=session)
    assert client.response(turn)["result"] == {"stopReason": "cancelled"}
    assert client.said(session) == ""


def test_cancel_with_no_turn_under_way_spares_the_next(agents, connect):
    client = connect(agents.agent("a", [Turn(Pause(0.01), Say("whole"))]).path)
    client.notify("session/cancel", sessionId=(session := client.session()))
    client.notify("session/cancel", sessionId="unknown")
    assert client.prompt(session) == "whole"


def test_second_process_loads_the_history_and_goes_on_with_the_script(agents, connect):
    agent = agents.agent("a", [Turn(Say("first")), Turn(Say("second")), Turn(Say("third"))])
    one = connect(agent.path)
    one.prompt(session := one.session(), "hello")
    one.process.kill()
    two = connect(agent.path)
    two.request("session/load", sessionId=session, cwd="/", mcpServers=[])
    assert (two.said(session, "user_message_chunk"), two.said(session)) == ("hello", "first")
    assert two.prompt(session) == "second"
    assert connect(agent.path).prompt(session) == "third"


def test_five_megabyte_prompt_arrives_whole_and_can_be_said_back(agents, connect):
    prompt = "héllo " * 2**20
    agent = agents.agent("a", [Turn(Quote(".*"))])
    client = connect(agent.path)
    assert client.prompt(client.session(), prompt) == prompt
    assert agent.prompts == [prompt]


def test_prompt_is_the_text_of_all_its_blocks(agents, connect):
    agent = agents.agent("a", [Turn()])
    client = connect(agent.path)
    blocks = [
        {"type": "text", "text": "Read this:"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "file:///a", "text": "embedded"}},
        {"type": "resource_link", "uri": "file:///b", "name": "b"},
    ]
    client.request("session/prompt", sessionId=client.session(), prompt=blocks)
    assert agent.prompts == ["Read this:\nembedded\nfile:///b"]


@pytest.mark.parametrize(
    ("answer", "recorded"),
    [
        ("allow_once", "allowed"),
        ("allow_always", "allowed"),
        ("reject_once", "rejected, so no tool was called"),
        ("cancelled", "cancelled, so no tool was called"),
        ("unsupported", "the app answered error -32601 (Method not found), so no tool was called"),
    ],
)
def test_tool_after_a_question_is_called_only_with_permission(agents, connect, journal, answer, recorded):
    agent = agents.agent("a", [Turn(AskPermission("Delete it?"), Pause(0), CallTool("delete", {}), Say("Over."))])
    client = connect(agent.path, permission=answer)
    assert client.prompt(client.session()) == "Over."
    assert client.questions == ["Delete it?"]
    assert len(agent.tool_results) == (recorded == "allowed")
    assert ("permission", f"Delete it?: {recorded}") in conversation(journal)


@pytest.mark.parametrize(("status", "code"), [(429, -32603), (401, -32000)])
def test_fail_is_an_error_response_and_the_agent_lives_on(agents, connect, status, code):
    client = connect(agents.agent("a", [Turn(Say("So "), Fail(status, "No.")), Turn(Say("Yes."))]).path)
    error = client.response(client.begin(session := client.session()))["error"]
    assert (client.said(session), error) == ("So ", {"code": code, "message": "No.", "data": {"status": status}})
    assert client.prompt(session) == "Yes."


def test_crash_ends_the_process_after_what_was_said(agents, connect, journal):
    agent = agents.agent("a", [Turn(Say("Last words"), Crash()), Turn(Say("Back."))])
    client = connect(agent.path)
    assert client.response(client.begin(session := client.session())) is None
    assert (client.said(session), client.process.wait()) == ("Last words", 1)
    assert connect(agent.path).prompt(session) == "Back."
    assert [text for kind, text in conversation(journal) if kind == "failure"] == ["Crashed."]
    assert list(journal.read(Breakage)) == []


@pytest.mark.parametrize("leave", [lambda process: process.kill(), lambda process: process.stdin.close()])
def test_turn_of_an_agent_that_the_app_left_does_nothing_more(agents, connect, journal, leave):
    agent = agents.agent("a", [Turn(Gate("g"), CallTool("write", {}))])
    client = connect(agent.path)
    client.begin(client.session())
    assert agent.wait_at("g")
    leave(client.process)
    client.process.wait()
    assert until(lambda: ("failure", "The agent was stopped in mid-turn.") in conversation(journal), 60)
    agent.release("g")
    connect(agent.path)
    assert agent.tool_results == []


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"not json", -32700),
        (b"\xff\xfe\x00", -32700),
        (b"[" * 100_000, -32700),
        (b"[]", -32600),
        (b'{"method": 5}', -32600),
        (b'{"id": null, "method": "fly"}', -32601),
        (b'{"id": null, "method": "session/new", "params": []}', -32602),
        (b'{"id": null, "method": "session/new", "params": {"mcpServers": 5}}', -32602),
        (b'{"id": null, "method": "session/new", "params": {"mcpServers": [5]}}', -32602),
        (b'{"id":null,"method":"session/new","params":{"mcpServers":[{"name":"a","command":"b","env":[1]}]}}', -32602),
        (b'{"id": null, "method": "session/prompt", "params": {"sessionId": []}}', -32602),
        (b'{"id": null, "method": "session/prompt", "params": {"sessionId": "session_replay0001"}}', -32602),
        (b'{"id": null, "method": "session/load", "params": {"sessionId": "other"}}', -32002),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_frame_gets_its_error_and_uses_no_turn(agents, connect, line, code):
    client = connect(agents.agent("a", [Turn(Say("Still here."))]).path)
    session = client.session()
    client.write(line)
    assert client.response(None)["error"]["code"] == code
    assert client.prompt(session) == "Still here."


def test_agent_ignores_the_apps_environment_and_arguments(loop, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('noise')")
    (tmp_path / "socket.py").write_text("raise SystemExit(9)")
    env = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": "/nowhere", "PYTHONINSPECT": "1", "PATH": "", "LC_ALL": "C"}
    journal = Journal.begin(tmp_path / "a folder's $name é" / ("long" * 40))
    with Ports() as ports, Agents(journal, loop, ports) as agents:
        path = agents.agent("any name", []).path
        hello = b'{"jsonrpc": "2.0", "id": "x", "method": "initialize", "params": {}}'
        done = subprocess.run([path, "acp", "--stdio"], input=hello, capture_output=True, env=env, cwd=tmp_path)
        assert (done.returncode, done.stderr, json.loads(done.stdout)["id"]) == (0, b"", "x")
        assert subprocess.check_output([path, "--version"]).startswith(b"proofkit replay agent ")


def test_agent_process_ends_with_its_cell(journal, loop, connect):
    with Ports() as ports, Agents(journal, loop, ports) as agents:
        agent = agents.agent("a", [Turn(Gate("g"))])
        client = connect(agent.path)
        client.begin(client.session())
        assert agent.wait_at("g")
    assert client.process.wait() == 0


def test_cell_with_only_acp_and_mcp_imports_no_web_framework(tmp_path):
    program = """
import pathlib, sys
from proofkit._agents.agents import Agents, Journal, Loop, Ports
import proofkit.replay
with Loop() as loop, Ports() as ports, Agents(Journal.begin(pathlib.Path(sys.argv[1])), loop, ports) as agents:
    agents.agent("a", []).path
heavy = ("aiohttp", "httpx2", "mcp", "playwright", "proofkit._agents.tools.toolbox")
print([name for name in heavy if name in sys.modules])
"""
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert loaded.strip() == "['proofkit._agents.tools.toolbox']"
