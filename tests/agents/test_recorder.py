import json
import os
import signal
import subprocess
import sys
from itertools import pairwise

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._agents.recorder.observer import Observer
from proofkit._agents.recorder.tools import tool_step
from proofkit._agents.recorder.turn import RecordedTurn
from proofkit._agents.recorder.writer import TranscriptWriter, redacted
from proofkit._scenario import transcript
from proofkit._scenario.turns import ShowTool
from proofkit._secrets import Secret
from proofkit.replay import AskPermission, CallTool, Crash, Fail, Gate, Pause, Say, Think, Turn, load
from tests.agents.client import http_server, node_script, stdio_server
from tests.support.cli import PROOFKIT, proofkit
from tests.support.tools import tool

TOKEN = "handed-over-token"
RANDOM = "q7Zk2LmX9vB4nR8sT1wY6cD3"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new folder" / "agent.jsonl"


@pytest.fixture
def record(connect, out):
    return lambda *command, **options: connect(*PROOFKIT, "record-agent", out, "--", *command, **options)


def without_pauses(turns):
    return [Turn(*(step for step in turn.steps if not isinstance(step, Pause))) for turn in turns]


def test_what_was_recorded_is_the_script_that_was_played(agents, record, out, tmp_path):
    turns = [
        Turn(Think("Hm."), AskPermission("May I?"), CallTool("describe", {"a": 1}), Pause(0.5), Say("é"), Say("🙂")),
        Turn(Say("So "), Fail(429, "Slow down.")),
        Turn(Say("Last words"), Crash()),
    ]
    client = record(agents.agent("real", turns).path)
    session = client.session(stdio_server(tool("node22"), node_script("server.mjs", tmp_path)))
    assert client.prompt(session, "one") == "é🙂"
    assert client.response(client.begin(session, "two"))["error"]["message"] == "Slow down."
    assert (client.response(client.begin(session, "three")), client.process.wait()) == (None, 1)
    assert without_pauses(load(out)) == without_pauses(turns)


def test_transcript_of_an_agent_on_the_official_sdk_replays_without_its_credentials(
    agents, connect, record, out, tmp_path
):
    command = [tool("node22"), node_script("agent.mjs", tmp_path), "--api-key", "flagged-secret"]
    real = record(*command, env={**os.environ, "MODEL_API_KEY": "environment-secret"})
    session = real.session(http_server("http://127.0.0.1/never-called", TOKEN))
    said = real.prompt(session, f"My token is {TOKEN}.")
    secrets = [TOKEN, "flagged-secret", "environment-secret", RANDOM]
    assert all(secret in json.dumps(real.updates) + said for secret in secrets)
    real.process.kill()

    [turn] = load(out)
    first_words = next(index for index, step in enumerate(turn.steps) if isinstance(step, Say))
    assert sum(step.seconds for step in turn.steps[: first_words + 1] if isinstance(step, Pause)) >= 0.29
    replayed = connect(agents.agent("replayed", [turn]).path)
    said_again = replayed.prompt(replayed.session())
    assert said_again == "I have [secret:Authorization], [secret:api-key] and [secret:MODEL_API_KEY]."
    assert replayed.questions == ["Read .env"]
    assert replayed.of_kind("tool_call")[-1].items() >= {"kind": "read", "rawInput": {"path": ".env"}}.items()
    assert replayed.of_kind("tool_call_update")[-1]["content"][0]["content"]["text"] == "DB_TOKEN=[secret:DB_TOKEN]"
    assert not [secret for secret in secrets if secret in out.read_text()]


def test_turns_of_several_processes_stand_in_the_order_of_their_prompts(agents, record, out):
    agent = agents.agent("real", [Turn(Gate("slow"), Say("first")), Turn(Say("second"))])
    slow, quick = record(agent.path), record(agent.path)
    turn = slow.begin(slow.session())
    assert agent.wait_at("slow")
    quick.prompt(quick.session())
    agent.release("slow")
    slow.response(turn)
    assert without_pauses(load(out)) == [Turn(Say("first")), Turn(Say("second"))]


@pytest.mark.parametrize("leave", [lambda p: p.send_signal(signal.SIGTERM), lambda p: p.stdin.close()])
def test_app_that_leaves_in_mid_turn_keeps_what_was_said_and_leaves_no_agent(agents, record, out, leave):
    client = record(agents.agent("real", [Turn(Say("Half"), Gate("never"))]).path)
    client.begin(client.session())
    client.receive()
    [real] = psutil.Process(client.process.pid).children()
    leave(client.process)
    client.process.wait()
    assert (without_pauses(load(out)), real.is_running()) == ([Turn(Say("Half"))], False)


def test_every_byte_and_the_exit_code_pass_through(out):
    sent = b'not json \xff\r\n[1]\n{"method": "session/prompt", "id": {}, "params": 5}\n' + b"x" * 5_000_000
    command = [*PROOFKIT, "record-agent", out, "--", "/bin/sh", "-c", "cat; echo said >&2; exit 7"]
    done = subprocess.run(command, input=sent, capture_output=True)
    assert (done.stdout == sent, done.stderr, done.returncode, out.exists()) == (True, b"said\n", 7, False)


def test_turn_may_outlast_the_apps_input(out):
    prompt = b'{"id": 1, "method": "session/prompt", "params": {"sessionId": "s", "prompt": []}}\n'
    slow = """cat > /dev/null; sleep 3; echo '{"id": 1, "result": {}}'"""
    done = subprocess.run(
        [*PROOFKIT, "record-agent", out, "--", "/bin/sh", "-c", slow], input=prompt, capture_output=True
    )
    assert (json.loads(done.stdout)["id"], done.returncode) == (1, 0)
    assert load(out)[0].steps[0].seconds >= 3


