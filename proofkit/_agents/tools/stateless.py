"""Revision 2026-07-28 of MCP, which has no handshake: each request says what it needs to, in its body and headers."""

import base64
import json
import re
from collections.abc import Iterator

from proofkit._agents.jsonrpc import Frame
from proofkit._evidence.events import Json
from proofkit._version import __version__

REVISION = "2026-07-28"
CLIENT = {"name": "proofkit", "version": __version__}

_META = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request(method: str, params: Frame, schema: Json = None) -> tuple[str, Frame, dict[str, str]]:
    """The method, parameters and headers to send. `schema` is that of the called tool's arguments."""
    headers = {"mcp-protocol-version": REVISION, "mcp-method": method}
    if method == "tools/call":
        headers |= [("mcp-name", _header_value(params["name"])), *_mirrored(schema, params["arguments"])]
    return method, {**params, "_meta": _META}, headers


def _mirrored(schema: Json, value: Json) -> Iterator[tuple[str, str]]:
    """A tool may ask for some of its arguments in headers too."""
    match schema, value:
        case {"x-mcp-header": str(name)}, str() | int():
            yield f"mcp-param-{name.lower()}", _header_value(value if isinstance(value, str) else json.dumps(value))
        case {"properties": dict(properties)}, dict():
            for name, member in value.items():
                yield from _mirrored(properties.get(name), member)


def _header_value(text: str) -> str:
    plain = re.fullmatch(r"[ -~]*", text) and text == text.strip() and not text.startswith("=?base64?")
    return text if plain else f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
