"""The MCP servers that an app hands over with an ACP session."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

from attrs import frozen

from proofkit._agents.jsonrpc import INVALID_PARAMS, RpcError
from proofkit._evidence.events import Json
from proofkit._secrets import Secret, looks_random, secrets_in, secrets_in_settings

Pairs: TypeAlias = tuple[tuple[str, str], ...]


@frozen
class StdioServer:
    name: str
    command: tuple[str, ...]
    env: Pairs
    cwd: str


@frozen
class RemoteServer:
    name: str
    transport: str
    url: str
    headers: Pairs


Server: TypeAlias = StdioServer | RemoteServer


def handed_over(params: dict[str, Json]) -> tuple[Server, ...]:
    """The servers in the parameters of session/new or session/load."""
    listed = params.get("mcpServers") or []
    if not isinstance(listed, list):
        raise RpcError(INVALID_PARAMS, "mcpServers must be a list.")
    return tuple(_server(each, str(params.get("cwd") or ".")) for each in listed)


def secrets(server: Server) -> Iterator[Secret]:
    """Whatever its name, a random value in a server's address or settings may be what lets the agent in."""
    if isinstance(server, RemoteServer):
        yield from (*secrets_in_settings(server.headers), *secrets_in(server.url))
        others = [*server.headers, *(("MCP URL", part) for part in re.split("[/?&=#]", server.url)[3:])]
    else:
        yield from (*secrets_in_settings(server.env), *secrets_in(list(server.command)))
        flagged = [(flag.lstrip("-"), value) for flag, value in pairwise(server.command) if flag.startswith("--")]
        others = [(name, value) for name, value in (*server.env, *flagged) if "/" not in value]
    yield from (Secret(name, value) for name, value in others if len(value) >= 20 and looks_random(value))


def _server(given: Json, cwd: str) -> Server:
    match given:
        case {"name": str(name), "command": str(command)} if isinstance(arguments := given.get("args") or [], list):
            return StdioServer(name, (command, *map(str, arguments)), _pairs(given.get("env")), cwd)
        case {"name": str(name), "type": str(transport)} if transport != "stdio":
            return RemoteServer(name, transport, str(given.get("url", "")), _pairs(given.get("headers")))
    raise RpcError(INVALID_PARAMS, "Each MCP server needs a name, and either a command with args or a type with a url.")


def _pairs(given: Json) -> Pairs:
    try:
        return tuple((str(each["name"]), str(each["value"])) for each in given or [])
    except (KeyError, TypeError):
        raise RpcError(INVALID_PARAMS, "An MCP server's env and headers must be lists of {name, value}.") from None
