"""Telling a call of one of the app's MCP tools from a use of the agent's own. ACP reports both alike."""

import json
import re
from collections.abc import Collection
from itertools import product

from proofkit._agents.jsonrpc import Frame
from proofkit._evidence.events import Json
from proofkit._scenario.turns import TOOL_KINDS, CallTool, ShowTool

_TOOL = r"[\w.-]+"
# The ways in which agents put a server and its tool into one name.
_NAMINGS = (
    r"mcp__{server}__{tool}",
    r"(?:Tool: |mcp\.)?{server}(?:/|\.|: ?|__){tool}",
    r"{tool} \({server} MCP Server\)",
)


def tool_step(call: Frame, servers: Collection[str], seconds: float) -> CallTool | ShowTool:
    """`call` is a tool call with all its updates applied."""
    if mcp := _mcp_call(call, servers):
        return mcp
    kind = call["kind"] if call.get("kind") in TOOL_KINDS else "other"
    failed = call.get("status") == "failed"
    return ShowTool(str(call.get("title", "")), kind, call.get("rawInput"), _output(call), failed, seconds)


def _mcp_call(call: Frame, servers: Collection[str]) -> CallTool | None:
    given = call.get("rawInput", {})
    if not (servers and isinstance(given, dict)):
        return None
    match given:
        case {"server": str(server), "tool": str(tool)} if tool and server in servers:
            return CallTool(tool, given["arguments"] if isinstance(given.get("arguments"), dict) else {}, server=server)
    # Any other kind makes "relay/agent.py" a file that was read, not the tool agent.py of the server relay.
    plain = call.get("kind", "other") == "other"
    labels = [label for label in (call.get("name"), call.get("title")) if isinstance(label, str)]
    for label, server, naming in product(labels, filter(None, servers), _NAMINGS):
        named = re.fullmatch(naming.format(server=re.escape(server), tool=f"({_TOOL})"), label)
        if named and (plain or "mcp" in label.lower()):
            return CallTool(named[1], given, server=server)
    match call.get("rawOutput"), labels:
        case {"content": list()}, [label, *_] if plain and re.fullmatch(f"(?!mcp__){_TOOL}", label):
            return CallTool(label, given)
    return None


def _output(call: Frame) -> str:
    texts = []
    for item in call["content"] if isinstance(call.get("content"), list) else []:
        match item:
            case {"content": {"text": str(text)}}:
                texts.append(text)
    raw: Json = call.get("rawOutput", "")
    return "\n".join(texts) or (raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False))
