import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

from proofkit.replay import AskPermission, CallTool, Fail, Gate, Quote, Say, Think, Turn
from tests.agents.client import node_script, npm_folder
from tests.support.tools import tool

TURNS = [
    Turn(Think("Hm."), AskPermission("May I?"), CallTool("look", {}), Say("Done.")),
    Turn(Say("Waiting."), Gate("never")),
]
UPDATES = [
    ["agent_thought_chunk", "Hm."],
    ["tool_call", "pending"],
    ["tool_call_update", "completed"],
    ["tool_call", "in_progress"],
    ["tool_call_update", "failed"],
    ["agent_message_chunk", "Done."],
    ["agent_message_chunk", "Waiting."],
]


def test_python_client_prompts_cancels_and_loads(agents):
    import acp

    agent = agents.agent("a", [*TURNS, Turn(Fail(429, "Slow down."))])
    seen = []

    def text_block(text):
        return acp.schema.TextContentBlock(type="text", text=text)

    class App:
        async def session_update(self, session_id, update, **_):
            seen.append([update.session_update, getattr(update, "status", None) or update.content.text])

        async def request_permission(self, session_id, tool_call, options, **_):
            outcome = acp.schema.AllowedOutcome(outcome="selected", option_id=options[0].option_id)
            return acp.RequestPermissionResponse(outcome=outcome)

    async def converse():
        async with acp.spawn_agent_process(App(), agent.path) as (peer, _):
            assert (await peer.initialize(acp.PROTOCOL_VERSION)).agent_capabilities.load_session
            session = (await peer.new_session("/", mcp_servers=[])).session_id
            assert (await peer.prompt(session, [text_block("x" * 5_000_000)])).stop_reason == "end_turn"
            second = asyncio.create_task(peer.prompt(session, [text_block("two")]))
            assert await asyncio.to_thread(agent.wait_at, "never")
            await peer.cancel(session)
            assert (await second).stop_reason == "cancelled"
        assert seen == UPDATES
        seen.clear()
        async with acp.spawn_agent_process(App(), agent.path) as (peer, _):
            await peer.initialize(acp.PROTOCOL_VERSION)
            await peer.load_session("/", session, mcp_servers=[])
            with pytest.raises(acp.RequestError, match="Slow down"):
                await peer.prompt(session, [text_block("three")])
        assert [each for each in seen if each[0] != "user_message_chunk"] == UPDATES

    asyncio.run(converse())


def test_typescript_client_prompts_and_cancels(agents, tmp_path):
    agent = agents.agent("a", TURNS)
    printed = subprocess.check_output([tool("node22"), node_script("client.mjs", tmp_path), agent.path])
    assert json.loads(printed) == {"stops": ["end_turn", "cancelled"], "updates": UPDATES}
    assert agent.prompts == ["one", "two"]


@pytest.fixture
def acpx(tmp_path):
    node = Path(tool("node22")).resolve()

    def run(agent, *arguments):
        command = [node, npm_folder() / "node_modules/acpx/dist/cli.js", "--agent", agent.path, "--format", "quiet"]
        env = {"HOME": str(tmp_path), "PATH": f"{node.parent}{os.pathsep}{os.defpath}"}
        done = subprocess.run(
            [*command, *arguments], cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run


def test_acpx_runs_one_prompt(agents, acpx):
    agent = agents.agent("a", [Turn(Think("Hm."), AskPermission("May I?"), Say("Fixed "), Quote(r"#\d+"))])
    assert acpx(agent, "--approve-all", "exec", "Fix #12, please") == "Fixed #12"


def test_acpx_makes_a_session_in_one_process_and_prompts_in_another(agents, acpx):
    agent = agents.agent("a", [Turn(Say("first")), Turn(Say("second"))])
    acpx(agent, "sessions", "new")
    try:
        assert [acpx(agent, "--ttl", "5", "prompt", text) for text in ("one", "two")] == ["first", "second"]
    finally:
        acpx(agent, "sessions", "close")
    assert agent.prompts == ["one", "two"]
