"""An MCP server on the official Python SDK. As a program it serves stdio."""

import os
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from pydantic import Field


def make_server():
    server = MCPServer("test", log_level="CRITICAL")
    hung_up = []

    @server.tool()
    async def add(a: int, b: int, context: Context) -> int:
        await context.report_progress(1, 2)
        return a + b

    @server.tool()
    def echo(text: str) -> str:
        return text

    @server.tool()
    def variable(name: str) -> str:
        return os.environ[name]

    @server.tool()
    async def ask_back(context: Context) -> str:
        try:
            await context.session.elicit_form("Sure?", {"type": "object", "properties": {}}, context.request_id)
        except MCPError as error:
            return error.message
        return "answered"

    @server.tool()
    def refuse() -> str:
        raise ToolError("the disk is full")

    @server.tool()
    async def hang() -> str:
        try:
            await anyio.sleep_forever()
        finally:
            hung_up.append(True)

    @server.tool()
    def count_hung_up() -> int:
        return len(hung_up)

    @server.tool()
    async def close_stream(context: Context) -> str:
        await context.close_sse_stream()
        return "resumed"

    @server.tool(name="régional")
    def regional(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return region

    return server


if __name__ == "__main__":
    make_server().run()
