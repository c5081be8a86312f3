"""Serving over stdin and stdout, and the relay to the loopback server for commands that speak only that."""

from typing import Any, cast

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server
from mcp.server.stdio import stdio_server

from cordbot.errors import UserError
from cordbot.interfaces import keyboard


async def serve(server: Server[Any]) -> None:
    # The SDK's own reader cannot be interrupted. Of the one that it is given, it only takes the lines.
    try:
        async with stdio_server(cast(Any, keyboard.lines())) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    except* BrokenPipeError:
        pass  # The client has gone, as when its input ends.


async def relay(url: str, token: str) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return await node.list_tools()

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        return await node.session.call_tool(call.name, call.arguments)

    headers = {"Authorization": f"Bearer {token}"}
    try:
        async with (
            httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
            Client(
                streamable_http_client(url, http_client=http, max_sse_event_size=None), cache=None
            ) as node,
        ):
            await serve(Server("cord", on_list_tools=list_tools, on_call_tool=call_tool))
    except* (MCPError, httpx2.HTTPError):
        raise UserError("The step that this command was started for is over.") from None