def test_missing_agent_and_a_file_that_is_no_transcript_are_usage_errors(tmp_path):
    assert "cannot be started" in proofkit("record-agent", tmp_path / "a", "--", "/no/such/agent", expect=2).stderr
    (notes := tmp_path / "notes.txt").write_text("precious")
    assert "notes.txt, line 1" in proofkit("record-agent", notes, "--", sys.executable, expect=2).stderr
    assert notes.read_text() == "precious"


def chunk(text):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def tool_call(name, **members):
    return {"sessionUpdate": "tool_call", "toolCallId": name, **members}


def test_agents_own_time_is_kept_and_the_apps_is_left_out(tmp_path):
    recorded = RecordedTurn("session", "prompt", ["app"], now=100)
    recorded.update(chunk("a"), 101)
    recorded.update(tool_call("1", title="mcp__app__save", rawInput={}), 103)
    recorded.ask("7", {"toolCallId": "1"}, 103)
    recorded.answered("7", 160)
    recorded.update(tool_call("1", status="completed"), 170)
    recorded.update(tool_call("2", title="ls", kind="execute"), 171)
    recorded.update(tool_call("3", title="cat", kind="new-kind"), 172)
    recorded.update(tool_call("2", rawOutput="files"), 174)
    recorded.update(tool_call("3", status="failed"), 175)
    [turn] = transcript.parse(tmp_path, dict(enumerate(recorded.lines({"result": {}}, 179))))
    assert turn == Turn(
        *(Pause(1), Say("a"), Pause(2), AskPermission("mcp__app__save"), CallTool("save", {}, server="app"), Pause(1)),
        *(ShowTool("ls", "execute", output="files", seconds=1), ShowTool("cat", failed=True, seconds=3), Pause(4)),
    )


@pytest.mark.parametrize(
    "call",
    [
        {"title": "mcp__my.app__add_one", "rawInput": {"a": 1}},
        {"title": "Adding", "name": "mcp__my.app__add_one", "rawInput": {"a": 1}, "rawOutput": {"content": []}},
        {"title": "Tool: my.app/add_one", "rawInput": {"a": 1}},
        {"title": "add_one (my.app MCP Server)", "rawInput": {"a": 1}},
        {"title": "Adding", "rawInput": {"server": "my.app", "tool": "add_one", "arguments": {"a": 1}}},
    ],
)
def test_call_that_names_a_handed_server_is_made_again_and_any_other_only_shown(call):
    assert tool_step(call, ["my.app"], 0) == CallTool("add_one", {"a": 1}, server="my.app")
    assert isinstance(tool_step(call, ["other"], 0), ShowTool)


def test_reading_a_file_in_a_folder_named_like_the_server_is_no_mcp_call():
    call = {"title": "relay/agent.py", "kind": "read", "rawInput": {"path": "relay/agent.py"}}
    assert isinstance(tool_step(call, ["relay"], 0), ShowTool)


@given(st.lists(st.integers(0, 70)), st.sampled_from(["say", "think"]))
def test_secret_is_removed_wherever_the_stream_cut_it(cuts, kind):
    text = f"Use {TOKEN} or {TOKEN.encode().hex()}. Bye"
    edges = sorted([0, *cuts, len(text) - 3, len(text)])
    lines = [{"type": kind, "text": text[start:end], "delay": 1} for start, end in pairwise(edges)]
    result = redacted(lines, [Secret("t", TOKEN)])
    assert "".join(line["text"] for line in result) == "Use [secret:t] or [secret:t]. Bye"
    assert ([line["delay"] for line in result], result[-1]["text"] in "Bye") == ([1] * (len(edges) - 1), True)


def test_credential_from_a_tools_result_is_removed_from_what_the_agent_says(out):
    observer = Observer(TranscriptWriter(out), [])
    result = {"content": [{"type": "text", "text": json.dumps({"invite_token": TOKEN})}]}
    for method, params in [
        ("session/new", {"mcpServers": [stdio_server("tools")]}),
        ("session/prompt", {"sessionId": "s", "prompt": []}),
    ]:
        observer.from_app(json.dumps({"id": method, "method": method, "params": params}).encode())
    for update in (tool_call("1", title="mcp__app__invite", rawOutput=result), chunk(f"Use {TOKEN}.")):
        observer.from_agent(json.dumps({"method": "session/update", "params": {"sessionId": "s", "update": update}}))
    observer.end(crashed=False)
    assert without_pauses(load(out)) == [Turn(CallTool("invite", server="app"), Say("Use [secret:invite_token]."))]


def test_secret_that_is_learnt_later_leaves_earlier_turns_too_and_markers_stay(out):
    writer, heading = TranscriptWriter(out), {"type": "turn", "recorded": "1"}
    writer.add([heading, {"type": "say", "text": f"It is {TOKEN}."}], [])
    writer.add([heading, {"type": "call_tool", "name": "t", "arguments": {"AWS_S3_SECRET_ACCESS_KEY": TOKEN}}], [])
    writer.add([heading], [])
    marker = "[secret:AWS_S3_SECRET_ACCESS_KEY]"
    assert load(out) == [
        Turn(Say(f"It is {marker}.")),
        Turn(CallTool("t", {"AWS_S3_SECRET_ACCESS_KEY": marker})),
        Turn(),
    ]
